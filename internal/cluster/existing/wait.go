package existing

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Wait returns the cluster once all that was delivered is ready, or has a cause that has lasted.
func (s *Session) Wait(ctx context.Context, wait *cluster.Wait) (*snapshot.Snapshot, error) {
	look := func(ctx context.Context, round int) (*snapshot.Snapshot, []diagnose.Wait, error) {
		patience := time.Second
		if round == 0 {
			patience = 0
		}

		now, err := s.Next(ctx, patience)
		if err != nil {
			return nil, nil, err
		}

		if s.cluster.Throwaway {
			_, err = s.standIns.Make(ctx, assume.PlanBesideContainers(wait.Joined(), now), now, s.stoodIn)
		}
		return now, pendingIn(now, wait), err
	}

	outcome, err := cluster.Poll{Look: look, Deadline: wait.Deadline, Unblock: wait.Unblock}.Run(ctx)
	if err != nil {
		return nil, err
	}

	for _, pending := range outcome.Pending {
		wait.Abandoned[pending.Object] = true
	}
	if len(outcome.Pending) > 0 {
		wait.Deadline.Restart() // a later hook is not to blame for the time that this took
	}
	return s.logs.AddTo(ctx, outcome.Now, outcome.Now.OwnPods()), nil
}

// pendingIn lists the reasons to go on waiting.
func pendingIn(now *snapshot.Snapshot, wait *cluster.Wait) (pending []diagnose.Wait) {
	for _, key := range now.Deleting() {
		// Argo CD lets go of its hooks only in its next turn.
		heldByArgoCD := slices.ContainsFunc(now.Get(key).GetFinalizers(), cluster.IsArgoCDFinalizer)
		if !now.Others[key] && !now.IsMounted(key) && !heldByArgoCD {
			pending = append(pending, diagnose.Wait{Object: key, Patience: rules.AWhile})
		}
	}

	for _, record := range wait.Records {
		pending = append(pending, diagnose.Waits(record, now)...)
	}
	return slices.DeleteFunc(pending, func(w diagnose.Wait) bool { return wait.Abandoned[w.Object] })
}

// Seal has nothing to do.
func (*Session) Seal(context.Context, *facts.Facts) error { return nil }

// Baseline is the cluster as it is. What was assumed until then belongs to the facts, and is forgotten.
func (s *Session) Baseline(ctx context.Context) (*snapshot.Snapshot, error) {
	s.standIns.Assumed = nil
	return s.Now(ctx)
}

// Describe has nothing to do: the cluster describes every kind.
func (*Session) Describe(context.Context, []schema.GroupKind) error { return nil }

// ExpireJobs has nothing to do: the TTL controller runs.
func (*Session) ExpireJobs(context.Context, *snapshot.Snapshot) error { return nil }

// Assumptions lists the stand-ins, of which a shared cluster has none.
func (s *Session) Assumptions(*snapshot.Snapshot) []delivery.Assumption { return s.standIns.Assumed }
