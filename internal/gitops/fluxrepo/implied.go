package fluxrepo

import (
	"cmp"
	"slices"
	"time"

	kustomizev1 "github.com/fluxcd/kustomize-controller/api/v1"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// What a cluster with Flux has, and a repository need not hold.

var anyInterval = metav1.Duration{Duration: 10 * time.Minute}

// newRoot is a Kustomization as a bootstrap writes it.
func newRoot(name string, source *object.Object, path string) *object.Object {
	return object.From(&kustomizev1.Kustomization{
		TypeMeta:   metav1.TypeMeta{APIVersion: kustomizev1.GroupVersion.String(), Kind: kustomizev1.KustomizationKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: source.GetNamespace(), Name: name},
		Spec: kustomizev1.KustomizationSpec{
			Interval:  anyInterval,
			Path:      path,
			Prune:     true,
			SourceRef: kustomizev1.CrossNamespaceSourceReference{Kind: source.GetKind(), Name: source.GetName()},
		},
	})
}

// newOwnSource is a source that stands for the repository at hand.
func newOwnSource(kind, namespace, name, url string) *object.Object {
	return object.From(&sourcev1.GitRepository{
		TypeMeta:   metav1.TypeMeta{APIVersion: sourcev1.GroupVersion.String(), Kind: kind},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       sourcev1.GitRepositorySpec{Interval: anyInterval, URL: url},
	})
}

// syncOf is the Kustomization and the source that the Flux Operator makes of a FluxInstance.
func syncOf(instance *object.Object) (root *object.Object, sources []*object.Object) {
	field := func(name string) string { return object.String(instance, "spec", "sync", name) }

	namespace := cmp.Or(instance.GetNamespace(), toolkit.Namespace)
	name := cmp.Or(field("name"), namespace)
	source := newOwnSource(field("kind"), namespace, name, field("url"))
	return newRoot(name, source, field("path")), []*object.Object{source}
}

// kinds are Flux's, with the versions that any release of the last years has served.
var kinds = []facts.CRD{
	{Group: toolkit.KustomizeGroup, Kind: "Kustomization", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.HelmGroup, Kind: "HelmRelease", Versions: []string{"v2", "v2beta2", "v2beta1"}},
	{Group: toolkit.SourceGroup, Kind: "GitRepository", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.SourceGroup, Kind: "HelmRepository", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.SourceGroup, Kind: "HelmChart", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.SourceGroup, Kind: "OCIRepository", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.SourceGroup, Kind: "Bucket", Versions: []string{"v1", "v1beta2"}},
	{Group: "source.extensions.fluxcd.io", Kind: "ArtifactGenerator", Versions: []string{"v1beta1"}},
	{Group: "notification." + toolkit.Domain, Kind: "Alert", Versions: []string{"v1beta3", "v1beta2"}},
	{Group: "notification." + toolkit.Domain, Kind: "Provider", Versions: []string{"v1beta3", "v1beta2"}},
	{Group: "notification." + toolkit.Domain, Kind: "Receiver", Versions: []string{"v1", "v1beta2"}},
	{Group: "image." + toolkit.Domain, Kind: "ImageRepository", Versions: []string{"v1", "v1beta2"}},
	{Group: "image." + toolkit.Domain, Kind: "ImagePolicy", Versions: []string{"v1", "v1beta2"}},
	{Group: "image." + toolkit.Domain, Kind: "ImageUpdateAutomation", Versions: []string{"v1", "v1beta2"}},
	{Group: toolkit.OperatorGroup, Kind: "FluxInstance", Versions: []string{"v1"}},
	{Group: toolkit.OperatorGroup, Kind: "ResourceSet", Versions: []string{"v1"}},
	{Group: toolkit.OperatorGroup, Kind: "ResourceSetInputProvider", Versions: []string{"v1"}},
}

// Implied is what the cluster has before Flux first reads the repository: its namespace and its CRDs. Those are the
// repository's own, as far as it has them. given are those that the facts have.
func (p *Plan) Implied(given []string) []*object.Object {
	objects := []*object.Object{facts.Namespace(p.Units[0].Key().Namespace)}

	brought := map[string]*object.Object{}
	var used []object.Key
	for _, u := range p.Units {
		for _, m := range u.Manifests {
			key := m.Key()
			used = append(used, key)
			if key.IsCRD() {
				brought[key.Name] = m.Object
			}
		}
	}

	// A bootstrap holds all of Flux that the cluster has.
	isWhole := brought["kustomizations."+toolkit.KustomizeGroup] != nil

	for _, kind := range kinds {
		isUsed := slices.ContainsFunc(used, func(key object.Key) bool { return key.GroupKind() == kind.GroupKind() })

		switch crd := brought[kind.Name()]; {
		case !isUsed || slices.Contains(given, kind.Group+"/"+kind.Versions[0]+"/"+kind.Kind):
		case crd != nil:
			crd = crd.DeepCopy()
			crd.SetNamespace("")
			objects = append(objects, crd)
		case !isWhole || kind.Group == toolkit.OperatorGroup:
			objects = append(objects, standIn(kind))
		}
	}
	return objects
}

// standIn is a CRD that takes any fields. For a kind that we check ourselves, it does not say that it lacks a schema.
func standIn(kind facts.CRD) *object.Object {
	crd := kind.Typed()
	if typeOf(object.Key{Group: kind.Group, Kind: kind.Kind}) != nil {
		for _, version := range crd.Spec.Versions {
			version.Schema.OpenAPIV3Schema.Description = ""
		}
	}
	return object.From(crd)
}
