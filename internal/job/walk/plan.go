package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// plan is one version of the set, rendered before anything is delivered.
type plan struct {
	*apps.Tree
	// apps are those that the walk takes, in the tree's order.
	apps []*app
	// scopes says which of the kinds that the set defines are namespaced.
	scopes map[schema.GroupKind]bool
	// left are the Applications that were not picked.
	left []*apps.Node
}

// app is one Application of a plan.
type app struct {
	*apps.Node
	*preview
	// name is its name in the hub, and label its name for people.
	name, label string
	parent      *app
}

// preview is what is known of an Application before it exists.
type preview struct {
	at       *destination
	pointing argo.LocalSources
	// planned is all that it may render, and capable whether that depends on the set's CRDs.
	planned []manifest.Manifest
	key     string
	capable bool
	labs    func() []*subject
}

func (w *world) plan(ctx context.Context, version *apps.Version) (p *plan, err error) {
	err = w.board.Do("", "render", func() error {
		p = &plan{scopes: map[schema.GroupKind]bool{}}
		previews := map[string]*preview{}
		if p.Tree, err = version.BuildTree(
			ctx,
			w.Listed,
			version.Repos,
			func(ctx context.Context, nodes []*apps.Node) ([][]*object.Object, error) {
				return w.previewAll(ctx, version, nodes, previews)
			},
		); err != nil {
			return err
		}

		if err := w.pick(p, previews); err != nil {
			return err
		} else if len(p.apps) > argo.MaxApplications {
			return errTooMany
		}
		return w.previewWithCRDs(ctx, p)
	})
	return p, err
}

var errTooMany = fmt.Errorf(
	"the set leads to more than %d Applications. Take it a part at a time",
	argo.MaxApplications,
)

func identity(n *apps.Node) string { return n.ID() + receipt.Digest(n.Spec) + n.Cluster.Server }

func (w *world) picked(n *apps.Node) bool {
	return (len(w.Destinations) == 0 || slices.Contains(w.Destinations, n.Cluster.Name) || slices.Contains(w.Destinations, n.Cluster.Server)) &&
		w.since.takes(n)
}

// previewAll fetches and renders a generation side by side, and names every source that it cannot get.
func (w *world) previewAll(
	ctx context.Context,
	version *apps.Version,
	nodes []*apps.Node,
	previews map[string]*preview,
) ([][]*object.Object, error) {
	if len(nodes) > argo.MaxApplications && w.since == nil {
		return nil, errTooMany
	}

	made := make([]*preview, len(nodes))
	failed := make([]error, len(nodes))
	var group errgroup.Group
	group.SetLimit(2*runtime.GOMAXPROCS(0) + 2)
	for i, n := range nodes {
		// One on the cluster of Argo CD may be the parent of one that is picked.
		made[i] = previews[identity(n)]
		if made[i] != nil || n.Foreign() != "" || (!w.picked(n) && !n.Cluster.IsInCluster()) || !w.since.takes(n) {
			continue
		}

		name := w.nameOf(n.Application)
		group.Go(func() error {
			made[i], failed[i] = w.preview(ctx, version, &app{Node: n, name: name})
			if failed[i] != nil {
				failed[i] = fmt.Errorf("the Application %s (%s): %w", n.Name, n.File, failed[i])
			}
			return nil
		})
	}

	_ = group.Wait() // each has its own error
	renders := make([][]*object.Object, len(nodes))
	for i, n := range nodes {
		previews[identity(n)] = made[i]
		if made[i] != nil {
			renders[i] = manifest.Objects(made[i].planned)
		}
	}

	return renders, errors.Join(failed...)
}

func (w *world) preview(ctx context.Context, version *apps.Version, a *app) (*preview, error) {
	w.learning.Lock()
	apps.LearnValues(w.secrets, a.Spec.GetSources())
	w.learning.Unlock()
	locals, err := version.Locals(ctx, a.Application)
	if err != nil {
		return nil, err
	}

	w.learning.Lock()
	w.secrets.LearnCredentials(apps.CredentialsOnDisk(locals))
	w.learning.Unlock()
	for i := 0; i < len(locals) && a.name != a.Name; i++ {
		locals[i].Release = a.Name
	}

	a.preview = &preview{
		pointing: argo.LocalSources{Name: a.name, Plan: identity(a.Node) + receipt.Digest(locals), Sources: locals},
	}
	if a.at, err = w.destination(ctx, a.Cluster); err != nil {
		return nil, err
	}
	return a.preview, w.render(ctx, a, nil)
}

func (w *world) render(ctx context.Context, a *app, apiVersions []string) error {
	render, err := argo.PreviewCall.Do(
		ctx,
		w.hub.Process,
		argo.Preview{LocalSources: a.pointing, App: a.inHub(), APIVersions: apiVersions},
	)
	if err == nil && strings.Contains(render.Error, limit.ErrorMarker) {
		return errors.New(render.Error)
	}

	if err == nil && render.Key != a.key {
		if err := workload.CheckCount(manifest.Objects(argocd.Rendered(render)), nil); err != nil {
			return err
		}
		a.planned = append(a.planned, argocd.Rendered(render)...)
		a.capable = a.key != ""
		a.key = render.Key
	}
	return err
}

// pick takes the Applications of the picked destinations, and their ancestors.
func (w *world) pick(p *plan, previews map[string]*preview) error {
	byNode := map[*apps.Node]*app{}
	named := map[string]int{}
	for _, n := range p.Nodes {
		named[n.Name]++
	}

	for _, n := range p.Nodes {
		if !w.since.takes(n) ||
			!slices.ContainsFunc(p.Nodes, func(under *apps.Node) bool { return w.picked(under) && n.Above(under) }) {
			p.left = append(p.left, n)
			continue
		}

		a := &app{
			Node:    n,
			preview: cmp.Or(previews[identity(n)], &preview{}),
			name:    w.nameOf(n.Application),
			label:   n.Name,
			parent:  byNode[n.Parent],
		}
		if named[n.Name] > 1 {
			a.label = n.ID()
		}

		p.apps = append(p.apps, a)
		byNode[n] = a
	}

	if w.walker.plan != nil || w.since != nil {
		return nil
	}
	return checkDestinations(w.Destinations, p.Nodes)
}

func checkDestinations(asked []string, nodes []*apps.Node) error {
	var known []string
	for _, n := range nodes {
		known = append(known, n.Cluster.Name)
	}

	for _, wanted := range asked {
		if !slices.ContainsFunc(
			nodes,
			func(n *apps.Node) bool { return n.Cluster.Name == wanted || n.Cluster.Server == wanted },
		) {
			return fmt.Errorf(
				"--destination %s: no Application goes there. %s",
				wanted,
				userfile.Suggest(wanted, slices.Compact(slices.Sorted(slices.Values(known)))),
			)
		}
	}
	return nil
}

// previewWithCRDs renders again, as a cluster would have it that serves every kind of the set.
func (w *world) previewWithCRDs(ctx context.Context, p *plan) error {
	brought := map[*destination][]string{}
	for _, a := range p.apps {
		for _, m := range a.planned {
			if m.Key().IsCRD() {
				p.scopes[manifest.DefinedKind(m.Object)] = object.String(m.Object, "spec", "scope") != "Cluster"
				brought[a.at] = append(brought[a.at], manifest.APIVersionsOf(m.Object)...)
			}
		}
	}

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for _, a := range p.apps {
		if len(brought[a.at]) > 0 {
			group.Go(func() error { return w.render(ctx, a, brought[a.at]) })
		}
	}
	return group.Wait()
}

// finding is one about the Application itself, or about none if it is nil.
func (a *app) finding(rule *rules.Rule, phase delivery.Phase, message string) finding.Finding {
	f := rule.Complete(finding.Finding{Phase: phase, Legs: []legs.Name{legs.ArgoCD}, Cause: message, Message: message})
	if a != nil {
		f.Applications = []string{a.label}
		f.Destination = a.Cluster.Name
		f.Object = &object.Ref{APIVersion: a.APIVersion, Kind: a.Kind, Namespace: a.Namespace, Name: a.Name}
	}
	return f
}
