package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var MonitorsNothing = define(Rule{
	ID:       "monitors-nothing",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A ServiceMonitor or a PodMonitor selects nothing in a namespace where the release has Services or pods, " +
		"or it looks for them in another namespace. Nothing is scraped, and no alert says so.",
	Remedy: "Make the selector match the labels of the Service or the pods.",
	Check:  eachObject(idleMonitor),
})

func idleMonitor(v View, o *object.Object) []Finding {
	monitor, isMonitor := v.Graph.MonitorOf(o)
	if !isMonitor || len(v.Graph.Scraped(monitor, monitor.Namespaces...)) > 0 {
		return nil
	}

	ref := object.RefOf(o)
	f := Finding{Cause: ref.String(), Object: &ref}
	isOurs := func(target wiring.Target) bool { return v.Brings(target.Key) }

	if meant := v.Graph.Scraped(monitor, v.Namespace); slices.ContainsFunc(meant, isOurs) && !monitor.Selector.Empty() {
		f.Path = object.Fields("spec", "namespaceSelector")
		f.Message = fmt.Sprintf("%s looks in %s, and finds nothing. It is likely meant for %s.",
			ref, list(monitor.Namespaces), meant[0].Key)
		f.Fix = "Name the release's namespace in its namespaceSelector."
		return []Finding{f}
	}

	// Where the release runs nothing, the monitor is for another's.
	isOfRelease := func(namespace string) bool {
		return slices.ContainsFunc(v.Graph.Workloads(namespace), func(template *workload.Template) bool {
			return v.Brings(template.Owner.Key())
		})
	}
	mayComeLater := func(namespace string) bool { return v.othersMayMatch(namespace, monitor.Selector) }
	if slices.ContainsFunc(monitor.Namespaces, not(isOfRelease)) && !resemblesOurs(v, monitor) {
		return nil
	}
	if slices.ContainsFunc(monitor.Namespaces, mayComeLater) {
		return nil
	}

	f.Path = object.Fields("spec", "selector")
	f.Message = fmt.Sprintf("%s selects %s, and no %s has those labels.", ref, monitor.Selector, monitor.Selects)
	return []Finding{f}
}

// resemblesOurs reports whether a monitor looks where the release has something that meets a part of its selector.
func resemblesOurs(v View, monitor wiring.Monitor) bool {
	return slices.ContainsFunc(v.Graph.Candidates(monitor, monitor.Namespaces...), func(target wiring.Target) bool {
		return v.Brings(target.Key) && meetsPart(monitor.Selector, target.Labels) && target.Key.Namespace == v.Namespace
	})
}

func not[T any](holds func(T) bool) func(T) bool {
	return func(value T) bool { return !holds(value) }
}
