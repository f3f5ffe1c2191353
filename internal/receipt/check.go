package receipt

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// CheckKind is the kind of the result of `rehearse check`.
const CheckKind = "Check"

// Check is the result of `rehearse check`. Fields may be added, but never changed.
type Check struct {
	APIVersion string         `json:"apiVersion"`
	Kind       string         `json:"kind"`
	Result     finding.Result `json:"result"`
	// Base is the commit that the working tree is compared with, and BaseName is what people call it.
	Base     string `json:"base"`
	BaseName string `json:"baseName"`
	// ChangedFiles counts the files that differ. ApplicationCount and ChartCount count all that the repository has.
	ChangedFiles     int `json:"changedFiles"`
	ApplicationCount int `json:"applicationCount"`
	ChartCount       int `json:"chartCount"`
	// FluxCount counts Flux's Kustomizations and HelmReleases, once for each cluster.
	FluxCount int `json:"fluxCount,omitempty"`
	// Applications are those that the change reaches.
	Applications []AffectedApplication `json:"applications"`
	Images       []ChangedImage        `json:"images"`
	NotJudged    []NotRendered         `json:"notJudged"`
	Notes        []string              `json:"notes,omitempty"`
	Seconds      float64               `json:"seconds"`
	// Runs are the walk of the Applications, and each run of a chart. On disk each has a folder of its own instead.
	Runs []Run `json:"runs,omitempty"`
}

// ChangedImage is a change of an image, and the Applications and charts that have it.
type ChangedImage struct {
	compare.ImageChange
	In []string `json:"in"`
}

// Walk returns the receipt of the Applications, or nil if none was walked.
func (c *Check) Walk() *Walk {
	for _, r := range c.Runs {
		if r.Walk != nil {
			return r.Walk
		}
	}
	return nil
}

// ChartRuns returns the runs of charts.
func (c *Check) ChartRuns() []Run {
	return slices.DeleteFunc(slices.Clone(c.Runs), func(r Run) bool { return r.Walk != nil })
}

// Verdict is the result that follows from the runs and from what was not judged.
func (c *Check) Verdict() finding.Result {
	var results []finding.Result
	for _, r := range c.Runs {
		results = append(results, r.Result)
	}

	for _, left := range c.NotJudged {
		if left.Reached {
			results = append(results, cmp.Or(left.Result, finding.ResultWatch))
		}
	}

	for _, result := range []finding.Result{finding.ResultBlocked, finding.ResultWatch} {
		if slices.Contains(results, result) {
			return result
		}
	}
	return finding.Pass
}
