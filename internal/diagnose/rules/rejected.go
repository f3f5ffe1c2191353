package rules

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Refusals of a change to an object that exists.

// attempted is the change that a refused object asked for.
func (v View) attempted(ref object.Ref) change {
	c := change{ref: ref}

	item, rendered := v.Item(ref.Key())
	if !rendered || v.Previous == nil {
		return c
	}

	earlier, known := v.Previous.Item(ref.Key())
	if !known {
		return c
	}

	for _, difference := range compare.Diff(object.AsStored(earlier.Object), object.AsStored(item.Object)) {
		if !difference.Path.Under("metadata") {
			c.add(difference.Path, v.factors(ref.Key(), difference.Path))
		}
	}
	return c
}

var ImmutableField = define(Rule{
	ID:       "immutable-field",
	Severity: finding.Blocked,
	Topic:    dayTwo,
	Meaning: "A delivery changes a field that cannot be changed, such as a selector, a claim template or a Job's " +
		"pod.",
	Remedy: "Keep the old value, give the object a new name, or delete it first.",
})

var mutableInStatefulSet = []string{
	"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit",
	"persistentVolumeClaimRetentionPolicy", "minReadySeconds",
}

func (t *tracer) immutable(r delivery.Refusal) {
	c := t.attempted(r.Object)
	if c.isOfCredential() {
		t.report(
			CredentialChanges,
			credential(t.View, c, " The Secret is immutable, so the API server refuses the change."),
		)
		return
	}

	f := inItsOwnWords(t.View, r)
	f.Paths = immutableAmong(c.paths, r.Object.Kind, f.Path)
	if len(f.Paths) > 0 {
		f.Path = f.Paths[0]
		f.Message = fmt.Sprintf("%s is refused: the %s changes %s, which is immutable.%s",
			r.Object, t.Phase, list(f.Paths), because(c.factorsAt(f.Paths)))
	}

	if r.Object.Kind == "StatefulSet" {
		f.Fix = "Keep the old value, or first delete the StatefulSet with --cascade=orphan, which keeps its pods and claims."
	}
	if item, _ := t.Item(r.Object.Key()); item.Role == delivery.HookAsObject {
		f.Message += " It is a hook, which Helm would delete first and kubectl does not."
		f.Fix = "Delete it before the apply, or give it a ttlSecondsAfterFinished."
	}
	t.report(ImmutableField, f)
}

// immutableAmong picks the changed fields that a refusal of the named field is about.
func immutableAmong(changed []object.Path, kind string, named object.Path) []object.Path {
	paths := slices.DeleteFunc(slices.Clone(changed), func(path object.Path) bool {
		isMutable := kind == "StatefulSet" && len(path) > 1 && slices.Contains(mutableInStatefulSet, path[1].Field)
		return isMutable || !path.Overlaps(named)
	})

	if template := object.Fields("spec", "template"); kind == "Job" && slices.ContainsFunc(paths, template.Overlaps) {
		return []object.Path{template}
	}
	return paths
}

var FieldConflict = define(Rule{
	ID:       "field-conflict",
	Severity: finding.Blocked,
	Topic:    drift,
	Meaning:  "Server-side apply refuses to change a field that another manager owns.",
	Remedy:   "Leave the field out of the chart, or take it over once with `--force-conflicts`.",
})

func (t *tracer) conflict(r delivery.Refusal) {
	key := r.Object.Key()
	path := t.refusedField(r)
	blocked := func(f Finding) Finding {
		f.Severity = finding.Blocked
		return f
	}

	if len(path) > 0 && t.isScaled(key, path) {
		t.report(AutoscalerOwnsReplicas, blocked(autoscalerOwns(t.View, r.Object)))
		return
	}
	if len(path) > 0 && t.isAggregated(key, path) {
		t.report(AggregatedRules, blocked(controlPlaneOwnsRules(r.Object)))
		return
	}

	c := t.attempted(r.Object)
	if c.isOfCredential() {
		why := fmt.Sprintf(" The field belongs to %s, so server-side apply refuses the change.", r.Name)
		t.report(CredentialChanges, credential(t.View, c, why))
		return
	}
	if t.isRenderedTwice(key) {
		return // that is the cause
	}

	f := inItsOwnWords(t.View, r)
	f.Message = fmt.Sprintf("%s is refused: %s%s", r.Object, sentence(r.Detail), because(c.factors))
	if path.Under("stringData") {
		f.Message += " The API server never stores stringData, so even the same value counts as a change."
		f.Fix = "Write the Secret with data, or take it over once with --force-conflicts."
	}
	t.report(FieldConflict, f)
}
