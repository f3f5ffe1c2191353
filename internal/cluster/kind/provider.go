package kind

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/existing"
)

// provider makes a cluster for each set of nodes that is asked for. Making one takes long, so each is cleaned and
// used again, in the same way as the user's own cluster.
type provider struct {
	cluster.Environment

	mu   sync.Mutex
	made []*pooled
}

// pooled is a cluster that the provider has made, or is making.
type pooled struct {
	spec  cluster.Spec
	inUse atomic.Bool
	// abort ends the making.
	abort context.CancelFunc

	// started is closed once the fields after it are set.
	started chan struct{}
	*Cluster
	leased *existing.Cluster
	err    error
}

// NewProvider returns the provider of kind clusters.
func NewProvider(environment cluster.Environment) cluster.Provider {
	return &provider{Environment: environment}
}

// Version is that of the node image.
func (p *provider) Version(ctx context.Context, asked string) (string, error) {
	// A missing image is better known now than once the cluster is made.
	if _, err := localIDs(ctx, p.Images.Load); err != nil {
		return "", err
	}

	if p.Images.Node != "" {
		return versionIn(ctx, p.Images.Node)
	}
	return publishedVersion(asked)
}

func (p *provider) Open(ctx context.Context, spec cluster.Spec) (cluster.Cluster, error) {
	opened, err := p.open(ctx, spec)

	// A chart may leave a cluster beyond cleaning. That one is given up.
	if _, notClean := errors.AsType[cluster.NotCleanError](err); notClean {
		return p.open(ctx, spec)
	}
	return opened, err
}

func (p *provider) open(ctx context.Context, spec cluster.Spec) (cluster.Cluster, error) {
	c, err := p.find(ctx, spec, true)
	if err != nil {
		return nil, err
	}
	release := func() { c.inUse.Store(false) }

	// Under --watch an image may have been built again.
	if err = c.await(ctx); err == nil {
		err = c.load(ctx, p.Images.Load)
	}
	if err != nil {
		release()
		return nil, err
	}

	opened, err := c.leased.Open(ctx, release)
	if err != nil && ctx.Err() == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		err = errors.Join(err, p.deleteWhere(func(other *pooled) bool { return other == c }))
	}
	return opened, err
}

// Warm starts one cluster, on which the legs take turns. The making goes on when ctx ends.
func (p *provider) Warm(ctx context.Context, spec cluster.Spec, _ int) error {
	if len(spec.Nodes) == 0 {
		return nil
	}

	c, err := p.find(ctx, spec, false)
	if err != nil {
		return err
	}
	return c.await(ctx)
}

// find returns a free cluster of the spec, which it starts if there is none. With take, that is no longer free.
func (p *provider) find(ctx context.Context, spec cluster.Spec, take bool) (*pooled, error) {
	p.mu.Lock()
	defer p.mu.Unlock()

	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}

	for _, c := range p.made {
		if !c.inUse.Load() && equality.Semantic.DeepEqual(c.spec, spec) {
			c.inUse.Store(take)
			return c, nil
		}
	}

	// Those with other nodes only take up memory.
	if err := p.deleteWhere(func(c *pooled) bool { return !c.inUse.Load() }); err != nil {
		return nil, err
	}

	life, abort := context.WithCancel(context.WithoutCancel(ctx))
	c := &pooled{spec: spec, abort: abort, started: make(chan struct{})}
	c.inUse.Store(take)
	p.made = append(p.made, c)

	go func() {
		defer close(c.started)
		c.err = p.start(life, c)
	}()
	return c, nil
}

func (p *provider) start(ctx context.Context, c *pooled) (err error) {
	image := cmp.Or(p.Images.Node, imageOf(c.spec.Version))
	if c.Cluster, err = p.create(ctx, image, c.spec.Nodes); err != nil {
		return err
	}

	if c.leased, err = existing.Take(ctx, c.Context, p.Timeout, p.Say); err != nil {
		return err
	}
	c.leased.Throwaway = true
	return nil
}

func (c *pooled) await(ctx context.Context) error {
	select {
	case <-c.started:
		return c.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (p *provider) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()

	return p.deleteWhere(func(*pooled) bool { return true })
}

// deleteWhere deletes some of the clusters. The caller holds the lock.
func (p *provider) deleteWhere(is func(*pooled) bool) (err error) {
	var kept []*pooled
	for _, c := range p.made {
		if is(c) {
			err = errors.Join(err, c.end())
		} else {
			kept = append(kept, c)
		}
	}

	p.made = kept
	return err
}

func (c *pooled) end() error {
	c.abort()
	<-c.started

	if c.leased != nil {
		_ = c.leased.Close() // the Lease goes with the cluster
	}
	if c.Cluster == nil {
		return nil
	}
	return c.Delete()
}
