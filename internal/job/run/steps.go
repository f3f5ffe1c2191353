// Package run is what the commands that play a delivery share: the target, the pool of clusters, the facts, and the
// parts of a receipt that are the same for all. It prints nothing.
package run

import (
	"context"
	"errors"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// Step is one named piece of a run.
type Step struct {
	Name string
	Do   func(context.Context) error
}

// Steps takes the steps in turn. An error's text is masked, after learn has told the redactor what the run has met.
func Steps(ctx context.Context, board *progress.Board, secrets *redact.Redactor, learn func(), steps ...Step) error {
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
	if notClean, is := errors.AsType[cluster.NotCleanError](err); is {
		return notClean
	}
	return nil
}

// ErrTimedOut is the cause with which a run's context ends at the time-out.
var ErrTimedOut = errors.New("--timeout ran out")

// IsTimeOut reports whether an error comes of the time-out alone. That is a finding, and no failure of the run.
func IsTimeOut(ctx context.Context, err error) bool {
	return err != nil && errors.Is(context.Cause(ctx), ErrTimedOut) && Unclean(err) == nil
}
