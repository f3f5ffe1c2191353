package rules

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// What a reconciler says of a delivery as a whole.

func (v View) hasSynced() bool { return v.Reconciler != nil && !v.Halted() }

// resourcesAfterSync lists what the reconciler manages, if there is one and its sync has finished.
func resourcesAfterSync(v View) []delivery.Resource {
	if !v.hasSynced() {
		return nil
	}
	return v.Reconciler.Resources
}

// managed returns what the reconciler says of an object.
func (v View) managed(key object.Key) (delivery.Resource, bool) {
	if v.Reconciler != nil {
		for _, resource := range v.Reconciler.Resources {
			if resource.Key() == key {
				return resource, true
			}
		}
	}
	return delivery.Resource{}, false
}

func errorsAfterSync(v View) []Finding {
	if !v.hasSynced() {
		return nil
	}
	return reconcilerErrors(v)
}

// reconcilerErrors passes on what the reconciler holds against the delivery as a whole.
func reconcilerErrors(v View) (found []Finding) {
	for _, condition := range v.Reconciler.Conditions {
		repeatsRefusals := condition.Fault == delivery.InSync && len(v.Refusals) > 0
		if condition.Fault != delivery.OnlyWarning && !repeatsRefusals {
			found = append(found, reconcilerError(v, condition))
		}
	}
	return found
}

func reconcilerError(v View, condition delivery.Condition) Finding {
	rule := Refused
	switch condition.Reason {
	case refusal.PrunesAll:
		return RendersNothing.In(v.Record, Finding{
			Severity: finding.Blocked,
			Message: "The source renders no object any longer. " +
				"Argo CD does not prune all that an Application has, and so stays OutOfSync.",
			Fix: "Correct the source. " +
				"If it is meant to be empty, set syncPolicy.automated.allowEmpty, or delete the Application.",
		})
	case refusal.ProjectForbids:
		rule = ProjectForbids
	case refusal.RenderFails:
		rule = RenderFails
	}

	words := strings.TrimSuffix(sentence(condition.Message), ".")
	return rule.In(v.Record, Finding{
		Cause:   condition.Type + condition.Message,
		Message: fmt.Sprintf("%s reports: %s (%s).", v.Leg.Installer(), words, condition.Type),
	})
}

// unexplainedAfterSync keeps an install from passing that the reconciler does not call synced and healthy.
func unexplainedAfterSync(v View) []Finding {
	state := v.Reconciler
	if !v.hasSynced() || v.Phase != delivery.Install || !v.passesSoFar() {
		return nil
	}
	if state.Sync == delivery.Synced && state.IsWell() {
		return nil
	}

	var outOfSync []object.Ref
	for _, resource := range state.Resources {
		if resource.Sync == delivery.OutOfSync {
			outOfSync = append(outOfSync, resource.Ref)
		}
	}

	return []Finding{NoCause.In(v.Record, Finding{
		Cause: "argocd",
		Message: fmt.Sprintf("%s calls it %s and %s. Out of sync: %s.",
			v.Leg.Installer(), state.Sync, state.Health, cmp.Or(list(outOfSync), "nothing")),
	})}
}
