// Package toolkit has the words for the objects of Flux's APIs, the GitOps Toolkit: which kinds there are, what each
// refers to, and what waits for what. It reads objects as they are written, and knows none of Flux's code.
package toolkit

import (
	"cmp"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// The API groups.
const (
	Domain         = "toolkit.fluxcd.io"
	KustomizeGroup = "kustomize." + Domain
	HelmGroup      = "helm." + Domain
	SourceGroup    = "source." + Domain
	// OperatorGroup is that of the Flux Operator.
	OperatorGroup = "fluxcd.controlplane.io"
)

// Namespace is Flux's usual one. A bootstrap gives that name to its source and its Kustomization too.
const Namespace = "flux-system"

// IsOfFlux reports whether one of Flux's own controllers serves an object.
func IsOfFlux(key object.Key) bool {
	return strings.HasSuffix(key.Group, "."+Domain) || key.Group == OperatorGroup
}

// IsKustomization reports whether a key is that of Flux's Kustomization.
func IsKustomization(key object.Key) bool { return key.Is(KustomizeGroup, "Kustomization") }

// IsHelmRelease reports whether a key is that of a HelmRelease.
func IsHelmRelease(key object.Key) bool { return key.Is(HelmGroup, "HelmRelease") }

// IsUnit reports whether a key is that of a Unit.
func IsUnit(key object.Key) bool { return IsKustomization(key) || IsHelmRelease(key) }

// Delivers reports whether an object makes Flux deliver others.
func Delivers(key object.Key) bool { return IsUnit(key) || key.Is(OperatorGroup, "ResourceSet") }

// Unit is a Kustomization or a HelmRelease: what Flux delivers as one, and calls ready or not.
type Unit struct {
	Object *object.Object
	// Label is its name in tables and in waivers.
	Label string
	// Parent is the unit that applies its object. It is nil for the one that a cluster starts from.
	Parent *Unit
}

// Key identifies its object.
func (u *Unit) Key() object.Key { return object.KeyOf(u.Object) }

// Ref names its object.
func (u *Unit) Ref() object.Ref { return object.RefOf(u.Object) }

// IsRelease reports whether it is a HelmRelease.
func (u *Unit) IsRelease() bool { return IsHelmRelease(u.Key()) }

func (u *Unit) isSet(fields ...string) bool {
	return object.Fields("spec").Field(fields...).Get(u.Object.Object) == true
}

// IsSuspended reports whether Flux leaves it alone.
func (u *Unit) IsSuspended() bool { return u.isSet("suspend") }

// IsReady reports whether Flux, on a live cluster, calls it ready as it is now.
func (u *Unit) IsReady() bool {
	isObserved := object.Int(u.Object, "status", "observedGeneration") == u.Object.GetGeneration()
	return isObserved && object.ConditionOf(u.Object, "Ready").True()
}

// Prunes reports whether it deletes what it no longer renders.
func (u *Unit) Prunes() bool { return u.IsRelease() || u.isSet("prune") }

// DeletesWhenRemoved reports whether its objects go with it.
func (u *Unit) DeletesWhenRemoved() bool {
	policy := object.String(u.Object, "spec", "deletionPolicy")
	mirrorsPrune := policy == "" || policy == "MirrorPrune"
	return !u.IsSuspended() && policy != "Orphan" && (!mirrorsPrune || u.Prunes())
}

// WaitsForAll reports whether it is ready only once all its objects are healthy.
func (u *Unit) WaitsForAll() bool {
	if u.IsRelease() {
		return !u.isSet("install", "disableWait")
	}
	return u.isSet("wait")
}

// Reference is a field that names another object.
type Reference struct {
	Key  object.Key
	Path object.Path
}

// DependsOn lists the units that must be ready before it starts. They are of its own kind.
func (u *Unit) DependsOn() (all []Reference) {
	for i, entry := range object.List(u.Object, "spec", "dependsOn") {
		key := u.Key()
		key.Name = text(entry, "name")
		key.Namespace = cmp.Or(text(entry, "namespace"), key.Namespace)
		all = append(all, Reference{key, object.Fields("spec", "dependsOn").Item(i, "")})
	}
	return all
}

// HealthChecks lists the objects that it waits for by name. It has none if it waits for all.
func (u *Unit) HealthChecks() (all []Reference) {
	if u.WaitsForAll() {
		return nil
	}

	for i, entry := range object.List(u.Object, "spec", "healthChecks") {
		ref := object.Convert[object.Ref](entry)
		ref.APIVersion = cmp.Or(ref.APIVersion, "apps/v1")
		if ref.Key() != u.Key() {
			all = append(all, Reference{ref.Key(), object.Fields("spec", "healthChecks").Item(i, "")})
		}
	}
	return all
}

// SourceOf is the source that a Kustomization, a HelmRelease or a HelmChart names. A HelmRelease that describes an
// OCIRepository in its own spec names none.
func SourceOf(o *object.Object) (_ Reference, names bool) {
	paths := []object.Path{
		object.Fields("spec", "sourceRef"),
		object.Fields("spec", "chartRef"),
		object.Fields("spec", "chart", "spec", "sourceRef"),
	}

	for _, path := range paths {
		if ref := path.Get(o.Object); ref != nil {
			key := object.Key{
				Group:     SourceGroup,
				Kind:      cmp.Or(text(ref, "kind"), "HelmChart"),
				Namespace: cmp.Or(text(ref, "namespace"), o.GetNamespace()),
				Name:      text(ref, "name"),
			}
			return Reference{key, path}, true
		}
	}
	return Reference{}, false
}

func text(value any, field string) string {
	found, _ := object.Fields(field).Get(value).(string)
	return found
}

// OwnersOf lists the units whose labels an object has, a HelmRelease first.
func OwnersOf(o *object.Object) (owners []object.Key) {
	labels := o.GetLabels()

	kinds := []object.Key{{Group: HelmGroup, Kind: "HelmRelease"}, {Group: KustomizeGroup, Kind: "Kustomization"}}
	for _, owner := range kinds {
		owner.Name = labels[owner.Group+"/name"]
		owner.Namespace = labels[owner.Group+"/namespace"]
		if owner.Name != "" {
			owners = append(owners, owner)
		}
	}
	return owners
}
