package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
)

// Render says what `rehearse render` wrote.
func Render(index *bundle.Index, dir string, removed []string, style Style) string {
	p := &page{Style: style}
	p.line(
		0,
		p.bold(
			strings.TrimSpace(index.Origin.Name+" "+index.Origin.Version),
		)+p.dim(
			fmt.Sprintf("  namespace %s, sha256 %.12s", index.Namespace, index.SHA256),
		),
	)
	p.line(
		2,
		Printable(
			fmt.Sprintf(
				"%s in %s, and %s apart in %s",
				Count(len(index.Objects), "object"),
				filepath.Join(dir, bundle.ManifestsDir),
				Count(len(index.Secrets), "Secret"),
				filepath.Join(dir, bundle.SecretsDir),
			),
		),
	)
	var generated, canonical []string
	note := func(of object.Key, fields map[string][]string) {
		for _, field := range slices.Sorted(maps.Keys(fields)) {
			generated = append(
				generated,
				strings.TrimSuffix(
					fmt.Sprintf("%s: %s, from %s", of, field, strings.Join(fields[field], ", ")),
					", from ",
				),
			)
		}
	}

	for _, secret := range index.Secrets {
		note(secret.Key(), secret.Generated)
	}

	for _, entry := range index.Objects {
		note(entry.Key(), entry.Generated)
	}

	for _, change := range index.Canonicalized {
		canonical = append(canonical, fmt.Sprintf("%s: %s is %s", change.Object, change.Field, value(change.Value)))
	}

	p.list("Cannot be reproduced: each render makes these anew. Give them in the values", generated)
	p.list("Canonicalized, as the API server stores them", canonical)
	p.list("Removed, as this render no longer has them", removed)
	return p.String()
}

func value(of any) string {
	if of == nil {
		return "absent"
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(of) // it was read from JSON
	return strings.TrimSpace(text.String())
}

// Changes lists how two renders differ.
func Changes(heading string, changes []compare.ObjectChange, style Style) string {
	p := &page{Style: style}
	p.line(
		0,
		p.bold(
			heading,
		)+p.dim(
			"  "+cmp.Or(strings.TrimPrefix(Count(len(changes), "object"), "0 objects"), "nothing")+" changed",
		),
	)
	p.changes(2, changes)
	return p.String()
}

func (p *page) changes(indent int, changes []compare.ObjectChange) {
	for _, change := range changes {
		mark := map[string]string{"added": "+", "removed": "-", "changed": "~"}[change.Change]
		color := map[string]string{"added": "32", "removed": "31", "changed": "33"}[change.Change]
		p.line(indent, p.paint(color, mark+" "+change.Object.String()))
		for _, field := range change.Fields {
			from, isText := field.From.(string)
			to, _ := field.To.(string)
			if !isText || !strings.Contains(from+to, "\n") {
				p.line(indent+4, Printable(fmt.Sprintf("%s: %s → %s", field.Field, value(field.From), value(field.To))))
				continue
			}

			p.line(indent+4, Printable(field.Field+":"))
			lines, _ := difflib.GetUnifiedDiffString(
				difflib.UnifiedDiff{A: difflib.SplitLines(from), B: difflib.SplitLines(to), Context: 1},
			)
			for line := range strings.Lines(lines) {
				p.line(indent+6, Printable(strings.TrimSuffix(line, "\n")))
			}
		}
	}
}

// Table sets rows in columns under the first.
func Table(rows [][]string, style Style) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(Printable(row[i]), "\n", " ")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}

	_ = columns.Flush() // into memory
	heading, rest, _ := strings.Cut(text.String(), "\n")
	return (&page{Style: style}).dim(heading) + "\n" + rest
}

// Apply says what came of `rehearse apply`.
func Apply(r *receipt.Apply, style Style) string {
	p := &page{Style: style}
	spec := r.Spec
	p.line(
		0,
		p.bold(
			r.Metadata.Name,
		)+p.dim(
			fmt.Sprintf(
				"  %s from %s, to the context %s",
				Count(spec.ObjectCount, "object"),
				spec.Source,
				spec.Context,
			),
		),
	)
	summary := tally(spec.Findings, "The cluster has what the render needs") + ". Nothing was changed."
	if spec.Applied {
		summary = tally(spec.Findings, "Every object became ready") + ". The render was applied."
	}

	p.conclusion(spec.Result, summary, spec.Findings, nil)
	p.list("Not covered", spec.NotCovered)
	return p.String()
}

// Audit says what `rehearse verify` found.
func Audit(checked, problems, notes []string, style Style) string {
	p := &page{Style: style}
	if len(problems) == 0 {
		p.line(0, p.paint("1;32", "VERIFIED"))
	} else {
		p.line(0, p.paint("1;31", "FAILED"))
	}

	p.list("Wrong", problems)
	p.list("Checked", checked)
	p.list("Notes", notes)
	return p.String()
}
