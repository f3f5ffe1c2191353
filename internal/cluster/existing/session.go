package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Session is one leg's use of a real cluster. Nothing is simulated or assumed there.
type Session struct {
	cluster *Cluster
	// access leads through the proxy.
	access child.Access
	// release tells the provider that the session has ended.
	release func()
	proxy   *proxy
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
	// progress rises whenever state, the fingerprint of our objects, changes.
	progress int64
	state    string
	latest   *snapshot.Snapshot
	moved    <-chan struct{}
}

// Open first removes what an earlier run has left. release is called when the session has ended, or cannot start.
func (c *Cluster) Open(ctx context.Context, release func()) (cluster.Cluster, error) {
	session, err := c.open(ctx)
	if err != nil {
		release()
		return nil, err
	}

	session.release = release
	return session, nil
}

func (c *Cluster) open(ctx context.Context) (l *Session, err error) {
	if left := c.lease.read().Entries; len(left) > 0 {
		c.say("Removing what an earlier run has left on the cluster.")
		if _, err := c.newSession().cleanUp(ctx); err != nil {
			return nil, err
		}
	}

	l = c.newSession()
	if l.before, err = c.cache.Snapshot(ctx); err != nil {
		return nil, err
	}

	l.life, l.fail = context.WithCancelCause(c.life)
	l.proxy, l.access, err = openProxy(l)
	return l, err
}

func (c *Cluster) newSession() *Session {
	return &Session{cluster: c, ours: map[types.UID]bool{}, actors: map[object.Ref]workload.Actor{}}
}

// Close shuts the proxy, and removes all that is ours, even if ctx has ended. It lists what has appeared that our
// pods may have made, but that nothing shows to be theirs. That stays.
func (l *Session) Close(ctx context.Context) (leftovers []object.Ref, _ error) {
	defer l.release()

	l.proxy.shut()
	defer l.fail(nil)
	if lost := context.Cause(l.cluster.life); lost != nil {
		return nil, lost
	}
	if ctx.Err() != nil {
		l.cluster.say("Removing what this run has created on the cluster.")
	}
	return l.cleanUp(context.WithoutCancel(ctx))
}

// Installer leads through the proxy.
func (l *Session) Installer() child.Access { return l.access }

// Observer leads through the proxy too, so that what the user's command creates is removed.
func (l *Session) Observer() child.Access { return l.access }

// Guard returns a context that ends, with the cause, if the cluster or its Lease is lost.
func (l *Session) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(l.life, func() { cancel(context.Cause(l.life)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Explain replaces an error by the loss that is its cause.
func (l *Session) Explain(ctx context.Context, err error) error {
	if err == nil || (l.life.Err() == nil && ctx.Err() == nil) {
		return err
	}
	if l.life.Err() != nil {
		return context.Cause(l.life)
	}
	return context.Cause(ctx)
}

// UseChecks gives the health checks that Argo CD has beside its own.
func (l *Session) UseChecks(checks argo.HealthChecks) { l.checks = checks }

// Progress counts the changes of our objects up to the last snapshot.
func (l *Session) Progress() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.progress
}

// pollInterval spaces the snapshots of a cluster that never stands still.
const pollInterval = 100 * time.Millisecond

// Now reads the cluster as it is.
func (l *Session) Now(ctx context.Context) (*snapshot.Snapshot, error) { return l.Next(ctx, 0) }

// Next reads the cluster once one of our objects has changed, or patience has run out.
func (l *Session) Next(ctx context.Context, patience time.Duration) (*snapshot.Snapshot, error) {
	before := l.Progress()

	for over := time.After(patience); ; time.Sleep(min(pollInterval, patience)) {
		now, moved, err := l.look(ctx)

		// A write that the proxy could not deliver must not end as a finding.
		err = errors.Join(err, context.Cause(l.life))
		if err != nil || patience == 0 || l.Progress() > before {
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

func (l *Session) look(ctx context.Context) (*snapshot.Snapshot, <-chan struct{}, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	moved := l.cluster.cache.Moved()
	if moved == l.moved {
		return l.latest, moved, nil
	}

	whole, err := l.cluster.cache.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}

	l.recognize(whole)
	now := l.view(whole)
	read.ReadHealth(now, l.checks)
	if err := read.AskForPods(ctx, l.cluster.typed, now); err != nil {
		return nil, nil, fmt.Errorf("reading the context %s: %w", l.cluster.Name, err)
	}

	if state := now.Fingerprint(); state != l.state {
		l.state = state
		l.progress = l.progress + 1
	}

	l.latest = now
	l.moved = moved
	return now, moved, nil
}

// view is a cluster as a diagnosis takes it: without other people's events, and with the Jobs of ours that have
// expired.
func (l *Session) view(whole *snapshot.Snapshot) *snapshot.Snapshot {
	var objects []*object.Object
	others := map[object.Key]bool{}
	for _, key := range whole.Keys() {
		if o := whole.Get(key); !read.IsReleaseRecord(o) && (l.ours[o.GetUID()] || key.Kind != "Event") {
			objects = append(objects, o)
			others[key] = !l.ours[o.GetUID()]
		}
	}

	for _, job := range l.cluster.cache.Expired() {
		if l.ours[job.GetUID()] && !whole.Has(object.KeyOf(job)) && !l.proxy.hasDeleted(job) {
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
