package kind

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"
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
// is labelled as one, or for the only wanted node. If there is neither, it is an extra node.
func planNodes(cluster string, wanted []*corev1.Node) ([]node, error) {
	if len(wanted) > maxNodes {
		return nil, fmt.Errorf("the facts have %d nodes, and --cluster kind makes at most %d. "+
			"Add facts with fewer nodes", len(wanted), maxNodes)
	}

	controlPlane := slices.IndexFunc(wanted, func(n *corev1.Node) bool {
		_, labelled := n.Labels[facts.ControlPlane]
		return labelled || len(wanted) == 1
	})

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

func config(plan []node) *v1alpha4.Cluster {
	c := &v1alpha4.Cluster{Networking: v1alpha4.Networking{APIServerAddress: "127.0.0.1"}}
	for _, n := range plan {
		c.Nodes = append(c.Nodes, v1alpha4.Node{Role: n.role})
	}
	return c
}

// prepareNodes waits for each node, and gives it the labels and taints from the facts. kind cannot do this for us: a
// kubelet may not set some of those itself, and kind's own wait reports no failure.
func (c *Cluster) prepareNodes(ctx context.Context, plan []node) error {
	connected, err := c.Context.Connect(ctx)
	if err != nil {
		return err
	}

	nodes := kubernetes.NewForConfigOrDie(connected.Config).CoreV1().Nodes()
	for _, n := range plan {
		if err := awaitReady(ctx, nodes, n.name); err != nil {
			return fmt.Errorf("kind's node %s has not become ready: %w. Check that the machine has room", n.name, err)
		}

		update := func() error {
			current, err := nodes.Get(ctx, n.name, metav1.GetOptions{})
			if err != nil || n.like == nil {
				return err
			}

			copyLabelsAndTaints(current, n.like)
			_, err = nodes.Update(ctx, current, metav1.UpdateOptions{})
			return err
		}
		if err := retry.RetryOnConflict(retry.DefaultRetry, update); err != nil {
			return fmt.Errorf("labelling kind's node %s: %w", n.name, err)
		}
	}

	return nil
}

func awaitReady(ctx context.Context, nodes typedcorev1.NodeInterface, name string) error {
	saysReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}

	return wait.PollUntilContextTimeout(ctx, time.Second, 5*time.Minute, true, func(ctx context.Context) (bool, error) {
		current, err := nodes.Get(ctx, name, metav1.GetOptions{})
		return err == nil && slices.ContainsFunc(current.Status.Conditions, saysReady), nil
	})
}

// copyLabelsAndTaints makes a node look like one from the facts. It keeps what the kubelet knows better: the labels
// for the node's name and platform, and the taints that show its state.
func copyLabelsAndTaints(current, like *corev1.Node) {
	for key, value := range like.Labels {
		if _, known := current.Labels[key]; !known {
			metav1.SetMetaDataLabel(&current.ObjectMeta, key, value)
		}
	}

	isNotOfState := func(taint corev1.Taint) bool { return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") }
	stateTaints := slices.DeleteFunc(current.Spec.Taints, isNotOfState)
	current.Spec.Taints = append(stateTaints, like.Spec.Taints...)
}
