package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/rehearse/rehearse/internal/receipt"
)

// helmfileWalk shows the receipt of a helmfile's releases. Argo CD took no part, so there is no sync and no health.
func helmfileWalk(spec receipt.WalkSpec, style Style) string {
	p := &page{Style: style}

	details := fmt.Sprintf("installed by Helm on %s, Kubernetes %s",
		Count(len(spec.Destinations), "cluster"), spec.Versions.Kubernetes)
	p.title(Count(len(spec.Applications), "release"), details)
	p.releases(spec.Applications, len(spec.Destinations) > 1)

	counts := tally(spec.Findings, "Every release was installed and became ready")
	summary := fmt.Sprintf("%s. %s. %.1fs", counts, where(spec.Cluster, spec.Context), spec.Seconds)
	p.conclusion(spec.Result, summary, spec.Findings, spec.Assumptions)

	p.list("Replaced", replacedSources(spec.Inputs.Sources))
	p.list("Not covered", spec.NotCovered)
	return p.String()
}

func (p *page) releases(releases []receipt.Application, showContext bool) {
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	addRow := func(name, context, namespace, wave, objects string) {
		name = Printable(name)
		if showContext {
			name += "\t" + Printable(context)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t\n", name, Printable(namespace), wave, objects)
	}

	addRow("RELEASE", "CONTEXT", "NAMESPACE", "WAVE", "OBJECTS")
	for _, r := range releases {
		objects := "-"
		if r.Step > 0 {
			objects = fmt.Sprint(r.ObjectCount)
		}
		addRow(r.Name, r.Destination, r.Namespace, fmt.Sprint(r.Wave), objects)
	}
	_ = columns.Flush() // writing to memory cannot fail

	// The last two columns are added after the alignment, because tabwriter would count colour codes as text.
	lines := strings.Split(table.String(), "\n")
	p.line(2, p.dim(lines[0]+"RESULT   CAUSE"))
	for i, r := range releases {
		row := lines[i+1]
		cause := p.shortCause(r.Cause, len(row))
		p.line(2, strings.TrimRight(row+p.verdict(string(r.Result), 8)+" "+Printable(cause), " "))
	}
}
