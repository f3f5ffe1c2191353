package leg

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// retries is how often Argo CD tries an automated sync again.
const retries = 5

// mayPass matches the refusals that a retry can get past, once pods have started or discovery has caught up.
var mayPass = regexp.MustCompile(
	`failed calling webhook|could not find|failed to discover|no matches for kind|serviceaccount "[^"]+" not found|has been modified`,
)

// sync takes an Application that has just been compared through whatever Argo CD would do next.
func (s *synced) sync(ctx context.Context, record *delivery.Record, state argo.State) (err error) {
	markExcluded(record, state.App)
	var only []v1alpha1.SyncOperationResource
	if state.App.Operation == nil && record.Phase == delivery.Resync &&
		state.App.Spec.SyncPolicy.Automated.GetSelfHeal() {
		only = outOfSync(state.App)
		if len(only) > 0 {
			if err := s.Hub.Sync(ctx, s.name, only); err != nil {
				return err
			}
		}
	}

	var outcome *v1alpha1.OperationState
	if state.App.Operation != nil || len(only) > 0 {
		if outcome, err = s.operateWithRetries(ctx, record, only); err != nil {
			return err
		}
	}

	failed := outcome != nil && outcome.Phase.Completed() && !outcome.Phase.Successful()
	if failed {
		record.Argo = &delivery.Argo{Failed: true}
	}

	if failed && len(record.Refusals) > 0 {
		if err := s.goOn(ctx, record); err != nil {
			return err
		}
	}

	// Without a sync the cluster has not moved since Argo CD last caught up with it.
	if outcome != nil || record.Phase != delivery.Resync {
		if state, _, err = s.catchUp(ctx, record); err != nil {
			return err
		}
	}

	return s.recordStatus(ctx, record, state, outcome)
}

func (s *synced) operateWithRetries(
	ctx context.Context,
	record *delivery.Record,
	only []v1alpha1.SyncOperationResource,
) (*v1alpha1.OperationState, error) {
	staging := record.Refusals
	stalls := record.Stalls
	var earlier []delivery.Refusal
	for attempt := 0; ; attempt++ {
		record.Refusals = slices.Clone(staging)
		record.Stalls = stalls
		outcome, err := s.operate(ctx, record)
		if err != nil {
			return nil, err
		}

		refusals := record.Refusals[len(staging):]
		hopeless := len(refusals) > 0 &&
			!slices.ContainsFunc(refusals, func(r delivery.Refusal) bool { return mayPass.MatchString(r.Message) })
		if !outcome.Phase.Failed() || hopeless || attempt == retries || (attempt > 0 && len(refusals) == len(earlier)) {
			for _, refusal := range earlier {
				if !record.Refused(refusal.Object.Key()) && failedWebhook.MatchString(refusal.Message) {
					refusal.Passing = true
					record.Refusals = append(record.Refusals, refusal)
				}
			}
			return outcome, nil
		}

		earlier = slices.Clone(refusals)
		if _, _, err := s.catchUp(ctx, record); err != nil {
			return nil, err
		}
		if err := s.Hub.Sync(ctx, s.name, only); err != nil {
			return nil, err
		}
	}
}

var failedWebhook = regexp.MustCompile(`failed calling webhook`)

// operate steps a sync until it ends, or until it stands still although Argo CD has seen all that the cluster holds.
func (s *synced) operate(ctx context.Context, record *delivery.Record) (*v1alpha1.OperationState, error) {
	type standing struct {
		message  string
		running  int
		progress int64
	}

	var last standing
	var seen, caughtUp *snapshot.Snapshot
	for {
		state, err := argo.StepCall.Do(ctx, s.Hub.Process, s.name)
		if err != nil {
			return nil, err
		}

		outcome := state.App.Status.OperationState
		if outcome == nil {
			continue // that pass had been waiting since an earlier sync
		}

		running, err := readResults(record, outcome)
		if err != nil || outcome.Phase.Completed() {
			noteFailedHooks(record, seen)
			return outcome, err
		}

		if seen, err = s.stage.await(ctx, record); err != nil {
			return nil, err
		}

		now := standing{outcome.Message, len(running), s.stage.observer.Progress()}
		switch {
		case now != last:
			last = now
			caughtUp = nil
		case caughtUp == nil:
			if _, caughtUp, err = s.catchUp(ctx, record); err != nil {
				return nil, err
			}
		default:
			record.Stalls = append(record.Stalls, delivery.Stall{Waiting: running, Snapshot: caughtUp})
			return outcome, nil
		}
	}
}

// noteFailedHooks keeps the cluster as it last was with each hook that has failed, as Argo CD may delete that.
func noteFailedHooks(record *delivery.Record, seen *snapshot.Snapshot) {
	if failed := slices.DeleteFunc(record.Keys(delivery.Hook), func(key object.Key) bool {
		return seen == nil || !seen.Has(key) || seen.Others[key] || !snapshot.Failed(seen.Get(key))
	}); len(failed) > 0 {
		record.Stalls = append(record.Stalls, delivery.Stall{Waiting: failed, Snapshot: seen})
	}
}

// readResults records what a sync has had refused, and returns what it waits for.
func readResults(record *delivery.Record, outcome *v1alpha1.OperationState) (running []object.Key, err error) {
	if outcome.Phase.Failed() && isOutage(outcome.Message) {
		return nil, errors.New("the embedded Argo CD could not sync: " + outcome.Message)
	}
	if outcome.SyncResult == nil {
		return nil, nil
	}

	for _, result := range outcome.SyncResult.Resources {
		ref := refIn(record, result.Group, result.Version, result.Kind, result.Namespace, result.Name)
		if result.Status == common.ResultCodeSyncFailed || strings.Contains(result.Message, delivery.NotOurs) {
			record.Refuse(ref, result.Message)
		} else if result.HookPhase == common.OperationRunning {
			running = append(running, ref.Key())
		}
	}
	return running, nil
}

// goOn syncs what a sync never got to, so that its causes show as well. It tries again while that gets further,
// and once regardless, because a resource that comes with its CRD can lose the race against discovery.
func (s *synced) goOn(ctx context.Context, record *delivery.Record) error {
	original := len(record.Refusals)
	stalls := record.Stalls
	// Such a sync runs no hooks, so what it waits for says nothing of their order.
	defer func() { record.Stalls = stalls }()
	for try, left := 0, 0; ; try++ {
		if err := s.terminate(ctx); err != nil {
			return err
		}

		now, err := s.stage.await(ctx, record)
		if err != nil {
			return err
		}

		refusals := record.Refusals
		record.Refusals = slices.Concat(
			refusals[:original],
			slices.DeleteFunc(slices.Clone(refusals[original:]), func(r delivery.Refusal) bool {
				return now.Kinds[r.Object.Key().GroupKind()].Custom && mayPass.MatchString(r.Message)
			}),
		)
		var rest []v1alpha1.SyncOperationResource
		for _, key := range record.Keys(delivery.Ordinary) {
			if (!now.Has(key) || now.Others[key]) && !record.Refused(key) {
				rest = append(
					rest,
					v1alpha1.SyncOperationResource{
						Group:     key.Group,
						Kind:      key.Kind,
						Name:      key.Name,
						Namespace: key.Namespace,
					},
				)
			}
		}

		if len(rest) == 0 || (try > 1 && len(rest) >= left) {
			record.Refusals = refusals
			return nil
		}

		left = len(rest)
		if err := s.Hub.Sync(ctx, s.name, rest); err != nil {
			return err
		}
		if _, err := s.operate(ctx, record); err != nil {
			return err
		}
	}
}

// terminate ends a sync that is under way, as `argocd app terminate-op` does.
func (s *synced) terminate(ctx context.Context) error {
	app, err := s.Hub.Applications.Get(ctx, s.name, metav1.GetOptions{})
	if err != nil || app.Operation == nil {
		return err
	}

	for running := true; running; {
		if err := s.Hub.Change(ctx, s.name, func(app *v1alpha1.Application) {
			if outcome := app.Status.OperationState; outcome != nil && !outcome.Phase.Completed() {
				outcome.Phase = common.OperationTerminating
			} else {
				app.Operation = nil
				running = false
			}
		}); err != nil || !running {
			return err
		}

		if _, err := argo.StepCall.Do(ctx, s.Hub.Process, s.name); err != nil {
			return err
		}
	}
	return nil
}

// catchUp returns the cluster once it is quiet, and Argo CD's view once its cache holds that very state.
func (s *synced) catchUp(ctx context.Context, record *delivery.Record) (argo.State, *snapshot.Snapshot, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		now, err := s.stage.await(ctx, record)
		if err != nil {
			return argo.State{}, nil, err
		}

		state, err := argo.RefreshCall.Do(ctx, s.Hub.Process, argo.Refresh{Name: s.name})
		if err != nil {
			return state, now, err
		}

		behind := slices.IndexFunc(state.Resources, func(r argo.Resource) bool { return lags(r, now, record) })
		if behind < 0 {
			return state, now, nil
		}

		if pause > patience {
			record.GaveUp = append(
				record.GaveUp,
				fmt.Sprintf("Argo CD to see the latest state of %s", state.Resources[behind].Key),
			)
			return state, now, nil
		}

		select {
		case <-time.After(pause): // Argo CD tells nobody when an event has reached its cache
		case <-ctx.Done():
			return state, now, context.Cause(ctx)
		}
	}
}

func lags(resource argo.Resource, now *snapshot.Snapshot, record *delivery.Record) bool {
	live := now.Get(resource.Key)
	if live == nil {
		return resource.ResourceVersion != ""
	}
	if item, _ := record.Item(resource.Key); resource.ResourceVersion == "" && item.Role != delivery.Ordinary {
		return false
	}
	return live.GetResourceVersion() != resource.ResourceVersion
}

// markExcluded marks the objects that Argo CD's settings keep from it.
func markExcluded(record *delivery.Record, app *v1alpha1.Application) {
	for i, item := range record.Items {
		if item.Role == delivery.Ordinary && len(app.Status.Resources) > 0 && !manages(app, item.Key()) &&
			!slices.Contains(record.Staged, item.Ref()) {
			record.Items[i].Role = delivery.Ignored
		}
	}
}

func manages(app *v1alpha1.Application, key object.Key) bool {
	return slices.ContainsFunc(
		app.Status.Resources,
		func(r v1alpha1.ResourceStatus) bool { return r.Name == key.Name && r.Kind == key.Kind },
	)
}

func outOfSync(app *v1alpha1.Application) (resources []v1alpha1.SyncOperationResource) {
	for _, r := range app.Status.Resources {
		if r.Status == v1alpha1.SyncStatusCodeOutOfSync && !r.Hook {
			resources = append(resources, v1alpha1.SyncOperationResource{Group: r.Group, Kind: r.Kind, Name: r.Name})
		}
	}
	return resources
}
