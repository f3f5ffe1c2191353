package rules

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// placement explains pods that get no node.
func (t *tracer) placement(template *workload.Template, pods []*corev1.Pod) bool {
	if template.Owner.Kind != "DaemonSet" {
		if found := templateFitsNoNode(t.View, template); len(found) > 0 {
			t.report(NoMatchingNode, found...)
			return true
		}
	}

	return slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
		if pod.Spec.NodeName != "" {
			return t.refusedByNode(template, pod)
		}

		found := unscheduled(t.View, template, pod)
		t.report(Unschedulable, found...)
		return len(found) > 0
	})
}

// refusedByNode explains a pod that has a node, and that no kubelet takes.
func (t *tracer) refusedByNode(template *workload.Template, pod *corev1.Pod) bool {
	owner := template.Owner
	key := object.Core("Node", "", pod.Spec.NodeName)
	if len(pod.Status.ContainerStatuses) == 0 && t.Now.Lacks(key) {
		return t.dangling(owner, template.Path.Field("spec", "nodeName"), key, finding.Blocked)
	}

	node := t.Now.Get(key)
	if node == nil || pod.Status.Phase == corev1.PodRunning {
		return false
	}

	placed := *template
	placed.Spec = pod.Spec // admission and controllers add tolerations
	no := placed.RefusalBy(object.As[corev1.Node](node))
	if no == nil {
		return false
	}

	t.report(ContainerFault, Finding{
		Cause:   owner.String() + no.Reason,
		Object:  &owner,
		Path:    no.Path,
		Message: fmt.Sprintf("A kubelet would not admit the pods of %s (%s): %s.", owner, no.Reason, no.Message),
		Fix:     "Let the scheduler place them, with a node selector that fits.",
	})
	return true
}

var Unschedulable = define(Rule{
	ID:       "unschedulable-pod",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning: "The scheduler finds no node for a pod, because of taints, anti-affinity, spread constraints, host " +
		"ports or resources. It is `watch` if the pod waits for another scheduler or for a gate.",
	Remedy:   "Relax the constraint, or describe the real cluster's nodes in the facts.",
	Patience: AWhile,
})

const requestLess = "Request less, or give the real nodes' allocatable resources in the facts."

// unscheduled says why a pod has no node yet.
func unscheduled(v View, template *workload.Template, pod *corev1.Pod) []Finding {
	owner := template.Owner
	spec := template.Path.Field("spec")

	if scheduler := pod.Spec.SchedulerName; scheduler != corev1.DefaultSchedulerName && !v.Cluster.RunsContainers {
		return []Finding{
			{
				Severity: finding.Watch,
				Cause:    scheduler,
				Object:   &owner,
				Path:     spec.Field("schedulerName"),
				Message: fmt.Sprintf(
					"The pods of %s wait for the scheduler %s, which does not run here.",
					owner,
					scheduler,
				),
				Fix: "Check that the target cluster runs that scheduler.",
			},
		}
	}

	if len(pod.Spec.SchedulingGates) > 0 {
		gate := pod.Spec.SchedulingGates[0].Name
		return []Finding{
			{
				Severity: finding.Watch,
				Cause:    gate,
				Object:   &owner,
				Path:     spec.Field("schedulingGates"),
				Message: fmt.Sprintf(
					"The pods of %s wait for the scheduling gate %s, which nothing here lifts.",
					owner,
					gate,
				),
				Fix: "Check that the target cluster lifts that gate.",
			},
		}
	}

	verdict, given := schedulersVerdict(pod)
	if !given {
		return nil
	}
	return []Finding{unschedulable(v, template, pod, verdict)}
}

// schedulersVerdict is why the scheduler finds no node. One that blames a claim does not count, because claims are
// followed to their own cause.
func schedulersVerdict(pod *corev1.Pod) (verdict string, given bool) {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Reason == corev1.PodReasonUnschedulable
	})
	if i < 0 {
		return "", false
	}

	verdict, _, _ = strings.Cut(pod.Status.Conditions[i].Message, " preemption:")
	verdict, _, _ = strings.Cut(verdict, " no new claims to deallocate")

	blamesClaim := strings.Contains(strings.ToLower(verdict), "persistentvolumeclaim") ||
		strings.Contains(verdict, "persistent volumes")
	return verdict, !blamesClaim
}

var insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

func unschedulable(v View, template *workload.Template, pod *corev1.Pod, verdict string) Finding {
	owner := template.Owner
	spec := template.Path.Field("spec")
	f := Finding{
		Cause:   owner.String(),
		Object:  &owner,
		Path:    spec,
		Message: fmt.Sprintf("The pods of %s cannot all be scheduled: %s", owner, sentence(verdict)),
	}
	moreNodes := &facts.Facts{Nodes: []facts.Nodes{{Count: new(3), Labels: pod.Spec.NodeSelector}}}

	switch match := insufficient.FindStringSubmatch(verdict); {
	case match != nil:
		resource := corev1.ResourceName(match[1])
		f.Cause = match[0]
		f.Fix = requestLess

		for _, container := range template.Containers() {
			_, requests := container.Resources.Requests[resource]
			if requests || container.Resources.Limits[resource].Format != "" {
				f.Path = container.Path.Field("resources")
			}
		}

		if isExtended := strings.Contains(match[1], "/"); isExtended {
			moreNodes.Nodes[0].Allocatable = map[string]string{match[1]: "64"}
			f.Lacks = moreNodes
		}

	case strings.Contains(verdict, "anti-affinity"):
		f.Path = spec.Field("affinity")
		f.Message += " Their required pod anti-affinity asks for more nodes or zones than there are."
		f.Fix = "Run fewer replicas, make the anti-affinity preferred, or add nodes to the facts."
		f.Lacks = moreNodes

	case strings.Contains(verdict, "pod affinity"):
		f.Path = spec.Field("affinity")

	case strings.Contains(verdict, "topology spread"):
		f.Path = spec.Field("topologySpreadConstraints")

	case strings.Contains(verdict, "taint") && !strings.Contains(verdict, "free ports"):
		taints := list(untolerated(v, pod))
		f.Cause = taints
		f.Message += fmt.Sprintf(" They do not tolerate %s.", taints)
		f.Fix = "Add a toleration, or add untainted nodes to the facts."
		f.Lacks = moreNodes
	}
	return f
}

// untolerated lists the nodes' taints that keep a pod away.
func untolerated(v View, pod *corev1.Pod) (taints []string) {
	for _, node := range v.nodes() {
		for _, taint := range node.Spec.Taints {
			tolerates := func(t corev1.Toleration) bool {
				return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) &&
					(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
			}

			if taint.Effect != corev1.TaintEffectPreferNoSchedule &&
				!slices.ContainsFunc(pod.Spec.Tolerations, tolerates) {
				taints = append(taints, taint.ToString())
			}
		}
	}

	slices.Sort(taints)
	return slices.Compact(taints)
}

// outgrowsNodes finds pods that are yet to come, and that ask for more than any node has.
func outgrowsNodes(v View, template *workload.Template) (found []Finding) {
	nodes := v.nodes()
	if len(nodes) == 0 || v.Cluster.RunsContainers {
		return nil
	}

	requests := resourcehelper.PodRequests(&corev1.Pod{Spec: template.Spec}, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		asked := requests[name]
		hasRoom := func(node *corev1.Node) bool { return asked.Cmp(node.Status.Allocatable[name]) <= 0 }
		if slices.ContainsFunc(nodes, hasRoom) {
			continue
		}

		found = append(found, Finding{
			Cause:  "Insufficient " + string(name),
			Object: new(template.Owner),
			Path:   template.Path.Field("spec"),
			Message: fmt.Sprintf("The pods of %s will not be scheduled: they request %s of %s, more than any node has.",
				template.Owner, asked.String(), name),
			Fix: requestLess,
		})
	}
	return found
}
