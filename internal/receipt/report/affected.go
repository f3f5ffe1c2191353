package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/receipt"
)

func onlyAffected(r *receipt.Affected) (some []receipt.AffectedApplication, summary string) {
	some = slices.DeleteFunc(
		slices.Clone(r.Applications),
		func(a receipt.AffectedApplication) bool { return !a.Affected },
	)
	return some, fmt.Sprintf("%d of %s affected", len(some), Count(len(r.Applications), "Application"))
}

// Affected lists the Applications that a change reaches.
func Affected(r *receipt.Affected, style Style) string {
	p := &page{Style: style}
	some, summary := onlyAffected(r)
	p.line(0, p.bold(summary)+p.dim(fmt.Sprintf("  %.12s → %.12s, %d rendered", r.Base, r.Head, r.Rendered)))
	for _, a := range some {
		p.line(2, p.bold(Printable(a.Name))+"  "+Printable(a.Reason))
		p.changes(6, a.Diff)
	}
	p.remarks(r.Notes)
	return p.String()
}

func (p *page) remarks(notes []string) {
	if len(notes) > 0 {
		p.line(0, "")
		p.line(0, p.bold("Notes"))
	}
	for _, note := range notes {
		p.line(2, "- "+Printable(note))
	}
}

// mostComment is a little under the length of a comment that GitHub takes.
const mostComment = 60_000

// AffectedMarkdown is the same as one comment on a pull request.
func AffectedMarkdown(r *receipt.Affected) string {
	some, summary := onlyAffected(r)
	c := &comment{}
	c.add("### %s\n", summary)
	if len(some) > 0 {
		c.add("\n| Application | Change | Why |\n|---|---|---|\n")
	}

	for _, a := range some {
		c.add("| %s | %s | %s |\n", literal(a.Name), a.Change, literal(a.Reason))
	}

	for _, a := range some {
		if p := (&page{}); len(a.Diff) > 0 {
			p.changes(0, a.Diff)
			c.fold(a.Name+": "+Count(len(a.Diff), "object"), p.String())
		}
	}

	for _, note := range r.Notes {
		c.add("\n> %s\n", literal(note))
	}
	return c.end("affected")
}

// literal keeps a text from being read as Markdown, HTML or a mention.
func literal(text string) string {
	var escaped strings.Builder
	for _, r := range Printable(strings.Join(strings.Fields(text), " ")) {
		if strings.ContainsRune("\\`*_[]<>|&~!#$", r) {
			escaped.WriteByte('\\')
		}
		escaped.WriteRune(r)
		if r == '@' {
			escaped.WriteString("&#8203;")
		}
	}
	return escaped.String()
}

// Paths shows each annotation, and what is wrong with it.
func Paths(r *receipt.Paths, style Style) string {
	rows := [][]string{{"APPLICATION", "ANNOTATION", "DERIVED"}}
	p := &page{Style: style}
	for _, a := range r.Applications {
		written := ""
		if a.Written {
			written = ", now written"
		}

		rows = append(rows, []string{a.Name, string(a.Fit) + written, cmp.Or(a.Derived, "none: "+a.Reason)})
		files := Some(a.Files)
		switch {
		case a.Written:
		case a.Fit == receipt.TooNarrow:
			p.line(
				0,
				Printable(
					fmt.Sprintf(
						"%s (%s) gets stale manifests: %q misses %s.",
						a.Name,
						a.File,
						a.Present,
						cmp.Or(files, "every other commit, and "+a.Reason),
					),
				),
			)
		case a.Fit == receipt.TooWide:
			p.line(
				0,
				Printable(fmt.Sprintf("%s (%s) is rendered in vain: %q matches %s.", a.Name, a.File, a.Present, files)),
			)
		}
	}

	p.remarks(r.Notes)
	return strings.TrimRight(Table(rows, style)+"\n"+p.String(), "\n") + "\n"
}
