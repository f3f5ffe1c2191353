package affected

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/receipt"
)

// target is what a render may know of a destination.
type target struct {
	kubeVersion string
	apiVersions func() ([]string, error)
}

// target reads a destination's facts. Its API versions come from a real cluster with those, once, and then from the
// cache.
func (s *Surveyor) target(c apps.Cluster) (*target, error) {
	ctx := s.ctx
	return once(&s.once, fmt.Sprintf("target %q %q %q", c.Name, c.Server, c.Facts), func() (*target, error) {
		s.learning.Lock()
		defer s.learning.Unlock()
		setup, err := run.ReadSetup(
			ctx,
			run.Target{Facts: slices.Concat(s.Facts, c.Facts), KubeVersion: s.KubeVersion},
			s.supply.Dir(),
			s.Secrets,
			c.Name,
			c.Server,
		)
		if err != nil {
			return nil, err
		}

		setup = setup.For(delivery.ArgoCD, nil)
		deciding := []any{"API versions", renderkey.Tools(), setup.KubeVersion, setup.Facts.CRDs}
		for _, m := range setup.Manifests {
			deciding = append(deciding, m.Object)
		}

		for _, there := range setup.Releases {
			deciding = append(deciding, there.Release.Chart.SHA256, there.Release.Values)
		}

		key := receipt.Digest(deciding)
		return &target{setup.KubeVersion, sync.OnceValues(func() ([]string, error) {
			served, err := once(&s.once, key, func() (served []string, err error) {
				if !s.cache.Get(ctx, key, &served) {
					served, err = s.discover(ctx, setup)
					if err == nil {
						s.cache.Put(ctx, key, served)
					}
				}
				return served, err
			})

			if c.IsInCluster() {
				own := apps.APIVersion
				served = slices.Concat(
					served,
					[]string{own, own + "/Application", own + "/ApplicationSet", own + "/AppProject"},
				)
			}
			return served, err
		})}, nil
	})
}

func (s *Surveyor) discover(ctx context.Context, setup *leg.Setup) ([]string, error) {
	running, err := s.supply.Cluster(ctx, setup.KubeVersion)
	if err != nil {
		return nil, err
	}
	defer running.Stop()
	if err := leg.OnEmbedded(running, leg.Limits{}).SetUp(ctx, setup); err != nil {
		return nil, err
	}

	_, served, err := render.Capabilities(running.Observer().RESTConfig())
	return served, err
}
