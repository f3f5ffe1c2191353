package run

import (
	"context"
	"errors"

	"github.com/rehearse/rehearse/internal/cluster/existing"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// Step is one named piece of a run.
type Step struct {
	Name string
	Do   func(context.Context) error
}

// Run takes the steps in turn. An error's text is masked, after learn has told the redactor what the run has met.
func Run(ctx context.Context, board *progress.Board, secrets *redact.Redactor, learn func(), steps ...Step) error {
	for _, step := range steps {
		err := board.Do("", step.Name, func() error { return step.Do(ctx) })
		if ctx.Err() != nil {
			return errors.Join(context.Cause(ctx), Unclean(err))
		}
		if err != nil {
			learn()
			return errors.New(secrets.Text(err.Error()))
		}
	}

	learn()
	return nil
}

// Unclean keeps, of an interrupted step's error, what says that a real cluster could not be cleaned.
func Unclean(err error) error {
	if left, is := errors.AsType[existing.Unswept](err); is {
		return left
	}
	return nil
}
