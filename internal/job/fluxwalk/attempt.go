package fluxwalk

import (
	"context"
	"reflect"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/leg/flux"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// This file reconciles one unit.

func (p *phase) attempt(ctx context.Context, r *unitRun) error {
	if r.IsRelease() && r.previous != nil && isAnotherRelease(r.previous, r) {
		if err := p.remove(ctx, r.previous); err != nil {
			return err
		}
		r.previous = nil
	}

	last := r.record
	r.record = p.newRecord(r, p.name)

	deliver := p.apply
	if r.IsRelease() {
		deliver = p.release
	}
	if err := deliver(ctx, r); err != nil {
		return err
	}
	if err := p.await(ctx, r.record); err != nil {
		return err
	}

	if last == nil {
		p.started++
		r.order = p.started
	} else {
		r.record.Before = last.Before
	}

	r.isApplied = r.record.RenderError == "" && len(r.record.Refusals) == 0
	if last == nil || r.isApplied || p.hasGained(r, last) {
		p.generation++
	}
	return p.finalize(ctx)
}

// hasGained reports whether an attempt has put more of a unit on the cluster than the one before.
func (p *phase) hasGained(r *unitRun, last *delivery.Record) bool {
	return slices.ContainsFunc(r.record.Items, func(item delivery.Item) bool {
		return p.now.Has(item.Key()) && !last.After.Has(item.Key())
	})
}

// isAnotherRelease reports whether Flux uninstalls a HelmRelease's release, and installs anew.
func isAnotherRelease(before, after *unitRun) bool {
	was := before.Release
	is := after.Release

	keepsName := object.String(after.Object, "spec", "upgrade", "chartNameChangeStrategy") == "InPlaceUpdate"
	return was.Name != is.Name || was.Namespace != is.Namespace || (was.Chart.Name != is.Chart.Name && !keepsName) ||
		before.HelmRelease.GetStorageNamespace() != after.HelmRelease.GetStorageNamespace()
}

func (p *phase) release(ctx context.Context, r *unitRun) error {
	if r.previous == nil || needsUpgrade(r.previous, r) {
		return flux.New(p.on).Deliver(ctx, r.record, r.plan.releases[r.Unit].Input)
	}

	flux.Keep(r.record)
	r.record.Stalls = r.previous.record.Stalls
	r.record.Reconciler = new(*r.previous.record.Reconciler)
	r.record.Reconciler.Resources = nil
	return nil
}

// needsUpgrade reports whether Flux would run Helm again. It does not notice a chart that changes under its version.
func needsUpgrade(before, after *unitRun) bool {
	was := before.HelmRelease.Spec
	is := after.HelmRelease.Spec

	hasFailed := before.record.RenderError != "" || len(before.record.Refusals) > 0
	return hasFailed || picksOtherChart(before.Unit, after.Unit) ||
		before.Release.Chart.Version != after.Release.Chart.Version ||
		!reflect.DeepEqual(before.Release.Values, after.Release.Values) ||
		!reflect.DeepEqual(was.PostRenderers, is.PostRenderers) ||
		!reflect.DeepEqual(was.CommonMetadata, is.CommonMetadata)
}

func (p *phase) apply(ctx context.Context, r *unitRun) error {
	if r.Kustomization.Spec.ServiceAccountName != "" && r.Parent == nil && r.previous == nil {
		if err := p.bootstrap(ctx, r); err != nil {
			return err
		}
	}

	k, err := flux.NewKustomization(p.on, r.Kustomization, r.record)
	if err != nil {
		return err
	}
	k.Take(r.Manifests, r.IsImplied)

	if p.isGoingPast() {
		err = k.ApplyEach(ctx)
	} else {
		err = k.Apply(ctx)
	}

	if err != nil || len(r.record.Refusals) > 0 || r.previous == nil || !r.Prunes() {
		return err
	}
	return k.Prune(ctx, p.stale(r.previous))
}

// bootstrap is what an administrator applies before Flux runs: the entry's accounts and their rights.
func (p *phase) bootstrap(ctx context.Context, r *unitRun) error {
	byAdministrator := r.Kustomization.DeepCopy()
	byAdministrator.Spec.ServiceAccountName = ""

	k, err := flux.NewKustomization(p.on, byAdministrator, p.newRecord(r, p.name))
	if err != nil {
		return err
	}

	isOther := func(m manifest.Manifest) bool {
		return m.Key().Group != rbacv1.GroupName && !m.Key().Is("", "ServiceAccount")
	}
	k.Take(slices.DeleteFunc(slices.Clone(r.Manifests), isOther), false)
	return k.ApplyEach(ctx)
}

// stale are the objects of an earlier run that the plan no longer has. One that has moved to another unit stays, as if
// that had won the race, of which a finding tells.
func (p *phase) stale(earlier *unitRun) (objects []*object.Object) {
	for _, item := range slices.Backward(earlier.record.Items) {
		placed := item.Key()
		guessed := keyIn(earlier.Unit, item.Manifest)

		isKept := p.name != delivery.Uninstall && len(p.plan.givers[placed])+len(p.plan.givers[guessed]) > 0
		if item.Delivered() && !isKept {
			objects = append(objects, item.Object)
		}
	}
	return objects
}

// finalize removes each unit whose object has been pruned.
func (p *phase) finalize(ctx context.Context) error {
	isPruned := func(r *unitRun) bool { return r.Parent != nil && !p.now.Has(r.Key()) && p.plan.Find(r.Key()) == nil }

	for i := slices.IndexFunc(p.existing, isPruned); i >= 0; i = slices.IndexFunc(p.existing, isPruned) {
		if err := p.remove(ctx, p.existing[i]); err != nil {
			return err
		}
	}
	return nil
}

// remove is what Flux does once a unit's object is deleted.
func (p *phase) remove(ctx context.Context, earlier *unitRun) (err error) {
	p.existing = slices.DeleteFunc(p.existing, func(r *unitRun) bool { return r == earlier })
	if !earlier.DeletesWhenRemoved() {
		return nil
	}

	r := &unitRun{Unit: earlier.Unit, plan: earlier.plan, previous: earlier}
	r.record = p.newRecord(r, delivery.Uninstall)
	p.removed = append(p.removed, r)

	if r.IsRelease() {
		err = flux.New(p.on).Remove(ctx, r.record, r.plan.releases[r.Unit].Input)
	} else {
		err = p.pruneAll(ctx, r)
	}
	if err != nil {
		return err
	}

	r.record.Phase = p.name // what a commit deletes is judged as an upgrade
	return p.await(ctx, r.record)
}

func (p *phase) pruneAll(ctx context.Context, r *unitRun) error {
	k, err := flux.NewKustomization(p.on, r.Kustomization, r.record)
	if err != nil {
		return err
	}

	r.record.Reconciler = nil
	return k.Prune(ctx, p.stale(r.previous))
}

// removeAll deletes each unit but the entry's, the last first.
func (p *phase) removeAll(ctx context.Context) error {
	byOrder := func(a, b *unitRun) int { return b.order - a.order }

	for _, r := range slices.SortedFunc(slices.Values(p.existing), byOrder) {
		if r.Parent == nil {
			continue
		}

		if err := p.board.Do(p.line(), r.Label+p.where, func() error { return p.remove(ctx, r) }); err != nil {
			return err
		}
	}

	for _, r := range p.removed {
		r.record.After = p.now
	}
	return nil
}

// resyncAll is the next interval of each unit that has been applied and that looks for drift.
func (p *phase) resyncAll(ctx context.Context) error {
	for _, r := range p.runs {
		if r.previous == nil || r.previous.record.Halted() {
			continue
		}
		if r.IsRelease() && !r.HelmRelease.GetDriftDetection().MustDetectChanges() {
			continue
		}

		if err := p.board.Do(p.line(), r.Label+p.where, func() error { return p.resync(ctx, r) }); err != nil {
			return err
		}
	}
	return nil
}

func (p *phase) resync(ctx context.Context, r *unitRun) (err error) {
	r.record = p.newRecord(r, delivery.Resync)
	r.order = r.previous.order

	if r.IsRelease() {
		err = flux.New(p.on).Deliver(ctx, r.record, r.plan.releases[r.Unit].Input)
	} else {
		err = p.reapply(ctx, r)
	}
	if err != nil {
		return err
	}

	r.status = r.previous.status
	if r.record.Reconciler.Sync != delivery.Synced {
		r.status.Sync = r.record.Reconciler.Sync
	}
	return p.await(ctx, r.record)
}

func (p *phase) reapply(ctx context.Context, r *unitRun) error {
	k, err := flux.NewKustomization(p.on, r.Kustomization, r.record)
	if err != nil {
		return err
	}
	return k.Resync(ctx)
}
