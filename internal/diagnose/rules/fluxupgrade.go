package rules

import (
	"fmt"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// What a commit does to a cluster that Flux keeps, and that no single render shows.

var PrunedByMove = define(Rule{
	ID:       "pruned-by-move",
	Severity: finding.Blocked,
	Topic:    ofFlux,
	Meaning: "An object moves from a Kustomization that prunes to another owner. If the old one is reconciled first, " +
		"it deletes the object. It is `watch` unless that takes data or other objects with it.",
	Remedy: "Set `prune: false` on the old Kustomization in an earlier commit, and turn it on again after the move.",
})

// Move is an object that a change takes from one unit to another.
type Move struct {
	Object object.Ref
	// From is the old owner as it is after the change, or as it was if IsRemoved.
	From, To  *toolkit.Unit
	IsRemoved bool
}

// Moves finds those in which the old owner may delete the object. set has the units after the change.
func Moves(set toolkit.Set, moves []Move) (found []Finding) {
	for _, m := range moves {
		deletes := m.From.Prunes()
		if m.IsRemoved {
			deletes = m.From.DeletesWhenRemoved()
		}

		// The new owner's labels protect it, and a HelmRelease leaves the old ones.
		isRelabelled := !m.IsRemoved && !m.To.IsRelease() && set.Before(m.From).Has(toolkit.Event{Unit: m.To})
		if !deletes || isRelabelled {
			continue
		}

		key := m.Object.Key()
		f := Finding{
			Cause:        m.From.Label + m.To.Label,
			Object:       &m.Object,
			Applications: []string{m.To.Label},
			Message: fmt.Sprintf("%s moves from %s to %s. If Flux gets to the former first, it prunes the object",
				key, m.From.Label, m.To.Label),
		}

		holdsData := !key.IsSecret() && isPrecious(key)
		if holdsData || key.IsCRD() || toolkit.IsUnit(key) {
			f.Message += ", and all that it holds."
		} else {
			f.Severity = finding.Watch
			f.Message += ", which is then gone for a while."
		}
		found = append(found, PrunedByMove.Complete(f))
	}
	return found
}

var ChartNotUpgraded = define(Rule{
	ID:       "chart-not-upgraded",
	Severity: finding.Watch,
	Topic:    ofFlux,
	Meaning: "A chart in a git repository changes, and its version does not. Flux packs a chart only when its version " +
		"changes, so running clusters keep the old one, and new clusters get the new.",
	Remedy: "Raise the version in `Chart.yaml`, or set `chart.spec.reconcileStrategy: Revision`.",
})

// ChartVersion is a chart's version, and the digest of its files.
type ChartVersion struct{ Version, Digest string }

// UnraisedVersion finds a change to a HelmRelease's chart that Flux does not notice.
func UnraisedVersion(u *toolkit.Unit, before, after ChartVersion) []Finding {
	if before.Version != after.Version || before.Digest == after.Digest {
		return nil
	}

	return []Finding{ChartNotUpgraded.Complete(about(u, Finding{
		Cause: after.Digest,
		Path:  object.Fields("spec", "chart"),
		Message: fmt.Sprintf("The chart of %s changes, and is still at %s. So Flux goes on with the old one.",
			u.Key(), after.Version),
	}))}
}
