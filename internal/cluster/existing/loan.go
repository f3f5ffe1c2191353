package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/cluster/observe"
	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Loan is one leg's use of a cluster.
type Loan struct {
	// Access leads through the gate.
	Access child.Access

	cluster *Cluster
	gate    *gate
	checks  argo.HealthChecks
	// life ends, with the cause, if the cluster stops answering.
	life context.Context
	fail context.CancelCauseFunc

	mu sync.Mutex
	// before is the cluster as it was lent. It is nil while an earlier run's objects are removed.
	before *snapshot.Snapshot
	// ours holds all that has been seen to be ours, and actors those of our workloads that have had permissions.
	ours   map[types.UID]bool
	actors map[object.Ref]workload.Actor
	// progress rises whenever state, the digest of our objects' versions, changes.
	progress int64
	state    string
	latest   *snapshot.Snapshot
	moved    <-chan struct{}
}

// Lend first removes what an earlier run has left.
func (c *Cluster) Lend(ctx context.Context) (l *Loan, err error) {
	if left := c.lease.read().Entries; len(left) > 0 {
		c.say("Removing what an earlier run has left on the cluster.")
		if _, err := c.newLoan().sweep(ctx); err != nil {
			return nil, err
		}
	}

	l = c.newLoan()
	if l.before, err = c.mirror.Snapshot(ctx); err != nil {
		return nil, err
	}

	l.life, l.fail = context.WithCancelCause(c.life)
	l.gate, l.Access, err = openGate(l)
	return l, err
}

func (c *Cluster) newLoan() *Loan {
	return &Loan{cluster: c, ours: map[types.UID]bool{}, actors: map[object.Ref]workload.Actor{}}
}

// Return shuts the gate, and removes all that is ours, even if ctx has ended. It lists what has appeared that our
// pods may have made, but that nothing shows to be theirs. That stays.
func (l *Loan) Return(ctx context.Context) (doubtful []object.Ref, _ error) {
	l.gate.shut()
	defer l.fail(nil)
	if lost := context.Cause(l.cluster.life); lost != nil {
		return nil, lost
	}
	if ctx.Err() != nil {
		l.cluster.say("Removing what this run has created on the cluster.")
	}
	return l.sweep(context.WithoutCancel(ctx))
}

// Throwaway reports whether the cluster was made for this run.
func (l *Loan) Throwaway() bool { return l.cluster.Throwaway }

// Guard returns a context that ends, with the cause, if the cluster or its Lease is lost.
func (l *Loan) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Explain replaces an error by the loss that is its cause.
func (l *Loan) Explain(ctx context.Context, err error) error {
	if err == nil || (l.life.Err() == nil && ctx.Err() == nil) {
		return err
	}
	if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	return context.Cause(ctx)
}

// UseChecks gives the health checks that Argo CD has beside its own.
func (l *Loan) UseChecks(checks argo.HealthChecks) { l.checks = checks }

// Progress counts the changes of our objects up to the last snapshot.
func (l *Loan) Progress() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

// glance spaces the snapshots of a cluster that never stands still.
const glance = 100 * time.Millisecond

// Take reads the cluster, once one of our objects has changed or the wait's patience has run out.
func (l *Loan) Take(ctx context.Context, wait embedded.Wait) (*snapshot.Snapshot, error) {
	for over := time.After(wait.Patience); ; time.Sleep(min(glance, wait.Patience)) {
		now, moved, err := l.look(ctx)
		// A write that the gate could not deliver must not end as a finding.
		err = errors.Join(err, context.Cause(l.life))
		if err != nil || wait.Patience == 0 || l.Progress() > wait.After {
			return now, l.Explain(ctx, err)
		}

		select {
		case <-moved:
		case <-over:
			return now, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (l *Loan) look(ctx context.Context) (*snapshot.Snapshot, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	moved := l.cluster.mirror.Moved()
	if moved == l.moved {
		return l.latest, moved, nil
	}

	whole, err := l.cluster.mirror.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}

	l.recognize(whole)
	now := l.view(whole)
	read.ReadHealth(now, l.checks)
	if err := observe.AskForPods(ctx, l.cluster.typed, now); err != nil {
		return nil, nil, fmt.Errorf("reading the context %s: %w", l.cluster.Name, err)
	}

	var versions []string
	for _, key := range now.Keys() {
		if !now.Others[key] && key.Kind != "Event" && key.Kind != "Lease" {
			versions = append(versions, now.Get(key).GetResourceVersion())
		}
	}

	if state := receipt.Digest(versions); state != l.state {
		l.state = state
		l.progress = l.progress + 1
	}

	l.latest = now
	l.moved = moved
	return now, moved, nil
}

// view is a cluster as a diagnosis takes it: without other people's events, and with the Jobs of ours that have
// expired.
func (l *Loan) view(whole *snapshot.Snapshot) *snapshot.Snapshot {
	var objects []*object.Object
	others := map[object.Key]bool{}
	for _, key := range whole.Keys() {
		if o := whole.Get(key); !read.IsReleaseRecord(o) && (l.ours[o.GetUID()] || key.Kind != "Event") {
			objects = append(objects, o)
			others[key] = !l.ours[o.GetUID()]
		}
	}

	for _, job := range l.cluster.mirror.Expired() {
		if l.ours[job.GetUID()] && !whole.Has(object.KeyOf(job)) && !l.gate.hasDeleted(job) {
			objects = append(objects, job)
		}
	}

	now := snapshot.New(whole.Kinds, objects)
	now.Unread = whole.Unread
	now.Others = others
	now.GaveUp = whole.GaveUp
	for _, actor := range l.actors {
		actor.Running = now.Unready(actor.Owner.Key()) == ""
		now.Actors = append(now.Actors, actor)
	}

	slices.SortFunc(now.Actors, func(a, b workload.Actor) int { return a.Owner.Key().Compare(b.Owner.Key()) })
	return now
}
