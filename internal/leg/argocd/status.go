package argocd

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// recordStatus copies what Argo CD said last into the record.
func (d *driver) recordStatus(ctx context.Context) error {
	for _, condition := range d.state.App.Status.Conditions {
		if refusal.IsOutageText(condition.Message) {
			return errors.New("the embedded Argo CD could not compare: " + condition.Message)
		}
	}

	record := d.record
	ReadStatus(record, d.state, d.outcome)

	tree, err := argo.TreeCall.Do(ctx, d.hub.Process, d.name)
	if err != nil {
		return err
	}

	refOf := func(r v1alpha1.ResourceRef) object.Ref {
		return placed(record, Ref(r.Group, r.Version, r.Kind, r.Namespace, r.Name))
	}
	for _, node := range tree.Nodes {
		copied := delivery.TreeNode{Ref: refOf(node.ResourceRef)}
		if node.Health != nil {
			copied.Health = string(node.Health.Status)
		}
		for _, parent := range node.ParentRefs {
			copied.Parents = append(copied.Parents, refOf(parent))
		}
		record.Reconciler.Tree = append(record.Reconciler.Tree, copied)
	}
	return nil
}

// ReadStatus copies an Application's own status into the record. outcome is the sync to tell of, if any.
func ReadStatus(record *delivery.Record, state argo.State, outcome *v1alpha1.OperationState) {
	app := state.App
	reconciler := &delivery.Reconciler{
		Sync:      string(app.Status.Sync.Status),
		Health:    string(app.Status.Health.Status),
		Revision:  app.Status.Sync.Revision,
		Resources: resourcesOf(record, state),
		SelfHeal:  app.Spec.SyncPolicy != nil && app.Spec.SyncPolicy.Automated.GetSelfHeal(),
	}
	record.Reconciler = reconciler
	addHistory(reconciler, app, outcome)

	if outcome != nil {
		reconciler.Operation = string(outcome.Phase)
		reconciler.Message = outcome.Message
		reconciler.Failed = outcome.Phase.Failed()
	}

	for _, condition := range app.Status.Conditions {
		noteRefusalInDiff(record, condition.Message)
		reconciler.Conditions = append(reconciler.Conditions, delivery.Condition{
			Type:    condition.Type,
			Message: condition.Message,
			Fault:   faultOf(condition),
			Reason:  refusal.OfCondition(condition.Message),
		})
	}

	for _, ignore := range app.Spec.IgnoreDifferences {
		reconciler.Ignored = append(reconciler.Ignored, delivery.Ignore{
			Object: object.Key{
				Group:     ignore.Group,
				Kind:      ignore.Kind,
				Namespace: ignore.Namespace,
				Name:      ignore.Name,
			},
			Fields:    slices.Concat(ignore.JSONPointers, ignore.JQPathExpressions),
			ByManager: len(ignore.ManagedFieldsManagers) > 0,
		})
	}
}

// addHistory copies what an Application has synced, from where, and when.
func addHistory(reconciler *delivery.Reconciler, app *v1alpha1.Application, outcome *v1alpha1.OperationState) {
	source := app.Spec.GetSource()
	reconciler.Origin = &delivery.Origin{
		RepoURL:        source.RepoURL,
		Path:           source.Path,
		TargetRevision: source.TargetRevision,
		Server:         app.Spec.Destination.Server,
		Namespace:      app.Spec.Destination.Namespace,
	}
	reconciler.Images = app.Status.Summary.Images
	reconciler.ExternalURLs = app.Status.Summary.ExternalURLs

	timeOf := func(t *metav1.Time) time.Time { return cmp.Or(t, &metav1.Time{}).UTC() }
	for _, past := range app.Status.History {
		reconciler.History = append(reconciler.History, delivery.Sync{
			ID:         past.ID,
			Revision:   past.Revision,
			StartedAt:  timeOf(past.DeployStartedAt),
			FinishedAt: timeOf(&past.DeployedAt),
		})
	}

	if outcome == nil {
		return
	}

	last := &delivery.Sync{StartedAt: timeOf(&outcome.StartedAt), FinishedAt: timeOf(outcome.FinishedAt)}
	reconciler.LastSync = last
	if result := outcome.SyncResult; result != nil {
		last.Revision = result.Revision
		last.Results = map[string]int{}
		for _, resource := range result.Resources {
			last.Results[cmp.Or(string(resource.Status), string(resource.HookPhase))]++
		}
	}
}

func faultOf(condition v1alpha1.ApplicationCondition) delivery.Fault {
	switch {
	case condition.Type == v1alpha1.ApplicationConditionInvalidSpecError:
		return delivery.InSpec
	case condition.Type == v1alpha1.ApplicationConditionSyncError:
		return delivery.InSync
	case condition.IsError():
		return delivery.Elsewhere
	}
	return delivery.OnlyWarning
}

func noteRefusalInDiff(record *delivery.Record, condition string) {
	named, no, refused := refusal.OfDiff(condition)
	if !refused {
		return
	}

	isIt := func(item delivery.Item) bool { return item.Key().Kind == named.Kind && item.Key().Name == named.Name }
	if i := slices.IndexFunc(record.Items, isIt); i >= 0 {
		record.Refuse(record.Items[i].Ref(), no)
	}
}

func resourcesOf(record *delivery.Record, state argo.State) (resources []delivery.Resource) {
	diffs := map[object.Key]argo.Resource{}
	for _, diff := range state.Resources {
		diffs[diff.Key] = diff
	}

	for _, r := range state.App.Status.Resources {
		ref := placed(record, Ref(r.Group, r.Version, r.Kind, r.Namespace, r.Name))
		resource := delivery.Resource{
			Ref:    ref,
			Sync:   string(r.Status),
			Hook:   r.Hook,
			Live:   decode(diffs[ref.Key()].Live),
			Wanted: decode(diffs[ref.Key()].Wanted),
		}

		if r.Health != nil && !r.Hook {
			resource.Health = string(r.Health.Status)
			resource.Message = r.Health.Message
		}
		resources = append(resources, resource)
	}
	return resources
}

// Ref names an object by the fields that Argo CD's types give it.
func Ref(group, version, kind, namespace, name string) object.Ref {
	apiVersion := schema.GroupVersion{Group: group, Version: version}.String()
	return object.Ref{APIVersion: apiVersion, Kind: kind, Namespace: namespace, Name: name}
}

// placed names an object as the record does. Argo CD gives cluster-scoped objects the destination's namespace.
func placed(record *delivery.Record, ref object.Ref) object.Ref {
	clusterScoped := ref
	clusterScoped.Namespace = ""

	namespaced, known := record.Before.Kinds.Namespaced(ref.Key().GroupKind())
	if record.Brings(clusterScoped.Key()) || (known && !namespaced) {
		return clusterScoped
	}
	return ref
}
