package kind

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"

	"github.com/rehearse/rehearse/internal/model/facts"
)

// maxNodes is more than one machine's Docker usually carries.
const maxNodes = 16

// node is one container, under the name that kind gives it.
type node struct {
	name string
	role v1alpha4.NodeRole
	// like is the node in the facts that this one stands for. It is nil for a control plane that the facts lack.
	like *corev1.Node
}

// planNodes lists the containers to create, the control plane first. The control plane stands for the wanted node that
// is labelled as one, or else for the first without a taint. If there is neither, it is an extra node.
func planNodes(cluster string, wanted []*corev1.Node) ([]node, error) {
	if len(wanted) > maxNodes {
		return nil, fmt.Errorf("the facts have %d nodes, and --cluster kind makes at most %d. "+
			"Add facts with fewer nodes", len(wanted), maxNodes)
	}

	controlPlane := slices.IndexFunc(wanted, func(n *corev1.Node) bool {
		_, labelled := n.Labels[facts.ControlPlane]
		return labelled
	})
	if controlPlane < 0 {
		controlPlane = slices.IndexFunc(wanted, func(n *corev1.Node) bool { return len(n.Spec.Taints) == 0 })
	}

	plan := []node{{name: cluster + "-control-plane", role: v1alpha4.ControlPlaneRole}}
	for i, like := range wanted {
		switch {
		case i == controlPlane:
			plan[0].like = like
		case len(plan) == 1:
			plan = append(plan, node{cluster + "-worker", v1alpha4.WorkerRole, like})
		default:
			plan = append(plan, node{fmt.Sprint(cluster, "-worker", len(plan)), v1alpha4.WorkerRole, like})
		}
	}
	return plan, nil
}

// copyLabelsAndTaints makes a node look like one from the facts. It keeps what the kubelet knows better: the labels
// for the node's name and platform, and the taints that show its state.
func copyLabelsAndTaints(current, like *corev1.Node) {
	delete(current.Labels, facts.ControlPlane)
	for key, value := range like.Labels {
		if _, known := current.Labels[key]; !known {
			metav1.SetMetaDataLabel(&current.ObjectMeta, key, value)
		}
	}

	stateTaints := slices.DeleteFunc(current.Spec.Taints, func(taint corev1.Taint) bool { return !isOfState(taint) })
	current.Spec.Taints = append(stateTaints, like.Spec.Taints...)
}

func isOfState(taint corev1.Taint) bool { return strings.HasPrefix(taint.Key, "node.kubernetes.io/") }
