package report

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/receipt"
)

// maxDiffLength is how much of a comment one Application's difference may take.
const maxDiffLength = 12_000

// CheckMarkdown is the result of a check as one comment on a pull request. What decides the result comes first, so that
// only the rest can be cut off.
func CheckMarkdown(r *receipt.Check) string {
	c := &comment{}
	c.add("### rehearse: %s\n\n%s\n\n%s: %s.\n",
		r.Result, escapeMarkdown(CheckSummary(r)), CheckReach(r), escapeMarkdown(CheckBase(r)))

	c.addNewFindings(NewFindings(r))
	c.addNotRendered("Could not be judged", r.NotJudged)
	c.addUnchecked(r.Runs)

	if len(r.Images) > 0 {
		c.add("\n#### Images\n\n")
	}
	for _, line := range imageLines(r) {
		c.add("- %s\n", escapeMarkdown(line))
	}

	c.addDifferences(r)

	rest := &page{Style: Style{Notes: true}}
	rest.checkTables(r)
	rest.checkRemarks(r)
	if rest.Len() > 0 {
		c.addDetails("What was rehearsed, old findings, notes and assumptions", strings.TrimLeft(rest.String(), "\n"))
	}
	return c.finish("check -o html")
}

func (c *comment) addNewFindings(causes []*Cause) {
	if len(causes) > 0 {
		c.add("\n#### New findings\n\n")
	}

	for _, f := range causes {
		text := fmt.Sprintf("- **%s** %s (%s): %s\n",
			f.Severity, escapeMarkdown(string(f.Rule)), escapeMarkdown(scope(f.Finding)), escapeMarkdown(f.Message))
		if place := Place(f.Source); place != "" {
			text += "  - At: " + escapeMarkdown(place) + "\n"
		}

		text += markdownLog(f.Log)
		text += "  - Fix: " + escapeMarkdown(f.Fix) + "\n"
		if len(f.AlsoIn) > 0 {
			text += "  - Also in: " + escapeMarkdown(strings.Join(f.AlsoIn, ", ")) + "\n"
		}
		c.add("%s", text)
	}
}

// addDifferences folds away how each Application and each chart changes.
func (c *comment) addDifferences(r *receipt.Check) {
	if len(r.Applications)+len(r.ChartRuns()) > 0 {
		c.add("\n#### What changes\n")
	}

	for _, app := range r.Applications {
		diff := DiffText(app.Diff)
		if len(diff) > maxDiffLength {
			diff = diff[:strings.LastIndex(diff[:maxDiffLength], "\n")+1] + "… the HTML page has the rest\n"
		}

		title := app.Label() + ": " + Count(len(app.Diff), "object")
		c.addDetails(title, Printable(app.Reason)+"\n"+diff)
	}

	for _, one := range r.ChartRuns() {
		if one.Chart == nil || one.Chart.Spec.Upgrade == nil {
			c.add("\n%s: %s\n", escapeMarkdown(one.Name), escapeMarkdown(cmp.Or(one.Note, one.Skipped, "no upgrade")))
			continue
		}

		entries := &page{}
		entries.upgradeEntries(one.Chart.Spec)
		c.addDetails(one.Name+": "+UpgradeLine(one.Chart.Spec), entries.String())
	}
}

// ErrorMarkdown is the comment of a check that could not be done. It leaves the cause to the job's log, which fewer
// people can read.
const ErrorMarkdown = "### rehearse: error\n\nThe check could not be done, so nothing was judged. " +
	"The job's log says why.\n"
