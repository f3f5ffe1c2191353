package report

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/receipt"
)

// maxDiffLines is how much of one Application's difference a terminal gets.
const maxDiffLines = 12

// Check shows the result of a check on a terminal.
func Check(r *receipt.Check, style Style) string {
	p := &page{Style: style}
	p.title(CheckReach(r), CheckBase(r))

	for _, app := range r.Applications {
		p.line(2, p.bold(app.Label())+"  "+Printable(app.Reason))
		p.shortDiff(app.Diff)
	}
	for _, one := range r.ChartRuns() {
		if one.Chart != nil && one.Chart.Spec.Upgrade != nil {
			p.line(2, p.bold(one.Name)+"  "+Printable(UpgradeLine(one.Chart.Spec)))
		}
	}

	p.list("Images", imageLines(r))
	p.checkTables(r)

	p.blank()
	p.line(0, p.verdict(strings.ToUpper(string(r.Result)), 0)+fmt.Sprintf("  %s %.1fs", CheckSummary(r), r.Seconds))
	for _, cause := range NewFindings(r) {
		p.finding(cause.Finding)
		if len(cause.AlsoIn) > 0 {
			p.paragraph(2, "also in: ", strings.Join(cause.AlsoIn, ", "))
		}
	}

	p.notRendered("Could not be judged", r.NotJudged)
	p.checkRemarks(r)
	return p.String()
}

func (p *page) shortDiff(changes []compare.ObjectChange) {
	whole := &page{Style: p.Style}
	whole.changes(6, changes)

	lines := slices.Collect(strings.Lines(whole.String()))
	p.WriteString(strings.Join(lines[:min(len(lines), maxDiffLines)], ""))
	if more := len(lines) - maxDiffLines; more > 0 {
		p.line(6, p.dim(fmt.Sprintf("%s more. -o markdown shows all.", Count(more, "line"))))
	}
}

// checkTables writes a row for each Application that was walked, and for each run of a chart.
func (p *page) checkTables(r *receipt.Check) {
	for _, one := range r.Runs {
		if one.Walk != nil && len(one.Walk.Spec.Applications) > 0 {
			p.blank()
			p.applications(one.Walk.Spec.Applications, "WAVE", waveCell)
		}
	}

	rows := [][]string{{"CHART", "RESULT", "WHY"}}
	for _, one := range r.ChartRuns() {
		rows = append(rows, runRow(one))
	}

	if len(rows) > 1 {
		p.blank()
		for line := range strings.Lines(Table(rows, p.Style)) {
			p.line(2, strings.TrimRight(line, " \n"))
		}
	}
}

func (p *page) checkRemarks(r *receipt.Check) {
	findings := findingsOf(r.Runs)

	var assumptions []delivery.Assumption
	for _, one := range r.Runs {
		assumptions = append(assumptions, assumptionsOf(one)...)
	}

	if p.Notes {
		for _, f := range findings {
			if f.IsSerious() && f.Waived != "" {
				p.finding(f)
			}
		}
	}

	p.remarks(findings, assumptions)
	p.list("Also", r.Notes)
}

func assumptionsOf(r receipt.Run) []delivery.Assumption {
	switch {
	case r.Chart != nil:
		return r.Chart.Spec.Assumptions
	case r.Walk != nil:
		return r.Walk.Spec.Assumptions
	}
	return nil
}

// CheckBase says what the working tree was compared with.
func CheckBase(r *receipt.Check) string {
	return fmt.Sprintf("%s changed since %s (%.8s)", Count(r.ChangedFiles, "file"), r.BaseName, r.Base)
}

// CheckReach counts the Applications and the charts that a change reaches.
func CheckReach(r *receipt.Check) string {
	charts := map[string]bool{}
	for _, one := range r.ChartRuns() {
		charts[one.Path] = true
	}

	var parts []string
	if r.ApplicationCount+r.FluxCount > 0 || r.ChartCount == 0 {
		parts = append(parts, reach(r.Applications, r.ApplicationCount, r.FluxCount))
	}
	if r.ChartCount > 0 {
		parts = append(parts, fmt.Sprintf("%d of %s", len(charts), Count(r.ChartCount, "chart")))
	}
	return "The change reaches " + strings.Join(parts, " and ")
}

// CheckSummary counts what decides a check's result, and says where it ran.
func CheckSummary(r *receipt.Check) string {
	if len(r.Runs) == 0 {
		return "There is nothing to rehearse."
	}

	old := 0
	for _, one := range r.Runs {
		for _, f := range one.Findings() {
			if f.IsSerious() && f.Waived != "" {
				old++
			}
		}
	}

	summary := "No new finding"
	if count := len(NewFindings(r)); count > 0 {
		summary = Count(count, "new finding")
	}
	if old > 0 {
		summary += fmt.Sprintf(", %d old or waived", old)
	}

	isBeyondReach := func(left receipt.NotRendered) bool { return !left.Reached }
	if reached := slices.DeleteFunc(slices.Clone(r.NotJudged), isBeyondReach); len(reached) > 0 {
		summary += fmt.Sprintf(", and %d could not be judged", len(reached))
	}
	return summary + ". " + Where(r.Runs)
}

// NewFindings are the causes that count, other than what could not be judged. Their files are the repository's.
func NewFindings(r *receipt.Check) (all []*Cause) {
	for i, causes := range Causes(r.Runs) {
		for _, cause := range causes {
			if cause.Rule == rules.NotRehearsed.ID {
				continue
			}

			if source := cause.Source; r.Runs[i].Chart != nil && source != nil && source.File != "" && !source.Outside {
				cause.Source = new(*source)
				cause.Source.File = path.Join(r.Runs[i].Path, source.File)
			}
			if r.Runs[i].Chart != nil {
				cause.Message = r.Runs[i].Name + ": " + cause.Message
			}
			all = append(all, cause)
		}
	}
	return all
}

// ImageLine says how an image changes. It names the image once if only its tag does.
func ImageLine(change compare.ImageChange) string {
	name := change.From[:strings.LastIndex(change.From, ":")+1]

	switch {
	case change.From == "":
		return change.To + " is new"
	case change.To == "":
		return change.From + " goes"
	case strings.HasPrefix(change.To, name) && !strings.Contains(change.To[len(name):], "/"):
		return change.From + " → " + change.To[len(name):]
	}
	return change.From + " → " + change.To
}

func imageLines(r *receipt.Check) (lines []string) {
	for _, image := range r.Images {
		lines = append(lines, ImageLine(image.ImageChange)+", in "+Some(image.In))
	}
	return lines
}

// DiffText is how two renders differ, as plain text.
func DiffText(changes []compare.ObjectChange) string {
	p := &page{}
	p.changes(0, changes)
	return p.String()
}
