package embedded

import (
	"context"
	"fmt"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// provider starts a new process for each cluster, and takes none back. That is why no leg or run can see what another
// has left.
type provider struct {
	spares *child.Spares[Config, *Cluster]
}

// NewProvider returns the provider of embedded clusters.
func NewProvider(environment cluster.Environment) cluster.Provider {
	start := func(ctx context.Context, config Config) (*Cluster, error) {
		c, err := Start(ctx, environment.Workspace, config)
		if err != nil {
			return nil, err
		}

		// The first snapshot reads the most, and a spare has time for that.
		if _, err := c.Now(ctx); err != nil {
			c.Stop()
			return nil, err
		}
		return c, nil
	}
	return &provider{spares: child.NewSpares(start)}
}

// Version is the newest release of the minor version that the user has asked for.
func Version(asked string) (string, error) {
	version, err := buildinfo.KubeVersion(asked)
	if err != nil {
		return "", fmt.Errorf("--kube-version: %w", err)
	}
	return version, nil
}

func (*provider) Version(_ context.Context, asked string) (string, error) { return Version(asked) }

func (p *provider) Open(ctx context.Context, spec cluster.Spec) (cluster.Cluster, error) {
	c, err := p.spares.Take(ctx, configOf(spec))
	if err != nil {
		return nil, err
	}
	return c, nil
}

func (p *provider) Warm(ctx context.Context, spec cluster.Spec, count int) error {
	return p.spares.Stock(ctx, configOf(spec), count)
}

func configOf(spec cluster.Spec) Config {
	return Config{Version: spec.Version, PodSecurity: spec.PodSecurity}
}

// Close has nothing to do: the workspace ends every child.
func (*provider) Close() error { return nil }
