package argocd

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/render"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// localApp is an Application whose sources lie on disk, and its renders.
type localApp struct {
	sources []argo.Local

	mu sync.Mutex
	// cached holds renders by all that they depend on and that can change within a run.
	cached map[string]rendered
	latest []rendered
}

type rendered struct {
	response    *apiclient.ManifestResponse
	err         error
	apiVersions []string
	key         string
}

func (r *repoServer) point(_ context.Context, to argo.Pointing) (child.None, error) {
	r.local(to.Plan, to.Sources)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pointed[to.Name] = r.plans[to.Plan]
	return child.None{}, nil
}

func (r *repoServer) local(plan string, sources []argo.Local) *localApp {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plans[plan] == nil {
		r.plans[plan] = &localApp{
			sources: sources,
			cached:  map[string]rendered{},
			latest:  make([]rendered, len(sources)),
		}
	}
	return r.plans[plan]
}

func (r *repoServer) generateLocal(
	ctx context.Context,
	app *localApp,
	q *apiclient.ManifestRequest,
) (*apiclient.ManifestResponse, error) {
	first := slices.IndexFunc(
		app.sources,
		func(local argo.Local) bool { return local.Source.Equals(q.ApplicationSource) },
	)
	if first < 0 {
		return nil, fmt.Errorf("rehearse has no copy of a source of %s", q.AppName)
	}

	key := fmt.Sprintf(
		"%d %x",
		first,
		sha256.Sum256(fmt.Append(nil, slices.Sorted(slices.Values(r.renderer.Sees(ctx, q, app.sources[first]))))),
	)
	app.mu.Lock()
	defer app.mu.Unlock()
	render, known := app.cached[key]
	if !known || q.NoCache {
		render.response, render.err = r.renderer.Manifests(ctx, q, app.sources[first], app.sources)
		render.apiVersions = q.ApiVersions
		render.key = key
		app.cached[key] = render
	}

	app.latest[first] = render
	if render.err != nil {
		return nil, render.err
	}
	return new(*render.response), nil
}

func (app *localApp) lastRender() (all argo.Render) {
	app.mu.Lock()
	defer app.mu.Unlock()
	for i, render := range app.latest {
		all.Key += render.key
		if render.err != nil {
			all.Error = cmp.Or(all.Error, render.err.Error())
		}
		if render.apiVersions != nil {
			all.APIVersions = render.apiVersions
		}

		for _, text := range render.response.GetManifests() {
			all.Manifests = append(all.Manifests, text)
			all.Sources = append(all.Sources, i)
		}
	}
	return all
}

// preview renders an Application before it exists, as the controller would ask for it on the untouched cluster.
func (s *server) preview(ctx context.Context, p argo.Preview) (argo.Render, error) {
	q, err := s.request(ctx, p.App)
	if err != nil {
		return argo.Render{}, err
	}

	q.ApiVersions = slices.Compact(slices.Sorted(slices.Values(slices.Concat(q.ApiVersions, p.APIVersions))))
	app := s.repo.local(p.Plan, p.Sources)
	sources := p.App.Spec.GetSources()
	if q.RefSources, err = render.Refs(ctx, sources); err != nil {
		return argo.Render{Error: err.Error()}, nil //nolint:nilerr // the Application's fault, and so a result
	}

	for i := range sources {
		q.ApplicationSource = &sources[i]
		q.Repo = &v1alpha1.Repository{Repo: sources[i].RepoURL}
		_, _ = s.repo.generateLocal(ctx, app, q) // lastRender has the error
	}
	return app.lastRender(), ctx.Err()
}

func (s *server) request(ctx context.Context, app *v1alpha1.Application) (*apiclient.ManifestRequest, error) {
	q, err := render.Request(s.settings, app)
	if err != nil {
		return nil, err
	}

	known, _ := s.capabilities.LoadOrStore(app.Spec.Destination.Server, sync.OnceValues(func() (capabilities, error) {
		return s.capabilitiesOf(ctx, app.Spec.Destination.Server)
	}))
	served, err := known.(func() (capabilities, error))()
	q.KubeVersion = served.version
	q.ApiVersions = served.apiVersions
	return q, err
}

type capabilities struct {
	version     string
	apiVersions []string
}

func (s *server) capabilitiesOf(ctx context.Context, server string) (c capabilities, err error) {
	destination, err := s.db.GetCluster(ctx, server)
	if err != nil {
		return c, err
	}

	config, err := destination.RESTConfig()
	if err != nil {
		return c, err
	}

	c.version, c.apiVersions, err = render.Capabilities(config)
	return c, err
}
