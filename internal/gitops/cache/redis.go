package cache

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// lifetime is that of a render in Redis, which has no other bound.
	lifetime = 24 * time.Hour
	// patience is how long Redis may take, and rest how long it is left alone after a failure.
	patience, rest = time.Second, 10 * time.Second

	keyPrefix = "rehearse|"
)

// Redis is a server that replicas share, and that may fail at any time. Each call reports whether it answered.
// A nil one never does.
type Redis struct {
	client *redis.Client
	failed func(error)

	mu         sync.Mutex
	restsUntil time.Time
	// outdated holds the keys that could not be written. What Redis has under them must not be read again.
	outdated map[string]bool
}

// NewRedis dials nothing yet. failed is told of each failure.
func NewRedis(options *redis.Options, failed func(error)) *Redis {
	options.ContextTimeoutEnabled = true
	options.MaxRetries = -1
	return &Redis{client: redis.NewClient(options), failed: failed, outdated: map[string]bool{}}
}

// IsDown reports whether there is a Redis, and it has just failed.
func (r *Redis) IsDown() bool {
	if r == nil {
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.restsUntil)
}

// Get gives nil for a key that is not there.
func (r *Redis) Get(ctx context.Context, key string) (value []byte, answered bool) {
	answered = r.try(ctx, func(ctx context.Context) (err error) {
		value, err = r.client.Get(ctx, keyPrefix+key).Bytes()
		return err
	})
	return value, answered
}

// Set replaces a value.
func (r *Redis) Set(ctx context.Context, key string, value []byte, life time.Duration) (answered bool) {
	return r.change(
		ctx,
		key,
		func(ctx context.Context) error { return r.client.Set(ctx, keyPrefix+key, value, life).Err() },
	)
}

// Add sets a value unless there is one.
func (r *Redis) Add(ctx context.Context, key string, value []byte, life time.Duration) (answered bool) {
	return r.try(ctx, func(ctx context.Context) error {
		return r.client.SetArgs(ctx, keyPrefix+key, value, redis.SetArgs{Mode: "NX", TTL: life}).Err()
	})
}

// Delete removes a value.
func (r *Redis) Delete(ctx context.Context, key string) (answered bool) {
	return r.change(ctx, key, func(ctx context.Context) error { return r.client.Del(ctx, keyPrefix+key).Err() })
}

func (r *Redis) change(ctx context.Context, key string, call func(context.Context) error) bool {
	answered := r.try(ctx, call)
	if !answered && r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outdated[keyPrefix+key] = true
	}
	return answered
}

func (r *Redis) try(ctx context.Context, call func(context.Context) error) (answered bool) {
	if r == nil || r.IsDown() {
		return false
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()

	err := r.dropOutdated(ctx)
	if err == nil {
		err = call(ctx)
	}
	if err == nil || errors.Is(err, redis.Nil) {
		return true
	}

	r.mu.Lock()
	r.restsUntil = time.Now().Add(rest)
	r.mu.Unlock()

	r.failed(err)
	return false
}

func (r *Redis) dropOutdated(ctx context.Context) error {
	r.mu.Lock()
	defer r.mu.Unlock()

	for keys := range slices.Chunk(slices.Collect(maps.Keys(r.outdated)), 1000) {
		if err := r.client.Del(ctx, keys...).Err(); err != nil {
			return err
		}
		for _, key := range keys {
			delete(r.outdated, key)
		}
	}
	return nil
}
