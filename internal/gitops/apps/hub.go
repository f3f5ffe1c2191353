package apps

import (
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// This file finds the other names that a repository has for the cluster that Argo CD runs on.

// alias is such a name, and the root whose Applications use it.
type alias struct {
	Cluster
	root *Root
}

// resolve is Resolve, and knows the aliases.
func (b *treeBuilder) resolve(to v1alpha1.ApplicationDestination) (_ Cluster, listed bool) {
	c, listed := Resolve(b.clusters, to)
	for _, a := range b.aliases {
		if a.sharesNameOrServer(c) {
			c.Server = InCluster.Server
			return c, true
		}
	}
	return c, listed
}

// sendElsewhere handles a parent that delivers Applications to a cluster which is not known to be Argo CD's own.
func (b *treeBuilder) sendElsewhere(parent *Node, children *Set) {
	if len(children.Holders()) == 0 {
		return
	}

	isOwn := b.isOwnCluster(parent, children)
	switch {
	case isOwn && len(b.aliases) == 0:
		b.aliases = append(b.aliases, alias{parent.Cluster, parent.Root})
		b.restart = true
	case isOwn && b.aliases[0].root != parent.Root:
		b.conflict(b.aliases[0].root, parent.Root, "a cluster of its own")
	case !b.restart:
		b.addGaps([]Gap{unseenChildren(parent, children)}, parent)
	}
}

// isOwnCluster reports whether a parent's destination must be Argo CD's own. It must if the children name it too, since
// another Argo CD would know its cluster as in-cluster. It also is if nothing that a person applies goes to in-cluster.
func (b *treeBuilder) isOwnCluster(parent *Node, children *Set) bool {
	for _, app := range children.Applications {
		if parent.Cluster.is(app.Spec.Destination) {
			return true
		}
	}
	for _, set := range children.Generators {
		if parent.Cluster.is(set.Spec.Template.Spec.Destination) {
			return true
		}
	}

	usesInCluster := func(n *Node) bool { return n.Parent == nil && InCluster.is(n.Spec.Destination) }
	return parent.Parent == nil && parent.SetName() == "" && !parent.Listed &&
		!slices.ContainsFunc(b.Nodes, usesInCluster)
}

func unseenChildren(parent *Node, children *Set) Gap {
	gap := Gap{
		Kind:   Unjudged,
		Object: object.Key{Group: Group, Kind: "Application", Namespace: parent.Namespace, Name: parent.Name},
		File:   parent.File,
		Fix: "If another Argo CD runs there, give those Applications as a root of their own. If it is this one's " +
			"cluster, list it in --clusters with the server " + InCluster.Server + ".",
	}

	var names []string
	var specs []v1alpha1.ApplicationSpec
	for _, app := range children.Applications {
		names = append(names, app.Name)
		specs = append(specs, app.Spec)
	}
	for _, set := range children.Generators {
		names = append(names, set.Name)
		specs = append(specs, set.Spec.Template.Spec)
	}

	gap.Definition = specs
	gap.Reads = []string{Anywhere}
	for _, spec := range specs {
		gap.Reads = append(gap.Reads, ReadsOf(spec)...)
	}

	gap.Message = fmt.Sprintf("The children of %s are not rehearsed, as it sends them to the cluster %s, "+
		"where no Argo CD is known to run: %s.", parent.Name, parent.Cluster.Name, strings.Join(names, ", "))
	return gap
}
