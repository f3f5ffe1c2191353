// Package wiring is the graph of who reaches whom in one cluster: routes to Services, Services to pods and their ports,
// pods to the hosts that they name, and the monitors, NetworkPolicies and accounts around them. It only follows edges.
// Whether one that leads nowhere is a fault is for the rules to say.
package wiring

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Graph is a cluster together with what a delivery has rendered for it. It works out each part when first asked.
type Graph struct {
	record *delivery.Record
	now    *snapshot.Snapshot

	rendered  []object.Key
	templates map[*object.Object]*workload.Template
	workloads map[string][]*workload.Template
	services  map[string][]*corev1.Service
	texts     map[*workload.Template][]Text
	entries   map[object.Key]map[string]string
	hosts     map[string][]Host
}

// New is the graph of a delivery while the cluster is as now has it.
func New(record *delivery.Record, now *snapshot.Snapshot) *Graph {
	return &Graph{
		record:    record,
		now:       now,
		templates: map[*object.Object]*workload.Template{},
		texts:     map[*workload.Template][]Text{},
		entries:   map[object.Key]map[string]string{},
		hosts:     map[string][]Host{},
	}
}

// Find returns an object as the cluster has it, or else as it was rendered, or nil.
func (g *Graph) Find(key object.Key) *object.Object {
	item, _ := g.record.Item(key)
	return cmp.Or(g.now.Get(key), item.Object)
}

// Entries returns those of a Secret or a ConfigMap, and whether there is one.
func (g *Graph) Entries(key object.Key) (map[string]string, bool) {
	o := g.Find(key)
	if o == nil {
		return nil, false
	}

	if g.entries[key] == nil {
		g.entries[key] = object.Entries(o)
	}
	return g.entries[key], true
}

// TemplateOf is nil for an object that makes no pods.
func (g *Graph) TemplateOf(o *object.Object) *workload.Template {
	template, known := g.templates[o]
	if !known {
		template = workload.TemplateOf(o)
		g.templates[o] = template
	}
	return template
}

// yetToSend lists the objects that the delivery sends, and that the cluster lacks.
func (g *Graph) yetToSend() (objects []*object.Object) {
	for _, item := range g.record.Items {
		if item.Delivered() && !g.now.Has(item.Key()) {
			objects = append(objects, item.Object)
		}
	}
	return objects
}

// Workloads lists the pod templates of a namespace: those on the cluster, and those that the delivery has yet to send.
func (g *Graph) Workloads(namespace string) []*workload.Template {
	if g.workloads == nil {
		g.workloads = map[string][]*workload.Template{}
		for _, o := range slices.Concat(g.now.Workloads(), g.yetToSend()) {
			if template := g.TemplateOf(o); template != nil {
				g.workloads[template.Namespace] = append(g.workloads[template.Namespace], template)
			}
		}
	}
	return slices.Clone(g.workloads[namespace])
}

// WorkloadsAndHooks adds the hooks, whose pods come and go and may be another phase's.
func (g *Graph) WorkloadsAndHooks(namespace string) []*workload.Template {
	all := g.Workloads(namespace)
	for _, item := range g.record.Items {
		isAbsentHook := !item.Delivered() && !g.now.Has(item.Key()) && item.Key().Namespace == namespace
		if template := g.TemplateOf(item.Object); template != nil && isAbsentHook {
			all = append(all, template)
		}
	}
	return all
}

// Services lists those of a namespace, on the cluster or yet to be sent.
func (g *Graph) Services(namespace string) []*corev1.Service {
	if g.services == nil {
		g.services = map[string][]*corev1.Service{}
		for _, o := range slices.Concat(g.now.List("", "Service"), g.yetToSend()) {
			if object.KeyOf(o).Is("", "Service") {
				g.services[o.GetNamespace()] = append(g.services[o.GetNamespace()], object.As[corev1.Service](o))
			}
		}
	}
	return slices.Clone(g.services[namespace])
}

// Service is nil if there is none of that name.
func (g *Graph) Service(namespace, name string) *corev1.Service {
	if o := g.Find(object.Core("Service", namespace, name)); o != nil {
		return object.As[corev1.Service](o)
	}
	return nil
}

// KeyOf identifies a Service.
func KeyOf(service *corev1.Service) object.Key {
	return object.Core("Service", service.Namespace, service.Name)
}

// Behind lists the workloads whose pods a Service selects.
func (g *Graph) Behind(service *corev1.Service) []*workload.Template {
	selector := labels.SelectorFromSet(service.Spec.Selector)

	return slices.DeleteFunc(g.Workloads(service.Namespace), func(template *workload.Template) bool {
		podLabels := labels.Set(template.Labels)

		// The controller adds these to each pod.
		for _, key := range []string{"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"} {
			if value, asked := service.Spec.Selector[key]; asked && template.Owner.Kind == "StatefulSet" {
				podLabels = labels.Merge(podLabels, labels.Set{key: value})
			}
		}
		return !selector.Matches(podLabels)
	})
}

// Serves reports whether a Service leads to a workload.
func (g *Graph) Serves(service *corev1.Service, template *workload.Template) bool {
	isIt := func(other *workload.Template) bool { return other.Owner == template.Owner }
	return len(service.Spec.Selector) > 0 && slices.ContainsFunc(g.Behind(service), isIt)
}

// Selected lists the workloads and hooks of a namespace whose pods a selector selects.
func (g *Graph) Selected(namespace string, selector labels.Selector) []*workload.Template {
	isLeftOut := func(template *workload.Template) bool { return !g.matches(selector, template) }
	return slices.DeleteFunc(g.WorkloadsAndHooks(namespace), isLeftOut)
}

// matches also tries the workload's pods, because controllers add labels, such as a pod's name or index.
func (g *Graph) matches(selector labels.Selector, template *workload.Template) bool {
	if selector.Matches(labels.Set(template.Labels)) {
		return true
	}

	selectsPod := func(pod *corev1.Pod) bool { return selector.Matches(labels.Set(pod.Labels)) }
	o := g.now.Get(template.Owner.Key())
	return o != nil && template.Owner.Kind != "Deployment" && slices.ContainsFunc(g.now.Pods(o), selectsPod)
}
