package leg

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// recordStatus copies what Argo CD says into the record. outcome is this phase's sync, if there was one.
func (s *synced) recordStatus(
	ctx context.Context,
	record *delivery.Record,
	state argo.State,
	outcome *v1alpha1.OperationState,
) error {
	for _, condition := range state.App.Status.Conditions {
		if isOutage(condition.Message) {
			return errors.New("the embedded Argo CD could not compare: " + condition.Message)
		}
	}

	ReadStatus(record, state, outcome)
	tree, err := argo.TreeCall.Do(ctx, s.Hub.Process, s.name)
	for _, node := range tree.Nodes {
		copied := delivery.ArgoNode{Ref: refIn(record, node.Group, node.Version, node.Kind, node.Namespace, node.Name)}
		if node.Health != nil {
			copied.Health = string(node.Health.Status)
		}
		for _, parent := range node.ParentRefs {
			copied.Parents = append(
				copied.Parents,
				refIn(record, parent.Group, parent.Version, parent.Kind, parent.Namespace, parent.Name),
			)
		}
		record.Argo.Tree = append(record.Argo.Tree, copied)
	}
	return err
}

// ReadStatus copies an Application's own status into the record. outcome is the sync to tell of, if any.
func ReadStatus(record *delivery.Record, state argo.State, outcome *v1alpha1.OperationState) {
	app := state.App
	state2 := &delivery.Argo{
		Sync:     string(app.Status.Sync.Status),
		Health:   string(app.Status.Health.Status),
		Revision: app.Status.Sync.Revision,
		SelfHeal: app.Spec.SyncPolicy != nil && app.Spec.SyncPolicy.Automated.GetSelfHeal(),
	}
	record.Argo = state2
	if outcome != nil {
		state2.Operation = string(outcome.Phase)
		state2.Message = outcome.Message
		state2.Failed = outcome.Phase.Failed()
	}

	for _, condition := range app.Status.Conditions {
		if match := dryRunRefusal.FindStringSubmatch(condition.Message); match != nil {
			refuseNamed(record, match[1], match[2], match[3])
		}
		state2.Conditions = append(
			state2.Conditions,
			delivery.ArgoCondition{Type: condition.Type, Message: condition.Message},
		)
	}

	for _, ignore := range app.Spec.IgnoreDifferences {
		state2.Ignored = append(state2.Ignored, delivery.ArgoIgnore{
			Object: object.Key{Group: ignore.Group, Kind: ignore.Kind, Namespace: ignore.Namespace, Name: ignore.Name},
			Fields: slices.Concat(
				ignore.JSONPointers,
				ignore.JQPathExpressions,
			),
			ByManager: len(ignore.ManagedFieldsManagers) > 0,
		})
	}

	diffs := map[object.Key]argo.Resource{}
	for _, resource := range state.Resources {
		diffs[resource.Key] = resource
	}

	for _, r := range app.Status.Resources {
		resource := delivery.ArgoResource{
			Ref:  refIn(record, r.Group, r.Version, r.Kind, r.Namespace, r.Name),
			Sync: string(r.Status),
		}
		if r.Health != nil && !r.Hook {
			resource.Health = string(r.Health.Status)
			resource.Message = r.Health.Message
		}
		resource.Live, resource.Wanted = decode(diffs[resource.Key()].Live), decode(diffs[resource.Key()].Wanted)
		state2.Resources = append(state2.Resources, resource)
	}
}

// dryRunRefusal matches a refusal that a server-side diff meets. Argo CD then does not even try to sync.
var dryRunRefusal = regexp.MustCompile(`(?s)dryrun mode for resource (\w+)/(\S+): (.*)`)

func refuseNamed(record *delivery.Record, kind, name, message string) {
	if i := slices.IndexFunc(
		record.Items,
		func(item delivery.Item) bool { return item.Key().Kind == kind && item.Key().Name == name },
	); i >= 0 {
		record.Refuse(record.Items[i].Ref(), message)
	}
}

func decode(data json.RawMessage) *object.Object {
	var fields map[string]any
	if utiljson.Unmarshal(data, &fields) != nil || fields == nil {
		return nil
	}
	return &object.Object{Object: fields}
}

// refIn names an object as the record does. Argo CD gives cluster-scoped objects the destination's namespace.
func refIn(record *delivery.Record, group, version, kind, namespace, name string) object.Ref {
	ref := object.Ref{
		APIVersion: schema.GroupVersion{Group: group, Version: version}.String(),
		Kind:       kind,
		Namespace:  namespace,
		Name:       name,
	}
	unplaced := ref
	unplaced.Namespace = ""
	namespaced, known := record.Before.Kinds.Namespaced(ref.Key().GroupKind())
	if _, rendered := record.Item(unplaced.Key()); rendered || (known && !namespaced) {
		return unplaced
	}
	return ref
}
