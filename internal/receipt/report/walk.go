package report

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/rehearse/rehearse/internal/receipt"
)

// Walk is a walk's receipt for a terminal: a row for each Application, the verdict, and the findings with their fixes.
func Walk(r *receipt.Walk, style Style) string {
	page := &page{Style: style}
	spec := r.Spec
	order := "; the waves did not order them"
	if spec.WavesOrdered {
		order = ""
	}

	page.line(0, page.bold(Count(len(spec.Applications), "Application"))+
		page.dim(
			fmt.Sprintf(
				"  on %s, Kubernetes %s%s",
				Count(len(spec.Destinations), "cluster"),
				spec.Versions.Kubernetes,
				order,
			),
		))
	page.applications(spec.Applications, "WAVE", func(a receipt.Application) string { return fmt.Sprint(a.Wave) })
	page.checks(spec.Checks)
	page.conclusion(
		spec.Result,
		fmt.Sprintf(
			"%s. %s. %.1fs",
			tally(spec.Findings, "Every Application became Synced and Healthy"),
			where(spec.Cluster, spec.Context),
			spec.Seconds,
		),
		spec.Findings,
		spec.Assumptions,
	)
	var replaced []string
	for _, source := range spec.Inputs.Sources {
		if source.Use != "" {
			replaced = append(
				replaced,
				fmt.Sprintf(
					"%s, by %s",
					strings.Join(strings.Fields(source.RepoURL+" "+source.Chart+" "+source.TargetRevision), " "),
					source.Use,
				),
			)
		}
	}

	page.list("Replaced", replaced)
	page.list("Not covered", spec.NotCovered)
	return page.String()
}

// Status is a live cluster's Applications for a terminal.
func Status(r *receipt.Status, style Style) string {
	page := &page{Style: style}
	spec := r.Spec
	page.line(0, page.bold(Count(len(spec.Applications), "Application"))+page.dim("  in the context "+spec.Context))
	page.applications(spec.Applications, "SOURCE\tREVISION", func(a receipt.Application) string {
		var sources, revisions []string
		for _, s := range a.Sources {
			sources = append(sources, strings.TrimSpace(s.RepoURL+" "+cmp.Or(s.Chart, s.Path)))
			revisions = append(revisions, shortRevision(cmp.Or(s.Revision, s.TargetRevision)))
		}
		return Printable(strings.Join(sources, ", ")) + "\t" + Printable(strings.Join(revisions, ", "))
	})

	page.conclusion(
		spec.Result,
		tally(spec.Findings, "Every Application is Synced and Healthy")+".",
		spec.Findings,
		nil,
	)
	page.list("Not covered", spec.NotCovered)
	return page.String()
}

var longDigest = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{28,}$`)

func shortRevision(revision string) string { return longDigest.ReplaceAllString(revision, "$1") }

// applications is the table. extra gives the cells of the columns after the name, with tabs between them.
func (p *page) applications(apps []receipt.Application, heading string, extra func(receipt.Application) string) {
	several := slices.ContainsFunc(
		apps,
		func(a receipt.Application) bool { return a.Destination != apps[0].Destination },
	)
	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	row := func(name, cluster, middle, sync, health string) {
		if several {
			name += "\t" + Printable(cluster)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t\n", name, middle, Printable(sync), Printable(health))
	}

	row("APPLICATION", "CLUSTER", heading, "SYNC", "HEALTH")
	depth := map[string]int{}
	for _, a := range apps {
		if a.Parent != "" {
			depth[a.Name] = depth[a.Parent] + 1
		}
		row(strings.Repeat("  ", depth[a.Name])+Printable(a.Name), a.Destination, extra(a), a.Sync, a.Health)
	}

	_ = columns.Flush() // into memory
	lines := strings.Split(table.String(), "\n")
	p.line(2, p.dim(lines[0]+"RESULT   CAUSE"))
	for i, a := range apps {
		cause, _, _ := strings.Cut(a.Cause, ". ")
		if room := max(p.Width-len(lines[i+1])-12, 24); p.Width > 0 && len([]rune(cause)) > room {
			cause = string([]rune(cause)[:room-1]) + "…"
		}
		p.line(2, strings.TrimRight(lines[i+1]+p.verdict(string(a.Result), 8)+" "+Printable(cause), " "))
	}
}

func (p *page) list(heading string, items []string) {
	if len(items) > 0 {
		p.blank()
		p.line(0, p.bold(heading))
	}
	for _, item := range items {
		p.paragraph(2, "- ", item)
	}
}
