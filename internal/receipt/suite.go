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

// Suite is the index of one shard. It is stored beside the folders of the shard's receipts. Fields may be added, but
// never changed.
type Suite struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Result is empty until the shard has finished.
	Result       finding.Result `json:"result,omitempty"`
	Shard        int            `json:"shard"`
	Shards       int            `json:"shards"`
	ChangedSince string         `json:"changedSince,omitempty"`
	// InputsSHA256 is the same in all shards of one suite.
	InputsSHA256 string `json:"inputsSHA256,omitempty"`
	// Planned names the runs of every shard.
	Planned []string   `json:"planned"`
	Runs    []SuiteRun `json:"runs"`
}

// SuiteRun is one run of a suite. It has a result, an error, or the reason why it was skipped.
type SuiteRun struct {
	// Name is also the name of the folder that holds the run's receipt.
	Name    string         `json:"name"`
	Path    string         `json:"path,omitempty"`
	Base    string         `json:"base,omitempty"`
	Values  string         `json:"values,omitempty"`
	Result  finding.Result `json:"result,omitempty"`
	Error   string         `json:"error,omitempty"`
	Skipped string         `json:"skipped,omitempty"`
	// Note says why a run under --changed-since had no upgrade.
	Note string `json:"note,omitempty"`
	// WorkedAtBase is true if a run under --changed-since ends in an error, and the chart could be rehearsed as it was.
	WorkedAtBase bool `json:"workedAtBase,omitempty"`
	// Dependencies are the folders of the chart's file:// dependencies, by name.
	Dependencies map[string]string `json:"dependencies,omitempty"`
	// Reused is true if the receipt comes from an earlier run with the same inputs.
	Reused bool `json:"reused,omitempty"`
}

// Failed is the result of a suite in which some run could not be done.
const Failed finding.Result = "error"

// Outcome returns the run's result, "error" or "skipped".
func (r SuiteRun) Outcome() string {
	if r.Skipped != "" {
		return "skipped"
	}
	return string(cmp.Or(r.Result, Failed))
}

// SuiteResult returns the worst result of the runs.
func SuiteResult(runs []SuiteRun) finding.Result {
	for _, result := range []finding.Result{Failed, finding.ResultBlocked, finding.ResultWatch} {
		hasResult := func(r SuiteRun) bool { return r.Outcome() == string(result) }
		if slices.ContainsFunc(runs, hasResult) {
			return result
		}
	}
	return finding.Pass
}

// Run is one run as a report shows it. It has a chart's receipt, a walk's receipt, or neither.
type Run struct {
	SuiteRun
	InSuite      bool   `json:"-"`
	ChangedSince string `json:"changedSince,omitempty"`
	Chart        *Chart `json:"chart,omitempty"`
	Walk         *Walk  `json:"walk,omitempty"`
	// Trees are Argo CD's resource trees after the install, by leg or by Application.
	Trees map[string][]delivery.TreeNode `json:"-"`
	// File reads an artifact by its path.
	File func(path string) ([]byte, error) `json:"-"`
}

// Describe fills in a run's fields from its receipt, and from those of the receipt's artifacts that can be read.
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

	r.File = stored.File
	r.Trees = readTrees(stored, artifacts)
}

// readTrees returns the first resource tree of each leg or Application that can be read and is not empty.
func readTrees(stored *Stored, artifacts []Artifact) map[string][]delivery.TreeNode {
	trees := map[string][]delivery.TreeNode{}
	for _, artifact := range artifacts {
		name := cmp.Or(artifact.Application, string(artifact.Leg))
		if artifact.Kind != "argocd-tree" || trees[name] != nil {
			continue
		}

		text, err := stored.File(artifact.Path)
		if err != nil {
			continue
		}

		var tree []delivery.TreeNode
		if err := yaml.Unmarshal(text, &tree); err == nil && len(tree) > 0 {
			trees[name] = tree
		}
	}
	return trees
}

// Findings returns the findings of the run's receipt, whether that is a chart's or a walk's.
func (r Run) Findings() []finding.Finding {
	switch {
	case r.Chart != nil:
		return r.Chart.Spec.Findings
	case r.Walk != nil:
		return r.Walk.Spec.Findings
	}
	return nil
}
