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

// The bounds on the generations of parents, and on a set.
const mostDepth, mostApplications = 16, 100_000

// Node is an Application in the tree of parents and children.
type Node struct {
	*Application
	Parent   *Node
	Children []*Node
	// Cluster is its destination, and Listed whether Argo CD is known to have that.
	Cluster Cluster
	Listed  bool
	// Loops are itself and those of its ancestors that it renders.
	Loops []*Node
}

// Tree is every Application that a set leads to.
type Tree struct {
	// Nodes has each parent before its children, and siblings by wave and name.
	Nodes    []*Node
	Projects []*v1alpha1.AppProject
	Clusters []Cluster
	// Generators are the ApplicationSets, and Barren those of them that generate nothing.
	Generators, Barren []*ApplicationSet
}

// Renderer returns the objects of each of some Applications, as far as they could be Argo CD's.
type Renderer func(context.Context, []*Node) ([][]*object.Object, error)

// Grow finds every Application: those of the set, those that ApplicationSets generate, and the children of each.
// One that is given and that a parent also renders is that parent's child, as the parent renders it.
func (s *Set) Grow(ctx context.Context, listed []Cluster, repos Repos, render Renderer) (*Tree, error) {
	g := &grower{
		repos:    repos,
		render:   render,
		clusters: slices.Concat(listed, s.Clusters),
		replaced: map[string]*Application{},
	}
	for {
		g.Tree = &Tree{}
		g.byID = map[string]*Node{}
		g.again = false
		if err := g.grow(ctx, s); err != nil {
			return nil, err
		}

		if !g.again {
			g.Clusters = g.clusters
			g.Nodes = ordered(byParent(g.Nodes), nil)
			return g.Tree, nil
		}
	}
}

type grower struct {
	*Tree
	repos    Repos
	render   Renderer
	clusters []Cluster
	byID     map[string]*Node
	// replaced holds what a parent makes of an Application that is also given. again is set when that, or a
	// cluster, turns up after it was needed.
	replaced map[string]*Application
	again    bool
}

func (g *grower) grow(ctx context.Context, s *Set) error {
	if err := g.take(ctx, s, nil); err != nil {
		return err
	}

	for done := 0; done < len(g.Nodes) && !g.again; {
		generation := g.Nodes[done:]
		done = len(g.Nodes)
		renders, err := g.render(ctx, generation)
		if err != nil {
			return err
		}

		for i, parent := range generation {
			children := &Set{}
			for j := 0; j < len(renders[i]) && parent.Cluster.IsInCluster(); j++ {
				o := renders[i][j]
				if object.KeyOf(o).Group == Group && o.GetNamespace() == "" {
					o = o.DeepCopy()
					o.SetNamespace(parent.Spec.Destination.Namespace)
				}
				if _, err := children.Add(o, "the render of the Application "+parent.Name, nil); err != nil {
					return err
				}
			}

			if err := g.take(ctx, children, parent); err != nil {
				return err
			}
		}
	}

	return nil
}

func (g *grower) take(ctx context.Context, s *Set, parent *Node) error {
	for _, c := range s.Clusters {
		if !slices.ContainsFunc(
			g.clusters,
			func(have Cluster) bool { return have.Name == c.Name || have.Server == c.Server },
		) {
			g.clusters = append(g.clusters, c)
			g.again = true
		}
	}

	for _, project := range s.Projects {
		g.Projects = append(
			slices.DeleteFunc(g.Projects, func(have *v1alpha1.AppProject) bool { return have.Name == project.Name }),
			project,
		)
	}

	apps := slices.Clone(s.Applications)
	for _, set := range s.Generators {
		generated, err := set.Expand(ctx, g.clusters, g.repos)
		if err != nil {
			return err
		}
		g.Generators = append(g.Generators, set)
		apps = append(apps, generated...)
		if len(generated) == 0 {
			g.Barren = append(g.Barren, set)
		}
	}

	for _, app := range apps {
		if err := g.add(app, parent); err != nil {
			return err
		}
	}

	return nil
}

func (g *grower) add(app *Application, parent *Node) error {
	known := g.byID[app.ID()]
	switch {
	case len(g.Nodes) >= mostApplications:
		return fmt.Errorf("the set leads to more than %d Applications. Take it a part at a time", mostApplications)
	case len(parent.Lineage()) >= mostDepth:
		return fmt.Errorf(
			"the parents %s go on without end, which is a cycle. Take one out of its parent's source",
			strings.Join(parent.Lineage(), " → "),
		)
	case known == nil:
		if parent == nil {
			app = cmp.Or(g.replaced[app.ID()], app)
		}
		node := &Node{Application: app, Parent: parent}
		node.Cluster, node.Listed = Resolve(g.clusters, app.Spec.Destination)
		g.Nodes = append(g.Nodes, node)
		g.byID[app.ID()] = node
	case parent == nil || (known.Parent == parent && known.Holder != app.Holder):
		if !reflect.DeepEqual(known.Spec, app.Spec) && g.replaced[app.ID()] == nil {
			return fmt.Errorf(
				"%s and %s each define the Application %s, and they differ. Rename one",
				known.File,
				app.File,
				app.Name,
			)
		}
	case known.Parent == nil && !reflect.DeepEqual(known.Spec, app.Spec) && g.replaced[app.ID()] == nil:
		g.replaced[app.ID()] = app
		g.again = true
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

// StartWave is the wave that decides when it starts: for a child, that of the object which its parent delivers.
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

func ordered(all map[*Node][]*Node, parent *Node) (inOrder []*Node) {
	siblings := all[parent]
	slices.SortFunc(siblings, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.StartWave(), b.StartWave()), strings.Compare(a.ID(), b.ID()))
	})
	if parent != nil {
		parent.Children = siblings
	}

	for _, n := range siblings {
		inOrder = append(append(inOrder, n), ordered(all, n)...)
	}
	return inOrder
}
