package workload

import (
	"fmt"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	schedulingcorev1 "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/limit"
)

// CheckCount refuses objects that together ask for too many pods on a cluster with those nodes.
func CheckCount(objects []*object.Object, nodes []*corev1.Node) error {
	var total, most int64
	var largest object.Key
	for _, o := range objects {
		asked := podsAskedFor(o, nodes)
		total += min(asked, limit.Pods+1)
		if asked > most {
			most = asked
			largest = object.KeyOf(o)
		}
	}

	if total > limit.Pods {
		return limit.Error{
			What:   fmt.Sprintf("the number of pods, of which %s asks for %d,", largest, most),
			Limit:  fmt.Sprint(limit.Pods),
			Remedy: "Rehearse with fewer replicas or nodes",
		}
	}

	return nil
}

// podsAskedFor is the number of pods that a workload or an autoscaler asks for. It is 0 for any other object.
func podsAskedFor(o *object.Object, nodes []*corev1.Node) int64 {
	key := object.KeyOf(o)
	if key.Is("autoscaling", "HorizontalPodAutoscaler") {
		return object.Int(o, "spec", "minReplicas")
	}

	_, makesPods := TemplatePath(key.GroupKind())
	suspended, _ := object.Map(o, "spec")["suspend"].(bool)
	if !makesPods || suspended {
		return 0
	}

	if key.Is("apps", "DaemonSet") {
		return max(1, nodesOf(TemplateOf(o), nodes))
	}

	replicas := object.Int(o, "spec", "replicas")
	parallelism := object.Int(o, "spec", "parallelism")
	completions := object.Int(o, "spec", "completions")
	return max(1, replicas, parallelism, completions)
}

// nodesOf counts the nodes on which a DaemonSet runs a pod.
func nodesOf(template *Template, nodes []*corev1.Node) (count int64) {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: template.Spec})
	repels := func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }

	for _, node := range nodes {
		matches, _ := required.Match(node)
		_, repelled := schedulingcorev1.FindMatchingUntoleratedTaint(
			logr.Discard(), node.Spec.Taints, template.Spec.Tolerations, repels, true)
		if matches && !repelled {
			count++
		}
	}
	return count
}
