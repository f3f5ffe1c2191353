package stage

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// steadiness is how long containers must stay up. One without a probe is ready for a moment after each crash.
const steadiness = 5 * time.Second

// awaitSteady waits until running containers have stayed up, or have a cause, or the phase's time is over.
func (s *Stage) awaitSteady(
	ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record,
) (*snapshot.Snapshot, error) {
	for now.HasPodIn(corev1.PodRunning) {
		restarted, err := s.watchRestarts(ctx, now, records, steadiness, s.abandoned)
		if err != nil {
			return nil, err
		}

		now, err = s.awaitAll(ctx, records...)
		if err != nil || s.deadline.HasPassed() {
			return now, err
		}

		if !restarted && !anyRestarted(now, records, s.abandoned) {
			break
		}
	}

	for _, record := range records {
		record.BeforeSoak = nil
	}
	return now, nil
}

// soak watches until its time is over, or a container has restarted.
func (s *Stage) soak(ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record) error {
	if slices.ContainsFunc(records, (*delivery.Record).Halted) {
		s.skip(delivery.Soak, records[0])
		return nil
	}

	start := time.Now()
	restarted, err := s.watchRestarts(ctx, now, records, s.due.Soak, nil)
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

// watchRestarts reports whether a container restarts within a time. Those of the excepted workloads do not count.
// The records keep the cluster as it was at the start, for the rule that reports restarts.
func (s *Stage) watchRestarts(
	ctx context.Context, start *snapshot.Snapshot, records []*delivery.Record,
	length time.Duration, except map[object.Key]bool,
) (restarted bool, _ error) {
	for _, record := range records {
		record.BeforeSoak = start
	}

	for end := time.Now().Add(length); time.Now().Before(end); {
		now, err := s.Next(ctx, time.Until(end))
		if err != nil {
			return false, err
		}
		if anyRestarted(now, records, except) {
			return true, nil
		}
	}
	return false, nil
}

func anyRestarted(now *snapshot.Snapshot, records []*delivery.Record, except map[object.Key]bool) bool {
	for _, record := range records {
		for _, f := range rules.Restarts.Run(rules.NewView(record, now, rules.NoLab{})) {
			if !except[f.Object.Key()] {
				return true
			}
		}
	}
	return false
}
