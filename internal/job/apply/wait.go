package apply

import (
	"context"
	"fmt"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// await ends when all is ready, when a cause has lasted, or at the time-out.
func (r *applier) await(ctx context.Context) error {
	if !r.applied {
		return nil
	}

	deadline := &cluster.Deadline{Timeout: r.Timeout}
	deadline.Restart()

	outcome, err := cluster.Poll{Look: r.lookAgain, Deadline: deadline, EndsAtFirstCause: true}.Run(ctx)
	if outcome.TimedOut {
		r.gaps = append(r.gaps, fmt.Sprintf("the wait ended after %s; what is not ready may yet become so", r.Timeout))
	}
	return err
}

// lookAgain reads the cluster and checks it. It polls: a watch of every kind would ask more of the cluster, and of the
// identity.
func (r *applier) lookAgain(ctx context.Context, round int) (_ *snapshot.Snapshot, pending []diagnose.Wait, _ error) {
	select {
	case <-time.After(pauseBefore(round)):
	case <-ctx.Done():
		return nil, nil, context.Cause(ctx)
	}

	now, err := r.look(ctx, r.record.Facts)
	if err != nil {
		return nil, nil, err
	}
	for _, job := range now.List("batch", "Job") {
		r.jobs.Note(job)
	}

	r.record.After = now
	r.findings = rules.Check(r.record, rules.NoLab{})
	if finding.Verdict(r.findings) == finding.Pass || len(r.record.Refusals) > 0 {
		return now, nil, nil
	}

	for _, f := range r.findings {
		pending = append(pending, diagnose.WaitFor(f, now))
	}
	return now, pending, nil
}

// pauseBefore doubles from 0.2 seconds up to 3.
func pauseBefore(round int) time.Duration {
	if round == 0 {
		return 0
	}
	return min(100*time.Millisecond<<min(round, 5), 3*time.Second)
}
