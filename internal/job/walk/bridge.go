package walk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// A parent delivers its children to the cluster that stands for Argo CD's own, and the embedded Argo CD has an
// API server apart. The bridge does what sharing one would: a child starts once its parent has delivered it,
// its status shows on the parent's object, and deleting that object deletes it.

func (w *world) bridge(ctx context.Context, a *act) error {
	home := w.destinations[apps.InCluster.Server]
	if home == nil || a.phase == delivery.Resync {
		return nil
	}

	for _, parent := range slices.Clone(a.entries) {
		if parent.member == nil || parent.removed || parent.record.Reconciler == nil {
			continue
		}

		delivered := slices.DeleteFunc(slices.Clone(a.entries), func(e *entry) bool {
			return e.parent != parent.app || e.step > 0 ||
				!slices.ContainsFunc(parent.record.Reconciler.Resources, func(r delivery.Resource) bool {
					return r.Key() == e.Holder && r.Sync == "Synced"
				})
		})

		if len(delivered) > 0 {
			if w.awaitsChildren {
				if err := w.checkpoint(ctx, a, parent.app); err != nil {
					return err
				}
			}
			if err := w.startAll(ctx, a, delivered); err != nil {
				return err
			}
		}
	}

	if err := w.removePruned(ctx, a, home); err != nil || !w.awaitsChildren {
		return err
	}

	return w.mirror(ctx, a, home)
}

// mirror writes each child's status on its object. One that does not take part is shown as healthy.
func (w *world) mirror(ctx context.Context, a *act, home *destination) error {
	now, err := home.stage.Now(ctx)
	if err != nil {
		return err
	}

	for _, o := range now.List(apps.Group, "Application") {
		key := object.KeyOf(o)
		health := "Healthy"
		sync := "Synced"
		phase := "Succeeded"
		if i := slices.IndexFunc(
			a.entries,
			func(e *entry) bool { return e.Holder == key && e.parent != nil && e.at != nil },
		); i >= 0 {
			e := a.entries[i]
			if e.record == nil || e.record.Reconciler == nil {
				continue
			}

			health = e.status().Health
			sync = e.status().Sync
			if e.record.Halted() {
				health = "Progressing"
				phase = "Running"
			}
		}

		if object.String(o, "status", "health", "status") == health &&
			object.String(o, "status", "sync", "status") == sync {
			continue
		}

		a.epoch++
		status := fmt.Appendf(
			nil,
			`{"status": {"health": {"status": %q}, "sync": {"status": %q}, "operationState": {"phase": %q}}}`,
			health,
			sync,
			phase,
		)
		if err := home.stage.Patch(ctx, now, key, status); err != nil {
			return err
		}
	}

	return nil
}

// dropped lists the Applications that exist and that the act's plan lacks, in the order of their deletion.
func (w *world) dropped(a *act) (all []*entry) {
	for id, e := range w.there {
		if !slices.ContainsFunc(a.plan.apps, func(kept *app) bool { return kept.ID() == id }) {
			all = append(all, e)
		}
	}
	slices.SortFunc(all, func(x, y *entry) int {
		return cmp.Or(
			len(x.Lineage())-len(y.Lineage()),
			cmp.Compare(y.StartWave(), x.StartWave()),
			strings.Compare(x.ID(), y.ID()),
		)
	})
	return all
}

// removePruned deletes the children whose objects their parents have pruned.
func (w *world) removePruned(ctx context.Context, a *act, home *destination) error {
	for _, e := range w.dropped(a) {
		now, err := home.stage.Now(ctx)
		if err != nil {
			return err
		}
		if holder := now.Get(e.Holder); e.parent != nil && (holder == nil || holder.GetDeletionTimestamp() != nil) {
			if err := w.remove(ctx, a, e, e.CascadedDeletion()); err != nil {
				return err
			}
		}
	}
	return nil
}

// removeDropped deletes what the user or an ApplicationSet no longer has. An uninstall is `argocd app delete`,
// which takes the objects along; otherwise that needs Argo CD's finalizer.
func (w *world) removeDropped(ctx context.Context, a *act, line string) error {
	gone := slices.DeleteFunc(w.dropped(a), func(e *entry) bool {
		return e.parent != nil &&
			!slices.ContainsFunc(
				a.plan.Generators,
				func(set *apps.ApplicationSet) bool { return set.Name == e.SetName() },
			)
	})
	if len(gone) == 0 || a.phase == delivery.Resync {
		return nil
	}

	return w.board.Do(line, fmt.Sprintf("delete %d", len(gone)), func() error {
		for _, e := range gone {
			if err := w.remove(
				ctx,
				a,
				e,
				e.CascadedDeletion() || (a.phase == delivery.Uninstall && e.SetName() == ""),
			); err != nil {
				return err
			}
		}
		return nil
	})
}

func (w *world) remove(ctx context.Context, a *act, there *entry, cascade bool) error {
	if w.there[there.ID()] == nil {
		return nil
	}

	delete(w.there, there.ID())
	for _, child := range w.dropped(a) {
		if cascade && child.parent == there.app {
			if err := w.remove(ctx, a, child, child.CascadedDeletion()); err != nil {
				return err
			}
		}
	}

	e := &entry{app: there.app, member: there.member, removed: true}
	record, err := e.member.Begin(ctx, a.phase, argocd.Version{Namespace: e.Spec.Destination.Namespace})
	if err != nil {
		return err
	}

	e.record = record
	e.step = a.steps + 1
	e.record.Given = w.given(e.app)
	a.entries = append(a.entries, e)
	a.epoch = a.epoch + 1
	if err := w.release(ctx, append([]*apps.Node{e.Node}, e.Loops...)); err != nil {
		return err
	}

	return e.member.Remove(ctx, cascade)
}

// release takes Argo CD's finalizers off the objects that stand for Applications.
func (w *world) release(ctx context.Context, nodes []*apps.Node) error {
	home := w.destinations[apps.InCluster.Server]
	if home == nil {
		return nil
	}

	now, err := home.stage.Now(ctx)
	if err != nil {
		return err
	}

	holders := slices.Clone(now.List(apps.Group, "AppProject"))
	for _, n := range nodes {
		holders = append(holders, now.Get(n.Holder))
	}

	for _, o := range holders {
		if o != nil && len(o.GetFinalizers()) > 0 {
			err = errors.Join(
				err,
				home.stage.Patch(ctx, now, object.KeyOf(o), []byte(`{"metadata": {"finalizers": null}}`)),
			)
		}
	}
	return err
}
