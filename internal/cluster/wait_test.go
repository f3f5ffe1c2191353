package cluster_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

const timeout = 10 * time.Minute

var (
	missingSecret = diagnose.Wait{Cause: "missing secret", Patience: rules.Briefly, Blocks: true}
	crashing      = diagnose.Wait{Cause: "crashing", Patience: rules.AWhile}
	starting      = diagnose.Wait{Cause: "starting", Patience: rules.Endlessly}
)

// timeline gives the reasons to wait, by the time since the poll began.
type timeline func(elapsed time.Duration) []diagnose.Wait

func always(waits ...diagnose.Wait) timeline {
	return func(time.Duration) []diagnose.Wait { return waits }
}

func until(end time.Duration, waits ...diagnose.Wait) timeline {
	return func(elapsed time.Duration) []diagnose.Wait {
		if elapsed >= end {
			return nil
		}
		return waits
	}
}

// ending is how a poll has ended, and after what time.
type ending struct {
	after    time.Duration
	pending  int
	timedOut bool
	err      error
}

// play runs a poll on a fake clock. It looks at a cluster of these objects once a second.
func play(t *testing.T, poll cluster.Poll, objects string, waits timeline, want ending) {
	t.Helper()
	now := ruletest.Snapshot(ruletest.Objects(t, objects))

	var got ending
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		poll.Deadline = &cluster.Deadline{Timeout: timeout}
		poll.Deadline.Restart()
		poll.Look = func(_ context.Context, round int) (*snapshot.Snapshot, []diagnose.Wait, error) {
			if round > 0 {
				time.Sleep(time.Second)
			}
			return now, waits(time.Since(start)), nil
		}

		outcome, err := poll.Run(t.Context())
		got = ending{time.Since(start), len(outcome.Pending), outcome.TimedOut, err}
	})

	if got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

const (
	runningPod = `{apiVersion: v1, kind: Pod, metadata: {name: web}, status: {phase: Running}}`
	pendingPod = `{apiVersion: v1, kind: Pod, metadata: {name: web}, status: {phase: Pending}}`
)

func TestPollEndsOnceAllIsReady(t *testing.T) {
	play(t, cluster.Poll{}, runningPod, always(), ending{})
	play(t, cluster.Poll{}, runningPod, until(time.Minute, starting), ending{after: time.Minute})
}

func TestPollEndsOnceEachCauseHasLasted(t *testing.T) {
	play(t, cluster.Poll{}, runningPod, always(missingSecret), ending{after: rules.Briefly, pending: 1})
	play(t, cluster.Poll{}, runningPod, always(missingSecret, crashing), ending{after: rules.AWhile, pending: 2})
}

func TestPollForgetsACauseThatGoesAway(t *testing.T) {
	const gone = 10 * time.Second
	play(t, cluster.Poll{}, runningPod, until(gone, missingSecret), ending{after: gone})

	comesBack := func(elapsed time.Duration) []diagnose.Wait {
		if elapsed == gone {
			return []diagnose.Wait{starting}
		}
		return []diagnose.Wait{missingSecret}
	}
	play(t, cluster.Poll{}, runningPod, comesBack, ending{after: gone + time.Second + rules.Briefly, pending: 1})
}

func TestPollEndsAtFirstCause(t *testing.T) {
	waits := always(missingSecret, starting)
	play(t, cluster.Poll{EndsAtFirstCause: true}, runningPod, waits, ending{after: rules.Briefly, pending: 2})

	// Otherwise a blocking cause gives the others a while to show theirs.
	play(t, cluster.Poll{}, runningPod, waits, ending{after: rules.Briefly + rules.AWhile, pending: 2})
}

func TestPollEndsAtTheDeadline(t *testing.T) {
	timedOut := ending{after: timeout + time.Second, pending: 2, timedOut: true}
	play(t, cluster.Poll{}, runningPod, always(crashing, starting), timedOut)
}

func TestPollUnblocks(t *testing.T) {
	for title, c := range map[string]struct {
		objects string
		wait    diagnose.Wait
		after   time.Duration
	}{
		"once a cause has lasted":       {runningPod, missingSecret, rules.Briefly},
		"once running pods are stuck":   {runningPod, starting, 2*rules.Briefly + time.Second},
		"last, while a pod is starting": {pendingPod, starting, timeout + time.Second},
	} {
		t.Run(title, func(t *testing.T) {
			pending := []diagnose.Wait{c.wait}
			poll := cluster.Poll{Unblock: func(context.Context, *snapshot.Snapshot) (bool, error) {
				pending = nil
				return true, nil
			}}

			// The next look finds all ready.
			waits := func(time.Duration) []diagnose.Wait { return pending }
			play(t, poll, c.objects, waits, ending{after: c.after + time.Second})
		})
	}
}

func TestPollEndsIfNothingUnblocks(t *testing.T) {
	idle := cluster.Poll{Unblock: func(context.Context, *snapshot.Snapshot) (bool, error) { return false, nil }}
	play(t, idle, runningPod, always(missingSecret), ending{after: rules.Briefly, pending: 1})

	lost := errors.New("the cluster is gone")
	failing := cluster.Poll{Unblock: func(context.Context, *snapshot.Snapshot) (bool, error) { return false, lost }}
	play(t, failing, runningPod, always(missingSecret), ending{after: rules.Briefly, err: lost})
}
