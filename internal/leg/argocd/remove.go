package argocd

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// remove deletes the Applications, and lets Argo CD's finalizers delete what they manage. The driver's own is among
// the names. The last is deleted by us, and must take the others along.
func (d *driver) remove(ctx context.Context, record *delivery.Record, names ...string) error {
	record.Conditions = record.Previous.Conditions
	record.Place(deleteHooks(record.Previous), delivery.As(delivery.Hook))

	for _, name := range names {
		if _, err := argo.ReleaseCall.Do(ctx, d.hub.Process, name); err != nil {
			return err
		}
	}

	if err := d.hub.Applications.Delete(ctx, names[len(names)-1], metav1.DeleteOptions{}); err != nil {
		return fmt.Errorf("deleting the Application: %w", d.hub.Explain(ctx, err))
	}
	return d.awaitDeletion(ctx, record)
}

func deleteHooks(delivered *delivery.Record) (hooks []manifest.Manifest) {
	for _, item := range delivered.Items {
		phases, _ := item.ArgoPhases()
		runsAtDeletion := slices.Contains(phases, "PreDelete") || slices.Contains(phases, "PostDelete")

		if runsAtDeletion && item.Role != delivery.Dropped {
			hooks = append(hooks, item.Manifest)
		}
	}
	return hooks
}

const (
	deletionInterval = 50 * time.Millisecond
	// A deletion counts as stuck after so many rounds in which nothing moved: fewer if a hook is known to be stuck.
	idleRounds         = int(patience / deletionInterval)
	idleRoundsWithHook = int(time.Second / deletionInterval)
)

func (d *driver) awaitDeletion(ctx context.Context, record *delivery.Record) error {
	last := ""
	idle := 0

	for round := 0; ; round++ {
		if _, err := d.stage.Next(ctx, deletionInterval); err != nil {
			return err
		}

		now, err := d.stage.Await(ctx, record)
		if err != nil {
			return err
		}

		// Argo CD looks at a deletion again when the Application changes.
		err = d.hub.Change(ctx, d.name, func(app *v1alpha1.Application) {
			metav1.SetMetaDataAnnotation(&app.ObjectMeta, "rehearse.invalid/step", fmt.Sprint(round))
		})
		if apierrors.IsNotFound(err) {
			return nil
		}
		if err != nil && !apierrors.IsConflict(err) {
			return err
		}

		idle++
		if fingerprint := now.Fingerprint(); fingerprint != last {
			last = fingerprint
			idle = 0
		}

		// The stage has waited for each hook, so one that is still unready has a cause.
		isDone := func(key object.Key) bool { return !now.Has(key) || now.Unready(key) == "" }
		waiting := slices.DeleteFunc(record.Keys(delivery.Hook), isDone)

		if idle > idleRounds || (len(waiting) > 0 && idle > idleRoundsWithHook) {
			record.Stalls = append(record.Stalls, delivery.Stall{Waiting: waiting, Snapshot: now})
			return nil
		}
	}
}
