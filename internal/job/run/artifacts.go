package run

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// event is what matters of a Kubernetes Event.
type event struct {
	Object  object.Ref `json:"object"`
	Type    string     `json:"type"`
	Reason  string     `json:"reason"`
	Message string     `json:"message"`
}

func (r *run) artifacts() (all []receipt.Artifact, err error) {
	for _, s := range r.played {
		if s.base {
			continue
		}
		made, err := Evidence(s.record, r.secrets)
		if err != nil {
			return nil, err
		}
		all = append(all, made...)
	}
	return all, nil
}

// Evidence is what a record's cluster held at its end, and what Argo CD said of it, as far as it has either.
func Evidence(record *delivery.Record, secrets *redact.Redactor) (all []receipt.Artifact, err error) {
	contents := map[string]any{}
	if record.After != nil {
		contents["objects"], contents["events"] = objectList(record, secrets), masked(events(record), secrets)
	}
	if argo := record.Argo; argo != nil {
		contents["argocd-status"], contents["argocd-tree"] = masked(argo, secrets), masked(argo.Tree, secrets)
	}

	for _, kind := range []string{"objects", "events", "argocd-status", "argocd-tree"} {
		if content, has := contents[kind]; has {
			text, err := userfile.YAML(content)
			if err != nil {
				return nil, err
			}
			all = append(all, receipt.NewArtifact(kind, record.Leg, record.Phase, text))
		}
	}
	return all, nil
}

// masked is any of our types as plain data, without secrets.
func masked(typed any, secrets *redact.Redactor) (plain any) {
	data, _ := json.Marshal(typed) // they are plain structs
	_ = json.Unmarshal(data, &plain)
	return secrets.Value(plain)
}

// objectList holds what the cluster has and did not have before the leg, pods included.
func objectList(record *delivery.Record, secrets *redact.Redactor) *object.Object {
	items := []any{}
	for _, key := range record.After.Keys() {
		if _, rendered := record.Item(
			key,
		); key.Kind == "Event" || record.After.Others[key] ||
			(record.Baseline.Has(key) && !rendered) {
			continue
		}
		o := secrets.Object(record.After.Get(key)).DeepCopy()
		o.SetManagedFields(nil)
		items = append(items, o.Object)
	}
	return &object.Object{Object: map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
}

func events(record *delivery.Record) []event {
	raw := slices.Clone(record.After.List("", "Event"))
	slices.SortStableFunc(raw, func(a, b *object.Object) int {
		x := a.GetResourceVersion()
		y := b.GetResourceVersion()
		return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
	})

	all := []event{}
	for _, o := range raw {
		e := object.As[corev1.Event](o)
		about := e.InvolvedObject
		all = append(
			all,
			event{
				Object: object.Ref{
					APIVersion: about.APIVersion,
					Kind:       about.Kind,
					Namespace:  about.Namespace,
					Name:       about.Name,
				},
				Type:    e.Type,
				Reason:  e.Reason,
				Message: e.Message,
			},
		)
	}
	return all
}
