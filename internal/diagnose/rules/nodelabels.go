package rules

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var NoMatchingNode = define(Rule{
	ID:       "no-matching-node",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning: "No node has the labels that a pod's node selector or required affinity asks for. For a DaemonSet, " +
		"which then simply has no pods, it is a `note`, or `watch` if it asks for a system or an architecture " +
		"that no kubelet names so.",
	Remedy: "Change the selector, or give nodes with those labels in the facts.",
})

// unknownPlatform finds a label that a kubelet sets to Go's name of its platform, and a selector to another word.
func unknownPlatform(selector map[string]string) (label string, known []string) {
	platforms := map[string][]string{
		corev1.LabelOSStable:   {"linux", "windows"},
		corev1.LabelArchStable: {"386", "amd64", "arm", "arm64", "loong64", "ppc64le", "riscv64", "s390x"},
	}

	for _, label := range slices.Sorted(maps.Keys(platforms)) {
		if value, asks := selector[label]; asks && !slices.Contains(platforms[label], value) {
			return label, platforms[label]
		}
	}
	return "", nil
}

func templateFitsNoNode(v View, template *workload.Template) []Finding {
	return fitsNoNode(v, template.Owner, template.Path.Field("spec"), &template.Spec)
}

// fitsNoNode finds a node selector or a required affinity that no node meets. spec is the path to the pod.
func fitsNoNode(v View, owner object.Ref, spec object.Path, pod *corev1.PodSpec) []Finding {
	nodes := v.nodes()
	required := nodeaffinity.GetRequiredNodeAffinity(&corev1.Pod{Spec: *pod})
	fits := func(node *corev1.Node) bool {
		matches, _ := required.Match(node)
		return matches
	}
	if v.nodesAreUnread() || slices.ContainsFunc(nodes, fits) {
		return nil
	}

	wanted, expressions := labelsByAffinity(pod)
	maps.Copy(wanted, pod.NodeSelector)

	// Only the labels that no node has are named, so that pods which also ask for kubernetes.io/os share the cause.
	lacking := maps.Clone(wanted)
	maps.DeleteFunc(lacking, func(key, value string) bool { return anyHasLabel(nodes, key, value) })

	what := "has the label " + labels.Set(lacking).String()
	switch {
	case len(nodes) == 0:
		what = "exists"
	case len(lacking) == 0:
		what = "meets " + list(append(expressions, labels.Set(pod.NodeSelector).String()))
	}

	path := spec.Field("nodeSelector")
	if keys := slices.Sorted(maps.Keys(lacking)); len(keys) > 0 && labels.Set(pod.NodeSelector).Has(keys[0]) {
		path = path.Field(keys[0])
	} else if len(expressions) > 0 {
		path = spec.Field("affinity", "nodeAffinity")
	}

	maps.DeleteFunc(wanted, func(key, value string) bool { return facts.UsualLabels[key] == value && value != "" })
	return []Finding{{
		Cause:   what,
		Object:  &owner,
		Path:    path,
		Message: fmt.Sprintf("The pods of %s fit no node: none %s.", owner, what),
		Fix:     "Change the selector, or add such nodes to the facts.",
		Lacks:   &facts.Facts{Nodes: []facts.Nodes{{Count: new(3), Labels: wanted}}},
	}}
}

// labelsByAffinity returns labels that would meet the first term of a pod's required node affinity, and that term's
// expressions in words.
func labelsByAffinity(pod *corev1.PodSpec) (wanted map[string]string, expressions []string) {
	wanted = map[string]string{}
	if pod.Affinity == nil || pod.Affinity.NodeAffinity == nil {
		return wanted, nil
	}

	required := pod.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if required == nil || len(required.NodeSelectorTerms) == 0 {
		return wanted, nil
	}

	for _, e := range required.NodeSelectorTerms[0].MatchExpressions {
		words := fmt.Sprintf("%s %s %s", e.Key, e.Operator, strings.Join(e.Values, ","))
		expressions = append(expressions, strings.TrimSpace(words))

		if e.Operator == corev1.NodeSelectorOpIn || e.Operator == corev1.NodeSelectorOpExists {
			wanted[e.Key] = ""
			if len(e.Values) > 0 {
				wanted[e.Key] = e.Values[0]
			}
		}
	}
	return wanted, expressions
}

func anyHasLabel(nodes []*corev1.Node, key, value string) bool {
	return slices.ContainsFunc(nodes, func(node *corev1.Node) bool {
		have, ok := node.Labels[key]
		return ok && have == value
	})
}
