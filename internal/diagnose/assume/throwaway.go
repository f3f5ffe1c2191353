package assume

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// PlanBesideContainers is Plan for a throwaway cluster on which containers run. Nothing stands in for those. The plan
// holds what the facts describe and no container does: the cloud, and the operators of which they have only the CRDs.
func PlanBesideContainers(record *delivery.Record, s *snapshot.Snapshot) []StandIn {
	if record.Facts == nil || record.Baseline == nil {
		return nil // the facts themselves are being set up
	}

	lacksOperator := func(key object.Key) bool {
		status := s.Access(key)
		status.Resource += "/status"
		operates := func(actor workload.Actor) bool { return mayUpdate(actor, status) || mayUpdate(actor, s.Access(key)) }
		return baselineDefines(record, key) && !slices.ContainsFunc(s.Actors, operates)
	}
	isContainersWork := func(standIn StandIn) bool {
		key := standIn.Assumption.Object.Key()
		if declared, isDeclared := Declared(s, key); isDeclared {
			key = declared.By.Key()
		}
		return !lacksOperator(key)
	}

	ofOperators := slices.DeleteFunc(slices.Concat(planConfig(record, s), planOperators(record, s)), isContainersWork)
	return slices.Concat(ofOperators, cloudAddresses(record.Facts, s), idleMetrics(record.Facts, s))
}

// cloudAddresses does the work of the facts' load balancer and ingress controllers. No traffic reaches the address.
func cloudAddresses(given *facts.Facts, s *snapshot.Snapshot) (plan []StandIn) {
	give := func(o *object.Object, address map[string]any) {
		if s.Unready(object.KeyOf(o)) == "" || o.GetDeletionTimestamp() != nil {
			return
		}

		patch := emptyPatch(object.RefOf(o))
		patch.SetUID(o.GetUID())
		patch.Object["status"] = map[string]any{"loadBalancer": map[string]any{"ingress": []any{address}}}
		plan = append(plan, StandIn{Patch: patch, Status: true})
	}

	for _, service := range s.List("", "Service") {
		if *given.LoadBalancer && !object.Has(service, "spec", "loadBalancerClass") {
			// In this mode kube-proxy leaves the address alone.
			give(service, map[string]any{"ip": simulatedAddress, "ipMode": "Proxy"})
		}
	}
	for _, ingress := range s.List("networking.k8s.io", "Ingress") {
		if slices.Contains(given.IngressClasses, IngressClass(ingress)) {
			give(ingress, map[string]any{"ip": simulatedAddress})
		}
	}
	return plan
}

// podMetrics defines, as a custom resource, the API that a metrics server would serve.
var podMetrics = facts.CRD{
	Group:    "metrics.k8s.io",
	Kind:     "PodMetrics",
	Plural:   "pods",
	Versions: []string{"v1beta1", "v1"},
}

// idleMetrics tells the real autoscaler that the pods of its targets are idle, if the facts have metrics and nothing
// else serves them.
func idleMetrics(given *facts.Facts, s *snapshot.Snapshot) (plan []StandIn) {
	autoscalers := s.List("autoscaling", "HorizontalPodAutoscaler")
	isServer := func(api *object.Object) bool {
		return object.String(api, "spec", "group") == podMetrics.Group && object.Has(api, "spec", "service")
	}
	hasServer := slices.ContainsFunc(s.List("apiregistration.k8s.io", "APIService"), isServer)
	if !*given.Metrics || len(autoscalers) == 0 || hasServer {
		return nil
	}

	if _, served := s.Kinds[schema.GroupKind{Group: podMetrics.Group, Kind: podMetrics.Kind}]; !served {
		return []StandIn{{Patch: podMetrics.Object()}}
	}

	for _, autoscaler := range autoscalers {
		if target := s.Get(snapshot.ScaleTarget(autoscaler)); target != nil {
			for _, pod := range s.Pods(target) {
				plan = append(plan, StandIn{Patch: idleUsage(pod)})
			}
		}
	}
	return plan
}

func idleUsage(pod *corev1.Pod) *object.Object {
	var containers []any
	for _, container := range workload.OfPod(pod).Containers() {
		usage := map[string]any{"cpu": "0", "memory": "0"}
		containers = append(containers, map[string]any{"name": container.Name, "usage": usage})
	}

	metrics := emptyPatch(object.Ref{
		APIVersion: podMetrics.Group + "/" + podMetrics.Versions[0],
		Kind:       podMetrics.Kind,
		Namespace:  pod.Namespace,
		Name:       pod.Name,
	})
	metrics.SetLabels(pod.Labels)
	metrics.Object["containers"] = containers
	// The autoscaler ignores a sample from before the pod became ready.
	metrics.Object["timestamp"] = "2100-01-01T00:00:00Z"
	return metrics
}
