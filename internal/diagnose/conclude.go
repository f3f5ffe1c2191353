package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// symptoms lists, for each rule that names an effect, the rules that name its cause on the same object.
var symptoms = map[finding.RuleID][]*finding.Rule{
	finding.LegsDiffer.ID: {
		finding.StaleCRD,
		finding.MergedWrongly,
		finding.DuplicateObject,
		finding.DuplicateListKey,
		finding.AutoscalerOwnsReplicas,
	},
	finding.NeverInSync.ID: {
		finding.UnknownField,
		finding.MergedWrongly,
		finding.DuplicateObject,
		finding.DuplicateListKey,
	},
	finding.ChangesAgain.ID: {
		finding.DuplicateObject,
		finding.DuplicateListKey,
		finding.ImmutableField,
		finding.FieldConflict,
	},
	finding.Refused.ID: {
		finding.WrongType,
		finding.DuplicateListKey,
		finding.DuplicateObject,
		finding.CarriageReturn,
	},
	finding.Unhealthy.ID: {finding.NoOperator},
}

// Conclude makes one finding of each cause, however many legs, phases and objects it hit.
func Conclude(findings []finding.Finding) []finding.Finding {
	merged := finding.Merge(findings)
	var causes []finding.Finding
	for _, f := range merged {
		if i := slices.IndexFunc(merged, func(cause finding.Finding) bool { return explains(cause, f) }); i < 0 {
			causes = append(causes, f)
		} else if f.Rule != finding.LegsDiffer.ID {
			cause := merged[i]
			cause.Legs = f.Legs
			causes = append(causes, merged[i], cause)
		}
	}

	causes = finding.Merge(causes)
	for i := range causes {
		f := &causes[i]
		if len(f.Affected) > 0 && f.Rule != finding.UnknownDestination.ID {
			f.Message += fmt.Sprintf(" The same goes for %s.", list(f.Affected))
		}

		// A change to the Application does nothing for Helm and kubectl.
		if f.Paste != nil && f.Paste.Application != "" &&
			slices.ContainsFunc(f.Legs, func(leg delivery.Leg) bool { return !leg.ByArgoCD() }) {
			f.Paste = nil
			if slices.ContainsFunc(f.Legs, delivery.Leg.ByArgoCD) {
				f.Fix += " With Argo CD alone, ignoreDifferences will do: --legs oci,argocd prints the entry."
			}
		}
	}

	return causes
}

func explains(cause, effect finding.Finding) bool {
	if effect.Object == nil || cause.Object == nil ||
		!slices.ContainsFunc(symptoms[effect.Rule], func(rule *finding.Rule) bool { return rule.ID == cause.Rule }) {
		return false
	}
	if cause.Severity != finding.Blocked && cause.Rule != finding.StaleCRD.ID && effect.Severity == finding.Blocked &&
		!cause.Path.Overlaps(effect.Path) {
		return false
	}
	return slices.ContainsFunc(
		append([]object.Ref{*cause.Object}, cause.Affected...),
		func(ref object.Ref) bool { return ref.Key() == effect.Object.Key() },
	)
}

var templatePlace = regexp.MustCompile(`[\w.-]+/((?:charts/[\w.-]+/)*templates/[^\s:()]+)(?::(\d+))?`)

// renderSource finds the template that Helm's error names.
func renderSource(message string) *finding.Source {
	match := templatePlace.FindStringSubmatch(message)
	if match == nil {
		return nil
	}
	line, _ := strconv.Atoi(match[2])
	return &finding.Source{File: match[1], Line: line}
}

func renderPlace(message string) string {
	if source := renderSource(message); source != nil {
		return fmt.Sprint(source.File, source.Line)
	}
	return ""
}
