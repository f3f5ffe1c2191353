package rules

import (
	"cmp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// View is what a rule may look at: one delivery at one moment. A rule changes nothing in it.
type View struct {
	*delivery.Record
	Now *snapshot.Snapshot
	Lab Lab
	// Graph has the edges between the objects.
	Graph *wiring.Graph
	// Earlier is what the steps before this one have found.
	Earlier []Finding

	cache *cache
	// awaitsPod is the tracer's method of that name. A rule's Check cannot call the tracer itself: the tracer refers
	// to rules, and Go allows no such cycle among variables.
	awaitsPod func(would func(workload.Actor) bool) bool
}

// cache holds what several rules need, and what takes time to work out.
type cache struct {
	delivered   []*object.Object
	autoscalers map[object.Key]*object.Object
	documents   map[string]*yaml.Node
	drifts      map[object.Key][]compare.Change
	actors      map[*workload.Template]workload.Actor
	changes     *changes
}

// NewView looks at a delivery while the cluster is as now has it.
func NewView(record *delivery.Record, now *snapshot.Snapshot, lab Lab) View {
	v := View{Record: record, Now: now, Lab: lab, Graph: wiring.New(record, now)}
	v.cache = &cache{
		documents: map[string]*yaml.Node{},
		drifts:    map[object.Key][]compare.Change{},
		actors:    map[*workload.Template]workload.Actor{},
	}
	v.awaitsPod = func(would func(workload.Actor) bool) bool { return newTracer(v).awaitsPod(would) }
	return v
}

// Delivered returns the objects that the delivery sent, as the cluster has them.
func (v View) Delivered() []*object.Object {
	if v.cache.delivered != nil {
		return v.cache.delivered
	}

	for _, key := range v.Keys(delivery.Ordinary, delivery.HookAsObject) {
		if o := v.Now.Get(key); o != nil && !v.Now.Others[key] {
			v.cache.delivered = append(v.cache.delivered, o)
		}
	}
	return v.cache.delivered
}

// passesSoFar reports whether no earlier step has found more than a note.
func (v View) passesSoFar() bool { return finding.Verdict(v.Earlier) == finding.Pass }

// ref names an object as the render does, or else as the cluster does.
func (v View) ref(key object.Key) *object.Ref {
	if item, rendered := v.Item(key); rendered {
		return new(item.Ref())
	}
	if o := v.Now.Get(key); o != nil {
		return new(object.RefOf(o))
	}
	return &object.Ref{Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
}

// isGone reports whether an object is deleted, or will be once nothing holds it.
func (v View) isGone(key object.Key) bool {
	return !v.Now.Has(key) || v.Now.Get(key).GetDeletionTimestamp() != nil
}

func (v View) isCustom(key object.Key) bool { return v.Now.Kinds[key.GroupKind()].Custom }

func (v View) isRenderedTwice(key object.Key) bool {
	count := 0
	for _, item := range v.Items {
		if item.Role == delivery.Ordinary && item.Key() == key {
			count++
		}
	}
	return count > 1
}

func (v View) nodes() (nodes []*corev1.Node) {
	for _, o := range v.Now.List("", "Node") {
		nodes = append(nodes, object.As[corev1.Node](o))
	}
	return nodes
}

func (v View) nodesAreUnread() bool { return v.Now.Unread[schema.GroupKind{Kind: "Node"}] }

// typed is nil for an object that the cluster lacks.
func typed[T any](now *snapshot.Snapshot, key object.Key) *T {
	if !now.Has(key) {
		return nil
	}
	return object.As[T](now.Get(key))
}

func (v View) surroundings() workload.Surroundings {
	return workload.Surroundings{
		Config: v.Graph.Entries,
		Claim: func(namespace, name string) *corev1.PersistentVolumeClaim {
			return typed[corev1.PersistentVolumeClaim](v.Now, object.Core("PersistentVolumeClaim", namespace, name))
		},
		Driver: func(name string) *storagev1.CSIDriver {
			return typed[storagev1.CSIDriver](
				v.Now,
				object.Key{Group: storagev1.GroupName, Kind: "CSIDriver", Name: name},
			)
		},
	}
}

// templateOf is nil for an object that makes no pods.
func (v View) templateOf(o *object.Object) *workload.Template { return v.Graph.TemplateOf(o) }

// runsPodsIn reports whether the release has a workload in a namespace.
func (v View) runsPodsIn(namespace string) bool {
	isOurs := func(template *workload.Template) bool { return v.Brings(template.Owner.Key()) }
	return slices.ContainsFunc(v.Graph.Workloads(namespace), isOurs)
}

// autoscalerOf returns the autoscaler that scales a workload at the end of the delivery, or nil.
func (v View) autoscalerOf(key object.Key) *object.Object {
	if v.cache.autoscalers == nil {
		v.cache.autoscalers = map[object.Key]*object.Object{}
		for _, o := range v.After.List("autoscaling", "HorizontalPodAutoscaler") {
			v.cache.autoscalers[snapshot.ScaleTarget(o)] = o
		}

		// KEDA would make an autoscaler for each of these.
		for _, o := range v.After.List("keda.sh", "ScaledObject") {
			target := snapshot.ScaleTarget(o)
			target.Group = cmp.Or(target.Group, "apps")
			target.Kind = cmp.Or(target.Kind, "Deployment")
			v.cache.autoscalers[target] = o
		}
	}
	return v.cache.autoscalers[key]
}

// ifStarted is what a workload's pods would be allowed to do.
func (v View) ifStarted(template *workload.Template) workload.Actor {
	actor, known := v.cache.actors[template]
	if !known {
		actor = assume.IfStarted(template, v.Record, v.Now)
		v.cache.actors[template] = actor
	}
	return actor
}

// isPromised reports whether a known resource declares the object, or a started pod would have created it.
func (v View) isPromised(key object.Key) bool {
	_, declared := assume.Declared(v.Now, key)
	wouldCreate := func(actor workload.Actor) bool { return assume.WouldCreate(actor, v.Now.Access(key)) }
	return declared || slices.ContainsFunc(v.Now.Actors, wouldCreate)
}

// Comes reports whether the render brings an object, or something in it or on the cluster is known to make it.
func (v View) Comes(key object.Key) bool {
	makesIt := func(item delivery.Item) bool {
		_, declares := assume.Declares(item.Object, key)
		template := v.templateOf(item.Object)
		return declares || (template != nil && assume.WouldCreate(v.ifStarted(template), v.Now.Access(key)))
	}
	return v.Brings(key) || v.isPromised(key) || slices.ContainsFunc(v.Items, makesIt)
}

// mayCreate finds a started pod that has the permission to create an object, and of which no more is known.
func (v View) mayCreate(key object.Key) (object.Ref, bool) {
	for _, actor := range v.Now.Actors {
		if actor.May(v.Now.Access(key), "create") && !assume.KnownOperator(actor) {
			return actor.Owner, true
		}
	}
	return object.Ref{}, false
}

// needs reports whether a workload's pods need an object.
func needs(template *workload.Template, key object.Key) bool {
	return slices.ContainsFunc(template.Needs(), func(need workload.Need) bool { return need.Object == key })
}

// isPrecious reports whether an object holds what no render brings back.
func isPrecious(key object.Key) bool {
	return key.IsSecret() || key.IsNamespace() || strings.HasPrefix(key.Kind, "PersistentVolume")
}

// kindKey stands for a kind, where a key would stand for an object.
func kindKey(kind schema.GroupKind) object.Key { return object.Key{Group: kind.Group, Kind: kind.Kind} }
