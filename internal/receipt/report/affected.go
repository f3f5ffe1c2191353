package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// onlyAffected returns the affected Applications, and a summary that counts them.
func onlyAffected(r *receipt.Affected) (affected []receipt.AffectedApplication, summary string) {
	for _, app := range r.Applications {
		if app.Affected {
			affected = append(affected, app)
		}
	}

	ofFlux := countFlux(r.Applications)
	return affected, reach(affected, len(r.Applications)-ofFlux, ofFlux) + " affected"
}

func countFlux(all []receipt.AffectedApplication) (count int) {
	for _, app := range all {
		if app.Kind != "" {
			count++
		}
	}
	return count
}

// reach says how many of some Applications, and of some of Flux's units, are among those that a change reaches.
func reach(reached []receipt.AffectedApplication, applications, units int) string {
	ofFlux := countFlux(reached)

	var parts []string
	if applications > 0 || units == 0 {
		parts = append(parts, fmt.Sprintf("%d of %s", len(reached)-ofFlux, Count(applications, "Application")))
	}
	if units > 0 {
		parts = append(parts, fmt.Sprintf("%d of %d Kustomizations and HelmReleases", ofFlux, units))
	}
	return strings.Join(parts, " and ")
}

// Affected lists the Applications that a change affects.
func Affected(r *receipt.Affected, style Style) string {
	affected, summary := onlyAffected(r)

	p := &page{Style: style}
	p.title(summary, fmt.Sprintf("%.12s → %.12s, %d rendered", r.Base, r.Head, r.Rendered))
	for _, app := range affected {
		p.line(2, p.bold(app.Label())+"  "+Printable(app.Reason))
		p.changes(6, app.Diff)
	}

	p.notRendered("Not rendered", r.NotRendered)
	p.notes(r.Notes)
	return p.String()
}

// notRendered lists what could not be rendered, under a heading.
func (p *page) notRendered(heading string, all []receipt.NotRendered) {
	if len(all) > 0 {
		p.blank()
		p.line(0, p.bold(heading))
	}

	for _, left := range all {
		p.line(2, p.bold(receipt.InArgoCD(left.Name, left.ArgoCD))+p.dim("  "+Reach(left)))
		p.paragraph(4, "", left.Reason)
	}
}

// Reach says what a change has to do with something that was not rendered.
func Reach(left receipt.NotRendered) string {
	switch {
	case left.Result == finding.ResultBlocked:
		return "the change breaks it"
	case left.Reached:
		return "the change may reach it"
	}
	return "the change does not seem to reach it"
}

// addNotRendered lists what could not be rendered, under a heading.
func (c *comment) addNotRendered(heading string, all []receipt.NotRendered) {
	if len(all) > 0 {
		c.add("\n#### %s\n\n", heading)
	}

	for _, left := range all {
		name := escapeMarkdown(receipt.InArgoCD(left.Name, left.ArgoCD))
		c.add("- **%s**, %s: %s\n", name, Reach(left), escapeMarkdown(left.Reason))
	}
}

// AffectedMarkdown is Affected as one comment on a pull request.
func AffectedMarkdown(r *receipt.Affected) string {
	affected, summary := onlyAffected(r)

	c := &comment{}
	c.add("### %s\n", summary)
	if len(affected) > 0 {
		c.add("\n| Application | Change | Why |\n|---|---|---|\n")
	}
	for _, app := range affected {
		name := escapeMarkdown(app.Label())
		c.add("| %s | %s | %s |\n", name, app.Change, escapeMarkdown(app.Reason))
	}

	c.addNotRendered("Not rendered", r.NotRendered)

	for _, app := range affected {
		if len(app.Diff) == 0 {
			continue
		}
		diff := &page{}
		diff.changes(0, app.Diff)
		c.addDetails(app.Label()+": "+Count(len(app.Diff), "object"), diff.String())
	}

	for _, note := range r.Notes {
		c.add("\n> %s\n", escapeMarkdown(note))
	}
	return c.finish("affected")
}

// Paths shows each Application's manifest-generate-paths annotation, and what is wrong with it.
func Paths(r *receipt.Paths, style Style) string {
	rows := [][]string{{"APPLICATION", "ANNOTATION", "DERIVED"}}
	p := &page{Style: style}
	for _, app := range r.Applications {
		fit := string(app.Fit)
		if app.Written {
			fit += ", now written"
		}

		// Why an annotation is too narrow stands under the table.
		derived := cmp.Or(app.Derived, "none")
		if app.Derived == "" && app.Fit != receipt.TooNarrow {
			derived += ": " + app.Reason
		}
		rows = append(rows, []string{receipt.InArgoCD(app.Name, app.ArgoCD), fit, derived})

		if problem := annotationProblem(app); problem != "" {
			p.line(0, Printable(problem))
		}
	}

	p.notes(r.Notes)
	return strings.TrimRight(Table(rows, style)+"\n"+strings.TrimLeft(p.String(), "\n"), "\n") + "\n"
}

// annotationProblem says what harm an Application's annotation does. It is empty if there is none, or if the
// annotation has just been rewritten.
func annotationProblem(app receipt.PathsApplication) string {
	if app.Written {
		return ""
	}

	files := Some(app.Files)
	switch app.Fit {
	case receipt.TooNarrow:
		missed := cmp.Or(files, "every other commit, and "+app.Reason)
		problem := fmt.Sprintf("%s (%s) gets stale manifests: %q misses %s.", app.Name, app.File, app.Present, missed)

		switch {
		case files == "":
			return problem
		case app.Derived == "":
			return problem + " No annotation can be derived: " + app.Reason
		}
		return problem + " " + app.Reason
	case receipt.TooWide:
		return fmt.Sprintf("%s (%s) is rendered in vain: %q matches %s.", app.Name, app.File, app.Present, files)
	}
	return ""
}

// notes writes a list of notes. Unlike list, it does not wrap them.
func (p *page) notes(notes []string) {
	if len(notes) > 0 {
		p.blank()
		p.line(0, p.bold("Notes"))
	}
	for _, note := range notes {
		p.line(2, "- "+Printable(note))
	}
}
