package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

func (m *Member) wasStuck() bool {
	then := m.Interim
	return then != nil && (then.Halted() || (then.Argo.Health != "Healthy" && then.Argo.Health != "Suspended"))
}

// deadlocks finds the causes that held a member up in its own wave, and that went away once a later one had run.
func (t *troupe) deadlocks(m *Member, shared []finding.Finding) (found []finding.Finding) {
	if m.Interim == nil {
		return nil
	}

	then := m.Interim
	stuck := m.wasStuck()
	for _, f := range t.own(m, then, shared) {
		if f.Severity == finding.Note ||
			slices.ContainsFunc(
				m.findings,
				func(still finding.Finding) bool { return still.Rule == f.Rule && still.Cause == f.Cause },
			) {
			continue
		}

		var about delivery.Item
		holdsUp := stuck && f.Severity == finding.Blocked
		if f.Object != nil {
			about, _ = then.Item(f.Object.Key())
			live := then.After.Get(f.Object.Key())
			// Its operator would not have called it healthy.
			assumed := live != nil && object.Has(live, "metadata", "annotations", assume.HealthyMark)
			holdsUp = (assumed && f.Severity == finding.Blocked) ||
				(stuck && (about.Object == nil || then.After.Unready(f.Object.Key()) != "" || f.Rule == finding.Unhealthy.ID))
		}

		brings := " A later wave mends that, but no later wave starts before this one is healthy."
		fix := finding.WaveOrder.Remedy
		gifts := t.others(m, f.Needs)
		holdsUp = holdsUp &&
			(len(gifts) > 0 || (stuck && (!m.Record.Halted() || (f.Object != nil && m.Record.After.Unready(f.Object.Key()) == ""))))
		for _, g := range gifts {
			how, gives, takes := order(g.by, g.item, m, about)
			holdsUp = holdsUp && how == later
			if holdsUp {
				brings = fmt.Sprintf(
					" The Application %s brings it in wave %d, which waits for %s in wave %d.",
					g.by.Name,
					gives.Wave,
					m.Name,
					takes.Wave,
				)
				fix = fmt.Sprintf(
					"Give %s a higher sync wave than %s.",
					cmp.Or(takes.Name, "the object"),
					cmp.Or(gives.Name, "that object"),
				)
			}
		}

		if holdsUp {
			f.Cause = m.Name + string(f.Rule) + f.Cause
			f.Message = f.Message + brings
			f.Fix = fix
			f.Rule = finding.WaveOrder.ID
			f.Severity = finding.Blocked
			f.Lacks = nil
			f.Paste = nil
			found = append(found, f)
		}
	}

	return found
}
