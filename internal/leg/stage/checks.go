package stage

import (
	"context"
	"fmt"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
)

// Checks are what the user asks for beside the delivery.
type Checks struct {
	// Exec is a command for the shell.
	Exec     string
	HelmTest bool
	Soak     time.Duration
}

// In returns the checks that a phase has. An install that only prepares another phase gets the command alone, because
// it may need that to become ready.
func (c Checks) In(phase delivery.Phase, isBase bool) Checks {
	switch {
	case !startsContainers(phase):
		return Checks{}
	case isBase || phase == delivery.Rollback || phase == delivery.Takeover:
		return Checks{Exec: c.Exec}
	}
	return c
}

func startsContainers(phase delivery.Phase) bool {
	return phase != delivery.Resync && phase != delivery.Uninstall
}

func (s *Stage) hasChecks(phase delivery.Phase) bool {
	return s.due.Exec != "" || (s.Setting.Cluster.RunsContainers && startsContainers(phase))
}

func (s *Stage) checkTurn(ctx context.Context, turn Turn, record *delivery.Record) (err error) {
	tester, canTest := turn.Installer.(Tester)
	runsTests := canTest && s.due.HelmTest

	if s.hasChecks(turn.Phase) {
		var test func() error
		if runsTests {
			test = func() error { return s.test(ctx, tester, record, turn.Input) }
		}

		if err := s.check(ctx, []*delivery.Record{record}, test); err != nil {
			return err
		}
		if record.After, err = s.Await(ctx, record); err != nil {
			return err
		}
	}

	bringsChart := turn.Phase == delivery.Install || turn.Phase == delivery.Upgrade
	if canTest && !runsTests && bringsChart && !record.Halted() {
		record.TestRefusals, err = tester.TryTests(ctx, record)
	}
	return err
}

// Check runs the command, lets real containers prove steady, and soaks, as far as these are due. It returns the
// phase's checks.
func (s *Stage) Check(ctx context.Context, records ...*delivery.Record) ([]delivery.Check, error) {
	if !s.hasChecks(records[0].Phase) {
		return s.done, nil
	}

	err := s.check(ctx, records, nil)
	return s.done, err
}

// check runs the checks that are due. test, if there is one, runs while the containers prove steady.
func (s *Stage) check(ctx context.Context, records []*delivery.Record, test func() error) error {
	defer func() { s.due = Checks{} }()

	if err := s.execIfDue(ctx, records); err != nil {
		return err
	}

	now, err := s.awaitAll(ctx, records...)
	if err != nil {
		return err
	}
	readySince := time.Now()

	if test != nil {
		if err := test(); err != nil {
			return err
		}
	}

	if s.Setting.Cluster.RunsContainers {
		if now, err = s.steady(records).Run(ctx, now, readySince); err != nil {
			return err
		}
	}
	if s.due.Soak > 0 {
		return s.soak(ctx, now, records)
	}
	return nil
}

func (s *Stage) test(ctx context.Context, tester Tester, record *delivery.Record, input *Input) (err error) {
	if record.Halted() {
		s.skip(delivery.HelmTest, record)
		return nil
	}

	start := time.Now()
	s.deadline.Restart()
	if record.Tests, err = tester.Test(ctx, record, input); err != nil {
		return err
	}

	s.note(record, start, delivery.Check{
		Name:    delivery.HelmTest,
		Outcome: outcomeOf(!record.Tests.Halted()),
		Message: fmt.Sprintf("test hooks: %d", len(record.Tests.Items)),
	})
	return nil
}

func outcomeOf(passed bool) delivery.CheckOutcome {
	if passed {
		return delivery.CheckPassed
	}
	return delivery.CheckFailed
}

func (s *Stage) skip(name delivery.CheckName, record *delivery.Record) {
	s.done = append(s.done, delivery.Check{
		Name:    name,
		Leg:     record.Leg,
		Phase:   record.Phase,
		Outcome: delivery.CheckSkipped,
		Message: "the delivery did not finish",
	})
}

// note records a check that began at start. The time that it took does not count against the phase.
func (s *Stage) note(record *delivery.Record, start time.Time, check delivery.Check) {
	check.Leg = record.Leg
	check.Phase = record.Phase
	check.Seconds = time.Since(start).Round(time.Millisecond).Seconds()

	s.done = append(s.done, check)
	s.deadline.Restart()
}
