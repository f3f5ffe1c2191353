package fluxwalk

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// This file says when Flux would start a unit, and when it would call it ready.

// hold is what a unit waits for.
type hold struct {
	// unit is nil unless it is another unit.
	unit *unitRun
	why  string
}

// heldBy says what keeps a unit from starting, or returns nil.
func (p *phase) heldBy(r *unitRun) *hold {
	if r.Parent == nil {
		return nil // a bootstrap has applied what it needs
	}
	if parent := p.runOf(r.Parent); !parent.isApplied {
		return &hold{unit: parent}
	}

	for _, on := range r.DependsOn() {
		if held := p.awaitUnit(on.Key); held != nil {
			return held
		}
	}

	for _, key := range r.Inputs {
		if !p.now.Has(key) && !slices.Contains(p.plan.Given, key) {
			return &hold{why: fmt.Sprintf("it waits for %s", key)}
		}
	}
	return nil
}

// awaitUnit is nil once a unit is ready. One that is not in the plan is taken to be so if the cluster has it.
func (p *phase) awaitUnit(key object.Key) *hold {
	u := p.plan.Set.Find(key)

	switch {
	case u == nil && p.plan.isGiven(key), u != nil && p.runOf(u).isReady:
		return nil
	case u == nil:
		return &hold{why: fmt.Sprintf("%s does not exist", key)}
	}
	return &hold{unit: p.runOf(u)}
}

// isGiven reports whether a unit that is not in the plan exists: in the facts, because it is left out, or as the
// bootstrap that the repository does not hold.
func (p *plan) isGiven(key object.Key) bool {
	isBootstrap := toolkit.IsKustomization(key) && key.Namespace == toolkit.Namespace && key.Name == toolkit.Namespace
	return slices.Contains(p.Given, key) || len(p.givers[key]) > 0 || (isBootstrap && p.Units[0].IsImplied)
}

// awaited says what keeps a unit that has been applied from being ready, or returns nil.
func (p *phase) awaited(r *unitRun) *hold {
	if r.record == nil {
		return nil
	}

	var keys []object.Key
	for _, check := range r.HealthChecks() {
		keys = append(keys, p.now.Kinds.Scoped(check.Key))
	}

	for _, stall := range r.record.Stalls {
		if !p.isMended(stall) {
			return &hold{why: fmt.Sprintf("Helm waits for %s", stall.Waiting[0])}
		}
	}

	for _, key := range r.record.Keys(delivery.Ordinary) {
		// Helm has waited for the others itself.
		if r.WaitsForAll() && key != r.Key() && (!r.IsRelease() || toolkit.IsUnit(key)) {
			keys = append(keys, key)
		}
	}

	for _, key := range keys {
		if held := p.awaitHealth(key); held != nil {
			return held
		}
	}
	return nil
}

// isMended reports whether what Helm has waited for in vain has become ready since. Flux would have had the other
// units at work during that wait.
func (p *phase) isMended(stall delivery.Stall) bool {
	return !slices.ContainsFunc(stall.Waiting, func(key object.Key) bool {
		return stall.Snapshot.Unready(key) == "" || p.now.Unready(key) != ""
	})
}

func (p *phase) awaitHealth(key object.Key) *hold {
	if toolkit.IsUnit(key) {
		return p.awaitUnit(key)
	}

	o := p.now.Get(key)
	why := ""

	switch {
	case o == nil:
		why = "it does not exist"
	case toolkit.IsOfFlux(key) || object.Has(o, "metadata", "annotations", assume.HealthyMark):
	case key.Is("batch", "Job"):
		why = p.now.Unready(key)
	default:
		why = snapshot.HelmWaitsFor(o) // Flux asks kstatus too
	}

	if why == "" {
		return nil
	}
	return &hold{why: fmt.Sprintf("it waits for %s: %s", key, why)}
}

func (p *phase) updateReadiness() {
	becomesReady := func(r *unitRun) bool { return r.isApplied && !r.isReady && p.awaited(r) == nil }

	for i := slices.IndexFunc(p.runs, becomesReady); i >= 0; i = slices.IndexFunc(p.runs, becomesReady) {
		p.runs[i].isReady = true
		p.generation++
	}
}

// settle notes what Flux would say of each unit for good. What is played after that only shows further causes.
func (p *phase) settle() {
	for _, r := range p.runs {
		r.status, r.stuck = p.statusOf(r)
		if r.record == nil {
			continue
		}

		r.record.Stalls = slices.DeleteFunc(slices.Clone(r.record.Stalls), p.isMended)
		r.record.Reconciler.Health = delivery.Healthy // the rules say why a unit is not
		if !r.isReady {
			r.interim = new(*r.record)
			r.interim.After = p.now
		}
	}

	p.settled = p.now
	p.generation++
}

func (p *phase) statusOf(r *unitRun) (_ delivery.Reconciler, stuck string) {
	state := func(sync, health string) delivery.Reconciler { return delivery.Reconciler{Sync: sync, Health: health} }

	switch held := p.heldBy(r); {
	case r.isApplied && r.record == nil:
		return state(delivery.Unknown, delivery.Unknown), ""
	case r.isReady:
		return state(delivery.Synced, delivery.Healthy), ""
	case r.isApplied:
		return state(delivery.Synced, delivery.Progressing), r.waitFor(p.awaited(r))
	case held != nil && r.record == nil:
		return state(delivery.OutOfSync, delivery.Missing), r.waitFor(held)
	}
	return state(delivery.OutOfSync, delivery.Degraded), "it cannot be applied"
}

// waitFor notes a hold. It returns why the unit waits, unless that is for another which has a reason of its own.
func (r *unitRun) waitFor(held *hold) string {
	r.waitsFor = held.unit

	if slices.Contains(r.awaitedRuns(), r) {
		return "it waits for " + held.unit.Label + ", which waits for it"
	}
	return held.why
}

// awaitedRuns lists the unit for which one waits, the one for which that waits, and so on.
func (r *unitRun) awaitedRuns() (chain []*unitRun) {
	for other := r.waitsFor; other != nil && !slices.Contains(chain, other); other = other.waitsFor {
		chain = append(chain, other)
	}
	return chain
}
