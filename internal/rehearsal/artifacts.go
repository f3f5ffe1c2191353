package rehearsal

import (
	"cmp"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// event is what matters of a Kubernetes Event.
type event struct {
	Object  object.Ref `json:"object"`
	Type    string     `json:"type"`
	Reason  string     `json:"reason"`
	Message string     `json:"message"`
}

// artifacts are what each leg's cluster held after each phase, and what Argo CD said of it.
func (r *run) artifacts() ([]receipt.Artifact, error) {
	var all []receipt.Artifact
	for t, s := range r.played {
		if s.base {
			continue
		}
		contents := map[string]any{"objects": r.objectList(s.record), "events": r.masked(events(s.record))}
		if argo := s.record.Argo; argo != nil {
			contents["argocd-status"], contents["argocd-tree"] = r.masked(argo), r.masked(argo.Tree)
		}
		for _, kind := range []string{"objects", "events", "argocd-status", "argocd-tree"} {
			if content, has := contents[kind]; has {
				text, err := yaml.Marshal(content)
				if err != nil {
					return nil, err
				}
				all = append(all, receipt.NewArtifact(kind, t.leg, s.phase, text))
			}
		}
	}
	return all, nil
}

// masked is any of our types as plain data, without secrets.
func (r *run) masked(typed any) (plain any) {
	data, _ := json.Marshal(typed) // they are plain structs
	_ = json.Unmarshal(data, &plain)
	return r.secrets.Value(plain)
}

// objectList holds what the cluster has and did not have before the leg, pods included.
func (r *run) objectList(record *delivery.Record) *object.Object {
	items := []any{}
	for _, key := range record.After.Keys() {
		if _, rendered := record.Item(key); key.Kind == "Event" || (record.Baseline.Has(key) && !rendered) {
			continue
		}
		o := r.secrets.Object(record.After.Get(key)).DeepCopy()
		o.SetManagedFields(nil)
		items = append(items, o.Object)
	}
	return &object.Object{Object: map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
}

func events(record *delivery.Record) []event {
	raw := slices.Clone(record.After.List("", "Event"))
	slices.SortStableFunc(raw, func(a, b *object.Object) int {
		x, y := a.GetResourceVersion(), b.GetResourceVersion()
		return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
	})
	all := []event{}
	for _, o := range raw {
		e := object.As[corev1.Event](o)
		about := e.InvolvedObject
		all = append(all, event{Object: object.Ref{APIVersion: about.APIVersion, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name},
			Type: e.Type, Reason: e.Reason, Message: e.Message})
	}
	return all
}
