package deploy

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/finding"
)

// patience is how long a cause must hold on a live cluster, where others act too, before it is the result.
const patience = 15 * time.Second

// passing lists the rules whose cause often goes away by itself while a release starts.
var passing = []*finding.Rule{finding.NoCause, finding.Unhealthy, finding.CrashLoop, finding.ProbeFails, finding.NoMetrics}

// await ends when all is ready, when a cause that will not pass has held for a while, or at the time-out.
func (r *run) await(ctx context.Context) (err error) {
	deadline, since, last := time.Now().Add(r.Timeout), time.Now(), ""
	for pause := 200 * time.Millisecond; r.applied; pause = min(2*pause, 3*time.Second) {
		if r.record.After, err = r.look(ctx); err != nil {
			return fmt.Errorf("the render was applied, but: %w", err)
		}
		r.findings = diagnose.Live(r.record)
		lasting := ""
		for _, f := range r.findings {
			if !slices.ContainsFunc(passing, func(rule *finding.Rule) bool { return rule.ID == f.Rule }) && !diagnose.Promised(r.record, f.Needs) {
				lasting += string(f.Rule) + f.Cause
			}
		}
		if lasting != last {
			since, last = time.Now(), lasting
		}
		switch {
		case finding.Verdict(r.findings) == finding.Pass || len(r.record.Refusals) > 0 || (lasting != "" && time.Since(since) > patience):
			return nil
		case time.Now().After(deadline):
			r.gaps = append(r.gaps, fmt.Sprintf("the wait ended after %s; what is not ready may yet become so", r.Timeout))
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
