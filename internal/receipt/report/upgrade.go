package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/receipt"
)

// UpgradeLine says in one line from which version a chart's run upgrades, and how many objects that touches.
func UpgradeLine(spec receipt.ChartSpec) string {
	from := spec.Inputs.From
	u := spec.Upgrade
	if from == nil || u == nil {
		return ""
	}

	return fmt.Sprintf("Upgrade from %s %s: %d added, %d changed, %d removed, %d restarted",
		from.Name, from.Version, len(u.Added), len(u.Changed), len(u.Removed), len(u.Restarted))
}

// UpgradeEntry is one object that an upgrade touches.
type UpgradeEntry struct {
	// Change is added, changed or removed.
	Change, Text string
}

// UpgradeEntries lists what an upgrade does. Objects that change only in their version labels share one entry.
func UpgradeEntries(spec receipt.ChartSpec) (entries []UpgradeEntry) {
	u := spec.Upgrade
	if u == nil {
		return nil
	}

	for _, ref := range u.Added {
		entries = append(entries, UpgradeEntry{"added", ref.String()})
	}

	relabelled := 0
	for _, change := range u.Changed {
		restarts := slices.Contains(u.Restarted, change.Object)
		if change.OnlyVersion && !restarts {
			relabelled++
			continue
		}

		shown := min(len(change.Fields), 3)
		text := change.Object.String()
		if restarts {
			text += " restarts"
		}

		text += ": " + strings.ReplaceAll(strings.Join(change.Fields[:shown], ", "), "spec.template.spec.", "")
		if more := len(change.Fields) - shown + change.More; more > 0 {
			text += fmt.Sprintf(" and %d more", more)
		}
		entries = append(entries, UpgradeEntry{"changed", text})
	}

	if relabelled > 0 {
		entries = append(entries, UpgradeEntry{"changed", Count(relabelled, "object") + ": only version labels"})
	}

	for _, ref := range u.Removed {
		entries = append(entries, UpgradeEntry{"removed", ref.String()})
	}
	return entries
}

func (p *page) upgrade(spec receipt.ChartSpec) {
	if line := UpgradeLine(spec); line != "" {
		p.blank()
		p.line(0, p.bold(line))
		p.upgradeEntries(spec)
	}
}

func (p *page) upgradeEntries(spec receipt.ChartSpec) {
	for _, entry := range UpgradeEntries(spec) {
		p.paragraph(2, changeMarks[entry.Change].sign+" ", entry.Text)
	}
}
