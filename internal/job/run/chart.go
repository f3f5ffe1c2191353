package run

import (
	"context"
	"os"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// run is one rehearsal of one chart, as it goes through its steps.
type run struct {
	request *Request
	supply  *Supply
	board   *progress.Board
	secrets *redact.Redactor

	in       *inputs
	tracks   []*track
	pairs    []compare.Pair
	findings []finding.Finding
	// results holds each record's own verdict, before causes are merged.
	results map[*step][]finding.Finding
}

// Outcome is a chart's receipt, and the facts that its cluster lacks, if any.
type Outcome struct {
	*receipt.Chart
	Lacks *facts.Facts
}

// Chart rehearses one chart. A broken chart is a result; an error means that the job could not be done.
func Chart(ctx context.Context, supply *Supply, request *Request, board *progress.Board) (*Outcome, error) {
	r := &run{request: request, supply: supply, board: board, secrets: redact.New()}
	if err := Run(ctx, board, r.secrets, r.learnSecrets,
		Step{"read inputs", r.readInputs},
		Step{"play legs", r.playAll},
		Step{"diagnose", r.judge},
		Step{"find sources", r.locate},
	); err != nil {
		return nil, err
	}

	made, err := r.receipt()
	return &Outcome{made, Suggest(&r.in.setup.Facts, r.findings)}, err
}

func (r *run) readInputs(ctx context.Context) error {
	scratch, err := os.MkdirTemp(r.supply.workspace.Dir(), "inputs-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	if r.in, r.request, err = (loader{scratch: scratch, secrets: r.secrets}).inputs(ctx, r.request); err != nil {
		return err
	}

	r.tracks = plan(r.request, r.in)
	return nil
}

// played visits each step that has a record.
func (r *run) played(yield func(*track, *step) bool) {
	for _, t := range r.tracks {
		for _, s := range t.steps {
			if s.record != nil && !yield(t, s) {
				return
			}
		}
	}
}

func (r *run) learnSecrets() {
	for _, s := range r.played {
		Learn(r.secrets, s.record)
	}
}
