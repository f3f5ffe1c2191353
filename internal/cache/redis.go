package cache

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// lifetime is that of an entry in Redis, which has no other bound.
	lifetime = 24 * time.Hour
	// patience is how long Redis may take, and rest how long it is left alone after a failure.
	patience, rest = time.Second, 10 * time.Second
)

type shared struct {
	client *redis.Client
	failed func(error)
	// restsUntil is in Unix nanoseconds.
	restsUntil atomic.Int64
}

// Share adds Redis behind the folder. failed is told of each failure.
func (c *Cache) Share(options *redis.Options, failed func(error)) {
	options.ContextTimeoutEnabled, options.MaxRetries = true, -1
	c.stores = append(c.stores, &shared{client: redis.NewClient(options), failed: failed})
}

func (s *shared) try(ctx context.Context, call func(context.Context) error) {
	if time.Now().UnixNano() < s.restsUntil.Load() {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := call(ctx); err != nil && !errors.Is(err, redis.Nil) {
		s.restsUntil.Store(time.Now().Add(rest).UnixNano())
		s.failed(err)
	}
}

func (s *shared) get(ctx context.Context, key string) (entry []byte) {
	s.try(ctx, func(ctx context.Context) (err error) {
		entry, err = s.client.Get(ctx, "rehearse|"+key).Bytes()
		return err
	})
	return entry
}

func (s *shared) put(ctx context.Context, key string, entry []byte) {
	s.try(ctx, func(ctx context.Context) error { return s.client.Set(ctx, "rehearse|"+key, entry, lifetime).Err() })
}
