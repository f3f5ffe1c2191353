package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// placement explains pods that get no node.
func (s *scene) placement(template *workload.Template, pods []*corev1.Pod) bool {
	owner := template.Owner
	spec := template.Path.Field("spec")
	if owner.Kind != "DaemonSet" && s.noNodeMatches(owner, spec, &template.Spec) != nil {
		return true
	}

	for _, pod := range pods {
		switch {
		case pod.Spec.NodeName != "" && len(pod.Status.ContainerStatuses) == 0 && s.now.Lacks(object.Core("Node", "", pod.Spec.NodeName)):
			return s.dangling(
				owner,
				spec.Field("nodeName"),
				object.Core("Node", "", pod.Spec.NodeName),
				finding.Blocked,
			)
		case pod.Spec.NodeName != "":
			if node := s.now.Get(
				object.Core("Node", "", pod.Spec.NodeName),
			); node != nil &&
				pod.Status.Phase != corev1.PodRunning {
				placed := *template
				placed.Spec = pod.Spec // admission and controllers add tolerations
				if refusal := placed.RefusalBy(object.As[corev1.Node](node)); refusal != nil {
					s.report(
						finding.ContainerFault,
						owner.String()+refusal.Reason,
						owner,
						refusal.Path,
						fmt.Sprintf(
							"A kubelet would not admit the pods of %s (%s): %s.",
							owner,
							refusal.Reason,
							refusal.Message,
						),
						"Let the scheduler place them, with a node selector that fits.",
					)
					return true
				}
			}
		case pod.Spec.SchedulerName != corev1.DefaultSchedulerName && !s.Live:
			s.report(finding.Unschedulable, pod.Spec.SchedulerName, owner, spec.Field("schedulerName"),
				fmt.Sprintf("The pods of %s wait for the scheduler %s, which does not run here.", owner, pod.Spec.SchedulerName),
				"Check that the target cluster runs that scheduler.").Severity = finding.Watch
			return true
		case len(pod.Spec.SchedulingGates) > 0:
			s.report(finding.Unschedulable, pod.Spec.SchedulingGates[0].Name, owner, spec.Field("schedulingGates"),
				fmt.Sprintf("The pods of %s wait for the scheduling gate %s, which nothing here lifts.", owner, pod.Spec.SchedulingGates[0].Name),
				"Check that the target cluster lifts that gate.").Severity = finding.Watch
			return true
		case s.unschedulable(template, pod):
			return true
		}
	}

	return false
}

// noNodeMatches reports a selector or required affinity that no node meets.
func (s *scene) noNodeMatches(owner object.Ref, spec object.Path, pod *corev1.PodSpec) *finding.Finding {
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	nodes := s.nodes()
	if s.now.Unread[schema.GroupKind{Kind: "Node"}] ||
		slices.ContainsFunc(nodes, func(node *corev1.Node) bool { fits, _ := required.Match(node); return fits }) {
		return nil
	}

	wanted := map[string]string{}
	path := spec.Field("nodeSelector")
	described := []string(nil)
	if affinity := pod.Affinity; affinity != nil && affinity.NodeAffinity != nil &&
		affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		terms := affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
		for _, term := range terms[:min(len(terms), 1)] {
			for _, expression := range term.MatchExpressions {
				described = append(
					described,
					strings.TrimSpace(
						fmt.Sprintf(
							"%s %s %s",
							expression.Key,
							expression.Operator,
							strings.Join(expression.Values, ","),
						),
					),
				)
				if expression.Operator == corev1.NodeSelectorOpIn ||
					expression.Operator == corev1.NodeSelectorOpExists {
					wanted[expression.Key] = append(expression.Values, "")[0]
				}
			}
		}
	}

	maps.Copy(wanted, pod.NodeSelector)
	// Name only the labels that no node has, so that pods which also ask for kubernetes.io/os share the cause.
	lacking := maps.Clone(wanted)
	maps.DeleteFunc(lacking, func(key, value string) bool {
		return slices.ContainsFunc(
			nodes,
			func(node *corev1.Node) bool { have, ok := node.Labels[key]; return ok && have == value },
		)
	})
	what := "has the label " + labels.Set(lacking).String()
	switch {
	case len(nodes) == 0:
		what = "exists"
	case len(lacking) == 0:
		what = "meets " + list(append(described, labels.Set(pod.NodeSelector).String()))
	}

	if keys := slices.Sorted(
		maps.Keys(lacking),
	); len(keys) > 0 &&
		slices.Contains(slices.Collect(maps.Keys(pod.NodeSelector)), keys[0]) {
		path = path.Field(keys[0])
	} else if len(
		described,
	) > 0 {
		path = spec.Field("affinity", "nodeAffinity")
	}

	f := s.report(
		finding.NoMatchingNode,
		what,
		owner,
		path,
		fmt.Sprintf("The pods of %s fit no node: none %s.", owner, what),
		"Change the selector, or add such nodes to the facts.",
	)
	maps.DeleteFunc(wanted, func(key, value string) bool { return facts.UsualLabels[key] == value && value != "" })
	f.Lacks = &facts.Facts{Nodes: []facts.Nodes{{Count: new(3), Labels: wanted}}}
	return f
}

func (s *scene) nodes() []*corev1.Node {
	var nodes []*corev1.Node
	for _, o := range s.now.List("", "Node") {
		nodes = append(nodes, object.As[corev1.Node](o))
	}
	return nodes
}

var insufficient = regexp.MustCompile(`Insufficient ([\w./-]*\w)`)

// unschedulable passes on the scheduler's verdict. Claims are followed to their own cause instead.
func (s *scene) unschedulable(template *workload.Template, pod *corev1.Pod) bool {
	i := slices.IndexFunc(
		pod.Status.Conditions,
		func(c corev1.PodCondition) bool { return c.Reason == corev1.PodReasonUnschedulable },
	)
	if i < 0 {
		return false
	}

	verdict, _, _ := strings.Cut(pod.Status.Conditions[i].Message, " preemption:")
	verdict, _, _ = strings.Cut(verdict, " no new claims to deallocate")
	if strings.Contains(strings.ToLower(verdict), "persistentvolumeclaim") ||
		strings.Contains(verdict, "persistent volumes") {
		return false
	}

	owner := template.Owner
	spec := template.Path.Field("spec")
	cause := owner.String()
	path := spec
	detail := ""
	fix := finding.Unschedulable.Remedy
	var lacks *facts.Facts
	roomy := facts.Nodes{Count: new(3), Labels: pod.Spec.NodeSelector}
	switch match := insufficient.FindStringSubmatch(verdict); {
	case match != nil:
		cause = match[0]
		fix = "Request less, or give the real nodes' allocatable resources in the facts."
		for _, container := range template.Containers() {
			if _, asks := container.Resources.Requests[corev1.ResourceName(match[1])]; asks ||
				container.Resources.Limits[corev1.ResourceName(match[1])].Format != "" {
				path = container.Path.Field("resources")
			}
		}

		if strings.Contains(match[1], "/") {
			roomy.Allocatable = map[string]string{match[1]: "64"}
			lacks = &facts.Facts{Nodes: []facts.Nodes{roomy}}
		}
	case strings.Contains(verdict, "anti-affinity"):
		path = spec.Field("affinity")
		detail = " Their required pod anti-affinity asks for more nodes or zones than there are."
		fix = "Run fewer replicas, make the anti-affinity preferred, or add nodes to the facts."
		lacks = &facts.Facts{Nodes: []facts.Nodes{roomy}}
	case strings.Contains(verdict, "pod affinity"):
		path = spec.Field("affinity")
	case strings.Contains(verdict, "topology spread"):
		path = spec.Field("topologySpreadConstraints")
	case strings.Contains(verdict, "taint") && !strings.Contains(verdict, "free ports"):
		taints := s.untolerated(pod)
		cause = list(taints)
		detail = fmt.Sprintf(" They do not tolerate %s.", list(taints))
		fix = "Add a toleration, or add untainted nodes to the facts."
		lacks = &facts.Facts{Nodes: []facts.Nodes{roomy}}
	}

	s.report(finding.Unschedulable, cause, owner, path,
		fmt.Sprintf("The pods of %s cannot all be scheduled: %s%s", owner, sentence(verdict), detail), fix).Lacks = lacks
	return true
}

func (s *scene) untolerated(pod *corev1.Pod) []string {
	var taints []string
	for _, node := range s.nodes() {
		for _, taint := range node.Spec.Taints {
			if taint.Effect != corev1.TaintEffectPreferNoSchedule &&
				!slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
					return (t.Key == "" || t.Key == taint.Key) && (t.Effect == "" || t.Effect == taint.Effect) &&
						(t.Operator == corev1.TolerationOpExists || t.Value == taint.Value)
				}) {
				taints = append(taints, taint.ToString())
			}
		}
	}

	slices.Sort(taints)
	return slices.Compact(taints)
}
