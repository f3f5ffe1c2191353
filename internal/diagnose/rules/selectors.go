package rules

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Selectors that match no pod.

var SelectsNothing = define(Rule{
	ID:       "service-selects-nothing",
	Severity: finding.Watch,
	Topic:    unhealthy,
	Meaning: "A Service's selector or named target port matches no pod, and nothing runs that could make one. It " +
		"is `blocked` if an APIService depends on it, and a `note` in a chart without any pod.",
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
	if len(found) > 0 && len(v.templatesIn(v.Namespace)) == 0 {
		found[0].Severity = finding.Note // the chart runs nothing, so the pods are another release's
	}
	return found
}

// behind lists the workloads, rendered or live, whose pods a Service selects.
func (v View) behind(service *corev1.Service) []*workload.Template {
	selector := labels.SelectorFromSet(service.Spec.Selector)

	return slices.DeleteFunc(v.templatesIn(service.Namespace), func(template *workload.Template) bool {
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

// leadsNowhere has one finding if a Service selects no pod, or if none of its ports leads to one.
func leadsNowhere(v View, service *corev1.Service) []Finding {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}

	ref := v.ref(object.Core("Service", service.Namespace, service.Name))
	selected := v.behind(service)
	if len(selected) == 0 {
		return []Finding{{
			Cause:   ref.String(),
			Object:  ref,
			Path:    object.Fields("spec", "selector"),
			Message: fmt.Sprintf("%s selects %s, and no pod has those labels.", ref, labels.Set(service.Spec.Selector)),
		}}
	}

	// One port that leads nowhere is common, for a feature that is off. Only a Service with no other is dead.
	leadsToPod := func(port corev1.ServicePort) bool {
		hasPort := func(template *workload.Template) bool { return template.HasPort(port.TargetPort.StrVal, port.Protocol) }
		return port.TargetPort.Type == intstr.Int || slices.ContainsFunc(selected, hasPort)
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
	if len(v.behind(service)) > 0 {
		return false
	}

	isElsewhere := service.Namespace != v.Namespace && len(v.templatesIn(service.Namespace)) == 0
	return isElsewhere || v.othersMakePods(service.Namespace)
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
	Topic:    unhealthy,
	Meaning: "A PodDisruptionBudget or a NetworkPolicy selects no pod, so it protects none. It is a `note` if a " +
		"running pod or an operator may make such pods, or if a policy shares neither a label nor its name with a " +
		"workload.",
	Remedy: "Make the selector match the pods.",
	Check:  eachObject(guardsNothing),
})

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

	// A hook's pods come and go, and may be another phase's.
	templates := v.templatesIn(ref.Namespace)
	for _, item := range v.Items {
		if template := v.templateOf(item.Object); template != nil && item.Role != delivery.Ordinary {
			templates = append(templates, template)
		}
	}

	selectsTemplate := func(template *workload.Template) bool { return selector.Matches(labels.Set(template.Labels)) }
	// Controllers add labels, such as a pod's name or index.
	selectsPod := func(pod *object.Object) bool {
		return pod.GetNamespace() == ref.Namespace && selector.Matches(labels.Set(pod.GetLabels()))
	}
	if len(templates) == 0 || slices.ContainsFunc(templates, selectsTemplate) ||
		slices.ContainsFunc(v.Now.List("", "Pod"), selectsPod) {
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
	if isForOthers || v.othersMakePods(ref.Namespace) {
		f.Severity = finding.Note
	}
	return []Finding{f}
}

// resemblesAny reports whether a workload has the name, or meets one requirement of the selector.
func resemblesAny(name string, selector labels.Selector, templates []*workload.Template) bool {
	requirements, _ := selector.Requirements()

	return slices.ContainsFunc(templates, func(template *workload.Template) bool {
		isMet := func(r labels.Requirement) bool { return r.Matches(labels.Set(template.Labels)) }
		return template.Owner.Name == name || slices.ContainsFunc(requirements, isMet)
	})
}
