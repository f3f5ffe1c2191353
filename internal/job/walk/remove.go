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

// dropped lists the Applications that exist and that the phase's plan lacks. They are in the order of their deletion:
// parents before children, and later waves first.
func (env *environment) dropped(pr *phaseRun) (all []*appRun) {
	for id, ar := range env.existing {
		if !pr.plan.hasApp(id) {
			all = append(all, ar)
		}
	}

	slices.SortFunc(all, func(x, y *appRun) int {
		return cmp.Or(
			len(x.Lineage())-len(y.Lineage()),
			cmp.Compare(y.StartWave(), x.StartWave()),
			strings.Compare(x.ID(), y.ID()),
		)
	})
	return all
}

// removePruned deletes the children whose objects their parents have pruned.
func (env *environment) removePruned(ctx context.Context, pr *phaseRun, inCluster *destination) error {
	for _, ar := range env.dropped(pr) {
		now, err := inCluster.stage.Now(ctx)
		if err != nil {
			return err
		}

		holder := now.Get(ar.Holder)
		isPruned := holder == nil || holder.GetDeletionTimestamp() != nil
		if ar.parent == nil || !isPruned {
			continue
		}

		if err := env.remove(ctx, pr, ar, ar.CascadedDeletion()); err != nil {
			return err
		}
	}
	return nil
}

// removeDropped deletes the Applications that the user no longer gives, or an ApplicationSet no longer generates.
// An uninstall is `argocd app delete`, which deletes an Application's objects too. Any other deletion does so only
// if the Application has Argo CD's finalizer.
func (env *environment) removeDropped(ctx context.Context, pr *phaseRun) error {
	isLeftToParent := func(ar *appRun) bool { return ar.parent != nil && !pr.plan.hasApplicationSet(ar.SetName()) }
	gone := slices.DeleteFunc(env.dropped(pr), isLeftToParent)
	if len(gone) == 0 || pr.phase == delivery.Resync {
		return nil
	}

	return env.board.Do(pr.progressLine(), fmt.Sprintf("delete %d", len(gone)), func() error {
		for _, ar := range gone {
			isDeletedByUser := pr.phase == delivery.Uninstall && ar.SetName() == ""
			if err := env.remove(ctx, pr, ar, ar.CascadedDeletion() || isDeletedByUser); err != nil {
				return err
			}
		}
		return nil
	})
}

// remove deletes an Application, and records that in the phase. With cascade, its dropped children and its objects go
// too.
func (env *environment) remove(ctx context.Context, pr *phaseRun, existing *appRun, cascade bool) error {
	if env.existing[existing.ID()] == nil {
		return nil // it went with its parent
	}
	delete(env.existing, existing.ID())

	for _, other := range env.dropped(pr) {
		if !cascade || other.parent != existing.app {
			continue
		}
		if err := env.remove(ctx, pr, other, other.CascadedDeletion()); err != nil {
			return err
		}
	}

	ar := &appRun{app: existing.app, member: existing.member, removed: true}
	record, err := ar.member.Begin(ctx, pr.phase, argocd.Version{Namespace: ar.Spec.Destination.Namespace})
	if err != nil {
		return err
	}

	ar.record = record
	ar.record.Given = env.givenBy(ar.app)
	ar.step = pr.steps + 1
	pr.appRuns = append(pr.appRuns, ar)
	pr.generation++

	if err := env.removeFinalizers(ctx, append([]*apps.Node{ar.Node}, ar.Loops...)); err != nil {
		return err
	}
	return ar.member.Remove(ctx, cascade)
}

// removeFinalizers takes the finalizers off the objects that stand for some Applications, and off every AppProject.
// No Argo CD watches those objects, so nothing else would.
func (env *environment) removeFinalizers(ctx context.Context, nodes []*apps.Node) error {
	inCluster := env.destinations[apps.InCluster.Server]
	if inCluster == nil {
		return nil
	}

	now, err := inCluster.stage.Now(ctx)
	if err != nil {
		return err
	}

	objects := slices.Clone(now.List(apps.Group, "AppProject"))
	for _, n := range nodes {
		objects = append(objects, now.Get(n.Holder))
	}

	const patch = `{"metadata": {"finalizers": null}}`
	for _, o := range objects {
		if o != nil && len(o.GetFinalizers()) > 0 {
			err = errors.Join(err, inCluster.stage.Patch(ctx, now, object.KeyOf(o), []byte(patch)))
		}
	}
	return err
}
