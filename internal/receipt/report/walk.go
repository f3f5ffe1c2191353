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

// Walk shows a walk's receipt on a terminal: a row for each Application, the verdict, and the findings with their
// fixes.
func Walk(r *receipt.Walk, style Style) string {
	if r.Spec.Installer == receipt.Helmfile {
		return helmfileWalk(r.Spec, style)
	}

	spec := r.Spec
	p := &page{Style: style}

	details := fmt.Sprintf("on %s, Kubernetes %s", Count(len(spec.Destinations), "cluster"), spec.Versions.Kubernetes)
	details += theirHelm(spec.Versions)
	if !spec.WavesOrdered {
		details += "; the waves did not order them"
	}
	p.title(countRows(spec.Applications), details)
	p.applications(spec.Applications, "WAVE", waveCell)
	p.checks(spec.Checks)

	counts := tally(spec.Findings, everyRow(spec.Applications)+" became Synced and Healthy")
	summary := fmt.Sprintf("%s. %s. %.1fs", counts, where(spec.Cluster, spec.Context), spec.Seconds)
	p.conclusion(spec.Result, summary, spec.Findings, spec.Assumptions)

	p.list("Replaced", replacedSources(spec.Inputs.Sources))
	p.list("Not covered", spec.NotCovered)
	return p.String()
}

func isOfFlux(app receipt.Application) bool { return app.Kind != "" }

// isUnreached is true of most rows of a change to a Flux repository, whose whole cluster is walked.
func isUnreached(app receipt.Application) bool { return isOfFlux(app) && app.OnlyNeeded }

// countRows counts Applications, Kustomizations and HelmReleases.
func countRows(apps []receipt.Application) string {
	counts := map[string]int{}
	for _, app := range apps {
		counts[cmp.Or(app.Kind, "Application")]++
	}

	var parts []string
	for _, kind := range []string{"Application", "Kustomization", "HelmRelease"} {
		if counts[kind] > 0 {
			parts = append(parts, Count(counts[kind], kind))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), Count(0, "Application"))
}

// everyRow stands for all that a table lists.
func everyRow(apps []receipt.Application) string {
	if slices.ContainsFunc(apps, isOfFlux) {
		return "Everything"
	}
	return "Every Application"
}

func waveCell(app receipt.Application) string { return fmt.Sprint(app.Wave) }

// replacedSources returns a line for each source that a local copy replaced.
func replacedSources(sources []receipt.SourceInput) (lines []string) {
	for _, source := range sources {
		if source.Use == "" {
			continue
		}
		words := strings.Fields(source.RepoURL + " " + source.Chart + " " + source.TargetRevision)
		lines = append(lines, fmt.Sprintf("%s, by %s", strings.Join(words, " "), source.Use))
	}
	return lines
}

// Status shows a live cluster's Applications on a terminal.
func Status(r *receipt.Status, style Style) string {
	spec := r.Spec
	p := &page{Style: style}
	p.title(countRows(spec.Applications), "in the context "+spec.Context)
	p.applications(spec.Applications, "SOURCE\tREVISION", sourceCells)

	summary := tally(spec.Findings, everyRow(spec.Applications)+" is Synced and Healthy") + "."
	p.conclusion(spec.Result, summary, spec.Findings, nil)
	p.list("Not covered", spec.NotCovered)
	return p.String()
}

// sourceCells returns an Application's SOURCE and REVISION cells, with a tab between them.
func sourceCells(app receipt.Application) string {
	var sources, revisions []string
	for _, s := range app.Sources {
		sources = append(sources, strings.TrimSpace(s.RepoURL+" "+cmp.Or(s.Chart, s.Path)))
		revisions = append(revisions, shortRevision(cmp.Or(s.Revision, s.TargetRevision)))
	}
	return Printable(strings.Join(sources, ", ")) + "\t" + Printable(strings.Join(revisions, ", "))
}

var longDigest = regexp.MustCompile(`([0-9a-f]{12})[0-9a-f]{28,}$`)

// shortRevision cuts a commit hash or a digest to 12 hex digits.
func shortRevision(revision string) string { return longDigest.ReplaceAllString(revision, "$1") }

// applications writes the table of Applications. extraHeading and extraCells give the columns that follow the name,
// with tabs between them.
func (p *page) applications(
	apps []receipt.Application, extraHeading string, extraCells func(receipt.Application) string,
) {
	if shown := slices.DeleteFunc(slices.Clone(apps), isUnreached); len(shown) > 0 && len(shown) < len(apps) {
		p.applications(shown, extraHeading, extraCells)
		p.line(2, p.dim(fmt.Sprintf("and %d more that the change does not reach: pass", len(apps)-len(shown))))
		return
	}

	onAnotherCluster := func(app receipt.Application) bool { return app.Destination != apps[0].Destination }
	showCluster := slices.ContainsFunc(apps, onAnotherCluster)

	var table strings.Builder
	columns := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	addRow := func(name, cluster, extra, sync, health string) {
		if showCluster {
			name += "\t" + Printable(cluster)
		}
		fmt.Fprintf(columns, "%s\t%s\t%s\t%s\t\n", name, extra, Printable(sync), Printable(health))
	}

	heading := "APPLICATION"
	if slices.ContainsFunc(apps, isOfFlux) {
		heading = "NAME"
	}

	addRow(heading, "CLUSTER", extraHeading, "SYNC", "HEALTH")
	depth := map[string]int{}
	for _, app := range apps {
		if app.Parent != "" {
			depth[app.Name] = depth[app.Parent] + 1
		}
		name := strings.Repeat("  ", depth[app.Name]) + Printable(receipt.InArgoCD(app.Name, app.ArgoCD))
		addRow(name, app.Destination, extraCells(app), app.Sync, app.Health)
	}
	_ = columns.Flush() // writing to memory cannot fail

	// The last two columns are added after the alignment, because tabwriter would count colour codes as text.
	lines := strings.Split(table.String(), "\n")
	p.line(2, p.dim(lines[0]+"RESULT   CAUSE"))
	for i, app := range apps {
		row := lines[i+1]
		cause := p.shortCause(app.Cause, len(row))
		if cause == "" && app.OnlyNeeded {
			cause = "only put in place"
		}
		p.line(2, strings.TrimRight(row+p.verdict(string(app.Result), 8)+" "+Printable(cause), " "))
	}
}

// shortCause returns the first sentence of a cause, cut to fit after a row of rowWidth and its RESULT column.
func (p *page) shortCause(cause string, rowWidth int) string {
	sentence, _, _ := strings.Cut(cause, ". ")
	letters := []rune(sentence)
	room := max(p.Width-rowWidth-12, 24)
	if p.Width > 0 && len(letters) > room {
		return string(letters[:room-1]) + "…"
	}
	return sentence
}
