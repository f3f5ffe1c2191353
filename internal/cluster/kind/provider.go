package kind

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/cluster/existing"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// provider makes a cluster for each set of nodes that is asked for. Making one takes long, so each is cleaned and
// used again, in the same way as the user's own cluster.
type provider struct {
	cluster.Environment

	mu   sync.Mutex
	made []*pooled
}

// pooled is a cluster that the provider has made.
type pooled struct {
	*Cluster
	leased *existing.Cluster
	nodes  []*corev1.Node
	inUse  atomic.Bool
}

// NewProvider returns the provider of kind clusters.
func NewProvider(environment cluster.Environment) cluster.Provider {
	return &provider{Environment: environment}
}

// Version is that of kind's own node image, unless the user has asked for an older one.
func (*provider) Version(_ context.Context, asked string) (string, error) {
	version, err := embedded.Version(asked)
	if err == nil && version == buildinfo.Kubernetes() {
		return Version(), nil
	}
	return version, err
}

func (p *provider) Open(ctx context.Context, spec cluster.Spec) (cluster.Cluster, error) {
	c, err := p.reserve(ctx, spec)
	if err != nil {
		return nil, err
	}
	return c.leased.Open(ctx, func() { c.inUse.Store(false) })
}

func (p *provider) reserve(ctx context.Context, spec cluster.Spec) (*pooled, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	for _, c := range p.made {
		if !c.inUse.Load() && equality.Semantic.DeepEqual(c.nodes, spec.Nodes) {
			c.inUse.Store(true)
			return c, nil
		}
	}

	// Those with other nodes only take up memory.
	if err := p.deleteWhere(func(c *pooled) bool { return !c.inUse.Load() }); err != nil {
		return nil, err
	}

	made, err := Create(ctx, p.Workspace.Dir(), spec.Version, spec.Nodes, p.Say)
	if err != nil {
		return nil, err
	}

	leased, err := existing.Take(ctx, made.Context, p.Timeout, p.Say)
	if err != nil {
		return nil, errors.Join(err, made.Delete())
	}
	leased.Throwaway = true

	c := &pooled{Cluster: made, leased: leased, nodes: spec.Nodes}
	c.inUse.Store(true)
	p.made = append(p.made, c)
	return c, nil
}

// Warm starts nothing: only the facts say which nodes a cluster needs.
func (*provider) Warm(context.Context, string, int) error { return nil }

func (p *provider) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	return p.deleteWhere(func(*pooled) bool { return true })
}

func (p *provider) deleteWhere(is func(*pooled) bool) (err error) {
	var kept []*pooled
	for _, c := range p.made {
		if !is(c) {
			kept = append(kept, c)
			continue
		}

		_ = c.leased.Close() // the Lease goes with the cluster
		err = errors.Join(err, c.Delete())
	}

	p.made = kept
	return err
}
