package walk

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/limit"
)

// preview is what is known of an Application before it exists. It is empty for one that is not rehearsed.
type preview struct {
	destination *destination
	// local says where the Application's sources are on disk.
	local argo.LocalSources
	// planned is all that the Application may render, with or without the set's CRDs.
	planned []manifest.Manifest
	// unfetched is why its sources could not be had. It then has no destination.
	unfetched error
	// renders is false if Argo CD fails to render it.
	renders bool
	// renderKey identifies the latest render.
	renderKey string
	// seesCRDs is true if the render depends on the set's CRDs.
	seesCRDs bool
	// releases is set on first use, by walker.releasesOf.
	releases func() []*run.Release
}

// previewKey is the same for two nodes that can share a preview.
func previewKey(n *apps.Node) string { return n.ID() + receipt.Digest(n.Spec) + n.Cluster.Server }

// previewAll fetches and renders one level of the tree concurrently, and adds the results to previews. Its error names
// every Application that failed.
func (env *environment) previewAll(
	ctx context.Context, version *apps.Version, nodes []*apps.Node, previews map[string]*preview,
) ([]apps.Render, error) {
	if len(nodes) > argo.MaxApplications && env.change == nil {
		return nil, errTooMany
	}
	if err := env.retireAliases(ctx, nodes); err != nil {
		return nil, err
	}

	made := make([]*preview, len(nodes))
	failed := make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(2*runtime.GOMAXPROCS(0) + 2)

	for i, n := range nodes {
		made[i] = previews[previewKey(n)]
		if (made[i] != nil && made[i].unfetched == nil) || !env.needsPreview(n) {
			continue
		}

		hubName := env.hubNameOf(n.Application)
		group.Go(func() error {
			made[i], failed[i] = env.previewApp(ctx, version, &app{Node: n, hubName: hubName})
			if failed[i] != nil {
				failed[i] = fmt.Errorf("the Application %s (%s): %w", n.Name, n.File, failed[i])
			}
			return nil
		})
	}
	_ = group.Wait() // the errors are in failed

	renders := make([]apps.Render, len(nodes))
	for i, n := range nodes {
		previews[previewKey(n)] = made[i]
		if made[i] != nil {
			renders[i] = apps.Render{Objects: manifest.Objects(made[i].planned), Whole: made[i].renders}
		}
	}

	return renders, errors.Join(failed...)
}

func (env *environment) needsPreview(n *apps.Node) bool {
	if tool, _ := n.Foreign(); tool != "" || !env.change.includes(n) {
		return false
	}

	// An Application that delivers to Argo CD's own cluster may be the parent of one that is picked.
	return env.isPicked(n) || n.Cluster.IsInCluster()
}

// previewApp fetches an Application's sources, starts its cluster, and renders it.
func (env *environment) previewApp(ctx context.Context, version *apps.Version, a *app) (*preview, error) {
	locals, err := env.fetchSources(ctx, version.Fetcher, a.Application)
	if err != nil {
		return &preview{unfetched: err}, ctx.Err()
	}

	// Argo CD names a release after its Application, so another name in the hub would change the render.
	if a.hubName != a.Name {
		for i := range locals {
			locals[i].Release = a.Name
		}
	}

	a.preview = &preview{local: argo.LocalSources{
		Name:    a.hubName,
		Plan:    previewKey(a.Node) + receipt.Digest(locals),
		Sources: locals,
		Omit:    env.change.childrenToOmit(a.Node),
	}}
	if a.destination, err = env.destinationFor(ctx, a.Cluster); err != nil {
		return nil, err
	}
	return a.preview, env.render(ctx, a, nil)
}

// render has Argo CD render an Application. A render that differs from the last one is added to the preview.
func (env *environment) render(ctx context.Context, a *app, apiVersions []string) error {
	request := argo.Preview{LocalSources: a.local, App: a.inHub(), APIVersions: apiVersions}
	render, err := argo.PreviewCall.Do(ctx, env.hub.Process, request)

	switch {
	case err != nil:
		return err
	case strings.Contains(render.Error, limit.ErrorMarker):
		return errors.New(render.Error)
	case render.Key == a.renderKey:
		return nil
	}

	if err := workload.CheckCount(manifest.Objects(argocd.Rendered(render)), nil); err != nil {
		return err
	}

	a.planned = append(a.planned, argocd.Rendered(render)...)
	a.seesCRDs = a.renderKey != ""
	a.renderKey = render.Key
	a.renders = render.Error == ""
	return nil
}

// previewWithCRDs renders each Application again, as if its cluster served every kind that the set defines there.
func (env *environment) previewWithCRDs(ctx context.Context, p *plan) error {
	apiVersions := map[*destination][]string{}
	for _, a := range p.apps {
		for _, m := range a.planned {
			if m.Key().IsCRD() {
				p.scopes[manifest.DefinedKind(m.Object)] = object.String(m.Object, "spec", "scope") != "Cluster"
				apiVersions[a.destination] = append(apiVersions[a.destination], manifest.APIVersionsOf(m.Object)...)
			}
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, a := range p.apps {
		if len(apiVersions[a.destination]) > 0 {
			group.Go(func() error { return env.render(ctx, a, apiVersions[a.destination]) })
		}
	}
	return group.Wait()
}
