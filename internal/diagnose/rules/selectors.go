package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Selectors that match no pod.

var SelectsNothing = define(Rule{
	ID:       "service-selects-nothing",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A Service's selector, or each of its named target ports, matches no pod, and no operator has to do " +
		"with its labels. It is `blocked` if an APIService depends on it, and a `note` in a chart without " +
		"any pod.",
	Remedy: "Make the selector and ports match the pods.",
	Check:  eachObject(deadService),
})

func deadService(v View, o *object.Object) []Finding {
	if !object.KeyOf(o).Is("", "Service") {
		return nil
	}

	service := object.As[corev1.Service](o)
	if podsMayAppear(v, service) {
		return missesItsWorkload(v, service)
	}

	found := leadsNowhere(v, service)
	if len(found) > 0 && len(v.Graph.Workloads(v.Namespace)) == 0 {
		found[0].Severity = finding.Note // the chart runs nothing, so the pods are another release's
	}
	return found
}

// leadsNowhere has one finding if a Service selects no pod, or if none of its ports leads to one.
func leadsNowhere(v View, service *corev1.Service) []Finding {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}

	ref := v.ref(object.Core("Service", service.Namespace, service.Name))
	selected := v.Graph.Behind(service)
	if len(selected) == 0 {
		return []Finding{{
			Cause:   ref.String(),
			Object:  ref,
			Path:    object.Fields("spec", "selector"),
			Message: fmt.Sprintf("%s selects %s, and no pod has those labels.", ref, labels.Set(service.Spec.Selector)),
		}}
	}

	// A Service with another port that works is not dead, and unknown-port names the one that does not.
	leadsToPod := func(port corev1.ServicePort) bool {
		hasPort := func(template *workload.Template) bool {
			return template.PortNumber(wiring.TargetOf(port), port.Protocol) != 0
		}
		return slices.ContainsFunc(selected, hasPort)
	}
	if len(service.Spec.Ports) == 0 || slices.ContainsFunc(service.Spec.Ports, leadsToPod) {
		return nil
	}

	port := service.Spec.Ports[0]
	return []Finding{{
		Cause:  ref.String(),
		Object: ref,
		Path:   object.Fields("spec", "ports").Item(0, "").Field("targetPort"),
		Message: fmt.Sprintf("%s sends to the %s port named %s, which %s does not declare.",
			ref, port.Protocol, port.TargetPort.StrVal, selected[0].Owner),
	}}
}

// podsMayAppear reports whether a Service could be meant for pods that this run does not see: in a namespace where
// the release runs nothing, or made or labelled by a running pod or by an operator.
func podsMayAppear(v View, service *corev1.Service) bool {
	if len(v.Graph.Behind(service)) > 0 {
		return false
	}

	isElsewhere := service.Namespace != v.Namespace && len(v.Graph.Workloads(service.Namespace)) == 0
	return isElsewhere || v.othersMayMatch(service.Namespace, labels.SelectorFromSet(service.Spec.Selector))
}

// missesItsWorkload finds a Service that may be meant for pods which this run does not see, but is more likely meant
// for a workload of the release: one that it would select in another namespace, or but for one label.
func missesItsWorkload(v View, service *corev1.Service) []Finding {
	selector := service.Spec.Selector

	for _, o := range v.Delivered() {
		template := v.templateOf(o)
		if template == nil || len(selector) == 0 {
			continue
		}

		var differing []string
		for key, value := range selector {
			if template.Labels[key] != value {
				differing = append(differing, key)
			}
		}

		offByNamespace := len(differing) == 0 && template.Namespace != service.Namespace
		offByValue := len(differing) == 1 && template.Labels[differing[0]] != ""
		sameName := template.Namespace == service.Namespace && template.Owner.Name == service.Name
		similarName := strings.HasPrefix(service.Name, template.Owner.Name) && len(selector) > 1

		if offByNamespace || (offByValue && (sameName || similarName)) {
			found := leadsNowhere(v, service)
			for i := range found {
				found[i].Message += fmt.Sprintf(" It is likely meant for %s.", template.Owner)
				if !offByNamespace && !sameName {
					found[i].Severity = finding.Note
				}
			}
			return found
		}
	}
	return nil
}

var GuardsNothing = define(Rule{
	ID:       "guards-nothing",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A PodDisruptionBudget or a NetworkPolicy selects no pod, so it protects none. It is a `note` if an " +
		"operator has to do with those labels, or if a policy shares neither a label nor its name with a " +
		"workload. A spread constraint that selects no pod counts too, as does a misspelt label in a policy's peer " +
		"or in a pod affinity.",
	Remedy: "Make the selector match the pods.",
	Check:  eachObject(idleSelectors),
})

func idleSelectors(v View, o *object.Object) []Finding {
	return append(guardsNothing(v, o), narrowMisses(v, o)...)
}

// selectorFields names the field by which a kind selects the pods that it guards.
var selectorFields = map[string]string{
	"PodDisruptionBudget.policy":      "selector",
	"NetworkPolicy.networking.k8s.io": "podSelector",
}

func guardsNothing(v View, o *object.Object) []Finding {
	ref := object.RefOf(o)
	field, guards := selectorFields[ref.Key().GroupKind().String()]
	if !guards {
		return nil
	}

	written := object.Convert[metav1.LabelSelector](object.Map(o, "spec", field))
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil || selector.Empty() {
		return nil
	}

	templates := v.Graph.WorkloadsAndHooks(ref.Namespace)
	if len(templates) == 0 || len(v.Graph.Selected(ref.Namespace, selector)) > 0 || v.hasPod(ref.Namespace, selector) {
		return nil
	}

	f := Finding{
		Cause:   ref.String(),
		Object:  &ref,
		Path:    object.Fields("spec", field),
		Message: fmt.Sprintf("%s selects %s, and no pod has those labels.", ref, selector),
	}

	// A policy may well open another release's pods to this one's.
	isForOthers := ref.Kind == "NetworkPolicy" && !resemblesAny(ref.Name, selector, templates)
	if isForOthers || v.othersMayMatch(ref.Namespace, selector) {
		f.Severity = finding.Note
	}
	return []Finding{f}
}

// hasPod also counts the pods of workloads that an operator has made.
func (v View) hasPod(namespace string, selector labels.Selector) bool {
	return slices.ContainsFunc(v.Now.List("", "Pod"), func(pod *object.Object) bool {
		return pod.GetNamespace() == namespace && selector.Matches(labels.Set(pod.GetLabels()))
	})
}

// resemblesAny reports whether a workload has the name, or meets one requirement of the selector.
func resemblesAny(name string, selector labels.Selector, templates []*workload.Template) bool {
	return slices.ContainsFunc(templates, func(template *workload.Template) bool {
		return template.Owner.Name == name || meetsPart(selector, template.Labels)
	})
}

func meetsPart(selector labels.Selector, have labels.Set) bool {
	requirements, _ := selector.Requirements()
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool { return r.Matches(have) })
}
