package status

import (
	"cmp"
	"strings"

	synccommon "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// recordOf is the record that a rehearsal would have made of an Application as it stands.
func recordOf(a *apps.Application, now *snapshot.Snapshot) *delivery.Record {
	record := delivery.Observe(legs.ArgoCD, a.Spec.Destination.Namespace, facts.Facts{}, now)

	var items []delivery.Item
	add := func(key object.Key, role delivery.Role) {
		if o := now.Get(key); o != nil {
			items = append(items, delivery.Item{Manifest: manifest.Manifest{Object: o}, Role: role})
		}
	}

	for _, key := range ownKeys(a) {
		add(key, delivery.Ordinary)
	}

	// Until Argo CD has compared, only its tracking annotation or label tells which workloads are the Application's.
	if len(a.Status.Resources) == 0 {
		for _, w := range now.Workloads() {
			if isTrackedBy(w, a) {
				add(object.KeyOf(w), delivery.Ordinary)
			}
		}
	}

	// A refusal in an old sync says nothing of an Application that is in sync now.
	isSynced := a.Status.Sync.Status == v1alpha1.SyncStatusCodeSynced
	for _, result := range unsuccessfulSyncResults(a) {
		ref := argocd.Ref(result.Group, result.Version, result.Kind, result.Namespace, result.Name)
		if result.Status == synccommon.ResultCodeSyncFailed && !isSynced {
			record.Refuse(ref, refusal.FromText(result.Message))
		} else if result.HookType != "" {
			add(ref.Key(), delivery.Hook)
		}
	}

	record.SetItems(items)
	argocd.ReadStatus(record, argo.State{App: a.Application}, a.Status.OperationState)
	record.Reconciler.Sync = cmp.Or(record.Reconciler.Sync, "Unknown")
	record.Reconciler.Health = cmp.Or(record.Reconciler.Health, "Unknown")
	return record
}

// ownKeys are the objects that an Application's sources have, without hooks.
func ownKeys(a *apps.Application) (keys []object.Key) {
	for _, r := range a.Status.Resources {
		if !r.Hook && !r.RequiresPruning {
			keys = append(keys, object.Key{Group: r.Group, Kind: r.Kind, Namespace: r.Namespace, Name: r.Name})
		}
	}
	return keys
}

// isTrackedBy reports whether an object has Argo CD's tracking annotation or label for the Application.
func isTrackedBy(o *object.Object, a *apps.Application) bool {
	hasAnnotation := strings.HasPrefix(o.GetAnnotations()[common.AnnotationKeyAppInstance], a.Name+":")
	hasLabel := o.GetLabels()[common.LabelKeyAppInstance] == a.Name
	return hasAnnotation || (hasLabel && o.GetNamespace() == a.Spec.Destination.Namespace)
}

// unsuccessfulSyncResults returns the result for each object of the last sync, if that has failed or is under way.
func unsuccessfulSyncResults(a *apps.Application) v1alpha1.ResourceResults {
	outcome := a.Status.OperationState
	if outcome == nil || outcome.SyncResult == nil || outcome.Phase.Successful() {
		return nil
	}
	return outcome.SyncResult.Resources
}
