package rules

import (
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// step is a rule's Run, or a part of the tracer's work.
type step func(View) []Finding

// ofDelivery is what is checked after an install, a resync, an upgrade or a takeover. Findings of one severity are
// shown in this order.
var ofDelivery = []step{
	TooFewNodes.Run,
	RendersNothing.Run,
	traced((*tracer).readiness),
	PolicyDenies.Run,
	SecurityContextConstraint.Run,
	byObject(
		tracedObjects((*tracer).idleWorkload),
		tracedObjects((*tracer).awaitedByInit),
		SharedClaim.Run,
		VolumeNotWritable.Run,
		MissingKey.Run,
		ContainerFault.Run,
		ProbeFails.Run,
		tracedObjects((*tracer).references),
		SelectsNothing.Run,
		GuardsNothing.Run,
		MissingReference.Run,
		MonitorsNothing.Run,
	),
	UnknownHost.Run,
	UnknownPort.Run,
	TrafficDenied.Run,
	UnusedAccount.Run,
	KubectlForbidden.Run,
	RequestForbidden.Run,
	TestCannotRun.Run,
	RolloutHoldsClaim.Run,
	traced((*tracer).hookBindings),
	traced((*tracer).webhookBackends),
	traced((*tracer).customReferences),
	byObject(
		SpellingChanged.Run,
		DuplicateYAMLKey.Run,
		CarriageReturn.Run,
		ExponentNumber.Run,
		WrongType.Run,
		UnknownField.Run,
		DuplicateObject.Run,
	),
	byObject(HookDropped.Run, HookAsObject.Run, HookRecreated.Run),
	SecretsStaged.Run,
	ExtraNamespace.Run,
	byObject(AutoscalerOwnsReplicas.Run, JobReruns.Run),
	byObject(AggregatedRules.Run, NeverInSync.Run, Unhealthy.Run),
	errorsAfterSync,
	unexplainedAfterSync,
	CredentialChanges.Run,
	ChangesAgain.Run,
	HelmStillOwns.Run,
	byObject(StaleCRD.Run, versionsNoLongerServed, MergedWrongly.Run),
	ofRemoval,
	StrandedData.Run,
	ConfigNotReloaded.Run,
	APIWarning.Run,
}

var (
	// first and last are checked in every phase.
	first = []step{traced((*tracer).refusals), stalls}
	last  = []step{ExecFails.Run, restarts, TestFails.Run, NoCause.Run, GaveUp.Run}

	// ofGaps come after all others, some of which speak only while nothing else has.
	ofGaps = []step{unplayedByFlux, PolicyNotEvaluated.Run, FactsIncomplete.Run, SchemaUnchecked.Run, OtherHelm.Run}

	ofRemoval = byObject(KeptObjectLost.Run, LeftBehind.Run)

	// ofDryRun is checked before anything is written to a live cluster.
	ofDryRun = []step{traced((*tracer).refusals), TooFewNodes.Run, traced((*tracer).prerequisites)}

	// ofObserved is checked where only the outcome of a delivery is seen.
	ofObserved = []step{traced((*tracer).refusals), traced((*tracer).observed)}
	// ofObservedReconciler adds what only the reconciler's word shows.
	ofObservedReconciler = []step{
		reconcilerErrors, traced((*tracer).customReferencesIfUnhealthy), failedSync, OutOfSync.Run, unexplainedState,
	}
)

// Check lists every fault that one delivery shows. It is the way from a record to findings for every command.
func Check(record *delivery.Record, lab Lab) []Finding {
	found := runSteps(NewView(record, record.After, lab), stepsFor(record))

	word := wordForApplication
	if record.Leg.TakesHelmRelease() {
		word = wordForFlux
	}

	if record.Observed && (record.Reconciler != nil || record.Leg.TakesHelmRelease()) {
		for i := range found {
			word(&found[i], record)
		}
	}
	return found
}

func stepsFor(record *delivery.Record) []step {
	switch {
	case record.DryRun:
		return ofDryRun
	case record.Observed && record.Reconciler != nil:
		return slices.Concat(ofObserved, ofObservedReconciler)
	case record.Observed:
		return ofObserved
	case record.RenderError != "":
		return []step{RenderFails.Run}
	case record.Reconciler.IsInvalid():
		return []step{reconcilerErrors}
	case record.Phase == delivery.Uninstall:
		return slices.Concat(first, []step{ofRemoval}, last)
	case record.Phase == delivery.Rollback:
		// The older chart's own faults are not this one's.
		return slices.Concat(first, []step{traced((*tracer).readiness)}, last)
	}
	return slices.Concat(first, ofDelivery, last, ofGaps)
}

func runSteps(v View, steps []step) []Finding {
	for _, step := range steps {
		v.Earlier = append(v.Earlier, step(v)...)
	}
	return v.Earlier
}

// byObject joins steps that go through the same objects, so that the findings of one object stand together.
func byObject(steps ...step) step {
	return func(v View) (found []Finding) {
		for _, step := range steps {
			found = append(found, step(v)...)
		}

		slices.SortStableFunc(found, func(a, b Finding) int { return a.Position - b.Position })
		return found
	}
}

// each makes a Check of a function that looks at one of some things.
func each[T any](things func(View) []T, check func(View, T) []Finding) func(View) []Finding {
	return func(v View) (all []Finding) {
		for position, thing := range things(v) {
			for _, f := range check(v, thing) {
				f.Position = position
				all = append(all, f)
			}
		}
		return all
	}
}

// eachObject checks the objects that the delivery sent, as the cluster has them.
func eachObject(check func(View, *object.Object) []Finding) func(View) []Finding {
	return each(View.Delivered, check)
}

// eachWorkload checks those of the delivered objects that make pods.
func eachWorkload(check func(View, *object.Object, *workload.Template) []Finding) func(View) []Finding {
	return eachObject(func(v View, o *object.Object) []Finding {
		if template := v.templateOf(o); template != nil {
			return check(v, o, template)
		}
		return nil
	})
}

// eachItemAt checks the objects as they were rendered, in one phase.
func eachItemAt(phase delivery.Phase, check func(View, delivery.Item) []Finding) func(View) []Finding {
	items := func(v View) []delivery.Item {
		if v.Phase != phase {
			return nil
		}
		return v.Items
	}
	return each(items, check)
}

// eachRendered checks all that was rendered, hooks of other phases too. A resync renders nothing new to check.
func eachRendered(check func(View, delivery.Item) []Finding) func(View) []Finding {
	items := func(v View) []delivery.Item {
		if v.Phase == delivery.Resync {
			return nil
		}
		return slices.DeleteFunc(slices.Clone(v.Items), v.neverRuns)
	}
	return each(items, check)
}

// neverRuns reports whether an item is a hook that this leg runs in no phase.
func (v View) neverRuns(item delivery.Item) bool {
	return item.Role == delivery.Dropped || (item.Role == delivery.Idle && isTest(item) && !v.Leg.KeepsRelease())
}

// eachRenderedWorkload checks those of the rendered objects that make pods.
func eachRenderedWorkload(check func(View, delivery.Item, *workload.Template) []Finding) func(View) []Finding {
	return eachRendered(func(v View, item delivery.Item) []Finding {
		if template := v.templateOf(item.Object); template != nil {
			return check(v, item, template)
		}
		return nil
	})
}
