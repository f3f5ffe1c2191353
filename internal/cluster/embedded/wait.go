package embedded

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// patience is how long a quiet cluster gets to move again when something is unready for no known cause. The control
// plane's longest timer that matters is the five seconds before it empties a namespace.
const patience = 10 * time.Second

// Wait lets pods start, and returns the cluster once it is quiet and all that was delivered is ready or has a cause.
func (c *Cluster) Wait(ctx context.Context, wait *cluster.Wait) (*snapshot.Snapshot, error) {
	delivered := wait.Joined()
	tried := map[string]bool{}

	atOnce := Settle{StartPods: true}
	for settle := atOnce; ; {
		now, err := c.take(ctx, settle)
		if err != nil {
			return nil, err
		}

		stoodIn, err := c.standIns.Make(ctx, assume.Plan(delivered, now), now, tried)
		if err != nil {
			return nil, err
		}
		if stoodIn {
			settle = atOnce
			continue
		}

		pending := pendingIn(now, wait)
		wasPatient := settle.Patience > 0 && settle.After == c.Progress()
		if len(pending) > 0 && !wasPatient {
			settle = Settle{StartPods: true, Patience: patience, After: c.Progress()}
			continue
		}

		for _, key := range pending {
			wait.Abandoned[key] = true
		}

		if acted, err := wait.Unblock(ctx, now); err != nil || !acted {
			return now, err
		}
		settle = atOnce
	}
}

// pendingIn lists the objects that are worth waiting for.
func pendingIn(now *snapshot.Snapshot, wait *cluster.Wait) []object.Key {
	pending := slices.DeleteFunc(now.Deleting(), func(key object.Key) bool { return !isAboutToGo(now, key) })
	for _, record := range wait.Records {
		pending = append(pending, diagnose.Unexplained(record, now)...)
	}
	return slices.DeleteFunc(pending, func(key object.Key) bool { return wait.Abandoned[key] })
}

// isAboutToGo reports whether the control plane will soon finish an object's deletion.
func isAboutToGo(now *snapshot.Snapshot, key object.Key) bool {
	isForeign := func(finalizer string) bool {
		return finalizer != metav1.FinalizerDeleteDependents && !cluster.IsKubernetesFinalizer(finalizer)
	}
	return !key.IsNamespace() && !now.IsMounted(key) && !slices.ContainsFunc(now.Get(key).GetFinalizers(), isForeign)
}
