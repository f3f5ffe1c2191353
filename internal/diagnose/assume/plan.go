// Package assume decides what containers would have done, from evidence alone: what a started pod is permitted to do,
// which objects it names, and what known resources declare. It is pure: it only plans, and a leg carries the plans out.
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
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Mark is the annotation on an object that stands in for one which a container would have made.
const Mark = "rehearse.invalid/stand-in"

// HealthyMark is the annotation on a custom resource that its operator would have reported healthy.
const HealthyMark = "rehearse.invalid/assumed-healthy"

// simulatedAddress is on loopback, so that no connection to it can leave a machine.
const simulatedAddress = "127.0.0.2"

// StandIn is one write in a container's place.
type StandIn struct {
	// Patch is merged into the object that it names, or creates it.
	Patch *object.Object
	// Status is true if the patch is for the status subresource.
	Status bool
	// Assumption is empty for the work of a cloud, which the facts describe.
	Assumption delivery.Assumption
}

// Plan returns the stand-ins that the cluster is waiting for and that the evidence supports.
func Plan(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	return slices.Concat(
		planConfig(record, s),
		planOperators(record, s),
		planAddresses(s),
		planConstraintKinds(record, s),
	)
}

// planConfig makes the Secrets and ConfigMaps, or fills in the keys, that pods wait for.
func planConfig(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	wanted := missingConfig(s)

	var plan []StandIn
	for _, key := range slices.SortedFunc(maps.Keys(wanted), object.Key.Compare) {
		keys := wanted[key]
		existing := s.Get(key)
		item, rendered := record.Item(key)
		if existing == nil && rendered && item.Delivered() {
			continue // the chart brings it
		}

		var why string
		if declared, ok := Declared(s, key); ok {
			why = fmt.Sprintf("%s declares it", declared.By)
			if declared.Keys != nil {
				keys = declared.Keys
			}
		} else if actor, ok := findWriter(s, key, existing); ok {
			why = fmt.Sprintf("%s may write it, and names it", actor.Owner)
		} else {
			continue
		}

		if existing != nil {
			keys = MissingKeys(existing, keys)
		}
		if existing == nil || len(keys) > 0 {
			plan = append(plan, configStandIn(key, keys, existing, why))
		}
	}

	return plan
}

// missingConfig maps each required Secret or ConfigMap that is absent or lacks a key to the keys that pods need of it.
func missingConfig(s *snapshot.Snapshot) map[object.Key][]string {
	wanted := map[object.Key][]string{}
	for _, w := range s.Workloads() {
		for _, need := range workload.TemplateOf(w).Needs() {
			if need.Optional || need.Object.Kind == "PersistentVolumeClaim" {
				continue
			}

			isMet := s.Has(need.Object) && len(MissingKeys(s.Get(need.Object), need.Keys)) == 0
			if !isMet {
				wanted[need.Object] = append(wanted[need.Object], need.Keys...)
			}
		}
	}
	return wanted
}

// MissingKeys returns those of the keys that a Secret or ConfigMap lacks.
func MissingKeys(o *object.Object, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		_, inData := object.Map(o, "data")[key]
		_, inBinary := object.Map(o, "binaryData")[key]
		return inData || inBinary
	})
}

// findWriter finds a started pod that would have created the object, or filled it in.
func findWriter(s *snapshot.Snapshot, key object.Key, existing *object.Object) (workload.Actor, bool) {
	access := s.Access(key)
	wouldWrite := func(actor workload.Actor) bool {
		if existing == nil || IsStandIn(existing) {
			return WouldCreate(actor, access)
		}

		// Only an empty object is a placeholder. In any other object, a missing key is more likely a mistake.
		isPlaceholder := len(object.Entries(existing)) == 0
		return isPlaceholder && mayUpdate(actor, access) && actor.Names(access)
	}

	for _, actor := range s.Actors {
		if wouldWrite(actor) {
			return actor, true
		}
	}
	return workload.Actor{}, false
}

func mayUpdate(actor workload.Actor, access workload.Access) bool {
	return actor.May(access, "update", "patch")
}

// WouldCreate reports whether a pod may create the object and names it.
func WouldCreate(actor workload.Actor, access workload.Access) bool {
	return actor.May(access, "create") && actor.Names(access)
}

// IsStandIn reports whether rehearse made the object.
func IsStandIn(o *object.Object) bool { return object.Has(o, "metadata", "annotations", Mark) }

// configStandIn gives made-up values to the keys of a Secret or ConfigMap.
func configStandIn(key object.Key, keys []string, existing *object.Object, why string) StandIn {
	ref := object.Ref{APIVersion: "v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name}

	data := map[string]any{}
	for _, name := range keys {
		data[name] = "stand-in"
		if key.IsSecret() {
			data[name] = base64.StdEncoding.EncodeToString(facts.MadeUp(name))
		}
	}

	patch := emptyPatch(ref)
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

// planOperators marks as healthy the custom resources that wait for an operator, if there is evidence of one.
func planOperators(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	var plan []StandIn
	for _, key := range slices.SortedFunc(maps.Keys(s.AwaitsOperator), object.Key.Compare) {
		var why string
		if actor, ok := findStatusWriter(s, key); ok {
			why = fmt.Sprintf("%s is ready and may update it", actor.Owner)
		} else if baselineDefines(record, key) {
			why = "the facts have its CRD, and so presumably its operator"
		} else {
			continue
		}

		ref := object.RefOf(s.Get(key))
		patch := emptyPatch(ref)
		patch.SetAnnotations(map[string]string{HealthyMark: "true"})

		// The mark only lets the installer go on. What Flux would make of it is rehearsed, or else a finding.
		standIn := StandIn{Patch: patch}
		if !toolkit.Delivers(key) {
			standIn.Assumption = delivery.Assumption{Object: ref, Message: "taken as healthy: " + why}
		}
		plan = append(plan, standIn)
	}
	return plan
}

// baselineDefines reports whether the cluster had the CRD of an object before the delivery.
func baselineDefines(record *delivery.Record, key object.Key) bool {
	crds := record.Baseline.List("apiextensions.k8s.io", "CustomResourceDefinition")
	definesKind := func(crd *object.Object) bool { return manifest.DefinedKind(crd) == key.GroupKind() }
	return slices.ContainsFunc(crds, definesKind)
}

// findStatusWriter finds a running pod that may write the object's status. It prefers a pod whose permission names the
// resource. A pod that may update everything counts only for a custom resource, and only if there is no other.
func findStatusWriter(s *snapshot.Snapshot, key object.Key) (fallback workload.Actor, hasFallback bool) {
	access := s.Access(key)
	status := access
	status.Resource += "/status"

	// Only a wildcard permission covers a resource that does not exist.
	anything := workload.Access{Group: "anything.invalid", Resource: "anything", Namespace: key.Namespace}
	isCustom := s.Kinds[key.GroupKind()].Custom

	for _, actor := range s.Actors {
		if !actor.Running {
			continue
		}

		mayWriteStatus := mayUpdate(actor, status) || (isCustom && mayUpdate(actor, access))
		if !mayWriteStatus {
			continue
		}

		if !mayUpdate(actor, anything) {
			return actor, true
		}
		if isCustom && !hasFallback {
			fallback = actor
			hasFallback = true
		}
	}
	return fallback, hasFallback
}

// planAddresses gives an address to an Ingress whose class came with a controller of its own.
func planAddresses(s *snapshot.Snapshot) []StandIn {
	var plan []StandIn
	for _, ingress := range s.List("networking.k8s.io", "Ingress") {
		key := object.KeyOf(ingress)
		isWaiting := s.Unready(key) != "" && ingress.GetDeletionTimestamp() == nil
		class := object.Key{Group: key.Group, Kind: "IngressClass", Name: IngressClass(ingress)}
		if !isWaiting || !s.Has(class) {
			continue
		}

		if controller, ok := findStatusWriter(s, key); ok {
			plan = append(plan, addressStandIn(object.RefOf(ingress), controller))
		}
	}
	return plan
}

func addressStandIn(ingress object.Ref, controller workload.Actor) StandIn {
	patch := emptyPatch(ingress)
	patch.Object["status"] = map[string]any{
		"loadBalancer": map[string]any{"ingress": []any{map[string]any{"ip": simulatedAddress}}},
	}

	message := fmt.Sprintf("taken to get an address: its class exists, and %s is ready and may give one",
		controller.Owner)
	return StandIn{Patch: patch, Status: true, Assumption: delivery.Assumption{Object: ingress, Message: message}}
}

// IngressClass is the class that an Ingress names, in its spec or in the older annotation.
func IngressClass(ingress *object.Object) string {
	if class := object.String(ingress, "spec", "ingressClassName"); class != "" {
		return class
	}
	return object.String(ingress, "metadata", "annotations", "kubernetes.io/ingress.class")
}

// emptyPatch returns a patch that names an object and changes nothing yet.
func emptyPatch(ref object.Ref) *object.Object {
	o := &object.Object{}
	o.SetAPIVersion(ref.APIVersion)
	o.SetKind(ref.Kind)
	o.SetNamespace(ref.Namespace)
	o.SetName(ref.Name)
	return o
}
