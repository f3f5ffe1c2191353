package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Deciding returns the findings that count toward a result: those that are neither notes nor waived.
func Deciding(findings []finding.Finding) []finding.Finding {
	doesNotCount := func(f finding.Finding) bool { return !f.Counts() }
	return slices.DeleteFunc(slices.Clone(findings), doesNotCount)
}

// Summary returns the worst result of the runs, and a text that counts them by outcome.
func Summary(runs []receipt.Run) (result finding.Result, counts string) {
	var entries []receipt.SuiteRun
	byOutcome := map[string]int{}
	for _, r := range runs {
		entries = append(entries, r.SuiteRun)
		byOutcome[r.Outcome()]++
	}

	var parts []string
	for _, outcome := range []string{"error", "blocked", "watch", "pass", "skipped"} {
		if byOutcome[outcome] > 0 {
			parts = append(parts, fmt.Sprint(byOutcome[outcome], " ", outcome))
		}
	}

	counts = Count(len(runs), "run")
	if len(parts) > 0 {
		counts += ": " + strings.Join(parts, ", ")
	}
	return receipt.SuiteResult(entries), counts
}

// Where says in one sentence on which cluster the runs took place.
func Where(runs []receipt.Run) string {
	var places []string
	for _, r := range runs {
		if r.Chart != nil {
			places = append(places, whereChart(r.Chart.Spec)+".")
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

// Runs shows a table with a row for each run, then the findings and errors that decide the results.
func Runs(runs []receipt.Run, style Style) string {
	rows := [][]string{{"RUN", "RESULT", "WHY"}}
	p := &page{Style: style}
	causes := Causes(runs)
	for i, r := range runs {
		rows = append(rows, runRow(r))
		p.runProblems(r, causes[i])
	}
	p.list("Not checked", unchecked(findingsOf(runs)))

	result, counts := Summary(runs)
	p.blank()
	p.line(0, p.bold(strings.ToUpper(string(result)))+"  "+counts+". "+Where(runs))
	return Table(rows, style) + p.String()
}

func runRow(r receipt.Run) []string {
	outcome := r.Outcome()
	if r.Reused {
		outcome += " (reused)"
	} else if r.Chart != nil && r.Chart.Spec.ReusedBase != nil {
		outcome += " (base reused)"
	}

	var rules []string
	for _, f := range Deciding(r.Findings()) {
		rules = append(rules, string(f.Rule))
	}

	why := cmp.Or(r.Skipped, strings.Join(slices.Compact(rules), ", "), r.Note)
	return []string{r.Name, outcome, why}
}

// runProblems writes the causes that a run is the first to have, and its error, under the run's name.
func (p *page) runProblems(r receipt.Run, causes []*Cause) {
	if len(causes) > 0 {
		p.blank()
		p.line(0, p.bold(Printable(r.Name)))
	}

	for _, cause := range causes {
		p.finding(cause.Finding)
		if len(cause.AlsoIn) > 0 {
			p.paragraph(2, "also in: ", strings.Join(cause.AlsoIn, ", "))
		}
	}

	if r.Error != "" {
		p.blank()
		p.line(0, p.bold(Printable(r.Name)))
		p.paragraph(2, "", r.Error)
	}
}

// One shows a run as the command that made it printed it.
func One(r receipt.Run, style Style) string {
	switch {
	case r.Chart != nil:
		return Text(r.Chart, style)
	case r.Walk != nil:
		return Walk(r.Walk, style)
	}
	return Printable(r.Error+r.Skipped) + "\n"
}

func findingsOf(runs []receipt.Run) (all []finding.Finding) {
	for _, r := range runs {
		all = append(all, r.Findings()...)
	}
	return all
}
