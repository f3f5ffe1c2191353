package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newHistory() *cobra.Command {
	command := &cobra.Command{
		Use:     "history REF",
		Short:   "List the revisions of a published render",
		Long:    "List the revisions of a published render, and what each changed.",
		Example: "  rehearse history oci://registry.example/team/shop",
		Args:    argsBetween(1, 1, "a reference", "oci://registry.example/team/shop"),
	}

	work := func(repository *publish.Repository, _ []string) (*publish.History, error) {
		return repository.History()
	}
	runOnRepository(command, 0, work, historyTable)
	return command
}

func historyTable(history *publish.History, style report.Style) string {
	rows := [][]string{{"REVISION", "DIGEST", "CHART", "OBJECTS", "RECEIPTS", "TAGS", "CHANGED"}}
	for _, revision := range history.Revisions {
		rows = append(rows, historyRow(revision))
	}
	return report.Table(rows, style)
}

func historyRow(r publish.Revision) []string {
	const shortDigestLength = len("sha256:") + 12

	number := fmt.Sprint(r.Revision)
	if r.Current {
		number += " (current)"
	}

	changed := strings.Join(r.Changed, ", ")
	switch {
	case r.SameAs > 0:
		changed = fmt.Sprintf("back to revision %d", r.SameAs)
	case len(r.Changed) > 3:
		changed = fmt.Sprintf("%d objects", len(r.Changed))
	}

	receipts := strings.Trim(fmt.Sprint(r.Receipts), "[]") + strings.Repeat(" lost", r.LostReceipts)
	return []string{
		number,
		r.Digest[:shortDigestLength],
		r.Origin.Name + " " + r.Origin.Version,
		fmt.Sprint(r.Objects),
		cmp.Or(strings.TrimSpace(receipts), "-"),
		cmp.Or(strings.Join(r.Tags, " "), "-"),
		changed,
	}
}
