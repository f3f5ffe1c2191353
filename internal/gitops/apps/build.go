package apps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/object"
)

// treeBuilder builds a Tree in one or more passes.
type treeBuilder struct {
	*Version
	*pass
	repos  Repos
	render Renderer
	// replaced holds, by ID, a parent's version of each Application that a root defines differently.
	replaced map[string]*Application
	written  map[object.Key][]writing
}

// pass is what does not carry over to the next pass.
type pass struct {
	*Tree
	byID   map[string]*Node
	claims claims
	// brings holds the keys of the objects that each node delivers, without their namespaces.
	brings map[*Node]map[object.Key]bool
	// rendered are the nodes that rendered whole.
	rendered map[*Node]bool
	// restart is set when something turns up after it was needed, so another pass must follow.
	restart bool
}

func newPass() *pass {
	return &pass{
		Tree:     &Tree{},
		byID:     map[string]*Node{},
		claims:   claims{},
		brings:   map[*Node]map[object.Key]bool{},
		rendered: map[*Node]bool{},
	}
}

// build makes one pass. It adds the roots, and then renders one generation of Applications at a time.
func (b *treeBuilder) build(ctx context.Context) error {
	if err := b.addRoots(ctx); err != nil {
		return err
	}

	for done := 0; done < len(b.Nodes); {
		if b.hold(b.claims) || b.restart {
			b.restart = true
			return nil
		}

		generation := b.Nodes[done:]
		done = len(b.Nodes)

		renders, err := b.render(ctx, generation)
		if err != nil {
			return err
		}

		for i, parent := range generation {
			if err := b.addChildren(ctx, parent, renders[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *treeBuilder) addRoots(ctx context.Context) error {
	sets, err := b.activeSets()
	if err != nil {
		return err
	}

	for _, root := range b.Roots {
		if sets[root] != nil {
			b.addShared(sets[root])
		}
	}
	b.restart = false // nothing has used the clusters yet

	for _, root := range b.Roots {
		if sets[root] == nil {
			continue
		}
		if err := b.addSet(ctx, sets[root], root, nil); err != nil {
			return err
		}
	}
	return nil
}

func (b *treeBuilder) addChildren(ctx context.Context, parent *Node, render Render) error {
	children := FromRender(
		render.Objects,
		"the render of the Application "+parent.Name,
		parent.Spec.Destination.Namespace,
	)
	b.rendered[parent] = render.Whole
	b.brings[parent] = map[object.Key]bool{}
	for _, key := range children.keys() {
		b.brings[parent][withoutNamespace(key)] = true
	}

	for _, app := range children.Applications {
		app.File = cmp.Or(b.writtenIn(parent, app.Holder), app.File)
	}
	for _, set := range children.Generators {
		set.File = cmp.Or(b.writtenIn(parent, set.Key()), set.File)
	}

	// Argo CD sees its objects only on its own cluster.
	if !parent.Cluster.IsInCluster() {
		b.sendElsewhere(parent, children)
		return nil
	}

	b.addShared(children)
	return b.addSet(ctx, children, parent.Root, parent)
}

// addShared adds a set's clusters and projects.
func (b *treeBuilder) addShared(s *Set) {
	for _, c := range s.Clusters {
		if !slices.ContainsFunc(b.clusters, c.sharesNameOrServer) {
			b.clusters = append(b.clusters, c)
			b.restart = true
		}
	}

	for _, project := range s.Projects {
		sameName := func(have *v1alpha1.AppProject) bool { return have.Name == project.Name }
		b.Projects = append(slices.DeleteFunc(b.Projects, sameName), project)
	}
}

// addSet adds a set's Applications under parent, which is nil for the set of a root.
func (b *treeBuilder) addSet(ctx context.Context, s *Set, root *Root, parent *Node) error {
	b.addGaps(s.Gaps, parent)

	var all []*Application
	for _, app := range s.Applications {
		if b.admits(app.Holder, parent) {
			all = append(all, app)
		}
	}

	for _, set := range s.Generators {
		if !b.admits(set.Key(), parent) {
			continue
		}

		generated := b.expand(ctx, set)
		b.Generators = append(b.Generators, set)
		b.addGaps(generated.Gaps, parent)
		for _, app := range generated.Applications {
			if !b.excludes(app.Name) {
				all = append(all, app)
			}
		}
	}

	for _, app := range all {
		if err := b.addApplication(&Node{Application: b.adapt(app), Root: root, Parent: parent}); err != nil {
			return err
		}
	}
	return nil
}

// admits reports whether an Application or an ApplicationSet takes part.
func (b *treeBuilder) admits(key object.Key, parent *Node) bool {
	if parent == nil && b.dropped[key] {
		b.note(
			"the %s %s is taken as removed: its file is there, but no parent delivers it any more",
			key.Kind,
			key.Name,
		)
		return false
	}
	return !b.excludes(key.Name)
}

func (b *treeBuilder) excludes(name string) bool {
	isExcluded := b.env.input.Excludes(name)
	if isExcluded {
		b.note("%s is left out, as it is excluded", name)
	}
	return isExcluded
}

func (b *treeBuilder) expand(ctx context.Context, set *ApplicationSet) *Set {
	for _, asked := range gitGenerators(set) {
		b.Fetcher.Recognize(asked.address, asked.paths...)
	}

	e := &expansion{clusters: b.clusters, elements: b.env.elements, repos: b.repos}
	return e.expand(ctx, set)
}

func (b *treeBuilder) addGaps(gaps []Gap, parent *Node) {
	for _, gap := range gaps {
		isKnown := func(have Gap) bool { return have.ID() == gap.ID() && have.Message == gap.Message }
		if slices.ContainsFunc(b.Gaps, isKnown) || b.excludes(gap.Name()) {
			continue
		}

		gap.Parent = parent
		b.Gaps = append(b.Gaps, gap)
	}
}

func (b *treeBuilder) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(b.Notes, text) {
		b.Notes = append(b.Notes, text)
	}
}

func (b *treeBuilder) addApplication(node *Node) error {
	if len(b.Nodes) >= maxApplications {
		return fmt.Errorf("the set leads to more than %d Applications. Take it a part at a time", maxApplications)
	}
	if lineage := node.Parent.Lineage(); len(lineage) >= maxDepth {
		return fmt.Errorf("the parents %s go on without end, which is a cycle. Take one out of its parent's source",
			strings.Join(lineage, " → "))
	}

	known := b.byID[node.ID()]
	switch {
	case known == nil:
		b.byID[node.ID()] = node
	case b.areOfTwoArgoCDs(known, node):
		// The node stays, to show which roots its own Argo CD delivers.
		b.conflict(known.Root, node.Root, "an Application "+node.Name)
		if slices.Contains(node.Parent.Lineage(), node.Name) {
			return nil
		}
	default:
		b.mergeDuplicate(known, node)
		return nil
	}

	if replacement := b.replaced[node.ID()]; node.Parent == nil && replacement != nil {
		node.Application = replacement
	}

	node.Cluster, node.Listed = b.resolve(node.Spec.Destination)
	b.Nodes = append(b.Nodes, node)
	b.addClaims(b.claims, node.Application, node.Root, node)
	return nil
}

// finish completes the tree of the last pass.
func (b *treeBuilder) finish() {
	b.noteHeld()

	for _, a := range b.aliases {
		b.Aliases = append(b.Aliases, a.Cluster)
		b.note("the cluster %s is taken for the one that Argo CD runs on, as a parent sends Applications there", a.Name)
	}
	for _, url := range b.Fetcher.Mirrors() {
		b.note("%s is taken for this repository, which has the paths that are named in it", fetch.Shown(url))
	}
	if files := b.Settings.Files; len(files) > 0 && len(b.Nodes) > 0 {
		b.note("Argo CD's settings are taken from %s", strings.Join(files, ", "))
	}

	// Where the Application that points to a root does not render, that one says why.
	b.Gaps = slices.DeleteFunc(b.Gaps, func(gap Gap) bool {
		return gap.Root != nil && len(b.claims.on(gap.Root)) > 0 && b.standings[gap.Root] == confirmed
	})

	b.Clusters = b.clusters
	b.Nodes = ordered(byParent(b.Nodes), nil)
}
