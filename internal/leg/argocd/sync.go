package argocd

import (
	"context"
	"errors"
	"slices"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

type syncResource = v1alpha1.SyncOperationResource

// retries is how often Argo CD tries an automated sync again.
const retries = 5

// syncWithRetries runs the sync that is due, and tries again for as long as that may get further.
func (d *driver) syncWithRetries(ctx context.Context, only []syncResource) (err error) {
	record := d.record
	ownRefusals := record.Refusals // of Secrets that were staged before the sync
	ownStalls := record.Stalls

	var earlier []delivery.Refusal
	for attempt := 0; ; attempt++ {
		record.Refusals = slices.Clone(ownRefusals)
		record.Stalls = ownStalls
		if d.outcome, err = d.runSync(ctx); err != nil {
			return err
		}

		refusals := record.Refusals[len(ownRefusals):]
		isHopeless := len(refusals) > 0 && !slices.ContainsFunc(refusals, delivery.Refusal.MayPass)
		gotNoFurther := attempt > 0 && len(refusals) == len(earlier)
		if !d.outcome.Phase.Failed() || isHopeless || gotNoFurther || attempt == retries {
			break
		}

		earlier = slices.Clone(refusals)
		if _, _, err := d.catchUp(ctx); err != nil {
			return err
		}
		if err := d.hub.Sync(ctx, d.name, only); err != nil {
			return err
		}
	}

	// That only a retry got past a webhook is worth a finding.
	for _, no := range earlier {
		if no.Reason == refusal.WebhookDown && !record.Refused(no.Object.Key()) {
			no.Passing = true
			record.Refusals = append(record.Refusals, no)
		}
	}

	// The waits before the status is recorded must know that nothing more will be delivered.
	if hasFailed(d.outcome) {
		record.Reconciler = &delivery.Reconciler{Failed: true}
	}
	return nil
}

// syncPosition tells whether a sync or its cluster has moved.
type syncPosition struct {
	message  string
	running  int
	progress int64
}

// runSync steps a sync until it ends, or until it stands still although Argo CD has seen all that the cluster holds.
func (d *driver) runSync(ctx context.Context) (*v1alpha1.OperationState, error) {
	var last syncPosition
	var seen, caughtUp *snapshot.Snapshot

	for {
		state, err := argo.StepCall.Do(ctx, d.hub.Process, d.name)
		if err != nil {
			return nil, err
		}

		outcome := state.App.Status.OperationState
		if outcome == nil {
			continue // that pass had been waiting since an earlier sync
		}

		running, err := readResults(d.record, outcome)
		if err != nil || outcome.Phase.Completed() {
			noteFailedHooks(d.record, seen)
			return outcome, err
		}

		if seen, err = d.stage.Await(ctx, d.record); err != nil {
			return nil, err
		}

		position := syncPosition{outcome.Message, len(running), d.stage.Progress()}
		switch {
		case position != last:
			last = position
			caughtUp = nil
			if err := d.cacheCRDDiffs(ctx, seen); err != nil {
				return nil, err
			}
		case caughtUp == nil:
			if _, caughtUp, err = d.catchUp(ctx); err != nil {
				return nil, err
			}
		default:
			d.record.Stalls = append(d.record.Stalls, delivery.Stall{Waiting: running, Snapshot: caughtUp})
			return outcome, nil
		}
	}
}

// noteFailedHooks keeps the cluster as it last was with each hook that has failed, as Argo CD may delete such a hook.
func noteFailedHooks(record *delivery.Record, seen *snapshot.Snapshot) {
	if seen == nil {
		return
	}

	var failed []object.Key
	for _, key := range record.Keys(delivery.Hook) {
		if seen.Has(key) && !seen.Others[key] && snapshot.Failed(seen.Get(key)) {
			failed = append(failed, key)
		}
	}

	if len(failed) > 0 {
		record.Stalls = append(record.Stalls, delivery.Stall{Waiting: failed, Snapshot: seen})
	}
}

// readResults records what a sync has had refused, and returns what it waits for.
func readResults(record *delivery.Record, outcome *v1alpha1.OperationState) (running []object.Key, _ error) {
	if outcome.Phase.Failed() && refusal.IsOutageText(outcome.Message) {
		return nil, errors.New("the embedded Argo CD could not sync: " + outcome.Message)
	}
	if outcome.SyncResult == nil {
		return nil, nil
	}

	for _, result := range outcome.SyncResult.Resources {
		ref := placed(record, Ref(result.Group, result.Version, result.Kind, result.Namespace, result.Name))

		// Argo CD has no failed status for a hook that it could not delete.
		if result.Status == common.ResultCodeSyncFailed || refusal.IsNotOurs(result.Message) {
			record.Refuse(ref, refusal.FromText(result.Message))
		} else if result.HookPhase == common.OperationRunning {
			running = append(running, ref.Key())
		}
	}
	return running, nil
}

// goOn gives up a sync that has failed or waits for ever, and syncs what that never got to, so that those objects'
// causes show as well.
func (d *driver) goOn(ctx context.Context) error {
	// Such a sync runs no hooks, so what it waits for says nothing of their order.
	stalls := d.record.Stalls
	err := d.syncRest(ctx)
	d.record.Stalls = stalls

	if err != nil {
		return err
	}
	return d.recordOnceCaughtUp(ctx)
}

// syncRest tries again while that gets further, and once regardless: a resource that comes with its CRD can lose the
// race against discovery.
func (d *driver) syncRest(ctx context.Context) error {
	record := d.record
	original := len(record.Refusals)

	left := 0
	for try := 0; ; try++ {
		if err := d.terminate(ctx); err != nil {
			return err
		}

		now, err := d.stage.Await(ctx, record)
		if err != nil {
			return err
		}

		all := record.Refusals
		lostRace := func(no delivery.Refusal) bool { return now.Kinds[no.Object.Key().GroupKind()].Custom && no.MayPass() }
		record.Refusals = slices.Concat(all[:original], slices.DeleteFunc(slices.Clone(all[original:]), lostRace))

		rest := neverTried(record, now)
		if len(rest) == 0 || (try > 1 && len(rest) >= left) {
			record.Refusals = all
			return nil
		}
		left = len(rest)

		if err := d.hub.Sync(ctx, d.name, rest); err != nil {
			return err
		}
		if _, err := d.runSync(ctx); err != nil {
			return err
		}
	}
}

func neverTried(record *delivery.Record, now *snapshot.Snapshot) (rest []syncResource) {
	for _, key := range record.Keys(delivery.Ordinary) {
		if (!now.Has(key) || now.Others[key]) && !record.Refused(key) {
			rest = append(
				rest,
				syncResource{Group: key.Group, Kind: key.Kind, Name: key.Name, Namespace: key.Namespace},
			)
		}
	}
	return rest
}

// terminate ends a sync that is under way, as `argocd app terminate-op` does.
func (d *driver) terminate(ctx context.Context) error {
	app, err := d.hub.Applications.Get(ctx, d.name, metav1.GetOptions{})
	if err != nil || app.Operation == nil {
		return err
	}

	for {
		hasEnded := false
		err := d.hub.Change(ctx, d.name, func(app *v1alpha1.Application) {
			if outcome := app.Status.OperationState; outcome != nil && !outcome.Phase.Completed() {
				outcome.Phase = common.OperationTerminating
				return
			}

			app.Operation = nil
			hasEnded = true
		})
		if err != nil || hasEnded {
			return err
		}

		if _, err := argo.StepCall.Do(ctx, d.hub.Process, d.name); err != nil {
			return err
		}
	}
}
