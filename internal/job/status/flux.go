package status

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	inventory "github.com/fluxcd/cli-utils/pkg/object"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// This file reads Flux's objects.

// fluxState is what a cluster has of Flux's.
type fluxState struct {
	// set has every unit that could be read, and picked those that the request asks about.
	set, picked toolkit.Set
	sources     map[object.Key]*object.Object
	// isWhole holds the kinds that were read in all namespaces.
	isWhole map[schema.GroupKind]bool
}

// servesFlux reports whether the cluster has Kustomizations or HelmReleases among its kinds.
func (in *inspection) servesFlux() bool { return slices.ContainsFunc(in.fluxKinds(), isOfUnits) }

func isOfUnits(kind schema.GroupKind) bool {
	return toolkit.IsUnit(object.Key{Group: kind.Group, Kind: kind.Kind})
}

func (in *inspection) fluxKinds() []schema.GroupKind {
	byName := func(a, b schema.GroupKind) int { return strings.Compare(b.Kind, a.Kind) }
	isOther := func(kind schema.GroupKind) bool { return kind.Group != toolkit.SourceGroup && !isOfUnits(kind) }
	return slices.DeleteFunc(slices.SortedFunc(maps.Keys(in.argoCluster.Kinds), byName), isOther)
}

func (in *inspection) readFlux(ctx context.Context) error {
	f := &in.flux
	f.sources = map[object.Key]*object.Object{}
	f.isWhole = map[schema.GroupKind]bool{}

	for _, kind := range in.fluxKinds() {
		objects, err := in.listFlux(ctx, kind)
		if err != nil {
			return err
		}

		for _, o := range objects {
			if isOfUnits(kind) {
				f.set = append(f.set, &toolkit.Unit{Object: o})
			} else {
				f.sources[object.KeyOf(o)] = o
			}
		}
	}

	f.set.Name()
	for _, u := range f.set {
		f.adopt(u)
	}

	for _, u := range f.set.AsTree() {
		isNamed := len(in.Names) == 0 || slices.Contains(in.Names, u.Label) || slices.Contains(in.Names, u.Key().Name)
		if isNamed && (in.Namespace == "" || in.Namespace == u.Key().Namespace) {
			f.picked = append(f.picked, u)
		}
	}
	return nil
}

// listFlux reads all namespaces, because a unit may wait for one in any. If the user may not, it reads one.
func (in *inspection) listFlux(ctx context.Context, kind schema.GroupKind) ([]*object.Object, error) {
	objects, err := in.argoCluster.List(ctx, kind, "")
	in.flux.isWhole[kind] = err == nil

	if apierrors.IsForbidden(err) {
		namespace := cmp.Or(in.Namespace, toolkit.Namespace)
		in.gaps = append(
			in.gaps,
			fmt.Sprintf("the context %s may list no %s outside %s", in.Name, kind.Kind, namespace),
		)
		objects, err = in.argoCluster.List(ctx, kind, namespace)
	}

	if refusal.IsDeniedRead(err) {
		in.gaps = append(
			in.gaps,
			fmt.Sprintf("the context %s may list no %s at all, so none was checked", in.Name, kind.Kind),
		)
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list Flux's objects: %w. Check the cluster and your login", err)
	}
	return objects, nil
}

// adopt gives a unit the parent whose labels it has, unless that would close a circle.
func (f *fluxState) adopt(u *toolkit.Unit) {
	owners := toolkit.OwnersOf(u.Object)
	if len(owners) == 0 {
		return
	}

	parent := f.set.Find(owners[0])
	for above := parent; above != nil; above = above.Parent {
		if above == u {
			return
		}
	}
	u.Parent = parent
}

// inventoryOf lists what a unit has applied to this cluster, other than Flux's own objects and CRDs.
func inventoryOf(u *toolkit.Unit) (keys []object.Key) {
	if isRemote(u) {
		return nil
	}

	for _, entry := range object.List(u.Object, "status", "inventory", "entries") {
		id, err := inventory.ParseObjMetadata(fmt.Sprint(object.Fields("id").Get(entry)))
		key := object.Key{Group: id.GroupKind.Group, Kind: id.GroupKind.Kind, Namespace: id.Namespace, Name: id.Name}

		if err == nil && !toolkit.IsOfFlux(key) && !key.IsCRD() {
			keys = append(keys, key)
		}
	}
	return keys
}

func isRemote(u *toolkit.Unit) bool { return object.Has(u.Object, "spec", "kubeConfig") }

func targetOf(u *toolkit.Unit) string {
	return cmp.Or(object.String(u.Object, "spec", "targetNamespace"), u.Key().Namespace)
}

// fluxScope covers the kinds and the namespaces of all that some units have applied.
func fluxScope(units toolkit.Set) read.Scope {
	scope := read.Scope{Kinds: read.Basics()}

	for _, u := range units {
		scope.Namespaces = append(scope.Namespaces, targetOf(u))
		for _, key := range inventoryOf(u) {
			scope.Delivered = append(scope.Delivered, key)
			scope.Kinds = append(scope.Kinds, key.GroupKind())
			scope.Namespaces = append(scope.Namespaces, key.Namespace)
		}
	}
	return scope
}
