// Package report shows receipts to people, as text for a terminal or as Markdown for a pull request.
// It reads nothing but the receipt or result that it is given: no file and no cluster.
package report

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Text shows a chart's receipt on a terminal: the legs, the verdict, the findings with their fixes, and the
// assumptions.
func Text(r *receipt.Chart, style Style) string {
	spec := r.Spec
	p := &page{Style: style, mergesPastes: spec.Paste != nil}
	p.title(
		spec.Inputs.Chart.Name+" "+spec.Inputs.Chart.Version,
		fmt.Sprintf(
			"namespace %s, Kubernetes %s",
			spec.Inputs.Namespace,
			spec.Versions.Kubernetes,
		)+theirHelm(
			spec.Versions,
		),
	)

	for _, name := range legs.All() {
		if leg, ran := spec.Legs[name]; ran {
			p.line(2, fmt.Sprintf("%-7s %s %s", name, p.verdict(string(leg.Result), 8), p.dim(legSummary(leg))))
		}
	}
	p.containers(spec.Containers)
	p.checks(spec.Checks)
	p.reusedBase(spec.ReusedBase)
	p.upgrade(spec)

	ifNone := "The leg became ready"
	if len(spec.Legs) > 1 {
		ifNone = "Every leg became ready, and they agree"
	}
	counts := tally(spec.Findings, ifNone)
	summary := fmt.Sprintf("%s. %s. %.1fs", counts, whereChart(spec), spec.Seconds)

	p.findings(spec.Result, summary, spec.Findings)
	p.wholeFix(spec)
	p.remarks(spec.Findings, spec.Assumptions)
	return p.String()
}

// theirHelm ends a title if --helm was given.
func theirHelm(versions receipt.Versions) string {
	if versions.HelmProgram == "" {
		return ""
	}
	return ", rendered by Helm " + Printable(versions.HelmProgram)
}

// legSummary gives a leg's object count, its Argo CD status, and the phases that were played or skipped.
func legSummary(leg receipt.LegResult) string {
	var played, skipped []string
	for _, phase := range leg.Phases {
		if phase.Skipped == "" {
			played = append(played, string(phase.Phase))
		} else {
			skipped = append(skipped, string(phase.Phase))
		}
	}

	parts := []string{Count(leg.ObjectCount, "object")}
	if leg.Sync != "" {
		parts = append(parts, leg.Sync+"/"+leg.Health)
	}
	if phases := strings.Join(played, ", "); phases != "" {
		parts = append(parts, phases)
	}
	if len(skipped) > 0 {
		parts = append(parts, "no "+strings.Join(skipped, " or "))
	}
	return strings.Join(parts, "; ")
}

// containers says which legs were played with containers, and for which others they stand.
func (p *page) containers(run *receipt.Containers) {
	if run == nil {
		return
	}

	for _, name := range legs.All() {
		if leg, ran := run.Legs[name]; ran {
			text := fmt.Sprintf("%s on %s: %s", name, run.Cluster, legSummary(leg))
			if others := run.StandsFor[name]; len(others) > 0 {
				text += "; stands for " + joinLegs(others)
			}
			p.line(2, p.dim(text))
		}
	}
}

func (p *page) reusedBase(base *receipt.Reused) {
	if base != nil {
		p.line(2, p.dim("The base's findings are those of a run on "+base.PlayedAt.Format(time.DateOnly)+
			". --no-cache plays it again."))
	}
}

func whereChart(spec receipt.ChartSpec) string {
	if spec.Containers != nil {
		return strings.Replace(where(spec.Containers.Cluster, spec.Context), "It", "Containers", 1)
	}
	return where(spec.Cluster, spec.Context)
}

// where says on which cluster a run took place.
func where(cluster clusters.Name, context string) string {
	switch {
	case !cluster.Traits().RunsContainers:
		return "No container ran"
	case context != "":
		return "It ran in the context " + Printable(context)
	}
	return "It ran on " + Printable(string(cluster))
}

func (p *page) checks(checks []delivery.Check) {
	for _, check := range checks {
		subject := cmp.Or(check.Destination, string(check.Leg))
		text := fmt.Sprintf("--%s %s (%s: %s): %s", check.Name, check.Outcome, check.Phase, subject, check.Message)
		p.line(2, p.dim(text))
	}
}
