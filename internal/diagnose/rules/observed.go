package rules

import (
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// A delivery of which only the outcome is seen, on a live cluster. The record's items are the objects that were
// applied, or those that the reconciler says it manages, as the cluster has them.

func (t *tracer) observed() {
	for _, key := range t.Keys(delivery.Ordinary, delivery.Hook) {
		switch {
		case !t.Now.Has(key) && !t.Refused(key):
			t.report(NoCause, unseen(t.View, key))
		case t.Now.Has(key) && !t.explain(key):
			t.passOnLastWarning(key)
		}
	}
}

// unseen is about an object that was applied, and of which nothing is known since.
func unseen(v View, key object.Key) Finding {
	f := Finding{
		Cause:   key.Kind,
		Object:  v.ref(key),
		Message: fmt.Sprintf("%s was applied, and cannot be read back.", key),
		Fix:     "Use an identity that may list it.",
	}

	if key.Is("batch", "Job") && v.Now.Lacks(key) {
		f.Message = fmt.Sprintf("%s was applied and is gone, and it was not seen to end.", key)
		f.Fix = "Use an identity that may watch Jobs, or give the Job a longer ttlSecondsAfterFinished."
	}
	return f
}

// customReferencesIfUnhealthy leaves a healthy delivery alone: there the operators themselves are content.
func (t *tracer) customReferencesIfUnhealthy() {
	if t.Reconciler.Health != delivery.Healthy {
		t.customReferences()
	}
}

func failedSync(v View) []Finding {
	if !v.passesSoFar() || !v.Reconciler.Failed || v.Reconciler.Sync == delivery.Synced {
		return nil
	}
	return []Finding{Refused.In(v.Record, Finding{Message: "The last sync failed: " + sentence(v.Reconciler.Message)})}
}

var OutOfSync = define(Rule{
	ID:       "out-of-sync",
	Severity: finding.Watch,
	Topic:    running,
	Meaning:  "The cluster differs from an Application's source, and no failed sync says why.",
	Remedy:   "Look at `argocd app diff`, and sync.",
	Check:    outOfSync,
})

func outOfSync(v View) []Finding {
	if !v.passesSoFar() || v.Reconciler.Sync != delivery.OutOfSync {
		return nil
	}
	return []Finding{{Message: stateOf(v)}}
}

func unexplainedState(v View) []Finding {
	if !v.passesSoFar() || (v.Reconciler.Sync == delivery.Synced && v.Reconciler.IsWell()) {
		return nil
	}

	return []Finding{NoCause.In(v.Record, Finding{
		Message: stateOf(v) + " Nothing that could be read says why.",
		Fix:     "Look again in a minute, and at Argo CD's own log.",
	})}
}

// stateOf puts in a sentence what the reconciler says, and of which objects.
func stateOf(v View) string {
	var troubles []string
	for _, resource := range v.Reconciler.Resources {
		state := resource.Sync
		if resource.IsUnhealthy() {
			state = resource.Health
		} else if state != delivery.OutOfSync {
			continue
		}

		trouble := fmt.Sprintf("%s is %s: %s", resource.Ref, state, resource.Message)
		troubles = append(troubles, strings.TrimSuffix(trouble, ": "))
	}

	return sentence(fmt.Sprintf("%s calls it %s and %s. %s",
		v.Leg.Installer(), v.Reconciler.Sync, v.Reconciler.Health, list(troubles)))
}

// These two are reported by the status command, which reads Argo CD's own objects.

var StaleStatus = define(Rule{
	ID:       "stale-status",
	Severity: finding.Watch,
	Topic:    running,
	Meaning: "Argo CD has not compared an Application for an hour, or for three times its `timeout.reconciliation` " +
		"if that is longer. Where that setting is 0, the limit is a week.",
	Remedy: "Check that Argo CD's application controller runs, and that a shard serves the Application's cluster.",
})

var SetFails = define(Rule{
	ID:       "application-set-fails",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning: "An ApplicationSet reports an error. The Applications that it has made stay as they are, and no new " +
		"one comes.",
	Remedy: "Correct the generator or the template that the message names.",
})
