package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

var MonitorsNothing = define(Rule{
	ID:       "monitors-nothing",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A ServiceMonitor or a PodMonitor selects nothing in a namespace where the release has Services or " +
		"pods, or it looks for them in another namespace. Nothing is scraped, and no alert says so.",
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

	// Where the release runs nothing, or an operator makes what is selected, only a near miss shows a fault.
	mayBeForOthers := func(namespace string) bool {
		return !v.runsPodsIn(namespace) || v.othersMayMatch(namespace, monitor.Selector)
	}
	isNearMiss := func(target wiring.Target) bool {
		return isOurs(target) && missesByOneValue(monitor.Selector, target.Labels)
	}

	candidates := v.Graph.Candidates(monitor, monitor.Namespaces...)
	if slices.ContainsFunc(monitor.Namespaces, mayBeForOthers) && !slices.ContainsFunc(candidates, isNearMiss) {
		return nil
	}

	f.Path = object.Fields("spec", "selector")
	f.Message = fmt.Sprintf("%s selects %s, and no %s has those labels.", ref, monitor.Selector, monitor.Selects)
	return []Finding{f}
}
