package cluster

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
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

		if s.Deadline.HasPassed() {
			return now, nil
		}

		// The watch goes on for the others, so that one run shows every cause.
		restarts := s.restartsIn(now)
		s.giveUpOnLasting(now)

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

func (s Steady) restartsOf(record *delivery.Record, now *snapshot.Snapshot) []rules.Restart {
	return slices.DeleteFunc(rules.Restarted(rules.NewView(record, now, rules.NoLab{})), func(r rules.Restart) bool {
		return s.Abandoned[r.Workload] || slices.Contains(record.Unsteady, r.Container)
	})
}

func (s Steady) restartsIn(now *snapshot.Snapshot) (all []rules.Restart) {
	for _, record := range s.Records {
		all = append(all, s.restartsOf(record, now)...)
	}
	return all
}

func (s Steady) giveUpOnLasting(now *snapshot.Snapshot) {
	for _, record := range s.Records {
		for _, restart := range s.restartsOf(record, now) {
			if restart.HasLasted {
				record.Unsteady = append(record.Unsteady, restart.Container)
			}
		}
	}
}

// pods lists those that are still watched.
func (s Steady) pods(now *snapshot.Snapshot) (all []*corev1.Pod) {
	for _, record := range s.Records {
		isGivenUp := func(pod *corev1.Pod) bool {
			return slices.ContainsFunc(record.Unsteady, func(c snapshot.Container) bool { return c.Pod == pod.UID })
		}

		for _, key := range record.Keys(delivery.Ordinary) {
			if now.Has(key) && !now.Others[key] && !s.Abandoned[key] {
				all = append(all, slices.DeleteFunc(now.Pods(now.Get(key)), isGivenUp)...)
			}
		}
	}
	return all
}
