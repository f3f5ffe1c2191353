// Package assume decides what containers would have done, from evidence alone: what a started pod may do
// and was told, and what known resources declare. It is pure; a leg carries its plans out.
package assume

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Mark is the annotation on an object that stands in for one which a container would have made.
const Mark = "rehearse.invalid/stand-in"

// HealthyMark is the annotation on a custom resource that its operator would have reported healthy.
const HealthyMark = "rehearse.invalid/assumed-healthy"

// StandIn is one write in a container's place.
type StandIn struct {
	// Patch is merged into the object that it names, or creates it.
	Patch *object.Object
	// Status is true if the patch is for the status subresource.
	Status     bool
	Assumption delivery.Assumption
}

// Plan returns the stand-ins that the cluster is waiting for and that the evidence supports.
func Plan(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	return slices.Concat(planConfig(record, s), planOperators(record, s), planAddresses(s))
}

// planConfig makes the Secrets and ConfigMaps, or fills in the keys, that pods wait for.
func planConfig(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	wanted := map[object.Key][]string{}
	for _, w := range s.Workloads() {
		for _, need := range workload.TemplateOf(w).Needs() {
			if !need.Optional && need.Object.Kind != "PersistentVolumeClaim" &&
				(!s.Has(need.Object) || len(MissingKeys(s.Get(need.Object), need.Keys)) > 0) {
				wanted[need.Object] = append(wanted[need.Object], need.Keys...)
			}
		}
	}

	var plan []StandIn
	for _, key := range slices.SortedFunc(maps.Keys(wanted), object.Key.Compare) {
		keys := wanted[key]
		existing := s.Get(key)
		if item, rendered := record.Item(key); existing == nil && rendered && item.Delivered() {
			continue // the chart brings it
		}

		why := ""
		if declared, ok := Declared(s, key); ok {
			why = fmt.Sprintf("%s declares it", declared.By)
			if declared.Keys != nil {
				keys = declared.Keys
			}
		} else if actor, ok := writer(s, key, existing); ok {
			why = fmt.Sprintf("%s may write it, and names it", actor.Owner)
		}

		if existing != nil {
			keys = MissingKeys(existing, keys)
		}
		if why != "" && (existing == nil || len(keys) > 0) {
			plan = append(plan, config(key, keys, existing, why))
		}
	}

	return plan
}

// MissingKeys returns those of the keys that a Secret or ConfigMap lacks.
func MissingKeys(o *object.Object, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, inData := object.Map(o, "data")[key]
		_, inBinary := object.Map(o, "binaryData")[key]
		return inData || inBinary
	})
}

// writer finds a started pod that would have created the object, or filled it in.
func writer(s *snapshot.Snapshot, key object.Key, existing *object.Object) (workload.Actor, bool) {
	access := s.Access(key)
	for _, actor := range s.Actors {
		if existing == nil || IsStandIn(existing) {
			if WouldCreate(actor, access) {
				return actor, true
			}
		} else if len(object.Entries(existing)) == 0 && actor.May(access, "update", "patch") && actor.Names(access) {
			// Only an empty object is a placeholder. In any other a missing key is more likely a slip.
			return actor, true
		}
	}
	return workload.Actor{}, false
}

// WouldCreate reports whether a pod may create the object and names it.
func WouldCreate(actor workload.Actor, access workload.Access) bool {
	return actor.May(access, "create") && actor.Names(access)
}

// IsStandIn reports whether rehearse made the object.
func IsStandIn(o *object.Object) bool { return object.Has(o, "metadata", "annotations", Mark) }

func config(key object.Key, keys []string, existing *object.Object, why string) StandIn {
	ref := object.Ref{APIVersion: "v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}
	patch := named(ref)
	data := map[string]any{}
	for _, name := range keys {
		data[name] = "stand-in"
		if key.IsSecret() {
			data[name] = base64.StdEncoding.EncodeToString(facts.MadeUp(name))
		}
	}

	patch.Object["data"] = data
	done := "filled in"
	if existing == nil || IsStandIn(existing) {
		done = "created"
		patch.SetAnnotations(map[string]string{Mark: "true"})
	}
	return StandIn{
		Patch:      patch,
		Assumption: delivery.Assumption{Object: ref, Message: fmt.Sprintf("taken as %s: %s", done, why)},
	}
}

func planOperators(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	var plan []StandIn
	for _, key := range slices.SortedFunc(maps.Keys(s.AwaitsOperator), object.Key.Compare) {
		var why string
		if actor, ok := reporter(s, key); ok {
			why = fmt.Sprintf("%s is ready and may update it", actor.Owner)
		} else if slices.ContainsFunc(record.Baseline.List("apiextensions.k8s.io", "CustomResourceDefinition"), func(crd *object.Object) bool {
			return manifest.DefinedKind(crd) == key.GroupKind()
		}) {
			why = "the facts have its CRD, and so presumably its operator"
		} else {
			continue
		}

		ref := object.RefOf(s.Get(key))
		patch := named(ref)
		patch.SetAnnotations(map[string]string{HealthyMark: "true"})
		plan = append(
			plan,
			StandIn{Patch: patch, Assumption: delivery.Assumption{Object: ref, Message: "taken as healthy: " + why}},
		)
	}
	return plan
}

// reporter finds a running pod that may write the object's status, preferring one whose permission names the resource.
func reporter(s *snapshot.Snapshot, key object.Key) (found workload.Actor, ok bool) {
	access := s.Access(key)
	status := access
	status.Resource += "/status"
	for _, actor := range s.Actors {
		if !actor.Running ||
			(!actor.May(status, "update", "patch") && (!s.Kinds[key.GroupKind()].Custom || !actor.May(access, "update", "patch"))) {
			continue
		}
		if !actor.May(
			workload.Access{Group: "anything.invalid", Resource: "anything", Namespace: key.Namespace},
			"update",
			"patch",
		) {
			return actor, true
		}

		if !ok && s.Kinds[key.GroupKind()].Custom {
			found = actor
			ok = true
		}
	}
	return found, ok
}

// planAddresses gives an address to an Ingress whose class came with a controller of its own.
func planAddresses(s *snapshot.Snapshot) []StandIn {
	var plan []StandIn
	for _, ingress := range s.List("networking.k8s.io", "Ingress") {
		key := object.KeyOf(ingress)
		if s.Unready(key) == "" || ingress.GetDeletionTimestamp() != nil ||
			!s.Has(object.Key{Group: key.Group, Kind: "IngressClass", Name: IngressClass(ingress)}) {
			continue
		}

		if actor, ok := reporter(s, key); ok {
			patch := named(object.RefOf(ingress))
			patch.Object["status"] = map[string]any{
				"loadBalancer": map[string]any{"ingress": []any{map[string]any{"ip": "127.0.0.2"}}},
			}
			plan = append(plan, StandIn{Patch: patch, Status: true, Assumption: delivery.Assumption{
				Object: object.RefOf(
					ingress,
				),
				Message: fmt.Sprintf(
					"taken to get an address: its class exists, and %s is ready and may give one",
					actor.Owner,
				),
			}})
		}
	}
	return plan
}

// IngressClass is the class that an Ingress names, in either way.
func IngressClass(ingress *object.Object) string {
	if class := object.String(ingress, "spec", "ingressClassName"); class != "" {
		return class
	}
	return object.String(ingress, "metadata", "annotations", "kubernetes.io/ingress.class")
}

func named(ref object.Ref) *object.Object {
	o := &object.Object{}
	o.SetAPIVersion(ref.APIVersion)
	o.SetKind(ref.Kind)
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return o
}
