package run

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/model/workload"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Evidence is what a record's cluster held at its end, and what its reconciler said, as far as it has either.
func Evidence(record *delivery.Record, secrets *redact.Redactor) (all []receipt.Artifact, _ error) {
	type artifact struct {
		kind    string
		content any
	}

	var artifacts []artifact
	if record.After != nil {
		artifacts = append(artifacts,
			artifact{"objects", objectList(record, secrets)},
			artifact{"events", masked(events(record), secrets)},
		)
	}
	if state := record.Reconciler; state != nil && record.Leg.TakesHelmRelease() {
		artifacts = append(artifacts, artifact{"flux-status", masked(state, secrets)})
	} else if state != nil {
		artifacts = append(artifacts,
			artifact{"argocd-status", masked(state, secrets)},
			artifact{"argocd-tree", masked(state.Tree, secrets)},
		)
	}
	if state := record.Reconciler; state != nil && state.Root != nil {
		artifacts = append(artifacts, artifact{"argocd-root", masked(state.Root, secrets)})
	}
	if record.Phase == delivery.Install && record.Facts != nil {
		artifacts = append(artifacts, artifact{"staged", staged(record)})
	}

	for _, a := range artifacts {
		text, err := userfile.YAML(a.content)
		if err != nil {
			return nil, err
		}
		all = append(all, receipt.NewArtifact(a.kind, record.Leg, record.Phase, text))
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
		isOfFacts := record.Baseline.Has(key) && !record.Brings(key)
		if key.Kind == "Event" || record.After.Others[key] || isOfFacts {
			continue
		}

		o := secrets.Object(record.After.Get(key)).DeepCopy()
		o.SetManagedFields(nil)
		items = append(items, o.Object)
	}
	return &object.Object{Object: map[string]any{"apiVersion": "v1", "kind": "List", "items": items}}
}

// event is what matters of a Kubernetes Event.
type event struct {
	Object  object.Ref `json:"object"`
	Type    string     `json:"type"`
	Reason  string     `json:"reason"`
	Message string     `json:"message"`
}

// events are in the order in which they were last written.
func events(record *delivery.Record) []event {
	byVersion := func(a, b *object.Object) int {
		x := a.GetResourceVersion()
		y := b.GetResourceVersion()
		return cmp.Or(len(x)-len(y), cmp.Compare(x, y))
	}

	all := []event{}
	for _, o := range slices.SortedStableFunc(slices.Values(record.After.List("", "Event")), byVersion) {
		e := object.As[corev1.Event](o)
		about := e.InvolvedObject
		ref := object.Ref{APIVersion: about.APIVersion, Kind: about.Kind, Namespace: about.Namespace, Name: about.Name}
		all = append(all, event{Object: ref, Type: e.Type, Reason: e.Reason, Message: e.Message})
	}
	return all
}

// staged leaves out those of the facts that a real cluster had by itself.
func staged(record *delivery.Record) receipt.Staged {
	before := record.Baseline
	all := receipt.Staged{
		SchedulableNodes: []string{},
		MinimumNodes:     record.Facts.MinimumNodes,
		Namespaces:       []string{},
		Secrets:          []receipt.StagedSecret{},
		CRDs:             []string{},
		SeparatedSecrets: append([]object.Ref{}, record.Staged...),
	}

	for _, o := range before.List("", "Node") {
		node := object.As[corev1.Node](o)
		takesAny := new(workload.Template).Tolerates(node, corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute)
		if takesAny && !node.Spec.Unschedulable {
			all.SchedulableNodes = append(all.SchedulableNodes, node.Name)
		}
	}

	for _, o := range record.Facts.Objects("") {
		switch key := object.KeyOf(o); {
		case before.Others[key]:
		case key.IsNamespace():
			all.Namespaces = append(all.Namespaces, key.Name)
		case key.IsCRD():
			all.CRDs = append(all.CRDs, key.Name)
		case key.IsSecret():
			keys := append([]string{}, slices.Sorted(maps.Keys(object.Entries(o)))...)
			all.Secrets = append(
				all.Secrets,
				receipt.StagedSecret{Namespace: key.Namespace, Name: key.Name, Keys: keys},
			)
		}
	}
	return all
}
