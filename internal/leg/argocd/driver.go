package argocd

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// driver takes one Application through whatever Argo CD would do with it, a step at a time, and records what comes of
// that.
type driver struct {
	hub   *argo.Hub
	stage *stage.Stage
	name  string

	// place puts Argo CD's render into the record. It is nil if the record has the render already.
	place func(render argo.Render)
	// inSet is true for one of a walk's Applications. Others change its cluster, so it may get several attempts in a
	// phase, and the walk decides when to go past a failed sync. It may also leave its syncs to a person.
	inSet bool
	// rendersAgain is true if a new API on the cluster can change the render.
	rendersAgain bool
	// compared is what Argo CD found at its last comparison. caughtUpWith is the cluster then, if it had seen all of
	// it.
	compared     argo.State
	caughtUpWith *snapshot.Snapshot

	progress
}

// progress is how far one phase has got.
type progress struct {
	record *delivery.Record
	// refreshesHard is true if the first comparison must not use a cached render.
	refreshesHard bool

	// state is what Argo CD said last, and seen is the cluster at that moment.
	state argo.State
	seen  *snapshot.Snapshot
	// outcome is that of this phase's last sync, if there was one.
	outcome         *v1alpha1.OperationState
	attempts, heals int
}

// mostHeals ends the self-heals of one phase. Two Applications that own one object would go on for ever.
const mostHeals = 2

func (d *driver) begin(record *delivery.Record, refreshesHard bool) {
	d.progress = progress{record: record, refreshesHard: refreshesHard, state: d.state, seen: d.seen}
}

// deliver plays a whole phase of an Application that has its cluster to itself.
func (d *driver) deliver(ctx context.Context, record *delivery.Record, refreshesHard bool) error {
	d.begin(record, refreshesHard)
	return d.attempt(ctx)
}

func hasFailed(outcome *v1alpha1.OperationState) bool {
	return outcome != nil && outcome.Phase.Completed() && !outcome.Phase.Successful()
}

// attempt has Argo CD compare, and then do what it would: sync, go on with a sync that waits, retry one that failed,
// or heal.
func (d *driver) attempt(ctx context.Context) error {
	isFirst := d.attempts == 0
	wasHalted := d.record.Halted()
	d.attempts++

	if err := d.compare(ctx, isFirst && d.refreshesHard); err != nil {
		return err
	}

	isDue, only, err := d.requestSync(ctx, wasHalted)
	if err != nil {
		return err
	}

	// Where several Applications share the cluster, all have compared before any writes.
	now, err := d.stage.AwaitOthers(ctx, d.record)
	if err != nil {
		return err
	}

	if !isDue && d.isCurrent(now) {
		d.seen = now
		return d.recordStatus(ctx)
	}

	if isDue {
		if !isFirst {
			d.forgetLastSync()
		}
		if err := d.syncWithRetries(ctx, only); err != nil {
			return err
		}
	}

	if !d.inSet && hasFailed(d.outcome) && len(d.record.Refusals) > 0 {
		return d.goOn(ctx)
	}
	return d.recordOnceCaughtUp(ctx)
}

// isCurrent reports whether the last comparison still holds, if no sync follows it.
func (d *driver) isCurrent(now *snapshot.Snapshot) bool {
	if d.inSet {
		return !d.lagsBehind(now)
	}

	// In any other phase a staged Secret may let pods start.
	return d.record.Phase == delivery.Resync || d.record.RenderError != ""
}

func (d *driver) compare(ctx context.Context, hard bool) (err error) {
	// In a set, the walk has just read the cluster, and nobody writes until all have compared.
	if !d.inSet {
		if _, err := d.stage.Now(ctx); err != nil {
			return err
		}
	}

	d.state, err = d.refresh(ctx, hard)
	if err != nil {
		return err
	}
	return d.readRender(ctx)
}

// requestSync reports whether a sync is due, and asks for it unless Argo CD has. only is a part to sync.
func (d *driver) requestSync(ctx context.Context, wasHalted bool) (isDue bool, only []syncResource, _ error) {
	app := d.state.App
	status := app.Status.Sync.Status

	isResync := d.record.Phase == delivery.Resync
	awaitsPerson := wasHalted || (d.outcome == nil && !isResync && status == v1alpha1.SyncStatusCodeOutOfSync)
	mayHeal := (isResync || d.inSet) && d.heals < mostHeals && app.Spec.SyncPolicy.Automated.GetSelfHeal()

	switch {
	case d.record.RenderError != "" || status == v1alpha1.SyncStatusCodeUnknown || wouldPruneAll(app):
		return false, nil, nil

	case app.Operation != nil:
		return true, nil, nil

	case d.inSet && awaitsPerson:
		return true, nil, d.hub.Sync(ctx, d.name, nil)

	case mayHeal && len(outOfSync(app)) > 0:
		d.heals++
		only = outOfSync(app)
		return true, only, d.hub.Sync(ctx, d.name, only)

	case isResync && d.outcome == nil:
		// Without self-heal they wait for the next sync, whatever commit or person starts that.
		if only = outOfSyncWhere(app, d.isRenderedAnew); len(only) > 0 {
			return true, only, d.hub.Sync(ctx, d.name, only)
		}
	}
	return false, nil, nil
}

// isRenderedAnew reports whether this phase's render of a resource differs from the last.
func (d *driver) isRenderedAnew(r v1alpha1.ResourceStatus) bool {
	key := placed(d.record, Ref(r.Group, r.Version, r.Kind, r.Namespace, r.Name)).Key()
	now, _ := d.record.Item(key)
	earlier, _ := d.record.Previous.Item(key)
	return !reflect.DeepEqual(now.Object, earlier.Object)
}

func (d *driver) forgetLastSync() {
	d.record.Refusals = nil
	d.record.Stalls = nil
	d.record.Reconciler = nil
}

// wouldPruneAll reports whether Argo CD has declined to prune all that an Application has.
func wouldPruneAll(app *v1alpha1.Application) bool {
	return slices.ContainsFunc(app.Status.Conditions, func(c v1alpha1.ApplicationCondition) bool {
		return refusal.OfCondition(c.Message) == refusal.PrunesAll
	})
}

func outOfSync(app *v1alpha1.Application) []syncResource {
	return outOfSyncWhere(app, func(v1alpha1.ResourceStatus) bool { return true })
}

func outOfSyncWhere(app *v1alpha1.Application, counts func(v1alpha1.ResourceStatus) bool) (resources []syncResource) {
	for _, r := range app.Status.Resources {
		if r.Status == v1alpha1.SyncStatusCodeOutOfSync && !r.Hook && counts(r) {
			resources = append(resources, syncResource{Group: r.Group, Kind: r.Kind, Name: r.Name})
		}
	}
	return resources
}

func (d *driver) recordOnceCaughtUp(ctx context.Context) (err error) {
	if d.state, d.seen, err = d.catchUp(ctx); err != nil {
		return err
	}

	if d.rendersAgain {
		if err := d.readRender(ctx); err != nil {
			return err
		}
	}
	return d.recordStatus(ctx)
}

// patience is how long Argo CD gets to notice a change.
const patience = 10 * time.Second

// catchUp returns the cluster once it has settled, and Argo CD's view once its cache holds that very state.
func (d *driver) catchUp(ctx context.Context) (argo.State, *snapshot.Snapshot, error) {
	for pause := time.Millisecond; ; pause *= 2 {
		now, err := d.stage.Await(ctx, d.record)
		if err != nil {
			return argo.State{}, nil, err
		}

		state, err := d.refresh(ctx, false)
		if err != nil {
			return state, now, err
		}

		stale, lags := d.staleIn(state, now)
		if !lags {
			d.caughtUpWith = now
			return state, now, nil
		}

		if pause > patience {
			d.record.GaveUp = append(d.record.GaveUp, fmt.Sprintf("Argo CD to see the latest state of %s", stale))
			return state, now, nil
		}

		select {
		case <-time.After(pause): // Argo CD tells nobody when an event has reached its cache
		case <-ctx.Done():
			return state, now, context.Cause(ctx)
		}
	}
}

// lagsBehind reports whether what Argo CD said last is of an older cluster than now.
func (d *driver) lagsBehind(now *snapshot.Snapshot) bool {
	_, lags := d.staleIn(d.state, now)
	return lags && d.record.RenderError == ""
}

// staleIn finds an object of which Argo CD's cache has another version than the cluster.
func (d *driver) staleIn(state argo.State, now *snapshot.Snapshot) (_ object.Key, found bool) {
	for _, cached := range state.Resources {
		version := ""
		if live := now.Get(cached.Key); live != nil {
			version = live.GetResourceVersion()
		}

		// Argo CD does not pair a hook with its live object.
		item, _ := d.record.Item(cached.Key)
		isUnpaired := cached.ResourceVersion == "" && item.Role != delivery.Ordinary

		if cached.ResourceVersion != version && !isUnpaired {
			return cached.Key, true
		}
	}
	return object.Key{}, false
}
