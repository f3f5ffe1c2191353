package apply

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// await ends when all is ready, when a cause has held, or at the time-out.
func (r *applier) await(ctx context.Context) (err error) {
	deadline := time.Now().Add(r.Timeout)
	since := map[string]time.Time{}
	for pause := 200 * time.Millisecond; r.applied; pause = min(2*pause, 3*time.Second) {
		if r.record.After, err = r.look(ctx, r.record.Facts); err != nil {
			return err
		}

		for _, job := range r.record.After.List("batch", "Job") {
			r.jobs.Note(job)
		}

		r.findings = diagnose.Live(r.record)
		held := false
		seen := map[string]time.Time{}
		for _, f := range r.findings {
			cause := string(f.Rule) + f.Cause
			seen[cause] = cmp.Or(since[cause], time.Now())
			held = held || time.Since(seen[cause]) >= diagnose.Patience(f, r.record.After)
		}

		since = seen
		switch {
		case finding.Verdict(r.findings) == finding.Pass || len(r.record.Refusals) > 0 || held:
			return nil
		case time.Now().After(deadline):
			r.gaps = append(
				r.gaps,
				fmt.Sprintf("the wait ended after %s; what is not ready may yet become so", r.Timeout),
			)
			return nil
		}

		select {
		case <-time.After(pause): // a watch of every kind would ask more of the cluster, and of the identity
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}

	return nil
}
