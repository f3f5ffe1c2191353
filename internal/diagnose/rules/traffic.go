package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var TrafficDenied = define(Rule{
	ID:       "traffic-denied",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A workload is given the address of a Service, and a NetworkPolicy of the release drops that traffic. " +
		"It works on a cluster that enforces no policies, such as many for tests.",
	Remedy: "Give the pods the label that the policy asks for, or add a rule for them.",
	Check:  eachCall(deniedCall),
})

func deniedCall(v View, caller *workload.Template, call wiring.Call) []Finding {
	service := v.Graph.Service(call.Service.Namespace, call.Service.Name)
	if service == nil || len(service.Spec.Selector) == 0 || v.Graph.Serves(service, caller) ||
		v.isShared(call.Text, caller) {
		return nil
	}

	var flows []servedFlow
	for _, server := range v.Graph.Behind(service) {
		flows = append(flows, flowsThrough(service, server)...)
	}

	var denial wiring.Denial
	for _, flow := range flows {
		if call.Port != 0 && call.Port != flow.front.Port {
			continue
		}

		var denied bool
		flow.From = caller
		if denial, denied = v.Graph.Denies(flow.Flow); !denied {
			return nil
		}
	}

	// A policy with the wrong port has a finding of its own.
	namesPolicy := func(f Finding) bool { return UnknownPort.Made(f) && f.Hits(denial.Policy.Key()) }
	if !v.Brings(denial.Policy.Key()) || slices.ContainsFunc(v.Earlier, namesPolicy) {
		return nil
	}

	_, subject := atCall(v, caller, call)
	return []Finding{{
		Cause:  denial.Policy.String() + call.Service.String(),
		Object: &denial.Policy,
		Path:   object.Fields("spec", denial.Field),
		Message: fmt.Sprintf("%s calls %s, and no %s rule of %s lets that through.",
			subject, call.Service, denial.Field, denial.Policy),
	}}
}

// isShared reports whether other workloads read a text too, so that the address in it may be meant only for them.
func (v View) isShared(text wiring.Text, reader *workload.Template) bool {
	return slices.ContainsFunc(v.Graph.WorkloadsAndHooks(reader.Namespace), func(other *workload.Template) bool {
		return other.Owner != reader.Owner && needs(other, text.In.Key())
	})
}
