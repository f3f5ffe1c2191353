package leg

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

// patience is how long a quiet cluster gets to move again when something is unready for no known cause.
// The control plane's longest timer that matters is the five seconds before it empties a namespace.
const patience = 10 * time.Second

// await lets pods start, and returns the cluster once all that was delivered is ready or has a known cause.
func (s *Stage) await(ctx context.Context, record *delivery.Record) (*snapshot.Snapshot, error) {
	if s.company != nil {
		return s.company.await(ctx, record)
	}
	return s.settle(ctx, record)
}

func (s *Stage) settle(ctx context.Context, records ...*delivery.Record) (*snapshot.Snapshot, error) {
	nodes := s.setting.Facts.NodeObjects(buildinfo.Kubernetes())
	for _, record := range records {
		// Only now is it known what a chart renders once it sees the cluster.
		if err := workload.CheckCount(record.Objects(), nodes); err != nil {
			return nil, err
		}
	}

	if s.loan != nil {
		return s.settleReal(ctx, records)
	}

	record := records[0]
	if len(records) > 1 {
		record = &delivery.Record{Setting: s.setting}
		var items []delivery.Item
		for _, each := range records {
			items = append(items, each.Items...)
		}
		record.SetItems(items)
	}

	wait := embedded.Wait{StartPods: true}
	tried := map[string]bool{}
	for {
		now, err := s.observer.Take(ctx, wait)
		if err != nil {
			return nil, err
		}

		if acted, err := s.standIn(ctx, record, now, tried); err != nil {
			return nil, err
		} else if acted {
			wait = embedded.Wait{StartPods: true}
			continue
		}

		pending := dying(now)
		for _, each := range records {
			pending = append(pending, diagnose.Unexplained(each, now)...)
		}

		pending = slices.DeleteFunc(pending, func(key object.Key) bool { return s.abandoned[key] })
		if len(pending) > 0 && (wait.Patience == 0 || wait.After != s.observer.Progress()) {
			wait = embedded.Wait{StartPods: true, Patience: patience, After: s.observer.Progress()}
			continue
		}

		for _, key := range pending {
			s.abandoned[key] = true
		}

		if ran, err := s.execIfStuck(ctx, now, records); err != nil || !ran {
			return now, err
		}

		wait = embedded.Wait{StartPods: true}
	}
}

// dying lists the objects whose deletion the control plane is about to finish.
func dying(now *snapshot.Snapshot) []object.Key {
	return slices.DeleteFunc(now.Deleting(), func(key object.Key) bool {
		return key.IsNamespace() || mounted(now, key) ||
			slices.ContainsFunc(now.Get(key).GetFinalizers(), func(finalizer string) bool {
				return finalizer != metav1.FinalizerDeleteDependents &&
					!strings.Contains(finalizer, "kubernetes.io/") &&
					!strings.HasSuffix(finalizer, ".k8s.io")
			})
	})
}

// mounted reports whether a workload that stays uses the claim, which keeps it from going.
func mounted(now *snapshot.Snapshot, key object.Key) bool {
	return key.Kind == "PersistentVolumeClaim" && slices.ContainsFunc(now.Workloads(), func(w *object.Object) bool {
		return w.GetDeletionTimestamp() == nil &&
			slices.ContainsFunc(
				workload.TemplateOf(w).Needs(),
				func(need workload.Need) bool { return need.Object == key },
			)
	})
}

// standIn does what containers would have done by now, and reports whether it did anything.
func (s *Stage) standIn(
	ctx context.Context,
	record *delivery.Record,
	now *snapshot.Snapshot,
	tried map[string]bool,
) (acted bool, err error) {
	for _, standIn := range assume.Plan(record, now) {
		patch, err := json.Marshal(standIn.Patch)
		if err != nil {
			return false, err
		}
		if tried[string(patch)] {
			continue
		}

		tried[string(patch)] = true
		acted = true
		key := object.KeyOf(standIn.Patch)
		client := resourceFor(s.client, now.Kinds, standIn.Patch)
		switch {
		case !now.Has(key):
			_, err = client.Create(ctx, standIn.Patch, metav1.CreateOptions{})
		case standIn.Status:
			_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
		default:
			_, err = client.Patch(ctx, key.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}

		// What the cluster refuses us it would refuse the container, and the need then stays unmet.
		if err == nil {
			s.assumptions = append(s.assumptions, standIn.Assumption)
		} else if !isRefusal(err) {
			return false, fmt.Errorf("standing in for %s: %w", key, err)
		}
	}

	return acted, nil
}

// ExpireJobs lets time pass between two phases: each finished Job with a TTL is gone by the next.
func (s *Stage) ExpireJobs(ctx context.Context, now *snapshot.Snapshot) error {
	for _, job := range now.List("batch", "Job") {
		if s.loan == nil && object.Has(job, "spec", "ttlSecondsAfterFinished") &&
			object.ConditionOf(job, "Complete").True() {
			if err := remove(ctx, s.client, now.Kinds, job); err != nil {
				return err
			}
		}
	}
	return nil
}

func remove(ctx context.Context, client dynamic.Interface, kinds snapshot.Kinds, o *object.Object) error {
	err := resourceFor(
		client,
		kinds,
		o,
	).Delete(ctx, o.GetName(), metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func resourceFor(client dynamic.Interface, kinds snapshot.Kinds, o *object.Object) dynamic.ResourceInterface {
	kind := o.GroupVersionKind()
	return client.Resource(kind.GroupVersion().WithResource(kinds[kind.GroupKind()].Resource)).
		Namespace(o.GetNamespace())
}
