package existing

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/rehearse/rehearse/internal/cluster"
)

// provider opens the one cluster that the user has named, for one leg at a time.
type provider struct {
	cluster.Environment

	mu sync.Mutex
	// leased is nil until the first leg needs the cluster.
	leased *Cluster
	inUse  atomic.Bool
}

// NewProvider returns the provider of the environment's context.
func NewProvider(environment cluster.Environment) cluster.Provider {
	return &provider{Environment: environment}
}

func (p *provider) Version(ctx context.Context, _ string) (string, error) {
	return p.Context.Version(ctx)
}

func (p *provider) Open(ctx context.Context, _ cluster.Spec) (cluster.Cluster, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.inUse.Load() {
		return nil, errors.New(
			"the set goes to several clusters, and --cluster existing is one. Walk one at a time with --destination")
	}

	if p.leased == nil {
		leased, err := Take(ctx, p.Context, p.Timeout, p.Say)
		if err != nil {
			return nil, err
		}
		p.leased = leased
	}

	p.inUse.Store(true)
	return p.leased.Open(ctx, func() { p.inUse.Store(false) })
}

// Warm has nothing to start.
func (*provider) Warm(context.Context, cluster.Spec, int) error { return nil }

func (p *provider) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	if p.leased == nil {
		return nil
	}
	return p.leased.Close()
}
