// Package finding is the vocabulary of results: severities, findings and verdicts. The rules are in
// internal/diagnose/rules.
package finding

import (
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

// RuleID names a rule for good: waivers and users' scripts rely on it.
type RuleID string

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
	Legs     []legs.Name    `json:"legs"`
	// In a set of Applications, these are the ones that the cause hits, and their cluster.
	Applications []string `json:"applications,omitempty"`
	Destination  string   `json:"destination,omitempty"`
	// ArgoCD names their Argo CD, if the repository has several.
	ArgoCD string `json:"argocd,omitempty"`
	// Object is the first that the cause hits, and Affected are the others.
	Object   *object.Ref  `json:"object,omitempty"`
	Field    string       `json:"field,omitempty"`
	Affected []object.Ref `json:"affected,omitempty"`
	Source   *Source      `json:"source,omitempty"`
	Message  string       `json:"message"`
	// Log is the end of the log of the container that the finding is about.
	Log string `json:"log,omitempty"`
	// LogEnd is where in Log the line with the cause ends, or 0. What follows is dropped when the log is masked.
	LogEnd int    `json:"-"`
	Fix    string `json:"fix"`
	Paste  *Paste `json:"paste,omitempty"`
	// Waived is the reason of the waiver that keeps the finding out of the result.
	Waived string `json:"waived,omitempty"`

	// Cause tells findings of one rule apart. Those that share it are one finding.
	Cause string `json:"-"`
	// Path leads to Field. Text, if set, is the part of that field's value which is at fault.
	Path object.Path `json:"-"`
	Text string      `json:"-"`
	// Place is where to make the change, if that is in another object.
	Place *Field `json:"-"`
	// Paths are all the fields that it is about, where there are several.
	Paths []object.Path `json:"-"`
	// Lacks is what the facts would have to add to clear the finding.
	Lacks *facts.Facts `json:"-"`
	// Needs is the object, or without a name the kind, whose absence is the cause.
	Needs object.Key `json:"-"`
	// Follows is an object whose own finding, if there is one, names the cause of this one.
	Follows object.Key `json:"-"`
	// PasteFacts is what Paste.Facts adds to the run's facts.
	PasteFacts *facts.Facts `json:"-"`
	// Record is the first delivery that showed it.
	Record *delivery.Record `json:"-"`
	// Patience, unless it is zero, is how long it must last on a real cluster, in place of its rule's.
	Patience time.Duration `json:"-"`
	// Position is that of the object which was being checked. It orders the findings of several rules.
	Position int `json:"-"`
}

// Field is a place in an object.
type Field struct {
	Object object.Key
	Path   object.Path
}

// ToChange is where the chart should be changed. The finding must have an object.
func (f Finding) ToChange() Field {
	if f.Place != nil {
		return *f.Place
	}
	return Field{Object: f.Object.Key(), Path: f.Path}
}

// IsSerious reports whether the finding is more than a note.
func (f Finding) IsSerious() bool { return f.Severity != Note }

// Counts reports whether the finding bears on the result: it is neither a note nor waived.
func (f Finding) Counts() bool { return f.IsSerious() && f.Waived == "" }

// HasCauseOf reports whether two findings are of one rule and one cause.
func (f Finding) HasCauseOf(other Finding) bool {
	return f.Rule == other.Rule && f.Cause == other.Cause
}

// Source is where a finding stands in the chart.
type Source struct {
	File string `json:"file"`
	// Line is given only when it is certain.
	Line int `json:"line,omitempty"`
	// Value is the chart value that controls the field, as --set spells it.
	Value string `json:"value,omitempty"`
	// Outside is true if File is one of the user's values files, as the command line names it.
	Outside bool `json:"outside,omitempty"`
}

// Goal is what a switch of the chart must do to its render in order to clear a finding.
type Goal int

// The goals. No switch is searched for a finding that has none.
const (
	NoGoal Goal = iota
	// LeavesOut renders none of the finding's objects.
	LeavesOut
	// RendersNeeded renders the object whose absence is the cause.
	RendersNeeded
	// TakesExistingSecret renders none of the finding's fields, and reads a Secret of the user's.
	TakesExistingSecret
	// RendersAtAll makes a render succeed.
	RendersAtAll
)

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
func Of(findings []Finding, leg legs.Name) []Finding {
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

// ForApplication returns the findings that hit an Application.
func ForApplication(findings []Finding, application string) []Finding {
	return slices.DeleteFunc(
		slices.Clone(findings),
		func(f Finding) bool { return !slices.Contains(f.Applications, application) },
	)
}

// InPhase returns the findings of a phase. A merged finding names only the first phase that has it, so seen must
// hold what this phase had before the merge.
func InPhase(findings []Finding, phase delivery.Phase, seen []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool {
		return f.Phase != phase && !slices.ContainsFunc(seen, f.HasCauseOf)
	})
}
