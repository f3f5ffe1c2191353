package cluster

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Wait is a request to wait for deliveries.
type Wait struct {
	// Setting is the one that the Records share.
	Setting delivery.Setting
	Records []*delivery.Record
	// Abandoned holds the objects that have been waited for in vain. None is waited for again, and the wait adds to it.
	Abandoned map[object.Key]bool
	// Deadline ends a wait on a cluster that never goes quiet.
	Deadline *Deadline
	// Unblock is called when nothing else will make an object ready. It reports whether it has done anything.
	Unblock func(ctx context.Context, now *snapshot.Snapshot) (bool, error)
}

// Joined is one record of all that the deliveries have rendered.
func (w *Wait) Joined() *delivery.Record {
	if len(w.Records) == 1 {
		return w.Records[0]
	}

	var items []delivery.Item
	for _, record := range w.Records {
		items = append(items, record.Items...)
	}

	all := &delivery.Record{Setting: w.Setting}
	all.SetItems(items)
	return all
}

// Deadline is the end of the time that one piece of work may take.
type Deadline struct {
	Timeout time.Duration
	end     time.Time
}

// Restart gives the next piece of work the whole time-out.
func (d *Deadline) Restart() { d.end = time.Now().Add(d.Timeout) }

// HasPassed reports whether the time is over.
func (d *Deadline) HasPassed() bool { return time.Now().After(d.end) }

// Poll is the wait on a cluster where containers run. Such a cluster is never quiet, and containers take their time.
// So a cause counts only once it has lasted.
type Poll struct {
	// Look returns the cluster, and the reasons to go on waiting. From the second round on it should first pause.
	Look     func(ctx context.Context, round int) (*snapshot.Snapshot, []diagnose.Wait, error)
	Deadline *Deadline
	// EndsAtFirstCause is for a user who wants to hear of any cause at once. Otherwise the poll gathers them all.
	EndsAtFirstCause bool
	// Unblock is as in Wait, and may be nil.
	Unblock func(ctx context.Context, now *snapshot.Snapshot) (bool, error)
}

// Outcome is how a poll has ended.
type Outcome struct {
	Now *snapshot.Snapshot
	// Pending is empty if all is ready.
	Pending []diagnose.Wait
	// TimedOut is true if the deadline came before the causes had lasted.
	TimedOut bool
}

// beforeUnblock is how long running pods get to become ready by themselves.
const beforeUnblock = 2 * rules.Briefly

// Run polls until all is ready, the causes have lasted, or the deadline has passed.
func (p Poll) Run(ctx context.Context) (Outcome, error) {
	seen := firstSeen{}

	for round := 0; ; round++ {
		now, pending, err := p.Look(ctx, round)
		if err != nil || len(pending) == 0 {
			return Outcome{Now: now}, err
		}

		seen = p.update(seen, pending)
		lasted := p.hasLasted(pending, seen)
		isOver := lasted || p.Deadline.HasPassed()

		// A pod is pending while its kubelet pulls an image or runs init containers.
		isStuck := seen.youngest() > beforeUnblock && !now.HasPodIn(corev1.PodPending)
		if p.Unblock != nil && (isOver || isStuck) {
			acted, err := p.Unblock(ctx, now)
			if err != nil {
				return Outcome{}, err
			}
			if acted {
				clear(seen)
				continue
			}
		}

		if isOver {
			return Outcome{Now: now, Pending: pending, TimedOut: !lasted}, nil
		}
	}
}

func (p Poll) hasLasted(pending []diagnose.Wait, seen firstSeen) bool {
	age := func(w diagnose.Wait) time.Duration { return time.Since(seen[p.identity(w)]) }
	lasts := func(w diagnose.Wait) bool { return age(w) >= w.Patience }
	if p.EndsAtFirstCause {
		return slices.ContainsFunc(pending, lasts)
	}

	// What is still unready a while after a blocking cause has lasted most likely waits for that cause.
	decides := func(w diagnose.Wait) bool { return w.Blocks && age(w) >= w.Patience+rules.AWhile }
	isYoung := func(w diagnose.Wait) bool { return !lasts(w) }
	return slices.ContainsFunc(pending, decides) || !slices.ContainsFunc(pending, isYoung)
}

// firstSeen says since when each cause has been there without a break.
type firstSeen map[diagnose.Wait]time.Time

// identity tells causes apart. One whose patience changes starts anew, so that a passing message cannot end a long
// wait. That does not hold for a user who wants to hear of it at once.
func (p Poll) identity(w diagnose.Wait) diagnose.Wait {
	if p.EndsAtFirstCause {
		return diagnose.Wait{Object: w.Object, Cause: w.Cause}
	}
	return w
}

func (p Poll) update(seen firstSeen, pending []diagnose.Wait) firstSeen {
	next := firstSeen{}
	for _, w := range pending {
		next[p.identity(w)] = cmp.Or(seen[p.identity(w)], time.Now())
	}
	return next
}

func (s firstSeen) youngest() time.Duration {
	age := rules.Endlessly
	for _, since := range s {
		age = min(age, time.Since(since))
	}
	return age
}
