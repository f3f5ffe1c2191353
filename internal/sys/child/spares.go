package child

import (
	"context"
	"errors"
	"sync"
)

// Spares holds children that were started before they are needed, by their configuration.
type Spares[Config comparable, T any] struct {
	start func(context.Context, Config) (T, error)

	mu      sync.Mutex
	started map[Config][]func() (T, error)
}

// NewSpares holds none yet. start returns once a child works.
func NewSpares[Config comparable, T any](start func(context.Context, Config) (T, error)) *Spares[Config, T] {
	return &Spares[Config, T]{start: start, started: map[Config][]func() (T, error){}}
}

// Stock starts spares until there are count, and returns once the new ones work.
func (s *Spares[Config, T]) Stock(ctx context.Context, config Config, count int) (err error) {
	var added []func() (T, error)

	s.mu.Lock()
	for len(s.started[config]) < count {
		spare := sync.OnceValues(func() (T, error) { return s.start(ctx, config) })
		s.started[config] = append(s.started[config], spare)
		added = append(added, spare)

		go func() { _, _ = spare() }() // the loop below gets the error, and so does whoever takes it
	}
	s.mu.Unlock()

	for _, spare := range added {
		_, failed := spare()
		err = errors.Join(err, failed)
	}
	return err
}

// Take returns a spare, or starts a child if there is none.
func (s *Spares[Config, T]) Take(ctx context.Context, config Config) (T, error) {
	s.mu.Lock()
	started := s.started[config]
	if len(started) == 0 {
		s.mu.Unlock()
		return s.start(ctx, config)
	}

	s.started[config] = started[1:]
	s.mu.Unlock()
	return started[0]()
}
