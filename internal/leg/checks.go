package leg

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Checks are what the user asks for beside the delivery.
type Checks struct {
	// Exec is a command for the shell.
	Exec     string
	HelmTest bool
	Soak     time.Duration
}

// In returns those that a phase has. An install that only prepares another phase gets the command alone,
// because it may need that to become ready.
func (c Checks) In(phase delivery.Phase, base bool) Checks {
	switch {
	case phase == delivery.Resync || phase == delivery.Uninstall:
		return Checks{}
	case base || phase == delivery.Rollback || phase == delivery.Takeover:
		return Checks{Exec: c.Exec}
	}
	return c
}

// Begin starts a phase: its checks are due, and on a real cluster its time starts to run. release may be empty.
func (s *Stage) Begin(phase delivery.Phase, checks Checks, release string) {
	s.due = checks
	s.done = nil
	s.release = release
	s.deadline = time.Now().Add(s.timeout)
	if s.loan != nil && phase != delivery.Resync {
		clear(s.abandoned)
	}
}

// isDelivered reports whether each of the releases' own objects has reached the cluster.
func isDelivered(now *snapshot.Snapshot, records []*delivery.Record) bool {
	return !slices.ContainsFunc(records, func(record *delivery.Record) bool {
		keys := record.Keys(delivery.Ordinary)
		return record.Items == nil ||
			slices.ContainsFunc(keys, func(key object.Key) bool { return !now.Has(key) || record.Refused(key) })
	})
}

// execIfStuck runs the user's command before its turn if a workload is not ready, as that may be waiting for it.
func (s *Stage) execIfStuck(
	ctx context.Context,
	now *snapshot.Snapshot,
	records []*delivery.Record,
) (ran bool, _ error) {
	if s.due.Exec == "" || !isDelivered(now, records) {
		return false, nil
	}

	for _, record := range records {
		for _, key := range record.Keys(delivery.Ordinary) {
			if _, makesPods := workload.TemplatePath(key.GroupKind()); makesPods && now.Unready(key) != "" {
				return true, s.exec(ctx, record)
			}
		}
	}
	return false, nil
}

func (s *Stage) hasChecks(record *delivery.Record) bool {
	return s.due.Exec != "" || (s.loan != nil && record.Phase != delivery.Resync && record.Phase != delivery.Uninstall)
}

// Check runs the command, lets real containers prove steady, and soaks, as far as these are due. It returns the phase's
// checks.
func (s *Stage) Check(ctx context.Context, records ...*delivery.Record) ([]delivery.Check, error) {
	if !s.hasChecks(records[0]) {
		return s.done, nil
	}

	now, err := s.Now(ctx)
	if err == nil && s.due.Exec != "" {
		if isDelivered(now, records) {
			err = s.exec(ctx, records[0])
		} else {
			s.skip(delivery.Exec, records[0])
		}
	}

	if err == nil {
		now, err = s.settle(ctx, records...)
	}
	if err == nil && s.loan != nil {
		now, err = s.steady(ctx, now, records)
	}
	if err == nil && s.due.Soak > 0 {
		err = s.soak(ctx, now, records)
	}

	s.due.Exec = ""
	s.due.Soak = 0
	return s.done, err
}

func (s *Stage) skip(name delivery.CheckName, record *delivery.Record) {
	s.done = append(
		s.done,
		delivery.Check{
			Name:    name,
			Leg:     record.Leg,
			Phase:   record.Phase,
			Outcome: delivery.CheckSkipped,
			Message: "the delivery did not finish",
		},
	)
}

// note records a check that began at start.
func (s *Stage) note(
	name delivery.CheckName,
	record *delivery.Record,
	start time.Time,
	passed bool,
	message string,
) *delivery.Check {
	check := delivery.Check{
		Name:    name,
		Leg:     record.Leg,
		Phase:   record.Phase,
		Outcome: delivery.CheckFailed,
		Message: message,
		Seconds: time.Since(start).Round(time.Millisecond).Seconds(),
	}
	if passed {
		check.Outcome = delivery.CheckPassed
	}
	s.done = append(s.done, check)
	s.deadline = time.Now().Add(s.timeout)
	return &s.done[len(s.done)-1]
}

// soak watches until its time is over, or a container has restarted.
func (s *Stage) soak(ctx context.Context, now *snapshot.Snapshot, records []*delivery.Record) error {
	if slices.ContainsFunc(records, (*delivery.Record).Halted) {
		s.skip(delivery.Soak, records[0])
		return nil
	}

	start := time.Now()
	restarted, err := s.watch(ctx, now, records, s.due.Soak, nil)
	if restarted {
		s.note(delivery.Soak, records[0], start, false, "a container restarted")
	} else if err == nil {
		s.note(delivery.Soak, records[0], start, true, fmt.Sprintf("no container restarted in %s", s.due.Soak))
	}
	return err
}

// watch reports whether a container restarts within a time, but for those of some workloads. The records then keep the
// cluster as it was before.
func (s *Stage) watch(
	ctx context.Context,
	now *snapshot.Snapshot,
	records []*delivery.Record,
	length time.Duration,
	but map[object.Key]bool,
) (restarted bool, err error) {
	for _, record := range records {
		record.Soaked = now
	}

	for end := time.Now().Add(length); time.Now().Before(end); {
		if now, err = s.observer.Take(
			ctx,
			embedded.Wait{Patience: time.Until(end), After: s.observer.Progress()},
		); err != nil {
			return false, err
		}
		if anyRestarted(now, records, but) {
			return true, nil
		}
	}
	return false, nil
}

func anyRestarted(now *snapshot.Snapshot, records []*delivery.Record, but map[object.Key]bool) bool {
	return slices.ContainsFunc(records, func(record *delivery.Record) bool {
		return slices.ContainsFunc(
			diagnose.Restarts(record, now),
			func(f finding.Finding) bool { return !but[f.Object.Key()] },
		)
	})
}

// steadiness is how long containers must stay up. One without a probe is ready for a moment after each crash.
const steadiness = 5 * time.Second

// steady waits until running containers have stayed up, or have a cause, or the phase's time is over.
func (s *Stage) steady(
	ctx context.Context,
	now *snapshot.Snapshot,
	records []*delivery.Record,
) (*snapshot.Snapshot, error) {
	for anyPodIs(now, corev1.PodRunning) {
		restarted, err := s.watch(ctx, now, records, steadiness, s.abandoned)
		if err == nil {
			now, err = s.settle(ctx, records...)
		}
		if err != nil || time.Now().After(s.deadline) {
			return now, err
		}
		if !restarted && !anyRestarted(now, records, s.abandoned) {
			break
		}
	}

	for _, record := range records {
		record.Soaked = nil
	}
	return now, nil
}

// test runs the chart's tests, if Helm has installed it.
func (s *Stage) test(ctx context.Context, record *delivery.Record, input *Input) (err error) {
	if record.Halted() {
		s.skip(delivery.HelmTest, record)
		return nil
	}

	start := time.Now()
	s.deadline = start.Add(s.timeout)
	record.Tests, err = NewHelm(s).Test(ctx, record, input)
	if err == nil {
		s.note(
			delivery.HelmTest,
			record,
			start,
			!record.Tests.Halted(),
			fmt.Sprintf("test hooks: %d", len(record.Tests.Items)),
		)
	}
	return err
}
