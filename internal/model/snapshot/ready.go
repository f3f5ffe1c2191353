package snapshot

import (
	"fmt"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Unready says why an object is not ready, and is empty if it is. It is stricter than any one installer: Helm does not
// wait for Jobs, addresses or autoscalers, and Argo CD does not wait for a StatefulSet that updates on delete.
func (s *Snapshot) Unready(key object.Key) string {
	o := s.Get(key)
	switch {
	case o == nil:
		return "it does not exist"
	case o.GetDeletionTimestamp() != nil:
		return "it is being deleted"
	case key.Is("", "Pod") && Failed(o):
		return "it has failed"
	case s.AwaitsOperator[key]:
		return "no operator has reported on it"
	case s.Kinds[key.GroupKind()].Custom, key.Is("batch", "Job") && object.ConditionOf(o, "Suspended").True():
		return ""
	}

	if why := s.beyondHelm(key, o); why != "" {
		return why
	}
	return HelmWaitsFor(o)
}

// Failed reports whether a pod or a Job has ended without success.
func Failed(o *object.Object) bool {
	key := object.KeyOf(o)
	if key.Is("", "Pod") {
		return object.String(o, "status", "phase") == "Failed"
	}
	return key.Is("batch", "Job") && object.ConditionOf(o, "Failed").True()
}

// HelmWaitsFor says why `helm install --wait` would wait for an object. It asks kstatus, as Helm does.
func HelmWaitsFor(o *object.Object) string {
	paused := object.Fields("spec", "paused").Get(o.Object) == true
	suspended := o.GetKind() != "Job" && object.Fields("spec", "suspend").Get(o.Object) == true
	if paused || suspended {
		return ""
	}

	result, err := status.Compute(o)
	if err != nil {
		return err.Error()
	}
	if result.Status == status.CurrentStatus {
		return ""
	}
	return fmt.Sprintf("%s: %s", result.Status, result.Message)
}

// beyondHelm says why an object is not ready in a way that Helm would not wait for.
func (s *Snapshot) beyondHelm(key object.Key, o *object.Object) string {
	switch key.GroupKind().String() {
	case "Job.batch":
		return unless(object.ConditionOf(o, "Complete").True(), "it has not completed")
	case "StatefulSet.apps", "ReplicationController":
		allReady := object.Int(o, "status", "readyReplicas") >= object.Int(o, "spec", "replicas")
		return unless(allReady, "not all its pods are ready")
	case "Service":
		return unless(object.String(o, "spec", "type") != "LoadBalancer" || hasAddress(o), "it has no address")
	case "Ingress.networking.k8s.io":
		return unless(hasAddress(o), "it has no address")
	case "APIService.apiregistration.k8s.io":
		available := object.ConditionOf(o, "Available")
		return unless(available.True(), "it is not available: "+available.Message)
	case "HorizontalPodAutoscaler.autoscaling":
		return s.autoscalerUnready(o)
	}
	return ""
}

func (s *Snapshot) autoscalerUnready(o *object.Object) string {
	active := object.ConditionOf(o, "ScalingActive")
	if active.Reason == "ScalingDisabled" {
		return ""
	}
	if able := object.ConditionOf(o, "AbleToScale"); !able.True() || !active.True() {
		return "it is not scaling: " + able.Message + "; " + active.Message
	}

	target := s.Get(ScaleTarget(o))
	if target == nil {
		return "its target does not exist"
	}

	replicas := object.Int(target, "spec", "replicas")
	scaled := !object.Has(target, "spec", "replicas") || replicas == object.Int(o, "status", "desiredReplicas")
	return unless(scaled, "it has yet to scale its target")
}

// ScaleTarget is the workload that an autoscaler scales.
func ScaleTarget(autoscaler *object.Object) object.Key {
	target := object.Convert[object.Ref](object.Map(autoscaler, "spec", "scaleTargetRef"))
	target.Namespace = autoscaler.GetNamespace()
	return target.Key()
}

func hasAddress(o *object.Object) bool {
	return len(object.List(o, "status", "loadBalancer", "ingress")) > 0
}

// unless returns why, or "" if the condition holds.
func unless(holds bool, why string) string {
	if holds {
		return ""
	}
	return why
}
