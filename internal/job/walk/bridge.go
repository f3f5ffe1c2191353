package walk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// bridge connects parents with their children.
//
// A parent delivers its children's objects to the cluster that stands for Argo CD's own, but the embedded Argo CD has a
// separate API server. The bridge does what sharing one API server would do: a child starts once its parent has
// delivered its object, the child's status shows on that object, and deleting that object deletes the child.
func (env *environment) bridge(ctx context.Context, pr *phaseRun) error {
	inCluster := env.destinations[apps.InCluster.Server]
	if inCluster == nil || pr.phase == delivery.Resync {
		return nil
	}

	for _, parent := range slices.Clone(pr.appRuns) {
		if err := env.startChildren(ctx, pr, parent); err != nil {
			return err
		}
	}

	if err := env.removePruned(ctx, pr, inCluster); err != nil {
		return err
	}

	if !env.awaitsChildren {
		return nil
	}
	return pr.mirrorStatuses(ctx, inCluster)
}

// startChildren starts the children whose objects a parent has newly delivered.
func (env *environment) startChildren(ctx context.Context, pr *phaseRun, parent *appRun) error {
	if parent.member == nil || parent.removed || parent.record.Reconciler == nil {
		return nil
	}

	delivered := pr.filter(func(ar *appRun) bool {
		return ar.parent == parent.app && !ar.hasStarted() && parent.hasSynced(ar.Holder)
	})
	if len(delivered) == 0 {
		return nil
	}

	if env.awaitsChildren {
		if err := env.checkpoint(ctx, pr, parent.app); err != nil {
			return err
		}
	}
	return env.startApps(ctx, pr, delivered)
}

// hasSynced reports whether Argo CD calls one of the Application's objects Synced.
func (ar *appRun) hasSynced(key object.Key) bool {
	isSynced := func(r delivery.Resource) bool { return r.Key() == key && r.Sync == "Synced" }
	return slices.ContainsFunc(ar.record.Reconciler.Resources, isSynced)
}

// childStatus is what a parent can see of a child.
type childStatus struct{ health, sync, operation string }

// mirrorStatuses writes each child's status on the object that its parent has delivered.
func (pr *phaseRun) mirrorStatuses(ctx context.Context, inCluster *destination) error {
	now, err := inCluster.stage.Now(ctx)
	if err != nil {
		return err
	}

	for _, o := range now.List(apps.Group, "Application") {
		key := object.KeyOf(o)
		status, known := pr.statusOfChild(key)
		if !known || status.isShownOn(o) {
			continue
		}

		pr.generation++
		if err := inCluster.stage.Patch(ctx, now, key, status.patch()); err != nil {
			return err
		}
	}

	return nil
}

// statusOfChild is the status of the child that an object stands for. A child that does not take part in the walk
// counts as healthy. known is false for one that takes part and has no status yet.
func (pr *phaseRun) statusOfChild(holder object.Key) (status childStatus, known bool) {
	ar := pr.find(func(ar *appRun) bool { return ar.Holder == holder && ar.parent != nil && ar.destination != nil })

	switch {
	case ar == nil:
		return childStatus{health: "Healthy", sync: "Synced", operation: "Succeeded"}, true
	case ar.record == nil || ar.record.Reconciler == nil:
		return childStatus{}, false
	case ar.isHalted():
		return childStatus{health: "Progressing", sync: ar.status().Sync, operation: "Running"}, true
	}
	return childStatus{health: ar.status().Health, sync: ar.status().Sync, operation: "Succeeded"}, true
}

func (s childStatus) isShownOn(o *object.Object) bool {
	return object.String(o, "status", "health", "status") == s.health &&
		object.String(o, "status", "sync", "status") == s.sync
}

func (s childStatus) patch() []byte {
	const format = `{"status": {"health": {"status": %q}, "sync": {"status": %q}, "operationState": {"phase": %q}}}`
	return fmt.Appendf(nil, format, s.health, s.sync, s.operation)
}
