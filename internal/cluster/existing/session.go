package existing

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// Session is one leg's use of a real cluster.
type Session struct {
	cluster *Cluster
	// access leads through the proxy.
	access child.Access
	// release tells the provider that the session has ended.
	release func()
	proxy   *proxy
	checks  argo.HealthChecks

	standIns cluster.StandIns
	// stoodIn holds the stand-ins that have been tried.
	stoodIn  map[string]bool
	logs     *read.Logs
	pressure *read.Pressure
	// crashes holds, by its Job, each pod that was last seen to have crashed.
	crashes map[types.UID]*corev1.Pod
	// life is cancelled, with the cause, if the cluster stops answering.
	life context.Context
	fail context.CancelCauseFunc

	mu sync.Mutex
	// before is the cluster at the start of the session. It is nil while an earlier run's objects are removed.
	before *snapshot.Snapshot
	// ours is true for each object that has been recognized as ours. An explicit false marks one that must stay.
	ours map[types.UID]bool
	// actors holds those of our workloads that have had permissions at any time.
	actors map[object.Ref]workload.Actor
	// progress rises whenever the fingerprint of our objects changes.
	progress    int64
	fingerprint string
	// latest is the last snapshot. It is up to date as long as the cache returns the channel in moved.
	latest *snapshot.Snapshot
	moved  <-chan struct{}
}

// Open starts a session, after it has removed what an earlier run has left. It calls release when the session has
// ended, or cannot start.
func (c *Cluster) Open(ctx context.Context, release func()) (cluster.Cluster, error) {
	session, err := c.open(ctx)
	if err != nil {
		release()
		return nil, err
	}

	session.release = release
	return session, nil
}

func (c *Cluster) open(ctx context.Context) (*Session, error) {
	if c.used != nil {
		if _, err := c.used.cleanUp(ctx); err != nil {
			return nil, err
		}
		c.used = nil
	}

	if left := c.lease.read().Entries; len(left) > 0 {
		c.say("Removing what an earlier run has left on the cluster.")
		if _, err := c.newSession().cleanUp(ctx); err != nil {
			return nil, err
		}
	}

	s := c.newSession()
	before, err := c.cache.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	s.before = before

	s.life, s.fail = context.WithCancelCause(c.life)
	if s.proxy, s.access, err = openProxy(s); err != nil {
		return nil, err
	}

	// Through the proxy, so that the stand-ins are removed with the rest.
	s.standIns.Client = dynamic.NewForConfigOrDie(s.access.RESTConfig())
	return s, nil
}

func (c *Cluster) newSession() *Session {
	return &Session{
		cluster:  c,
		ours:     map[types.UID]bool{},
		actors:   map[object.Ref]workload.Actor{},
		stoodIn:  map[string]bool{},
		crashes:  map[types.UID]*corev1.Pod{},
		logs:     read.NewLogs(c.typed),
		pressure: read.NewPressure(c.typed),
	}
}

// Close stops the proxy and removes all that is ours, even if ctx has ended. It returns the leftovers: new objects
// that our pods may have created, but that nothing proves to be theirs. Those stay on the cluster.
func (s *Session) Close(ctx context.Context) (leftovers []object.Ref, _ error) {
	defer s.release()

	s.proxy.close()
	defer s.fail(nil)

	if lost := context.Cause(s.cluster.life); lost != nil {
		return nil, lost
	}
	if s.cluster.Throwaway {
		s.cluster.used = s
		return nil, nil
	}

	if ctx.Err() != nil {
		s.cluster.say("Removing what this run has created on the cluster.")
	}
	return s.cleanUp(context.WithoutCancel(ctx))
}

// Installer leads through the proxy.
func (s *Session) Installer() child.Access { return s.access }

// Observer leads through the proxy too, so that what the user's command creates is removed.
func (s *Session) Observer() child.Access { return s.access }

// Guard returns a context that ends, with the cause, if the cluster or its Lease is lost.
func (s *Session) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(s.life, func() { cancel(context.Cause(s.life)) })
	return ctx, func() { stop(); cancel(nil) }
}

// Explain replaces an error by its cause, if the cluster was lost or ctx has ended.
func (s *Session) Explain(ctx context.Context, err error) error {
	if err == nil || (s.life.Err() == nil && ctx.Err() == nil) {
		return err
	}
	if s.life.Err() != nil {
		return context.Cause(s.life)
	}
	return context.Cause(ctx)
}

// UseChecks sets the health checks that Argo CD has in addition to its built-in ones.
func (s *Session) UseChecks(checks argo.HealthChecks) { s.checks = checks }

// Progress counts the changes of our objects up to the last snapshot.
func (s *Session) Progress() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.progress
}

// pollInterval spaces the snapshots of a cluster that never stands still.
const pollInterval = 100 * time.Millisecond

// Now reads the cluster as it is.
func (s *Session) Now(ctx context.Context) (*snapshot.Snapshot, error) { return s.Next(ctx, 0) }

// Next reads the cluster once one of our objects has changed, or patience has run out.
func (s *Session) Next(ctx context.Context, patience time.Duration) (*snapshot.Snapshot, error) {
	before := s.Progress()
	timeout := time.After(patience)

	for {
		now, moved, err := s.look(ctx)

		// A write that the proxy could not deliver must not end as a finding.
		err = errors.Join(err, context.Cause(s.life))
		if err != nil || patience == 0 || s.Progress() > before {
			return now, s.Explain(ctx, err)
		}

		select {
		case <-moved:
		case <-timeout:
			return now, nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}

		time.Sleep(min(pollInterval, patience))
	}
}

// look returns the current snapshot, and a channel that is closed at the cluster's next change.
func (s *Session) look(ctx context.Context) (*snapshot.Snapshot, <-chan struct{}, error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	moved := s.cluster.cache.Moved()
	if moved == s.moved {
		return s.latest, moved, nil
	}

	whole, err := s.cluster.cache.Snapshot(ctx)
	if err != nil {
		return nil, nil, err
	}

	s.recognize(whole)
	now := s.view(whole)
	s.keepCrashes(ctx, now)
	read.ReadHealth(now, s.checks)
	now.Pressure = s.pressure.Sample(ctx, now)
	if s.proxy != nil {
		read.AddWarnings(now, s.proxy.warnings.All())
	}
	if err := read.AskForPods(ctx, s.cluster.typed, now); err != nil {
		return nil, nil, fmt.Errorf("reading the context %s: %w", s.cluster.Name, err)
	}

	if fingerprint := now.Fingerprint(); fingerprint != s.fingerprint {
		s.fingerprint = fingerprint
		s.progress++
	}

	s.latest = now
	s.moved = moved
	return now, moved, nil
}

// view returns the cluster as the diagnosis needs it: without Helm's release records and other people's events, and
// with those of our Jobs that their TTL has removed, and the last pod of each that has failed.
func (s *Session) view(whole *snapshot.Snapshot) *snapshot.Snapshot {
	var objects []*object.Object
	others := map[object.Key]bool{}
	for _, key := range whole.Keys() {
		o := whole.Get(key)
		isOthersEvent := key.Kind == "Event" && !s.ours[o.GetUID()]
		if !read.IsReleaseRecord(o) && !isOthersEvent {
			objects = append(objects, o)
			others[key] = !s.ours[o.GetUID()]
		}
	}

	for _, job := range s.cluster.cache.Expired() {
		if s.ours[job.GetUID()] && !whole.Has(object.KeyOf(job)) && !s.proxy.hasDeleted(job) {
			objects = append(objects, job)
		}
	}

	for _, o := range objects {
		if pod := s.lastPodOf(o, whole); pod != nil {
			objects = append(objects, pod)
		}
	}

	now := snapshot.New(whole.Kinds, objects)
	now.Unread = whole.Unread
	now.Others = others
	now.GaveUp = whole.GaveUp

	for _, actor := range s.actors {
		actor.Running = now.Unready(actor.Owner.Key()) == ""
		now.Actors = append(now.Actors, actor)
	}

	slices.SortFunc(now.Actors, func(a, b workload.Actor) int { return a.Owner.Key().Compare(b.Owner.Key()) })
	return now
}
