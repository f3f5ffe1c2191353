package fluxwalk

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/receipt"
)

// rows has one for each unit of the head, each under its parent. findings are those of the whole receipt.
func (c *cluster) rows(findings []finding.Finding) (rows []receipt.Application) {
	isElsewhere := func(f finding.Finding) bool { return f.Destination != c.name }
	findings = slices.DeleteFunc(slices.Clone(findings), isElsewhere)
	waves := c.head.Set.Waves()

	for _, u := range c.head.Set.AsTree() {
		row := c.row(c.head.Find(u.Key()), findings)
		row.Wave = waves[u]
		rows = append(rows, row)
	}

	if len(c.changes) > 0 {
		c.markUnreached(rows)
	}
	return rows
}

// markUnreached marks each row that passes, and to which the change does nothing. The same must hold below it.
func (c *cluster) markUnreached(rows []receipt.Application) {
	matters := map[string]bool{}
	for _, one := range c.changes {
		matters[one.unit().Label] = matters[one.unit().Label] || isReached(one)
	}

	for i, row := range slices.Backward(rows) {
		if matters[row.Name] || row.Result != finding.Pass {
			matters[row.Parent] = true
		} else {
			rows[i].OnlyNeeded = true
		}
	}
}

// Describe is a unit's row in a receipt, before anything is known of its state.
func Describe(u *toolkit.Unit, cluster string) receipt.Application {
	row := receipt.Application{
		Name:        u.Label,
		Namespace:   u.Key().Namespace,
		Kind:        u.Key().Kind,
		Destination: cluster,
		Sync:        delivery.Unknown,
		Health:      delivery.Unknown,
		Sources:     []receipt.ApplicationSource{},
	}

	if u.Parent != nil {
		row.Parent = u.Parent.Label
	}
	return row
}

func (c *cluster) row(u *fluxrepo.Unit, findings []finding.Finding) receipt.Application {
	row := Describe(u.Unit, c.name)
	if u.Source.RepoURL != "" {
		row.Sources = append(row.Sources, u.Source)
	}
	if u.IsRelease() || u.Kustomization == nil || u.Kustomization.Spec.TargetNamespace != "" {
		row.DestinationNamespace = namespaceOf(u)
	}

	own := finding.ForApplication(findings, u.Label)
	for _, p := range c.phases() {
		if r := p.find(u); r != nil && !p.isBase {
			for _, other := range r.awaitedRuns() {
				own = append(own, OfAwaited(findings, other.Label)...)
			}
			p.addToRow(&row, r, own)
		}
	}

	// A unit that never got its turn has not passed.
	if len(row.Phases) == 0 {
		own = append(own, slices.DeleteFunc(slices.Clone(findings), func(f finding.Finding) bool {
			return !rules.TimedOut.Made(f)
		})...)
	}

	row.Judge(own)
	return row
}

// find returns the run in which a unit took part, or nil.
func (p *phase) find(u *fluxrepo.Unit) *unitRun {
	tookPart := func(r *unitRun) bool { return r.Key() == u.Key() && (r.record != nil || r.status.Sync != "") }

	runs := slices.Concat(p.runs, p.removed)
	if i := slices.IndexFunc(runs, tookPart); i >= 0 {
		return runs[i]
	}
	return nil
}

// OfAwaited returns the findings of a unit, worded for the row of one that waits for it.
func OfAwaited(findings []finding.Finding, label string) []finding.Finding {
	found := finding.ForApplication(findings, label)
	for i := range found {
		found[i].Message = fmt.Sprintf("It waits for %s: %s", label, found[i].Message)
	}
	return found
}

// addToRow adds a unit's result in this phase to its row. The first phase also gives the row its status.
func (p *phase) addToRow(row *receipt.Application, r *unitRun, own []finding.Finding) {
	inPhase := finding.InPhase(own, p.name, finding.ForApplication(p.found, r.Label))

	if len(row.Phases) == 0 {
		row.Sync = cmp.Or(r.status.Sync, row.Sync)
		row.Health = cmp.Or(r.status.Health, row.Health)
		row.Step = r.order
		if r.record != nil {
			row.ObjectCount = len(r.record.Keys(delivery.Ordinary, delivery.Ignored))
		}
	}

	row.Phases = append(row.Phases, receipt.PhaseResult{
		Phase:  p.name,
		Result: finding.Verdict(inPhase),
		Sync:   r.status.Sync,
		Health: r.status.Health,
	})
}
