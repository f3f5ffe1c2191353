package rules

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Pods that this run does not see, because an operator would make or label them.

// actorsWho lists the pods that have started, or would have but for a cause of their own, and that may do something.
func (v View) actorsWho(may func(workload.Actor) bool) (actors []workload.Actor) {
	actors = slices.DeleteFunc(slices.Clone(v.Now.Actors), func(actor workload.Actor) bool { return !may(actor) })

	for _, item := range v.Items {
		template := v.templateOf(item.Object)
		if template == nil || !item.Delivered() || v.Now.Unready(item.Key()) == "" {
			continue
		}

		if actor := v.ifStarted(template); may(actor) {
			actors = append(actors, actor)
		}
	}
	return actors
}

func makesPodsIn(namespace string) func(workload.Actor) bool {
	return func(actor workload.Actor) bool {
		mayCreate := func(group, resource string) bool {
			return actor.May(workload.Access{Group: group, Resource: resource, Namespace: namespace}, "create")
		}
		return mayCreate("", "pods") || mayCreate("apps", "deployments") ||
			mayCreate("apps", "statefulsets") || mayCreate("apps", "daemonsets")
	}
}

func labelsPodsIn(namespace string) func(workload.Actor) bool {
	return func(actor workload.Actor) bool {
		return actor.May(workload.Access{Resource: "pods", Namespace: namespace}, "patch", "update")
	}
}

// othersMakePods reports whether a running pod or an operator may make or label any pods in a namespace.
func (v View) othersMakePods(namespace string) bool {
	return len(v.actorsWho(makesPodsIn(namespace)))+len(v.actorsWho(labelsPodsIn(namespace))) > 0 ||
		slices.ContainsFunc(v.Keys(delivery.Ordinary), v.isOperated)
}

// othersMayMatch reports whether something shows that such pods would meet a selector. That an operator runs is not
// enough: it must have to do with a label for which the selector asks in vain.
func (v View) othersMayMatch(namespace string, selector labels.Selector) bool {
	if !v.othersMakePods(namespace) {
		return false
	}

	requirements, _ := selector.Requirements()
	workloads := v.Graph.Workloads(namespace)

	isMet := func(r labels.Requirement) bool {
		meetsIt := func(template *workload.Template) bool { return r.Matches(labels.Set(template.Labels)) }
		return slices.ContainsFunc(workloads, meetsIt)
	}

	unmet := slices.DeleteFunc(slices.Clone(requirements), isMet)
	if len(unmet) == 0 {
		unmet = requirements
	}

	return slices.ContainsFunc(unmet, func(r labels.Requirement) bool {
		isOperators := func(value string) bool { return v.operatorKnows(namespace, value) }
		return isAddedLater(r.Key(), workloads) || slices.ContainsFunc(r.ValuesUnsorted(), isOperators)
	})
}

// isAddedLater reports whether a label's key is an operator's own, or marks a pod's present role. No workload has it.
func isAddedLater(key string, workloads []*workload.Template) bool {
	hasKey := func(template *workload.Template) bool { return labels.Set(template.Labels).Has(key) }
	isCommon := slices.Contains([]string{"app", "name", "app.kubernetes.io/name", "app.kubernetes.io/instance"}, key)

	return key == "app.kubernetes.io/managed-by" || (!isCommon && !slices.ContainsFunc(workloads, hasKey))
}

// operatorKnows reports whether a label's value stands in an operator's configuration or in a resource for one, or is
// named after such a resource or its kind.
func (v View) operatorKnows(namespace, value string) bool {
	isTold := func(actor workload.Actor) bool { return workload.Mentions(actor.Told, value) }
	if slices.ContainsFunc(v.actorsWho(makesPodsIn(namespace)), isTold) {
		return true
	}

	isNamedAfter := func(name string) bool {
		return strings.Contains(strings.ReplaceAll(value, "-", ""), strings.ToLower(strings.ReplaceAll(name, "-", "")))
	}

	return slices.ContainsFunc(v.Items, func(item delivery.Item) bool {
		key := item.Key()
		if key.IsCRD() {
			return isNamedAfter(manifest.DefinedKind(item.Object).Kind)
		}
		if !v.isCustom(key) || v.onlyDescribes(key) {
			return false
		}
		return isNamedAfter(key.Name) || isNamedAfter(key.Kind) || mentions(item.Object, value)
	})
}

// mentions reports whether any text in an object holds a name as a word.
func mentions(o *object.Object, name string) (found bool) {
	object.Walk(o.Object, func(path object.Path, value any) bool {
		text, _ := value.(string)
		found = found || workload.Mentions(text, name)
		return !found && !path.Under("metadata")
	})
	return found
}

// isOperated reports whether an object is a custom resource for which an operator may make pods.
func (v View) isOperated(key object.Key) bool {
	if !v.isCustom(key) {
		return false
	}

	o := v.Now.Get(key)
	return o == nil || v.Now.AwaitsOperator[key] || isAssumedHealthy(o) || object.Has(o, "spec", "replicas")
}

func isAssumedHealthy(o *object.Object) bool {
	return object.Has(o, "metadata", "annotations", assume.HealthyMark)
}
