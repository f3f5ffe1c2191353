// Package snapshot is what a cluster held at one quiet moment. It is plain data: it cannot reach a cluster.
package snapshot

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/policy"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Kind is one type that the cluster serves.
type Kind struct {
	Resource   string
	Namespaced bool
	// Versions are served, the preferred one first.
	Versions []string
	// Custom is true for a kind that a CRD defines.
	Custom bool
}

// Prefer puts a version first, if it is served.
func (k Kind) Prefer(version string) {
	if i := slices.Index(k.Versions, version); i > 0 {
		k.Versions[0], k.Versions[i] = k.Versions[i], k.Versions[0]
	}
}

// Kinds are the types that a cluster serves.
type Kinds map[schema.GroupKind]Kind

// Namespaced reports whether a kind is namespaced, and whether it is served at all. manifest.Place takes this method.
func (k Kinds) Namespaced(kind schema.GroupKind) (is, known bool) {
	info, known := k[kind]
	return info.Namespaced, known
}

// APIVersions lists the kinds as .Capabilities.APIVersions does on a cluster.
func (k Kinds) APIVersions() []string {
	var all []string
	for kind, info := range k {
		for _, version := range info.Versions {
			groupVersion := kind.WithVersion(version).GroupVersion().String()
			all = append(all, groupVersion, groupVersion+"/"+kind.Kind)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// Snapshot holds a cluster's objects at one moment. It is never changed once it is made, and shares its objects with
// earlier snapshots.
type Snapshot struct {
	Kinds Kinds
	// Actors are the workloads whose pods have started and have permissions.
	Actors []workload.Actor
	// PodRefusals holds, for each workload that lacks pods, why the API server refuses its pods now.
	PodRefusals map[object.Key]refusal.Refusal
	// AwaitsOperator holds the custom resources that are not healthy until an operator reports on them.
	AwaitsOperator map[object.Key]bool
	// On a live cluster, Reports holds what those operators said, and Unread the kinds that could not be read.
	Reports map[object.Key]string
	Unread  map[schema.GroupKind]bool
	// On a real cluster, Others holds the objects that are not this run's.
	Others map[object.Key]bool
	// Warnings holds what the API server said of each object when an installer last wrote it.
	Warnings map[object.Key][]string
	// Where containers run, Logs holds the end of their logs, as far as those were read. They are not masked.
	Logs     map[Container]string
	Pressure map[Container]Pressure
	// GaveUp names the waits that timed out before this snapshot was taken.
	GaveUp []string

	objects  map[object.Key]*object.Object
	byKind   map[schema.GroupKind][]*object.Object
	children map[types.UID][]*object.Object
}

// New indexes the objects.
func New(kinds Kinds, objects []*object.Object) *Snapshot {
	s := &Snapshot{
		Kinds:          kinds,
		PodRefusals:    map[object.Key]refusal.Refusal{},
		AwaitsOperator: map[object.Key]bool{},
		objects:        make(map[object.Key]*object.Object, len(objects)),
		byKind:         map[schema.GroupKind][]*object.Object{},
		children:       map[types.UID][]*object.Object{},
	}

	for _, o := range objects {
		s.objects[object.KeyOf(o)] = o
	}

	for _, key := range s.Keys() {
		o := s.objects[key]
		s.byKind[key.GroupKind()] = append(s.byKind[key.GroupKind()], o)
		for _, owner := range o.GetOwnerReferences() {
			s.children[owner.UID] = append(s.children[owner.UID], o)
		}
	}
	return s
}

// Get returns the object, or nil.
func (s *Snapshot) Get(key object.Key) *object.Object { return s.objects[key] }

// Has reports whether the object exists.
func (s *Snapshot) Has(key object.Key) bool { return s.objects[key] != nil }

// Lacks reports whether the object is known not to exist.
func (s *Snapshot) Lacks(key object.Key) bool { return !s.Has(key) && !s.Unread[key.GroupKind()] }

// List returns the objects of a kind, by namespace and name.
func (s *Snapshot) List(group, kind string) []*object.Object {
	return s.byKind[schema.GroupKind{Group: group, Kind: kind}]
}

// Keys lists every object in order.
func (s *Snapshot) Keys() []object.Key {
	return slices.SortedFunc(maps.Keys(s.objects), object.Key.Compare)
}

// Deleting lists the objects that are being deleted.
func (s *Snapshot) Deleting() []object.Key {
	var keys []object.Key
	for key, o := range s.objects {
		if object.Has(o, "metadata", "deletionTimestamp") {
			keys = append(keys, key)
		}
	}
	return keys
}

// Fingerprint changes with each write to one of this run's objects. Events and Leases do not count, because a
// controller that is refused again and again goes on writing those.
func (s *Snapshot) Fingerprint() string {
	var versions []string
	for _, key := range s.Keys() {
		if !s.Others[key] && key.Kind != "Event" && key.Kind != "Lease" {
			versions = append(versions, s.Get(key).GetResourceVersion())
		}
	}
	return strings.Join(versions, " ")
}

// IsMounted reports whether a claim is used by a workload that stays, which keeps the claim from being deleted.
func (s *Snapshot) IsMounted(key object.Key) bool {
	if key.Kind != "PersistentVolumeClaim" {
		return false
	}

	needsIt := func(need workload.Need) bool { return need.Object == key }
	return slices.ContainsFunc(s.Workloads(), func(w *object.Object) bool {
		return w.GetDeletionTimestamp() == nil && slices.ContainsFunc(workload.TemplateOf(w).Needs(), needsIt)
	})
}

// HasPodIn reports whether one of this run's pods is in the phase.
func (s *Snapshot) HasPodIn(phase corev1.PodPhase) bool {
	return slices.ContainsFunc(s.List("", "Pod"), func(pod *object.Object) bool {
		return !s.Others[object.KeyOf(pod)] && object.String(pod, "status", "phase") == string(phase)
	})
}

// Pods returns the pods under a workload that are not being deleted, or the object itself if it is a pod.
func (s *Snapshot) Pods(o *object.Object) []*corev1.Pod {
	if object.KeyOf(o).Is("", "Pod") {
		if o.GetDeletionTimestamp() != nil {
			return nil
		}
		return []*corev1.Pod{object.As[corev1.Pod](o)}
	}

	var pods []*corev1.Pod
	for _, child := range s.children[o.GetUID()] {
		pods = append(pods, s.Pods(child)...)
	}
	return pods
}

// Workloads returns the objects that make pods and that nothing else owns.
func (s *Snapshot) Workloads() []*object.Object {
	inKeyOrder := func(a, b schema.GroupKind) int {
		return object.Key{Group: a.Group, Kind: a.Kind}.Compare(object.Key{Group: b.Group, Kind: b.Kind})
	}

	var all []*object.Object
	for _, kind := range slices.SortedFunc(maps.Keys(s.byKind), inKeyOrder) {
		if _, makesPods := workload.TemplatePath(kind); !makesPods {
			continue
		}
		for _, o := range s.byKind[kind] {
			if len(object.List(o, "metadata", "ownerReferences")) == 0 {
				all = append(all, o)
			}
		}
	}
	return all
}

// Access is what a pod must be allowed in order to write the object.
func (s *Snapshot) Access(key object.Key) workload.Access {
	return workload.Access{
		Group:     key.Group,
		Resource:  s.Kinds[key.GroupKind()].Resource,
		Namespace: key.Namespace,
		Name:      key.Name,
	}
}

// Subject is an object as admission meets it on this cluster, when it is created.
func (s *Snapshot) Subject(o *object.Object) policy.Subject {
	key := object.KeyOf(o)
	subject := policy.Subject{Object: o, Resource: s.Kinds[key.GroupKind()].Resource}

	if key.IsNamespace() {
		subject.NamespaceLabels = o.GetLabels()
	} else if namespace := s.Get(object.Core("Namespace", "", key.Namespace)); namespace != nil {
		subject.NamespaceLabels = namespace.GetLabels()
	}
	return subject
}

// Lookup returns what Helm's template function `lookup` would have returned at the time of the snapshot.
func (s *Snapshot) Lookup(apiVersion, kind, namespace, name string) map[string]any {
	key := object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}.Key()
	info, served := s.Kinds[key.GroupKind()]
	if !info.Namespaced {
		key.Namespace = ""
	}

	if o := s.Get(key); o != nil {
		return o.DeepCopy().Object
	}
	if name != "" || !served {
		return map[string]any{}
	}

	items := []any{}
	for _, o := range s.List(key.Group, kind) {
		if key.Namespace == "" || o.GetNamespace() == key.Namespace {
			items = append(items, o.DeepCopy().Object)
		}
	}
	return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "items": items}
}

// IsAutomatic reports whether the control plane makes an object by itself, although it names no owner.
func IsAutomatic(o *object.Object) bool {
	key := object.KeyOf(o)
	isOfAutomaticKind := key.Kind == "Event" || key.Is("", "Endpoints") || key.Is("", "PersistentVolume")
	isInEveryNamespace := key == object.Core("ConfigMap", key.Namespace, "kube-root-ca.crt") ||
		key == object.Core("ServiceAccount", key.Namespace, "default")
	isLocalAPI := key.Kind == "APIService" && !object.Has(o, "spec", "service")

	return isOfAutomaticKind || isInEveryNamespace || isLocalAPI
}

// Scoped is a key without its namespace, if its kind is known to have none.
func (k Kinds) Scoped(key object.Key) object.Key {
	if namespaced, isKnown := k.Namespaced(key.GroupKind()); isKnown && !namespaced {
		key.Namespace = ""
	}
	return key
}
