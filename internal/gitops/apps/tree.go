package apps

import (
	"cmp"
	"context"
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
	// Root is what a person applies to get the Application, or its first ancestor.
	Root     *Root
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
	// Aliases are the other names of the cluster that Argo CD runs on.
	Aliases    []Cluster
	Generators []*ApplicationSet
	// Gaps are what would give further Applications. Notes say what else was left out, or taken for granted.
	Gaps  []Gap
	Notes []string
	// Outside are the roots that neither the settings file lists nor a parent points to.
	Outside []*Root
	// Conflicts show that the roots are those of several Argo CDs. The tree is then of no other use.
	Conflicts []Conflict
}

// Render is an Application's objects. It may leave out those that cannot be Argo CD's.
type Render struct {
	Objects []*object.Object
	// Whole is false if a source was not rendered.
	Whole bool
}

// Renderer renders each node.
type Renderer func(context.Context, []*Node) ([]Render, error)

// BuildTree finds every Application: those of the roots, those that ApplicationSets generate, and the children of each.
// An Application that is in a root and that a parent also renders becomes that parent's child, with the spec that
// the parent renders.
func (v *Version) BuildTree(ctx context.Context, repos Repos, render Renderer) (*Tree, error) {
	b := &treeBuilder{
		Version:  v,
		repos:    repos,
		render:   render,
		replaced: map[string]*Application{},
		written:  v.writings(),
	}

	for {
		b.pass = newPass()
		if err := b.build(ctx); err != nil {
			return nil, err
		}
		if b.restart || b.reinstate() {
			continue
		}

		b.finish()
		return b.Tree, ctx.Err()
	}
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
