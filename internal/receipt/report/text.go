// Package report shows a receipt to people. It reads nothing but the receipt.
package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Text is the receipt for a terminal: the legs, the verdict, the findings with their fixes, and the assumptions.
func Text(r *receipt.Chart, style Style) string {
	page := &page{Style: style}
	spec := r.Spec
	page.line(
		0,
		page.bold(
			spec.Inputs.Chart.Name+" "+spec.Inputs.Chart.Version,
		)+page.dim(
			fmt.Sprintf("  namespace %s, Kubernetes %s", spec.Inputs.Namespace, spec.Versions.Kubernetes),
		),
	)
	for _, name := range delivery.Legs {
		if leg, ran := spec.Legs[name]; ran {
			page.line(
				2,
				fmt.Sprintf("%-7s %s %s", name, page.verdict(string(leg.Result), 8), page.dim(legSummary(leg))),
			)
		}
	}

	fine := "The leg became ready"
	if len(spec.Legs) > 1 {
		fine = "Every leg became ready, and they agree"
	}

	page.checks(spec.Checks)
	page.conclusion(
		spec.Result,
		fmt.Sprintf("%s. %s. %.1fs", tally(spec.Findings, fine), where(spec.Cluster, spec.Context), spec.Seconds),
		spec.Findings,
		spec.Assumptions,
	)
	return page.String()
}

// where says on what a run played.
func where(cluster, context string) string {
	switch {
	case cluster == receipt.Embedded:
		return "No container ran"
	case context != "":
		return "It ran in the context " + Printable(context)
	}
	return "It ran on " + Printable(cluster)
}

func (p *page) checks(checks []delivery.Check) {
	for _, check := range checks {
		p.line(
			2,
			p.dim(
				fmt.Sprintf(
					"--%s %s (%s: %s): %s",
					check.Name,
					check.Outcome,
					check.Phase,
					cmp.Or(check.Destination, string(check.Leg)),
					check.Message,
				),
			),
		)
	}
}

// conclusion is the verdict, the findings with their fixes, the notes and the assumptions.
func (p *page) conclusion(
	result finding.Result,
	summary string,
	findings []finding.Finding,
	assumptions []delivery.Assumption,
) {
	p.blank()
	p.line(0, p.verdict(strings.ToUpper(string(result)), 0)+"  "+summary)
	var notes, assumed []string
	for _, f := range findings {
		if f.Severity == finding.Note {
			notes = append(notes, fmt.Sprintf("%s (%s)", f.Message, f.Rule))
		} else {
			p.finding(f)
		}
	}

	for _, assumption := range assumptions {
		assumed = append(assumed, fmt.Sprintf("%s: %s.", assumption.Object, assumption.Message))
	}

	p.list("Notes", notes)
	p.list("Assumed, because no container ran", assumed)
}

func legSummary(leg receipt.LegResult) string {
	parts := []string{Count(leg.ObjectCount, "object")}
	if leg.Sync != "" {
		parts = append(parts, leg.Sync+"/"+leg.Health)
	}

	var played, skipped []string
	for _, phase := range leg.Phases {
		if phase.Skipped == "" {
			played = append(played, string(phase.Phase))
		} else {
			skipped = append(skipped, string(phase.Phase))
		}
	}

	parts = append(parts, strings.Join(played, ", "))
	if len(skipped) > 0 {
		parts = append(parts, "no "+strings.Join(skipped, " or "))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// tally counts the findings that are no notes, or says fine if there are none.
func tally(findings []finding.Finding, fine string) string {
	counts := map[string]int{}
	for _, f := range findings {
		if f.Waived != "" {
			counts["waived"]++
		} else {
			counts[string(f.Severity)]++
		}
	}

	var parts []string
	for _, severity := range []string{"blocked", "watch", "waived"} {
		if counts[severity] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[severity], severity))
		}
	}

	if len(parts) == 0 {
		return fine
	}
	return "Findings: " + strings.Join(parts, ", ")
}

func (p *page) finding(f finding.Finding) {
	label := string(f.Severity)
	if f.Waived != "" {
		label = "waived"
	}

	p.blank()
	p.line(0, fmt.Sprintf("%s %s %s", p.verdict(label, 0), p.bold(string(f.Rule)), p.dim("("+scope(f)+")")))
	p.paragraph(2, "", f.Message)
	if place := Place(f.Source); place != "" {
		p.paragraph(2, "at:  ", place)
	}

	if f.Waived != "" {
		p.paragraph(2, "why: ", f.Waived)
		return
	}

	p.paragraph(2, "fix: ", f.Fix)
	switch paste := f.Paste; {
	case paste == nil:
	case len(paste.Flags) > 0:
		p.block("add the flags", shellescape.QuoteCommand(paste.Flags))
	case paste.Facts != "":
		p.block("if the cluster has it, save this and add --facts FILE", paste.Facts)
	case paste.ArgoCDSettings != "":
		p.block("add this to argocd-cm, or save it and add --argocd-cm FILE", paste.ArgoCDSettings)
	case len(f.Applications) > 0:
		p.block("add this to the Application", paste.Application)
	default:
		p.block("add this to the Application, or save it and add --application FILE", paste.Application)
	}
}

// Place is where a finding stands in the chart, on one line.
func Place(source *finding.Source) string {
	if source == nil {
		return ""
	}

	place := source.File
	if source.Line > 0 {
		place += fmt.Sprintf(":%d", source.Line)
	}
	if source.Value != "" {
		place = strings.TrimPrefix(place+", from the value "+source.Value, ", ")
	}
	return place
}

// scope is the phase and the legs or Applications that a finding hits.
func scope(f finding.Finding) string {
	who := cmp.Or(strings.Join(f.Applications, ", "), joined(f.Legs))
	if f.Destination != "" && f.Destination != "in-cluster" {
		who += " on " + f.Destination
	}
	return strings.TrimPrefix(fmt.Sprintf("%s: %s", f.Phase, who), ": ")
}

func joined(legs []delivery.Leg) string {
	names := make([]string, len(legs))
	for i, leg := range legs {
		names[i] = string(leg)
	}
	return strings.Join(names, ", ")
}

// Count is a number with its noun.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
