package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// await ends when all is ready and has stayed up, when a cause has lasted, or at the time-out.
func (r *applier) await(ctx context.Context) error {
	if !r.applied {
		return nil
	}

	deadline := &cluster.Deadline{Timeout: r.Timeout}
	deadline.Restart()

	var outcome cluster.Outcome
	poll := func(ctx context.Context) (_ *snapshot.Snapshot, err error) {
		if len(outcome.Pending) == 0 {
			outcome, err = cluster.Poll{Look: r.pending, Deadline: deadline, EndsAtFirstCause: true}.Run(ctx)
		}
		return outcome.Now, err
	}

	now, err := poll(ctx)
	if err == nil && finding.Verdict(r.findings) == finding.Pass {
		steady := cluster.Steady{Records: []*delivery.Record{r.record}, Deadline: deadline, Next: r.next, Await: poll}
		now, err = steady.Run(ctx, now, time.Now())
	}
	if err != nil {
		return err
	}

	r.record.After = now
	r.findings = rules.Check(r.record, rules.NoLab{})
	if outcome.TimedOut {
		r.gaps = append(r.gaps, fmt.Sprintf("the wait ended after %s; what is not ready may yet become so", r.Timeout))
	}
	return nil
}

// next reads the cluster after a pause. A watch of every kind would ask more of the cluster, and of the identity.
func (r *applier) next(ctx context.Context, pause time.Duration) (*snapshot.Snapshot, error) {
	select {
	case <-time.After(min(pause, longestPause)):
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}

	now, err := r.look(ctx, r.record.Facts)
	if err != nil {
		return nil, err
	}

	for _, job := range now.List("batch", "Job") {
		r.jobs.Note(job)
	}
	return now, nil
}

// pending lists why the render is not ready. Restarts are left to the watch for steadiness.
func (r *applier) pending(ctx context.Context, round int) (_ *snapshot.Snapshot, pending []diagnose.Wait, _ error) {
	now, err := r.next(ctx, pauseBefore(round))
	if err != nil {
		return nil, nil, err
	}

	record := *r.record
	record.After = now
	record.BeforeSoak = nil
	record.Unsteady = nil

	r.findings = rules.Check(&record, rules.NoLab{})
	if finding.Verdict(r.findings) == finding.Pass || len(record.Refusals) > 0 {
		return now, nil, nil
	}

	for _, f := range r.findings {
		pending = append(pending, diagnose.WaitFor(f, now))
	}
	return now, pending, nil
}

const longestPause = 3 * time.Second

// pauseBefore doubles from 0.2 seconds.
func pauseBefore(round int) time.Duration {
	if round == 0 {
		return 0
	}
	return 100 * time.Millisecond << min(round, 5)
}
