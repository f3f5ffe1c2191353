// Package legs names the ways to deliver a chart, and says what each is like. Users' files, rules and reports need
// that without any installer's code, which is under internal/leg. Code asks for a trait, never for a name.
package legs

import (
	"cmp"
	"slices"
)

// Name is a leg as flags, files and receipts spell it.
type Name string

// The legs.
const (
	Helm   Name = "helm"
	Apply  Name = "apply"
	OCI    Name = "oci"
	ArgoCD Name = "argocd"
	Flux   Name = "flux"
)

// Renderer says where a leg renders the chart, and so how much a template can know of the cluster.
type Renderer int

// The renderers.
const (
	// InPipeline renders before the delivery, and knows nothing of the cluster.
	InPipeline Renderer = iota + 1
	// InReconciler knows the cluster's API versions, and renders anew at each sync. lookup finds nothing.
	InReconciler
	// WithCluster knows the cluster's API versions and objects, and the release's revision.
	WithCluster
)

type traits struct {
	name      Name
	installer string
	renders   Renderer

	keepsRelease     bool
	reconciles       bool
	takesSyncOptions bool
	takesHelmRelease bool
	onRequest        bool
}

// declared has every leg, in the order in which they are shown.
var declared = []traits{
	{name: Helm, installer: "Helm", renders: WithCluster, keepsRelease: true},
	{name: Apply, installer: "kubectl", renders: InPipeline},
	{name: OCI, installer: "Argo CD", renders: InPipeline, reconciles: true},
	{name: ArgoCD, installer: "Argo CD", renders: InReconciler, reconciles: true, takesSyncOptions: true},
	{name: Flux, installer: "Flux", renders: WithCluster, keepsRelease: true, takesHelmRelease: true, onRequest: true},
}

// All lists the legs, in the order in which they are shown.
func All() []Name {
	names := make([]Name, len(declared))
	for i, leg := range declared {
		names[i] = leg.name
	}
	return names
}

// Default lists the legs that are played unless the user names some.
func Default() []Name { return Where(func(name Name) bool { return !name.traits().onRequest }) }

// Where lists the legs that have a trait.
func Where(has func(Name) bool) []Name {
	return slices.DeleteFunc(All(), func(name Name) bool { return !has(name) })
}

// Compare orders legs as they are shown.
func Compare(a, b Name) int { return cmp.Compare(a.position(), b.position()) }

func (n Name) position() int {
	return slices.IndexFunc(declared, func(leg traits) bool { return leg.name == n })
}

// IsKnown reports whether there is such a leg. Any other name has no trait.
func (n Name) IsKnown() bool { return n.position() >= 0 }

func (n Name) traits() traits {
	if !n.IsKnown() {
		return traits{}
	}
	return declared[n.position()]
}

// Installer is the program that delivers, as a message names it.
func (n Name) Installer() string { return n.traits().installer }

// Renders says where the chart is rendered.
func (n Name) Renders() Renderer { return n.traits().renders }

// RendersInPipeline reports whether the leg delivers objects that were rendered beforehand, and so needs no chart.
func (n Name) RendersInPipeline() bool { return n.Renders() == InPipeline }

// KeepsRelease reports whether Helm's own engine delivers. Such a leg can roll back and run tests.
// It resolves every kind before it creates anything, and deletes a hook only as that hook's policy says.
func (n Name) KeepsRelease() bool { return n.traits().keepsRelease }

// Reconciles reports whether Argo CD syncs the leg, and goes on comparing the cluster with the source.
// It runs install and upgrade hooks alike, at every sync.
func (n Name) Reconciles() bool { return n.traits().reconciles }

// TracksObjects reports whether the installer knows what it has delivered. Otherwise it deletes whatever its files
// name.
func (n Name) TracksObjects() bool { return n.KeepsRelease() || n.Reconciles() }

// SyncsArtifact reports whether a reconciler syncs a published render.
func (n Name) SyncsArtifact() bool { return n.Reconciles() && n.RendersInPipeline() }

// TakesSyncOptions reports whether --sync-option applies. Without one, such a leg applies client-side.
func (n Name) TakesSyncOptions() bool { return n.traits().takesSyncOptions }

// TakesHelmRelease reports whether a HelmRelease says how the leg delivers. Such a leg renders anew only when the chart
// or its values change, and applies crds/ by a policy of its own.
func (n Name) TakesHelmRelease() bool { return n.traits().takesHelmRelease }

// TakesOver reports whether the leg can take over a release that the helm program has installed.
func (n Name) TakesOver() bool { return !n.KeepsRelease() || n.TakesHelmRelease() }
