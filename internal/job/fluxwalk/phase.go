package fluxwalk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// phase is one step on one cluster.
type phase struct {
	*track
	step
	// runs has one for each unit of the plan, and removed one for each that the phase has deleted.
	runs, removed []*unitRun

	// settled is the cluster as Flux would leave it. after also has what came once the walk went past what is stuck.
	before, settled, after *snapshot.Snapshot
	// generation rises whenever something makes progress. A unit gets at most one attempt in each.
	generation  int
	started     int
	assumptions []delivery.Assumption
	// found are the phase's findings, before those with one cause are merged.
	found []finding.Finding
}

// unitRun is one unit in one phase.
type unitRun struct {
	*fluxrepo.Unit
	plan  *plan
	needs needs
	wave  int

	// record is that of the last attempt, and interim that of the last before the walk went past what is stuck.
	record, interim *delivery.Record
	// previous is its run in an earlier phase.
	previous *unitRun
	// order counts from 1 in the order in which the units started, and attemptedIn is a generation.
	order, attemptedIn int
	isApplied, isReady bool

	// status is what Flux would say of it, and stuck why that is not ready, unless only for another unit.
	status delivery.Reconciler
	stuck  string
	// waitsFor is that other unit.
	waitsFor *unitRun
}

func newPhase(t *track, s step) *phase {
	p := &phase{track: t, step: s, generation: 1}

	waves := s.plan.Set.Waves()
	for _, u := range s.plan.Units {
		r := &unitRun{Unit: u, plan: s.plan, needs: needsOf(u), wave: waves[u.Unit], previous: t.lastRunOf(u.Key())}
		p.runs = append(p.runs, r)
	}
	return p
}

func (p *phase) runOf(u *toolkit.Unit) *unitRun { return p.runs[slices.Index(p.plan.Set, u)] }

// played are the runs that have a record.
func (p *phase) played() []*unitRun {
	return slices.DeleteFunc(slices.Concat(p.runs, p.removed), func(r *unitRun) bool { return r.record == nil })
}

// isGoingPast reports whether Flux would do no more, and the walk goes on to show the other causes.
func (p *phase) isGoingPast() bool { return p.settled != nil }

func (p *phase) play(ctx context.Context) (err error) {
	p.on.Begin(p.name, stage.Checks{}, "")
	if p.now != nil {
		if err := p.on.ExpireJobs(ctx, p.now); err != nil {
			return err
		}
	}

	if p.before, err = p.on.Now(ctx); err != nil {
		return err
	}
	p.now = p.before

	switch p.name {
	case delivery.Resync:
		err = p.resyncAll(ctx)
	case delivery.Uninstall:
		err = p.removeAll(ctx)
	default:
		err = p.deliverAll(ctx)
	}
	if err != nil {
		return err
	}

	p.end()
	return nil
}

func (p *phase) deliverAll(ctx context.Context) error {
	if err := p.reconcile(ctx); err != nil {
		return err
	}

	p.settle()
	return p.reconcile(ctx)
}

// reconcile goes on until no unit can make progress.
func (p *phase) reconcile(ctx context.Context) error {
	for r := p.next(); r != nil; r = p.next() {
		r.attemptedIn = p.generation

		if r.IsPlayable {
			err := p.board.Do(p.line(), r.Label+p.where, func() error { return p.attempt(ctx, r) })
			if err != nil {
				return fmt.Errorf("%s: %w", r.Key(), err)
			}
		} else {
			// Nothing is known of it, and its finding says so. Those that depend on it go on.
			r.isApplied = true
			p.generation++
		}

		p.updateReadiness()
	}
	return nil
}

// isDue reports whether Flux would reconcile a unit now, with any hope of progress.
func (p *phase) isDue(r *unitRun) bool {
	isOver := r.isApplied || (r.IsRelease() && r.record != nil)
	if isOver || r.attemptedIn == p.generation {
		return false
	}

	if p.isGoingPast() {
		return r.IsPlayable && (r.Parent == nil || p.now.Has(r.Key()))
	}
	return !r.Fails && p.heldBy(r) == nil
}

// newRecord starts that of an attempt.
func (p *phase) newRecord(r *unitRun, name delivery.Phase) *delivery.Record {
	record := &delivery.Record{Setting: p.on.Setting, Phase: name, Before: p.now}
	record.Leg = legs.Flux
	record.Namespace = namespaceOf(r.Unit)
	record.Given = func(string) bool { return false }
	if release := r.plan.releases[r.Unit]; release != nil {
		record.Given = release.Given
	}

	if r.previous == nil {
		record.Phase = delivery.Install
	} else {
		record.Previous = r.previous.record
	}
	return record
}

// await lets pods start, and goes on once all of a record is ready or has a cause.
func (p *phase) await(ctx context.Context, record *delivery.Record) (err error) {
	if record.After, err = p.on.Await(ctx, record); err != nil {
		return err
	}

	p.now = record.After
	return nil
}

// end completes the records. A unit is judged by what becomes of it, and a later one may bring what its pods need.
func (p *phase) end() {
	p.after = p.now
	if p.settled == nil {
		p.settled = p.now
	}

	for _, r := range p.runs {
		if r.record == nil {
			continue
		}
		r.record.After = p.after

		if i := slices.Index(p.existing, r.previous); i >= 0 {
			p.existing[i] = r
		} else {
			p.existing = append(p.existing, r)
		}
	}

	// We stand in for Flux's controllers, so nothing is assumed of their objects.
	isOfFlux := func(a delivery.Assumption) bool { return toolkit.IsOfFlux(a.Object.Key()) }
	p.assumptions = slices.DeleteFunc(slices.Clone(p.on.Assumptions(p.after)), isOfFlux)
}
