package run

import (
	"context"
	"errors"
	"sync"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Supply hands out clusters and Argo CDs. Each embedded one is a new process that nothing has used, and none
// comes back: that is why no leg or run can see what another left.
type Supply struct {
	// Say tells the user of a wait that is no step.
	Say func(string)

	workspace *child.Workspace
	sites     sites
	clusters  spares[embedded.Config, *embedded.Cluster]
	hubs      spares[struct{}, *argo.Hub]
}

// NewSupply makes the private folder that its children live in.
func NewSupply() (*Supply, error) {
	workspace, err := child.NewWorkspace()
	if err != nil {
		return nil, err
	}

	s := &Supply{workspace: workspace, Say: func(string) {}}
	s.clusters.start = func(ctx context.Context, config embedded.Config) (*embedded.Cluster, error) {
		return embedded.Start(ctx, workspace, config)
	}
	s.hubs.start = func(ctx context.Context, _ struct{}) (*argo.Hub, error) {
		return argo.Start(ctx, workspace, argo.Config{})
	}
	return s, nil
}

// Dir is a private folder that goes away with the supply.
func (s *Supply) Dir() string { return s.workspace.Dir() }

// Cluster returns an untouched cluster.
func (s *Supply) Cluster(ctx context.Context, kubeVersion string) (*embedded.Cluster, error) {
	return s.clusters.take(ctx, clusterConfig(kubeVersion))
}

// Stock starts a cluster that will soon be asked for, and returns at once.
func (s *Supply) Stock(ctx context.Context, kubeVersion string) {
	go func() { _ = s.clusters.stock(ctx, clusterConfig(kubeVersion), 1) }() // whoever takes it gets the error
}

// Hub returns an Argo CD with the user's settings.
func (s *Supply) Hub(ctx context.Context, config argo.Config) (*argo.Hub, error) {
	return argo.Start(ctx, s.workspace, config)
}

// Close hands back real clusters, ends every child, used or spare, and removes their files.
func (s *Supply) Close() error { return errors.Join(s.sites.close(), s.workspace.Close()) }

// spares holds what has been started ahead of need, by its configuration.
type spares[Config comparable, T any] struct {
	start func(context.Context, Config) (T, error)

	mu    sync.Mutex
	ready map[Config][]func() (T, error)
}

// stock starts spares until there are n, and returns once they work.
func (s *spares[Config, T]) stock(ctx context.Context, config Config, n int) (err error) {
	s.mu.Lock()
	if s.ready == nil {
		s.ready = map[Config][]func() (T, error){}
	}

	var started []func() (T, error)
	for len(s.ready[config]) < n {
		spare := sync.OnceValues(func() (T, error) { return s.start(ctx, config) })
		s.ready[config] = append(s.ready[config], spare)
		started = append(started, spare)
		go func() { _, _ = spare() }() // whoever takes it gets the error
	}

	s.mu.Unlock()
	for _, spare := range started {
		_, failed := spare()
		err = errors.Join(err, failed)
	}
	return err
}

func (s *spares[Config, T]) take(ctx context.Context, config Config) (T, error) {
	s.mu.Lock()
	ready := s.ready[config]
	if len(ready) == 0 {
		s.mu.Unlock()
		return s.start(ctx, config)
	}
	s.ready[config] = ready[1:]
	s.mu.Unlock()
	return ready[0]()
}

// Renderer starts a child that renders as Argo CD does. It ends with the supply.
func (s *Supply) Renderer(config argo.Config) (*child.Process, error) {
	return s.workspace.Start(render.Role, child.None{}, config.Environment()...)
}
