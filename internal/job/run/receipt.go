package run

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/policies"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/policy"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// What goes into the receipt of every sort of run.

// Versions are those of what this binary embeds, and of the user's programs that have run.
func (t Target) Versions(kubeVersion string, evaluator *policies.Evaluator) receipt.Versions {
	return receipt.Versions{
		Rehearse:    buildinfo.Rehearse(),
		Kubernetes:  kubeVersion,
		Helm:        buildinfo.Helm(),
		ArgoCD:      buildinfo.ArgoCD(),
		HelmProgram: t.Helm.Version,
		Kyverno:     evaluator.Version(policy.Kyverno),
		Gator:       evaluator.Version(policy.Gatekeeper),
	}
}

// HelmInput names the user's Helm by its digest. It is nil without one.
func (t Target) HelmInput() *receipt.File {
	if t.Helm.IsBuiltin() {
		return nil
	}
	return &receipt.File{Name: t.Helm.Name, SHA256: t.Helm.SHA256}
}

// Named is the metadata of a run that ends now.
func Named(name string) receipt.Metadata {
	return receipt.Metadata{Name: name, CreatedAt: time.Now().UTC().Truncate(time.Second)}
}

// MaskedChecks returns checks as they may be shown.
func MaskedChecks(checks []delivery.Check, secrets *redact.Redactor) (shown []delivery.Check) {
	for _, check := range checks {
		check.Output = diagnose.Shorten(strings.ToValidUTF8(secrets.Text(check.Output), "?"))
		shown = append(shown, check)
	}
	return shown
}

// Learn tells the redactor of the Secrets in a record.
func Learn(secrets *redact.Redactor, record *delivery.Record) {
	for _, item := range record.Items {
		secrets.Learn(item.Object)
	}

	if record.After != nil {
		for _, secret := range record.After.List("", "Secret") {
			secrets.Learn(secret)
		}
	}
}

// Timings lists a board's steps. A line of the board is a leg's or, in a walk, a phase's.
func Timings(board *progress.Board) (all []receipt.Timing, total float64) {
	seconds := func(d time.Duration) float64 { return math.Round(d.Seconds()*1000) / 1000 }

	for _, step := range board.Steps() {
		timing := receipt.Timing{Name: step.Name, Start: seconds(step.Start), Seconds: seconds(step.Taken)}
		if leg := legs.Name(step.Line); leg.IsKnown() {
			timing.Leg = leg
		} else {
			timing.Phase = delivery.Phase(step.Line)
		}
		all = append(all, timing)
	}
	return all, seconds(board.Elapsed())
}

// Distinct lists each assumption once, whichever legs and phases made it.
func Distinct(made []delivery.Assumption) []delivery.Assumption {
	byObject := func(a, b delivery.Assumption) int { return a.Object.Key().Compare(b.Object.Key()) }

	all := append([]delivery.Assumption{}, made...)
	slices.SortStableFunc(all, byObject)
	return slices.CompactFunc(all, func(a, b delivery.Assumption) bool { return byObject(a, b) == 0 })
}

// ChartInput names a chart by its digest.
func ChartInput(c *chart.Chart) receipt.ChartInput {
	return receipt.ChartInput{Ref: c.Ref, Name: c.Name, Version: c.Version, SHA256: c.SHA256}
}

// FactsInputs names a cluster's facts, and the catalogue's schemas that it got, by their digests.
func FactsInputs(setup *leg.Setup, secrets *redact.Redactor) (files []receipt.File, charts []receipt.ChartInput) {
	for _, layer := range setup.Layers {
		files = append(files, receipt.File(layer))
	}

	if len(setup.Manifests) > 0 {
		var masked []*object.Object
		for _, m := range setup.Manifests {
			masked = append(masked, secrets.Object(m.Object))
		}
		files = append(files, receipt.File{Name: "(manifests)", SHA256: receipt.Digest(masked)})
	}

	for _, used := range setup.Catalogue.Used() {
		files = append(files, receipt.File{Name: userInfo.ReplaceAllString(used.From, "://"), SHA256: used.SHA256})
	}

	for _, installed := range setup.Releases {
		charts = append(charts, ChartInput(installed.Release.Chart))
	}
	return files, charts
}

// Suggest is the layer of facts that clears the findings which any can, or nil if there are none.
func Suggest(have *facts.Facts, findings []finding.Finding) *facts.Facts {
	var lacks []facts.Facts
	for _, f := range findings {
		if f.Lacks != nil {
			lacks = append(lacks, *f.Lacks)
		}
	}

	if len(lacks) == 0 {
		return nil
	}
	return new(have.Adding(lacks...))
}

// OfferFacts gives a finding that facts would clear those facts to paste.
func OfferFacts(have *facts.Facts, f *finding.Finding) {
	if f.Lacks != nil && f.Paste == nil {
		layer := have.Adding(*f.Lacks)
		f.Paste = &finding.Paste{Facts: layer.YAML()}
	}
}

// SourceInputs names the sources that a fetcher has copied, by their digests.
func SourceInputs(fetcher *fetch.Fetcher) []receipt.SourceInput {
	sources := []receipt.SourceInput{}
	for _, c := range fetcher.Copies() {
		sources = append(sources, receipt.SourceInput{
			RepoURL:        fetch.Shown(c.RepoURL),
			Chart:          c.Chart,
			TargetRevision: c.TargetRevision,
			Origin:         string(c.Origin),
			Use:            c.Use,
			Revision:       c.Revision,
			SHA256:         c.SHA256,
		})
	}
	return sources
}

// Unique keeps the first of each sentence.
func Unique(sentences []string) (kept []string) {
	for _, sentence := range sentences {
		if !slices.Contains(kept, sentence) {
			kept = append(kept, sentence)
		}
	}
	return kept
}
