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

	// Until Argo CD has compared, its marks say what is the Application's.
	for _, w := range now.Workloads() {
		if len(a.Status.Resources) == 0 &&
			(strings.HasPrefix(w.GetAnnotations()[common.AnnotationKeyAppInstance], a.Name+":") ||
				(w.GetLabels()[common.LabelKeyAppInstance] == a.Name && w.GetNamespace() == record.Namespace)) {
			add(object.KeyOf(w), delivery.Ordinary)
		}
	}

	// A sync that failed long ago says nothing of an Application that is in sync now.
	outcome := a.Status.OperationState
	current := outcome != nil && outcome.SyncResult != nil && !outcome.Phase.Successful()
	for i := 0; current && i < len(outcome.SyncResult.Resources); i++ {
		result := outcome.SyncResult.Resources[i]
		ref := argocd.Ref(result.Group, result.Version, result.Kind, result.Namespace, result.Name)
		if result.Status == synccommon.ResultCodeSyncFailed && a.Status.Sync.Status != v1alpha1.SyncStatusCodeSynced {
			record.Refuse(ref, refusal.FromText(result.Message))
		} else if result.HookType != "" {
			add(ref.Key(), delivery.Hook)
		}
	}

	record.SetItems(items)
	argocd.ReadStatus(record, argo.State{App: a.Application}, outcome)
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
