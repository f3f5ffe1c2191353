package diagnose

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// causesOf lists, for each rule that names an effect, the rules that name its cause on the same object.
var causesOf = map[finding.RuleID][]*rules.Rule{
	rules.LegsDiffer.ID: {
		rules.StaleCRD,
		rules.MergedWrongly,
		rules.DuplicateObject,
		rules.DuplicateListKey,
		rules.AutoscalerOwnsReplicas,
	},
	rules.NeverInSync.ID:  {rules.UnknownField, rules.MergedWrongly, rules.DuplicateObject, rules.DuplicateListKey},
	rules.ChangesAgain.ID: {rules.DuplicateObject, rules.DuplicateListKey, rules.ImmutableField, rules.FieldConflict},
	rules.Refused.ID:      {rules.WrongType, rules.DuplicateListKey, rules.DuplicateObject, rules.CarriageReturn},
	rules.Unhealthy.ID:    {rules.NoOperator},
	rules.Restarts.ID:     {rules.CrashLoop, rules.OutOfMemory, rules.ProbeFails},
	rules.StrandedData.ID: {rules.KeptObjectLost},
}

// Causes makes one finding of each cause. An effect gives way to its cause, which takes over the effect's legs.
func Causes(findings []finding.Finding) []finding.Finding {
	merged := withoutChecksums(finding.Merge(findings))

	var causes []finding.Finding
	for _, f := range merged {
		i := slices.IndexFunc(merged, func(cause finding.Finding) bool { return explains(cause, f) })
		switch {
		case i < 0:
			causes = append(causes, f)
		case !rules.LegsDiffer.Made(f): // of two legs that differ, one is sound
			inOtherLegs := merged[i]
			inOtherLegs.Legs = f.Legs
			causes = append(causes, merged[i], inOtherLegs)
		}
	}

	causes = finding.Merge(causes)
	for i := range causes {
		f := &causes[i]
		if len(f.Affected) > 0 && !rules.UnknownDestination.Made(*f) {
			f.Message += rules.SameGoesFor(f.Affected)
		}
		dropPartialFix(f)
	}
	return causes
}

func explains(cause, effect finding.Finding) bool {
	madeCause := func(rule *rules.Rule) bool { return rule.Made(cause) }
	if effect.Object == nil || cause.Object == nil || !slices.ContainsFunc(causesOf[effect.Rule], madeCause) {
		return false
	}

	// A milder cause must not hide a blocked effect in another field.
	isMilder := effect.Severity == finding.Blocked && cause.Severity != finding.Blocked && !rules.StaleCRD.Made(cause)
	if isMilder && !cause.Path.Overlaps(effect.Path) {
		return false
	}
	return cause.Hits(cmp.Or(effect.Follows, effect.Object.Key()))
}

// withoutChecksums makes a restart for a generated Secret's checksum a part of that Secret's finding. It adds no leg to
// that, because Helm keeps the Secret itself.
func withoutChecksums(findings []finding.Finding) []finding.Finding {
	secretOf := func(effect finding.Finding) int {
		return slices.IndexFunc(findings, func(f finding.Finding) bool {
			return rules.ChangesAgain.Made(effect) && rules.CredentialChanges.Made(f) && f.Hits(effect.Follows)
		})
	}

	for _, effect := range findings {
		if i := secretOf(effect); i >= 0 {
			findings[i].Message += " Helm keeps the value, but its checksum restarts pods once, at the first upgrade."
		}
	}
	return slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool { return secretOf(f) >= 0 })
}

// dropPartialFix takes away a change to the Application, if the cause also hits a leg that has no Application.
func dropPartialFix(f *finding.Finding) {
	hasNone := func(leg legs.Name) bool { return !leg.Reconciles() }
	if f.Paste == nil || f.Paste.Application == "" || !slices.ContainsFunc(f.Legs, hasNone) {
		return
	}

	f.Paste = nil
	if slices.ContainsFunc(f.Legs, legs.Name.Reconciles) {
		f.Fix += " With Argo CD alone, ignoreDifferences will do: --legs oci,argocd prints the entry."
	}
}
