package walk

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// plan is one version of the set, rendered before anything is delivered.
type plan struct {
	*apps.Tree
	// apps are the Applications that take part in the walk, in the tree's order.
	apps []*app
	// scopes says which of the kinds that the set defines are namespaced.
	scopes map[schema.GroupKind]bool
	// unpicked are the Applications that do not take part.
	unpicked []*apps.Node
}

// app is one Application of a plan.
type app struct {
	*apps.Node
	*preview
	// hubName is its name in the hub, and label is its name in messages.
	hubName, label string
	parent         *app
}

var errTooMany = fmt.Errorf(
	"the set leads to more than %d Applications. Take it a part at a time", argo.MaxApplications)

func emptyPlan() *plan { return &plan{Tree: &apps.Tree{}, scopes: map[schema.GroupKind]bool{}} }

func (p *plan) hasApp(id string) bool {
	return slices.ContainsFunc(p.apps, func(a *app) bool { return a.ID() == id })
}

func (p *plan) hasApplicationSet(name string) bool {
	return slices.ContainsFunc(p.Generators, func(set *apps.ApplicationSet) bool { return set.Name == name })
}

func (a *app) isAncestorOf(other *app) bool { return a != other && a.Above(other.Node) }

// makePlan renders a version of the set. With an error it returns as much of the plan as it has made.
func (env *environment) makePlan(ctx context.Context, version *apps.Version) (*plan, error) {
	p := emptyPlan()
	err := env.board.Do("", "render", func() error { return env.fillPlan(ctx, p, version) })
	return p, err
}

func (env *environment) fillPlan(ctx context.Context, p *plan, version *apps.Version) error {
	previews := map[string]*preview{}
	render := func(ctx context.Context, nodes []*apps.Node) ([]apps.Render, error) {
		return env.previewAll(ctx, version, nodes, previews)
	}
	tree, err := version.BuildTree(ctx, version.Fetcher.Files, render)
	if err != nil {
		return err
	}
	if err := env.checkOneArgoCD(version, tree); err != nil {
		return err
	}

	p.Tree = tree
	if env.change != nil {
		p.Projects = env.change.surveyOf(version).Projects // their parent need not take part
	}
	env.pick(p, previews)

	// For a change, readChange has checked what there is to walk.
	if env.plan == nil && env.change == nil && version.Name == "" {
		if err := cmp.Or(env.checkWalkable(p), checkDestinations(env.Destinations, p.Nodes)); err != nil {
			return err
		}
	}
	if len(p.apps) > argo.MaxApplications {
		return errTooMany
	}

	return env.previewWithCRDs(ctx, p)
}

// checkWalkable fails if a plan has no Application that can be rehearsed, and that is for faults or for want of any.
func (env *environment) checkWalkable(p *plan) error {
	faults := faultsOf(p.Gaps)
	for _, a := range p.apps {
		isDefinedTwice := func(gap apps.Gap) bool { return gap.Kind == apps.Invalid && gap.Object == a.Holder }

		if a.unfetched != nil {
			faults = append(faults, fmt.Errorf("the Application %s (%s): %w", a.Name, a.File, a.unfetched))
		} else if a.SetName() != "" || !slices.ContainsFunc(p.Gaps, isDefinedTwice) {
			return nil
		}
	}

	if len(faults) == 0 && len(p.Gaps)+len(p.Nodes) > 0 {
		return nil
	}
	return env.nothingToWalk(faults)
}

// isPicked reports whether both --destination and --changed-since select an Application.
func (env *environment) isPicked(n *apps.Node) bool {
	isDestination := func(nameOrServer string) bool { return goesTo(n, nameOrServer) }
	isWanted := len(env.Destinations) == 0 || slices.ContainsFunc(env.Destinations, isDestination)
	return isWanted && env.change.includes(n)
}

func goesTo(n *apps.Node, nameOrServer string) bool {
	return n.Cluster.Name == nameOrServer || n.Cluster.Server == nameOrServer
}

// pick adds the picked Applications and their ancestors to the plan.
func (env *environment) pick(p *plan, previews map[string]*preview) {
	countByName := map[string]int{}
	for _, n := range p.Nodes {
		countByName[n.Name]++
	}

	byNode := map[*apps.Node]*app{}
	for _, n := range p.Nodes {
		isPickedInSubtree := func(other *apps.Node) bool { return env.isPicked(other) && n.Above(other) }
		if !env.change.includes(n) || !slices.ContainsFunc(p.Nodes, isPickedInSubtree) {
			p.unpicked = append(p.unpicked, n)
			continue
		}

		a := &app{
			Node:    n,
			preview: cmp.Or(previews[previewKey(n)], &preview{}),
			hubName: env.hubNameOf(n.Application),
			label:   n.Name,
			parent:  byNode[n.Parent],
		}
		if countByName[n.Name] > 1 {
			a.label = n.ID()
		}

		p.apps = append(p.apps, a)
		byNode[n] = a
	}
}

// checkDestinations refuses a --destination to which no Application goes.
func checkDestinations(asked []string, nodes []*apps.Node) error {
	var known []string
	for _, n := range nodes {
		known = append(known, n.Cluster.Name)
	}

	for _, wanted := range asked {
		goesThere := func(n *apps.Node) bool { return goesTo(n, wanted) }
		if !slices.ContainsFunc(nodes, goesThere) {
			return fmt.Errorf("--destination %s: no Application goes there. %s",
				wanted, userfile.Suggest(wanted, sortedUnique(known)))
		}
	}
	return nil
}

func sortedUnique(names []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(names)))
}
