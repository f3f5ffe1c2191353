package fluxwalk

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Flux starts all that it may side by side, and tries again. We take one unit at a time, so that no result depends on
// a race. This file says which: one that brings something goes before one that needs it. The rules report the race.

// brought lists the objects that a unit brings, and under keys without a name the kinds.
func brought(u *fluxrepo.Unit) (keys []object.Key) {
	for _, m := range u.Manifests {
		keys = append(keys, keyIn(u, m))
		if m.Key().IsCRD() {
			kind := manifest.DefinedKind(m.Object)
			keys = append(keys, object.Key{Group: kind.Group, Kind: kind.Kind})
		}

		for _, declared := range assume.Declarations(m.Object) {
			declared.Object.Namespace = keyIn(u, m).Namespace
			keys = append(keys, declared.Object)
		}
	}

	if createsNamespace(u) {
		keys = append(keys, object.Core("Namespace", "", namespaceOf(u)))
	}
	return keys
}

// keyIn is an object's key, as far as it can be told without a cluster.
func keyIn(u *fluxrepo.Unit, m manifest.Manifest) object.Key {
	return manifest.PlaceOffline([]manifest.Manifest{m}, namespaceOf(u))[0].Key()
}

// needs are what a unit would miss.
type needs struct {
	// toApply are kinds and namespaces, and toStart what only pods need.
	toApply, toStart []object.Key
}

func needsOf(u *fluxrepo.Unit) (n needs) {
	for _, m := range u.Manifests {
		key := keyIn(u, m)
		kind := object.Key{Group: key.Group, Kind: key.Kind}
		n.toApply = append(n.toApply, kind, object.Core("Namespace", "", key.Namespace))

		template := workload.TemplateOf(m.Object)
		if template == nil {
			continue
		}

		n.toStart = append(n.toStart, object.Core("ServiceAccount", key.Namespace, template.Spec.ServiceAccountName))
		for _, need := range template.Needs() {
			need.Object.Namespace = key.Namespace
			n.toStart = append(n.toStart, need.Object)
		}
	}

	if u.HelmRelease != nil {
		n.toApply = append(n.toApply, object.Core("Namespace", "", u.HelmRelease.GetStorageNamespace()))
	}
	return n
}

// haste ranks the units that may start. The lowest goes first.
func (p *phase) haste(r *unitRun) int {
	isToCome := func(key object.Key) bool {
		givers := p.plan.givers[key]
		isThere := func(u *fluxrepo.Unit) bool { return u == r.Unit || p.runOf(u.Unit).isApplied }
		return len(givers) > 0 && !slices.ContainsFunc(givers, isThere)
	}

	switch {
	case r.RenderError != "":
		return 3 // it may ask for a kind that is to come
	case slices.ContainsFunc(r.needs.toApply, isToCome):
		return 2
	case slices.ContainsFunc(r.needs.toStart, isToCome):
		return 1
	}
	return 0
}

// next is the unit to reconcile now, or nil if none can make progress.
func (p *phase) next() *unitRun {
	due := slices.DeleteFunc(slices.Clone(p.runs), func(r *unitRun) bool { return !p.isDue(r) })
	if len(due) == 0 {
		return nil
	}

	return slices.MinFunc(due, func(a, b *unitRun) int { return cmp.Or(p.haste(a)-p.haste(b), a.wave-b.wave) })
}
