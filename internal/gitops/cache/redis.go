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
	// lifetime is how long a render stays in Redis. Nothing else bounds how much Redis holds.
	lifetime = 24 * time.Hour
	// callTimeout is how long Redis may take to answer.
	callTimeout = time.Second
	// backoff is how long Redis is left alone after a failure.
	backoff = 10 * time.Second

	keyPrefix = "rehearse|"
)

// Redis is a server that replicas share, and that may fail at any time. Each call reports whether it answered.
// A nil *Redis never answers.
type Redis struct {
	client    *redis.Client
	onFailure func(error)

	mu        sync.Mutex
	downUntil time.Time
	// outdated holds the keys that could not be written. What Redis has under them must not be read again.
	outdated map[string]bool
}

// NewRedis dials nothing yet. onFailure is called at each failure.
func NewRedis(options *redis.Options, onFailure func(error)) *Redis {
	options.ContextTimeoutEnabled = true
	options.MaxRetries = -1
	return &Redis{client: redis.NewClient(options), onFailure: onFailure, outdated: map[string]bool{}}
}

// IsDown reports whether there is a Redis, and it has just failed.
func (r *Redis) IsDown() bool {
	if r == nil {
		return false
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	return time.Now().Before(r.downUntil)
}

// Get returns nil for a key that is not there.
func (r *Redis) Get(ctx context.Context, key string) (value []byte, answered bool) {
	answered = r.try(ctx, func(ctx context.Context) (err error) {
		value, err = r.client.Get(ctx, keyPrefix+key).Bytes()
		return err
	})
	return value, answered
}

// Set replaces a value.
func (r *Redis) Set(ctx context.Context, key string, value []byte, ttl time.Duration) (answered bool) {
	return r.change(ctx, key, func(ctx context.Context) error {
		return r.client.Set(ctx, keyPrefix+key, value, ttl).Err()
	})
}

// Add sets a value unless there is one.
func (r *Redis) Add(ctx context.Context, key string, value []byte, ttl time.Duration) (answered bool) {
	return r.try(ctx, func(ctx context.Context) error {
		return r.client.SetArgs(ctx, keyPrefix+key, value, redis.SetArgs{Mode: "NX", TTL: ttl}).Err()
	})
}

// Delete removes a value.
func (r *Redis) Delete(ctx context.Context, key string) (answered bool) {
	return r.change(ctx, key, func(ctx context.Context) error { return r.client.Del(ctx, keyPrefix+key).Err() })
}

// change tries a write. If Redis does not answer, it marks the key as outdated.
func (r *Redis) change(ctx context.Context, key string, call func(context.Context) error) bool {
	answered := r.try(ctx, call)
	if !answered && r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.outdated[keyPrefix+key] = true
	}
	return answered
}

// try makes a call unless Redis is down. A failure marks Redis as down for the time of the backoff.
func (r *Redis) try(ctx context.Context, call func(context.Context) error) (answered bool) {
	if r == nil || r.IsDown() {
		return false
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
	defer cancel()

	err := r.dropOutdatedAndCall(ctx, call)
	if err == nil || errors.Is(err, redis.Nil) {
		return true
	}

	r.mu.Lock()
	r.downUntil = time.Now().Add(backoff)
	r.mu.Unlock()

	r.onFailure(err)
	return false
}

func (r *Redis) dropOutdatedAndCall(ctx context.Context, call func(context.Context) error) error {
	if err := r.dropOutdated(ctx); err != nil {
		return err
	}
	return call(ctx)
}

// dropOutdated deletes from Redis the keys that could not be written.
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
