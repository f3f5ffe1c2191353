// Package finding is the vocabulary of results: rules, severities, and the findings made from them.
package finding

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Severity is how much a finding weighs.
type Severity string

// The severities, worst first. A note never changes a result.
const (
	Blocked Severity = "blocked"
	Watch   Severity = "watch"
	Note    Severity = "note"
)

func (s Severity) rank() int { return slices.Index([]Severity{Blocked, Watch, Note}, s) }

// Result is a verdict: Pass, or the worst severity that counts.
type Result string

// The results.
const (
	Pass          Result = "pass"
	ResultWatch   Result = "watch"
	ResultBlocked Result = "blocked"
)

// Finding is one root cause.
type Finding struct {
	Rule     RuleID         `json:"rule"`
	Severity Severity       `json:"severity" jsonschema:"enum=blocked,enum=watch,enum=note"`
	Phase    delivery.Phase `json:"phase"`
	Legs     []delivery.Leg `json:"legs"`
	// In a set of Applications, these are the ones that the cause hits, and their cluster.
	Applications []string `json:"applications,omitempty"`
	Destination  string   `json:"destination,omitempty"`
	// Object is the first that the cause hits, and Affected are the others.
	Object   *object.Ref  `json:"object,omitempty"`
	Field    string       `json:"field,omitempty"`
	Affected []object.Ref `json:"affected,omitempty"`
	Source   *Source      `json:"source,omitempty"`
	Message  string       `json:"message"`
	Fix      string       `json:"fix"`
	Paste    *Paste       `json:"paste,omitempty"`
	// Waived is the reason of the waiver that keeps the finding out of the result.
	Waived string `json:"waived,omitempty"`

	// Cause tells findings of one rule apart. Those that share it are one finding.
	Cause string `json:"-"`
	// Path leads to Field. Text, if set, is the part of that field's value which is at fault.
	Path object.Path `json:"-"`
	Text string      `json:"-"`
	// Paths are all the fields that it is about, where there are several.
	Paths []object.Path `json:"-"`
	// Lacks is what the facts would have to add to clear the finding.
	Lacks *facts.Facts `json:"-"`
	// Needs is the object, or without a name the kind, whose absence is the cause.
	Needs object.Key `json:"-"`
	// Record is the first delivery that showed it.
	Record *delivery.Record `json:"-"`
}

// Source is where a finding stands in the chart.
type Source struct {
	File string `json:"file"`
	// Line is given only when it is certain.
	Line int `json:"line,omitempty"`
	// Value is the chart value that controls the field, as --set spells it.
	Value string `json:"value,omitempty"`
}

// Paste is a fix that can be used as it stands.
type Paste struct {
	// Flags are added to the command line.
	Flags []string `json:"flags,omitempty"`
	// Facts is a file for a further --facts.
	Facts string `json:"facts,omitempty"`
	// Application is merged into the Argo CD Application, and works as a file for --application.
	Application string `json:"application,omitempty"`
	// ArgoCDSettings is merged into argocd-cm, and works as a file for --argocd-cm.
	ArgoCDSettings string `json:"argocdSettings,omitempty"`
}

// At is a finding of the rule in a delivery, with the rule's own severity and remedy. about may be empty.
func (r *Rule) At(record *delivery.Record, about object.Ref, message string) Finding {
	f := Finding{
		Rule:     r.ID,
		Severity: r.Severity,
		Phase:    record.Phase,
		Legs:     []delivery.Leg{record.Leg},
		Message:  message,
		Fix:      r.Remedy,
		Record:   record,
	}
	if about.Kind != "" {
		f.Object = &about
	}
	return f
}

// Merge makes one finding of all that share a rule and a cause, and puts the worst first.
func Merge(findings []Finding) []Finding {
	type identity struct {
		rule               RuleID
		cause, destination string
	}
	var merged []Finding
	at := map[identity]int{}
	for _, f := range findings {
		i, seen := at[identity{f.Rule, f.Cause, f.Destination}]
		if !seen {
			at[identity{f.Rule, f.Cause, f.Destination}] = len(merged)
			f.Legs = slices.Clone(f.Legs)
			f.Affected = slices.Clone(f.Affected)
			merged = append(merged, f)
			continue
		}
		merged[i].absorb(f)
	}

	for i := range merged {
		slices.SortFunc(
			merged[i].Legs,
			func(a, b delivery.Leg) int { return slices.Index(delivery.Legs, a) - slices.Index(delivery.Legs, b) },
		)
		merged[i].Legs = slices.Compact(merged[i].Legs)
		merged[i].Applications = slices.Compact(slices.Sorted(slices.Values(merged[i].Applications)))
		merged[i].Field = merged[i].Path.String()
	}

	slices.SortStableFunc(merged, func(a, b Finding) int { return cmp.Compare(a.Severity.rank(), b.Severity.rank()) })
	return merged
}

func (f *Finding) absorb(other Finding) {
	if other.Severity.rank() < f.Severity.rank() {
		*f, other = other, *f
		f.Legs = slices.Clone(f.Legs)
		f.Affected = slices.Clone(f.Affected)
	}

	f.Legs = append(f.Legs, other.Legs...)
	f.Applications = slices.Concat(f.Applications, other.Applications)
	for _, path := range other.Paths {
		if !f.isAbout(path) {
			f.Paths = append(slices.Clip(f.Paths), path)
		}
	}

	if f.Lacks != nil && other.Lacks != nil {
		both := new(facts.Facts).Adding(*f.Lacks, *other.Lacks)
		f.Lacks = &both
	}

	hit := other.Affected
	if other.Object != nil {
		hit = append([]object.Ref{*other.Object}, hit...)
	}

	for _, ref := range hit {
		same := func(r object.Ref) bool { return r.Key() == ref.Key() }
		if (f.Object == nil || !same(*f.Object)) && !slices.ContainsFunc(f.Affected, same) {
			f.Affected = append(f.Affected, ref)
		}
	}
}

// Verdict is the worst severity among the findings that are not waived.
func Verdict(findings []Finding) Result {
	result := Pass
	for _, f := range findings {
		switch {
		case f.Waived != "":
		case f.Severity == Blocked:
			return ResultBlocked
		case f.Severity == Watch:
			result = ResultWatch
		}
	}
	return result
}

// Of returns the findings that hit a leg.
func Of(findings []Finding, leg delivery.Leg) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return !slices.Contains(f.Legs, leg) })
}

// Race is a need of one Application that another meets, with nothing to make that one finish first.
type Race struct {
	Application string `json:"application"`
	// Needs is what it needs, and From the Application that brings it.
	Needs string `json:"needs"`
	From  string `json:"from"`
	// Object is the first of its objects that has the need.
	Object object.Ref `json:"object"`
	// SyncFails is true if losing the race fails the sync. Otherwise a pod only starts late.
	SyncFails bool `json:"syncFails"`
}

// Hitting returns the findings that hit an Application.
func Hitting(findings []Finding, application string) []Finding {
	return slices.DeleteFunc(
		slices.Clone(findings),
		func(f Finding) bool { return !slices.Contains(f.Applications, application) },
	)
}

// InPhase returns the findings of a phase. One that several phases have is told of the first, so seen is what this one
// had.
func InPhase(findings []Finding, phase delivery.Phase, seen []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return f.Phase != phase &&
			!slices.ContainsFunc(seen, func(g Finding) bool { return g.Rule == f.Rule && g.Cause == f.Cause })
	})
}
