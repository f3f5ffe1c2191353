package stage

import (
	"context"
	"fmt"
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

// readiness is the cluster at the moment when all was first seen to be ready.
type readiness struct {
	*snapshot.Snapshot
	at time.Time
}

// awaitSteady waits until running containers have stayed up, or have a cause, or the phase's time is over.
func (s *Stage) awaitSteady(ctx context.Context, ready readiness, records []*delivery.Record) (*snapshot.Snapshot, error) {
	for ready.HasPodIn(corev1.PodRunning) {
		if err := s.watchSteadiness(ctx, ready, records); err != nil {
			return nil, err
		}

		now, err := s.awaitAll(ctx, records...)
		if err != nil {
			return nil, err
		}

		restarts := restartsIn(now, records, s.abandoned)
		hasLasted := func(f finding.Finding) bool { return f.Patience == rules.NoLonger }
		if s.deadline.HasPassed() || slices.ContainsFunc(restarts, hasLasted) {
			return now, nil
		}

		ready = readiness{now, time.Now()}
		if len(restarts) == 0 {
			break
		}
	}

	for _, record := range records {
		record.BeforeSoak = nil
	}
	return ready.Snapshot, nil
}

// watchSteadiness returns once a container has restarted, or all have stayed up and their liveness probes pass.
func (s *Stage) watchSteadiness(ctx context.Context, ready readiness, records []*delivery.Record) error {
	end := ready.at.Add(max(steadiness, diagnose.UntilProbed(ready.Snapshot)))

	for seen := int32(0); ; {
		now, restarted, err := s.watchRestarts(ctx, ready.Snapshot, records, end, s.abandoned)
		if err != nil || restarted {
			return err
		}

		failures, next := diagnose.LivenessFailures(now)
		if failures <= seen || s.deadline.HasPassed() {
			return nil
		}
		seen = failures
		end = time.Now().Add(next)
	}
}

// soak watches until its time is over, or a container has restarted.
func (s *Stage) soak(ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record) error {
	if slices.ContainsFunc(records, (*delivery.Record).Halted) {
		s.skip(delivery.Soak, records[0])
		return nil
	}

	start := time.Now()
	_, restarted, err := s.watchRestarts(ctx, now, records, start.Add(s.due.Soak), nil)
	if err != nil {
		return err
	}

	message := fmt.Sprintf("no container restarted in %s", s.due.Soak)
	if restarted {
		message = "a container restarted"
	}
	s.note(records[0], start, delivery.Check{Name: delivery.Soak, Outcome: outcomeOf(!restarted), Message: message})
	return nil
}

// watchRestarts reports whether a container restarts before the end. Those of the excepted workloads do not count.
// The records keep the cluster as it was at the start, for the rule that reports restarts.
func (s *Stage) watchRestarts(
	ctx context.Context, start *snapshot.Snapshot, records []*delivery.Record,
	end time.Time, except map[object.Key]bool,
) (now *snapshot.Snapshot, restarted bool, err error) {
	for _, record := range records {
		record.BeforeSoak = start
	}

	for {
		if now, err = s.Next(ctx, max(0, time.Until(end))); err != nil {
			return nil, false, err
		}

		restarted = len(restartsIn(now, records, except)) > 0
		if restarted || time.Now().After(end) {
			return now, restarted, nil
		}
	}
}

func restartsIn(
	now *snapshot.Snapshot, records []*delivery.Record, except map[object.Key]bool,
) (found []finding.Finding) {
	for _, record := range records {
		found = append(found, rules.Restarted(rules.NewView(record, now, rules.NoLab{}))...)
	}
	return slices.DeleteFunc(found, func(f finding.Finding) bool { return except[f.Object.Key()] })
}
