package report

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Deciding are the findings that count toward a result.
func Deciding(findings []finding.Finding) []finding.Finding {
	return slices.DeleteFunc(
		slices.Clone(findings),
		func(f finding.Finding) bool { return f.Severity == finding.Note || f.Waived != "" },
	)
}

// Summary is the result of some runs, and how many ended in each way.
func Summary(runs []receipt.Run) (result finding.Result, counts string) {
	var entries []receipt.SuiteRun
	ended := map[string]int{}
	for _, r := range runs {
		entries = append(entries, r.SuiteRun)
		ended[r.Outcome()]++
	}

	var parts []string
	for _, outcome := range []string{"error", "blocked", "watch", "pass", "skipped"} {
		if ended[outcome] > 0 {
			parts = append(parts, fmt.Sprint(ended[outcome], " ", outcome))
		}
	}
	return receipt.SuiteResult(
			entries,
		), strings.TrimSuffix(
			Count(len(runs), "run")+": "+strings.Join(parts, ", "),
			": ",
		)
}

// Where says on what the runs played.
func Where(runs []receipt.Run) string {
	var places []string
	for _, r := range runs {
		if r.Chart != nil {
			places = append(places, where(r.Chart.Spec.Cluster, r.Chart.Spec.Context)+".")
		} else if r.Walk != nil {
			places = append(places, where(r.Walk.Spec.Cluster, r.Walk.Spec.Context)+".")
		}
	}

	places = slices.Compact(slices.Sorted(slices.Values(places)))
	if len(places) > 1 {
		return "They ran on different clusters, which their receipts name."
	}
	return cmp.Or(strings.Join(places, ""), "No container ran.")
}

// Runs is a line for each run, and then what decides the results.
func Runs(runs []receipt.Run, style Style) string {
	rows := [][]string{{"RUN", "RESULT", "WHY"}}
	p := &page{Style: style}
	for _, r := range runs {
		var rules []string
		for i, f := range Deciding(r.Findings()) {
			rules = append(rules, string(f.Rule))
			if i == 0 {
				p.blank()
				p.line(0, p.bold(Printable(r.Name)))
			}
			p.finding(f)
		}

		if r.Error != "" {
			p.blank()
			p.line(0, p.bold(Printable(r.Name)))
			p.paragraph(2, "", r.Error)
		}

		reused := ""
		if r.Reused {
			reused = " (reused)"
		}

		rows = append(
			rows,
			[]string{
				r.Name,
				r.Outcome() + reused,
				cmp.Or(r.Skipped, strings.Join(slices.Compact(rules), ", "), r.Note),
			},
		)
	}

	result, counts := Summary(runs)
	p.blank()
	p.line(0, p.bold(strings.ToUpper(string(result)))+"  "+counts+". "+Where(runs))
	return Table(rows, style) + p.String()
}

// comment is Markdown that takes no more parts once it is full.
type comment struct {
	strings.Builder
	left int
}

func (c *comment) add(format string, args ...any) {
	if part := fmt.Sprintf(format, args...); c.Len()+len(part) > mostComment {
		c.left++
	} else {
		c.WriteString(part)
	}
}

// fold adds text that is shown only on a click.
func (c *comment) fold(title, text string) {
	c.add(
		"\n<details><summary>%s</summary>\n\n<pre>\n%s</pre>\n</details>\n",
		html.EscapeString(Printable(title)),
		html.EscapeString(text),
	)
}

func (c *comment) end(command string) string {
	if c.left > 0 {
		fmt.Fprintf(c, "\n%d more entries do not fit. `rehearse %s` prints them all.\n", c.left, command)
	}
	return c.String()
}

// Markdown is one quiet comment on a pull request: what decides the result, and the rest folded away.
func Markdown(runs []receipt.Run) string {
	c := &comment{}
	result, counts := Summary(runs)
	c.add("### rehearse: %s\n\n%s. %s\n", result, counts, literal(Where(runs)))
	var changed []string
	for _, r := range runs {
		if r.ChangedSince != "" && r.Walk == nil {
			changed = append(changed, strings.TrimSuffix(r.Name+" ("+r.Note+")", " ()"))
		}
		for i := 0; r.ChangedSince != "" && r.Walk != nil && i < len(r.Walk.Spec.Applications); i++ {
			changed = append(changed, r.Walk.Spec.Applications[i].Name)
		}
	}

	if len(changed) > 0 {
		c.add(
			"\nReached by the change since %s: %s.\n",
			literal(runs[0].ChangedSince),
			literal(strings.Join(changed, ", ")),
		)
	}

	for _, r := range runs {
		deciding := Deciding(r.Findings())
		if len(deciding) > 0 || r.Error != "" {
			c.add("\n**%s**: %s\n\n", literal(r.Name), r.Outcome())
		}
		if r.Error != "" {
			c.add("- %s\n", literal(r.Error))
		}

		for _, f := range deciding {
			c.add(
				"- %s **%s** %s\n  - Fix: %s\n",
				f.Severity,
				literal(string(f.Rule)),
				literal(f.Message+" "+Place(f.Source)),
				literal(f.Fix),
			)
		}
	}

	table, _, _ := strings.Cut(Runs(runs, Style{}), "\n\n")
	c.fold("All runs", table+"\n")
	for _, r := range runs {
		if findings := r.Findings(); len(findings) > 0 {
			c.fold(r.Name+": fixes to paste, notes, and findings that are waived or old", One(r, Style{}))
		}
	}

	return c.end("report")
}

// One is a run as its command printed it.
func One(r receipt.Run, style Style) string {
	switch {
	case r.Chart != nil:
		return Text(r.Chart, style)
	case r.Walk != nil:
		return Walk(r.Walk, style)
	}
	return Printable(r.Error+r.Skipped) + "\n"
}
