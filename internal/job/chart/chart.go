// Package chart rehearses one chart: it reads the inputs, plays each leg on a cluster of its own, has the records
// judged, and makes the receipt. It also writes the render that such a rehearsal delivers. It prints nothing.
package chart

import (
	"context"
	"os"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// rehearsal is one run for one chart, as it goes through its steps.
type rehearsal struct {
	// asked is the request as it came, and request the same with nothing left open.
	asked, request *Request
	pool           *run.Pool
	board          *progress.Board
	secrets        *redact.Redactor

	in     *inputs
	tracks []*track
	// ended takes each step once it has a record. It is nil unless steps are judged early.
	ended chan *step
	pairs []compare.Pair
	// found is all that the rules have found, and verdict what comes of that.
	found   []finding.Finding
	verdict diagnose.Verdict
	// containers is nil unless --containers has gone on to play them.
	containers *containerRun
	fixCheck   *receipt.FixCheck
}

// Outcome is a chart's receipt, and the facts that its cluster lacks, if any.
type Outcome struct {
	*receipt.Chart
	Lacks *facts.Facts
}

// Rehearse plays one chart. A broken chart is a result; an error means that the job could not be done.
func Rehearse(ctx context.Context, pool *run.Pool, request *Request, board *progress.Board) (*Outcome, error) {
	r := &rehearsal{asked: request, request: request, pool: pool, board: board, secrets: redact.New()}

	steps := []run.Step{
		{Name: "read inputs", Do: r.readInputs},
		{Name: "play legs", Do: r.playLegs},
		{Name: "diagnose", Do: r.judge},
	}
	if request.Containers != "" {
		steps = append(steps, run.Step{Name: "run containers", Do: r.runContainers})
	}
	steps = append(steps, run.Step{Name: "find sources", Do: r.locate})
	if request.VerifyFix {
		steps = append(steps, run.Step{Name: "verify the fix", Do: r.verifyFix})
	}

	err := run.Steps(ctx, board, r.secrets, r.learnSecrets, steps...)
	if err != nil {
		return nil, err
	}

	made, err := r.receipt()
	return &Outcome{Chart: made, Lacks: run.Suggest(&r.in.setup.Facts, r.verdict.Findings)}, err
}

func (r *rehearsal) readInputs(ctx context.Context) error {
	scratch, err := os.MkdirTemp(r.pool.Dir(), "inputs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	l := loader{Loader: run.Loader{Scratch: scratch, Secrets: r.secrets}, lasting: r.pool.Dir()}
	if r.in, r.request, err = l.inputs(ctx, r.request); err != nil {
		return err
	}

	r.tracks = plan(r.request, r.in)
	return nil
}

// played lists each step that has a record.
func (r *rehearsal) played() (steps []*step) {
	for _, t := range r.tracks {
		for _, s := range t.steps {
			if s.record != nil {
				steps = append(steps, s)
			}
		}
	}
	return steps
}

// recordsOf lists each leg's record of a phase. An install that only prepares another phase is not among them.
func (r *rehearsal) recordsOf(phase delivery.Phase) (records []*delivery.Record) {
	for _, s := range r.played() {
		if s.phase == phase && !s.isBase {
			records = append(records, s.record)
		}
	}
	return records
}

func (r *rehearsal) learnSecrets() {
	for _, s := range r.played() {
		run.Learn(r.secrets, s.record)
	}
	if r.containers != nil {
		r.containers.learnSecrets()
	}
}
