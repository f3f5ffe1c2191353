package chart

import (
	"context"
	"fmt"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// earlyJudge checks each step as it ends, while other legs go on, and shows what counts. The verdict is made later,
// from all steps: a finding that is shown here may then give way to its cause.
type earlyJudge struct {
	*rehearsal
	found []finding.Finding
	shown map[cause]bool
}

// mostShown keeps the findings within a terminal, and a log short.
const mostShown = 10

type cause struct {
	rule finding.RuleID
	text string
}

// judgeEarly starts that. The function that it returns waits for the steps that have ended, unless the run has failed.
func (r *rehearsal) judgeEarly(ctx context.Context) (finish func(failed bool)) {
	count := 0
	for _, t := range r.tracks {
		count += len(t.steps)
	}
	r.ended = make(chan *step, count)

	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)

		judge := &earlyJudge{rehearsal: r, shown: map[cause]bool{}}
		for s := range r.ended {
			if ctx.Err() == nil && !s.isBase {
				judge.check(s)
			}
		}
	}()

	return func(failed bool) {
		defer cancel()
		if failed {
			cancel()
		}

		close(r.ended)
		<-done
	}
}

func (j *earlyJudge) check(s *step) {
	s.checked = new(rules.Check(s.record, s.subject.Lab))

	// If no leg renders the chart, the run ends in an error and has no findings.
	if s.record.RenderError != "" {
		return
	}

	run.Learn(j.secrets, s.record)
	j.show(*s.checked)

	if s.phase == delivery.Install && s == j.tracks[0].steps[0] {
		j.show(j.hiddenIn(s.record))
	}
}

func (j *earlyJudge) show(found []finding.Finding) {
	if len(j.shown) > mostShown {
		return
	}

	j.found = append(j.found, found...)
	verdict := diagnose.Judge(j.found, j.allowances())

	for _, f := range diagnose.Masked(verdict.Findings, j.secrets) {
		id := cause{f.Rule, f.Cause}
		if !f.Counts() || j.shown[id] {
			continue
		}

		j.shown[id] = true
		if len(j.shown) > mostShown {
			j.board.Tell("More findings follow in the result.")
			return
		}
		j.board.Tell(fmt.Sprintf("%-7s %s: %s", f.Severity, f.Rule, f.Message))
	}
}
