package receipt

import (
	"cmp"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// SuiteKind is the kind of a shard's index.
const SuiteKind = "Suite"

// Suite is the index of one shard, beside the folders of its receipts. Fields are added and never changed.
type Suite struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Result is empty until the shard has finished.
	Result       finding.Result `json:"result,omitempty"`
	Shard        int            `json:"shard"`
	Shards       int            `json:"shards"`
	ChangedSince string         `json:"changedSince,omitempty"`
	// InputsSHA256 is the same in the shards of one suite.
	InputsSHA256 string `json:"inputsSHA256,omitempty"`
	// Planned names the runs of every shard.
	Planned []string   `json:"planned"`
	Runs    []SuiteRun `json:"runs"`
}

// SuiteRun is one run. It has a result, an error, or the reason why it was skipped.
type SuiteRun struct {
	// Name is also that of its receipt's folder.
	Name    string         `json:"name"`
	Path    string         `json:"path,omitempty"`
	Base    string         `json:"base,omitempty"`
	Values  string         `json:"values,omitempty"`
	Result  finding.Result `json:"result,omitempty"`
	Error   string         `json:"error,omitempty"`
	Skipped string         `json:"skipped,omitempty"`
	// Note says why a run of a change had no upgrade.
	Note string `json:"note,omitempty"`
	// Dependencies are the folders of the chart's file:// dependencies, by name.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Reused is true if the receipt is that of an earlier run with the same inputs.
	Reused bool `json:"reused,omitempty"`
}

// Failed is the result of a suite in which some run could not be done.
const Failed finding.Result = "error"

// Outcome is its result, "error" or "skipped".
func (r SuiteRun) Outcome() string {
	if r.Skipped != "" {
		return "skipped"
	}
	return string(cmp.Or(r.Result, Failed))
}

// SuiteResult is the worst of the runs'.
func SuiteResult(runs []SuiteRun) finding.Result {
	for _, result := range []finding.Result{Failed, finding.ResultBlocked, finding.ResultWatch} {
		if slices.ContainsFunc(runs, func(r SuiteRun) bool { return r.Outcome() == string(result) }) {
			return result
		}
	}
	return finding.Pass
}

// Run is one run as a report shows it. It has a chart's receipt, a walk's, or none.
type Run struct {
	SuiteRun
	InSuite      bool   `json:"-"`
	ChangedSince string `json:"changedSince,omitempty"`
	Chart        *Chart `json:"chart,omitempty"`
	Walk         *Walk  `json:"walk,omitempty"`
	// Trees are Argo CD's resource trees after the install, by leg or by Application.
	Trees map[string][]delivery.ArgoNode `json:"-"`
}

// Describe completes a run from its receipt, and from the artifacts beside that as far as they are there.
func (r *Run) Describe(stored *Stored) {
	var artifacts []Artifact
	if r.Chart != nil {
		r.Name = cmp.Or(r.Name, r.Chart.Metadata.Name)
		r.Path = cmp.Or(r.Path, r.Chart.Spec.Inputs.Chart.Ref)
		r.Result = r.Chart.Spec.Result
		artifacts = r.Chart.Spec.Artifacts
	} else {
		r.Name = cmp.Or(r.Name, r.Walk.Metadata.Name)
		r.ChangedSince = r.Walk.Spec.Inputs.ChangedSince
		r.Result = r.Walk.Spec.Result
		artifacts = r.Walk.Spec.Artifacts
	}

	r.Trees = map[string][]delivery.ArgoNode{}
	for _, artifact := range artifacts {
		var tree []delivery.ArgoNode
		if name := cmp.Or(
			artifact.Application,
			string(artifact.Leg),
		); artifact.Kind == "argocd-tree" &&
			r.Trees[name] == nil {
			if text, err := stored.File(
				artifact.Path,
			); err == nil && yaml.Unmarshal(text, &tree) == nil &&
				len(tree) > 0 {
				r.Trees[name] = tree
			}
		}
	}
}

// Findings are those of either sort of receipt.
func (r Run) Findings() []finding.Finding {
	switch {
	case r.Chart != nil:
		return r.Chart.Spec.Findings
	case r.Walk != nil:
		return r.Walk.Spec.Findings
	}
	return nil
}
