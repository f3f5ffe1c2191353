package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// steadiness is how long containers must stay up. One without a probe is ready for a moment after each crash.
const steadiness = 5 * time.Second

// Steady watches whether the real containers of some deliveries stay up.
type Steady struct {
	Records []*delivery.Record
	// Abandoned holds the workloads whose restarts do not count.
	Abandoned map[object.Key]bool
	Deadline  *Deadline
	// Next returns the cluster a moment later, and at the latest after the limit.
	Next func(ctx context.Context, limit time.Duration) (*snapshot.Snapshot, error)
	// Await returns the cluster once all is ready or has a cause.
	Await func(context.Context) (*snapshot.Snapshot, error)
}

// Run waits until running containers have stayed up, or have a cause, or the deadline has passed. It starts from the
// cluster as it was when all was first seen to be ready.
func (s Steady) Run(ctx context.Context, ready *snapshot.Snapshot, since time.Time) (*snapshot.Snapshot, error) {
	isRunning := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning }

	for slices.ContainsFunc(s.pods(ready), isRunning) {
		if err := s.watch(ctx, ready, since); err != nil {
			return nil, err
		}

		now, err := s.Await(ctx)
		if err != nil {
			return nil, err
		}

		restarts := s.restartsIn(now)
		hasLasted := func(f finding.Finding) bool { return f.Patience == rules.NoLonger }
		if s.Deadline.HasPassed() || slices.ContainsFunc(restarts, hasLasted) {
			return now, nil
		}

		ready = now
		since = time.Now()
		if len(restarts) == 0 {
			break
		}
	}

	for _, record := range s.Records {
		record.BeforeSoak = nil
	}
	return ready, nil
}

// watch returns once a container has restarted, or all have stayed up and their liveness probes pass.
func (s Steady) watch(ctx context.Context, ready *snapshot.Snapshot, since time.Time) error {
	end := since.Add(max(steadiness, diagnose.UntilProbed(s.pods(ready))))

	for seen := int32(0); ; {
		now, restarted, err := s.WatchRestarts(ctx, ready, end)
		if err != nil || restarted {
			return err
		}

		failures, next := diagnose.LivenessFailures(now, s.pods(now))
		if failures <= seen || s.Deadline.HasPassed() {
			return nil
		}
		seen = failures
		end = time.Now().Add(next)
	}
}

// WatchRestarts reports whether a container restarts before the end. The records keep the cluster as it was at the
// start, for the rule that reports restarts.
func (s Steady) WatchRestarts(
	ctx context.Context, start *snapshot.Snapshot, end time.Time,
) (now *snapshot.Snapshot, restarted bool, err error) {
	for _, record := range s.Records {
		record.BeforeSoak = start
	}

	for {
		if now, err = s.Next(ctx, max(0, time.Until(end))); err != nil {
			return nil, false, err
		}

		restarted = len(s.restartsIn(now)) > 0
		if restarted || time.Now().After(end) {
			return now, restarted, nil
		}
	}
}

func (s Steady) restartsIn(now *snapshot.Snapshot) (found []finding.Finding) {
	for _, record := range s.Records {
		found = append(found, rules.Restarted(rules.NewView(record, now, rules.NoLab{}))...)
	}
	return slices.DeleteFunc(found, func(f finding.Finding) bool { return s.Abandoned[f.Object.Key()] })
}

func (s Steady) pods(now *snapshot.Snapshot) (all []*corev1.Pod) {
	for _, record := range s.Records {
		for _, key := range record.Keys(delivery.Ordinary) {
			if now.Has(key) && !now.Others[key] {
				all = append(all, now.Pods(now.Get(key))...)
			}
		}
	}
	return all
}
