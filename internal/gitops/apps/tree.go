package apps

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/model/object"
)

const (
	// maxDepth limits the generations of parents and children.
	maxDepth = 16
	// maxApplications limits the size of a tree.
	maxApplications = 100_000
)

// Node is an Application in the tree of parents and children.
type Node struct {
	*Application
	Parent   *Node
	Children []*Node
	// Cluster is the Application's destination. Listed is true if Argo CD is known to have that cluster.
	Cluster Cluster
	Listed  bool
	// Loops are the nodes that this one renders although they are its ancestors, or the node itself.
	Loops []*Node
}

// Tree is every Application that a set leads to.
type Tree struct {
	// Nodes has each parent before its children, and siblings by wave and name.
	Nodes    []*Node
	Projects []*v1alpha1.AppProject
	Clusters []Cluster
	// Generators are all ApplicationSets. EmptyGenerators are those that generate no Application.
	Generators, EmptyGenerators []*ApplicationSet
}

// Renderer returns the rendered objects of each node, in the order of the nodes. It may leave out objects that
// cannot be Argo CD's.
type Renderer func(context.Context, []*Node) ([][]*object.Object, error)

// BuildTree finds every Application: those of the set, those that ApplicationSets generate, and the children of each.
// An Application that is in the set and that a parent also renders becomes that parent's child, with the spec that
// the parent renders.
func (s *Set) BuildTree(ctx context.Context, listed []Cluster, repos Repos, render Renderer) (*Tree, error) {
	b := &treeBuilder{
		repos:    repos,
		render:   render,
		clusters: slices.Concat(listed, s.Clusters),
		replaced: map[string]*Application{},
	}

	for {
		b.Tree = &Tree{}
		b.byID = map[string]*Node{}
		b.restart = false
		if err := b.build(ctx, s); err != nil {
			return nil, err
		}

		if !b.restart {
			b.Clusters = b.clusters
			b.Nodes = ordered(byParent(b.Nodes), nil)
			return b.Tree, nil
		}
	}
}

// treeBuilder builds a Tree in one or more passes. Only clusters and replaced carry over to the next pass.
type treeBuilder struct {
	*Tree
	repos    Repos
	render   Renderer
	clusters []Cluster
	byID     map[string]*Node
	// replaced holds, by ID, a parent's version of each Application that the set defines differently.
	replaced map[string]*Application
	// restart is set when a replacement or a cluster turns up after it was needed, so another pass must follow.
	restart bool
}

// build makes one pass. It adds the set, and then renders one generation of Applications at a time.
func (b *treeBuilder) build(ctx context.Context, s *Set) error {
	if err := b.addSet(ctx, s, nil); err != nil {
		return err
	}

	for done := 0; done < len(b.Nodes) && !b.restart; {
		generation := b.Nodes[done:]
		done = len(b.Nodes)

		renders, err := b.render(ctx, generation)
		if err != nil {
			return err
		}

		for i, parent := range generation {
			children, err := childrenOf(parent, renders[i])
			if err != nil {
				return err
			}
			if err := b.addSet(ctx, children, parent); err != nil {
				return err
			}
		}
	}

	return nil
}

// childrenOf collects Argo CD's objects from a parent's render. Argo CD sees them only on its own cluster.
func childrenOf(parent *Node, rendered []*object.Object) (*Set, error) {
	children := &Set{}
	if !parent.Cluster.IsInCluster() {
		return children, nil
	}

	for _, o := range rendered {
		if object.KeyOf(o).Group == Group && o.GetNamespace() == "" {
			o = o.DeepCopy()
			o.SetNamespace(parent.Spec.Destination.Namespace)
		}
		if _, err := children.Add(o, "the render of the Application "+parent.Name, nil); err != nil {
			return nil, err
		}
	}

	return children, nil
}

// addSet adds a set's objects under parent, which is nil for the set that the user gave.
func (b *treeBuilder) addSet(ctx context.Context, s *Set, parent *Node) error {
	for _, c := range s.Clusters {
		if !slices.ContainsFunc(b.clusters, c.sharesNameOrServer) {
			b.clusters = append(b.clusters, c)
			b.restart = true
		}
	}

	for _, project := range s.Projects {
		sameName := func(have *v1alpha1.AppProject) bool { return have.Name == project.Name }
		b.Projects = slices.DeleteFunc(b.Projects, sameName)
		b.Projects = append(b.Projects, project)
	}

	apps := slices.Clone(s.Applications)
	for _, set := range s.Generators {
		generated, err := set.Expand(ctx, b.clusters, b.repos)
		if err != nil {
			return err
		}

		apps = append(apps, generated...)
		b.Generators = append(b.Generators, set)
		if len(generated) == 0 {
			b.EmptyGenerators = append(b.EmptyGenerators, set)
		}
	}

	for _, app := range apps {
		if err := b.addApplication(app, parent); err != nil {
			return err
		}
	}

	return nil
}

func (b *treeBuilder) addApplication(app *Application, parent *Node) error {
	if len(b.Nodes) >= maxApplications {
		return fmt.Errorf("the set leads to more than %d Applications. Take it a part at a time", maxApplications)
	}
	if lineage := parent.Lineage(); len(lineage) >= maxDepth {
		return fmt.Errorf("the parents %s go on without end, which is a cycle. Take one out of its parent's source",
			strings.Join(lineage, " → "))
	}

	if known := b.byID[app.ID()]; known != nil {
		return b.mergeDuplicate(known, app, parent)
	}

	if replacement := b.replaced[app.ID()]; parent == nil && replacement != nil {
		app = replacement
	}

	node := &Node{Application: app, Parent: parent}
	node.Cluster, node.Listed = Resolve(b.clusters, app.Spec.Destination)
	b.Nodes = append(b.Nodes, node)
	b.byID[app.ID()] = node
	return nil
}

// mergeDuplicate handles app, a second definition of the Application that the tree already has as known.
func (b *treeBuilder) mergeDuplicate(known *Node, app *Application, parent *Node) error {
	conflicts := !reflect.DeepEqual(known.Spec, app.Spec) && b.replaced[app.ID()] == nil
	definedSideBySide := parent == nil || (known.Parent == parent && known.Holder != app.Holder)

	switch {
	case definedSideBySide:
		if conflicts {
			return fmt.Errorf("%s and %s each define the Application %s, and they differ. Rename one",
				known.File, app.File, app.Name)
		}
	case known.Parent == nil && conflicts:
		// The parent's version wins over the one that the user gave.
		b.replaced[app.ID()] = app
		b.restart = true
	case known.Above(parent):
		parent.Loops = append(parent.Loops, known)
	case known.Parent == nil:
		known.Parent = parent
		known.Wave = app.Wave
		known.HolderWave = app.HolderWave
	}

	return nil
}

// Above reports whether other is the node or lies under it.
func (n *Node) Above(other *Node) bool {
	for other != nil && other != n {
		other = other.Parent
	}
	return other != nil
}

// Lineage names the node's ancestors and then the node.
func (n *Node) Lineage() []string {
	if n == nil {
		return nil
	}
	return append(n.Parent.Lineage(), n.Name)
}

// StartWave is the sync wave in which the Application starts. For a child, that is the wave of the object that its
// parent delivers.
func (n *Node) StartWave() int {
	if n.Parent != nil {
		return n.HolderWave
	}
	return n.Wave
}

func byParent(all []*Node) map[*Node][]*Node {
	children := map[*Node][]*Node{}
	for _, n := range all {
		children[n.Parent] = append(children[n.Parent], n)
	}
	return children
}

// ordered lists the descendants of parent depth first, with siblings by wave and ID. It also sets Node.Children.
func ordered(children map[*Node][]*Node, parent *Node) (inOrder []*Node) {
	siblings := children[parent]
	slices.SortFunc(siblings, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.StartWave(), b.StartWave()), strings.Compare(a.ID(), b.ID()))
	})
	if parent != nil {
		parent.Children = siblings
	}

	for _, n := range siblings {
		inOrder = append(inOrder, n)
		inOrder = append(inOrder, ordered(children, n)...)
	}
	return inOrder
}
