package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/receipt"
)

// onlyAffected returns the affected Applications, and a summary that counts them.
func onlyAffected(r *receipt.Affected) (affected []receipt.AffectedApplication, summary string) {
	for _, app := range r.Applications {
		if app.Affected {
			affected = append(affected, app)
		}
	}
	return affected, fmt.Sprintf("%d of %s affected", len(affected), Count(len(r.Applications), "Application"))
}

// Affected lists the Applications that a change affects.
func Affected(r *receipt.Affected, style Style) string {
	affected, summary := onlyAffected(r)

	p := &page{Style: style}
	p.title(summary, fmt.Sprintf("%.12s → %.12s, %d rendered", r.Base, r.Head, r.Rendered))
	for _, app := range affected {
		p.line(2, p.bold(Printable(app.Name))+"  "+Printable(app.Reason))
		p.changes(6, app.Diff)
	}

	p.notes(r.Notes)
	return p.String()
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
		c.add("| %s | %s | %s |\n", escapeMarkdown(app.Name), app.Change, escapeMarkdown(app.Reason))
	}

	for _, app := range affected {
		if len(app.Diff) == 0 {
			continue
		}
		diff := &page{}
		diff.changes(0, app.Diff)
		c.addDetails(app.Name+": "+Count(len(app.Diff), "object"), diff.String())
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
		rows = append(rows, []string{app.Name, fit, cmp.Or(app.Derived, "none: "+app.Reason)})

		if problem := annotationProblem(app); problem != "" {
			p.line(0, Printable(problem))
		}
	}

	p.notes(r.Notes)
	return strings.TrimRight(Table(rows, style)+"\n"+p.String(), "\n") + "\n"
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
