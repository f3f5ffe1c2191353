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
	// like is the node of the facts that it stands for. It is nil for a control plane that they do not have.
	like *corev1.Node
}

// planNodes makes the control plane of the node that is labelled so, or of the only one, or else adds one.
func planNodes(cluster string, wanted []*corev1.Node) ([]node, error) {
	if len(wanted) > maxNodes {
		return nil, fmt.Errorf(
			"the facts have %d nodes, and --cluster kind makes at most %d. Add facts with fewer nodes",
			len(wanted),
			maxNodes,
		)
	}

	leader := slices.IndexFunc(
		wanted,
		func(n *corev1.Node) bool { _, is := n.Labels[facts.ControlPlane]; return is || len(wanted) == 1 },
	)
	plan := []node{{name: cluster + "-control-plane", role: v1alpha4.ControlPlaneRole}}
	for i, like := range wanted {
		switch {
		case i == leader:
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

// dress waits for each node, and gives it the facts' labels and taints. A kubelet may not set some of those itself,
// and kind's own wait reports no failure.
func (c *Cluster) dress(ctx context.Context, plan []node) error {
	connected, err := c.Context.Connect(ctx)
	if err != nil {
		return err
	}

	nodes := kubernetes.NewForConfigOrDie(connected.Config).CoreV1().Nodes()
	for _, n := range plan {
		if err := wait.PollUntilContextTimeout(
			ctx,
			time.Second,
			5*time.Minute,
			true,
			func(ctx context.Context) (bool, error) {
				there, err := nodes.Get(ctx, n.name, metav1.GetOptions{})
				return err == nil && slices.ContainsFunc(there.Status.Conditions, func(c corev1.NodeCondition) bool {
					return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
				}), nil
			},
		); err != nil {
			return fmt.Errorf("kind's node %s has not become ready: %w. Check that the machine has room", n.name, err)
		}

		if err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			there, err := nodes.Get(ctx, n.name, metav1.GetOptions{})
			if err == nil && n.like != nil {
				resemble(there, n.like)
				_, err = nodes.Update(ctx, there, metav1.UpdateOptions{})
			}
			return err
		}); err != nil {
			return fmt.Errorf("labelling kind's node %s: %w", n.name, err)
		}
	}

	return nil
}

// resemble keeps what a kubelet knows better: the node's name and platform, and the taints of its state.
func resemble(there, like *corev1.Node) {
	for key, value := range like.Labels {
		if _, known := there.Labels[key]; !known {
			metav1.SetMetaDataLabel(&there.ObjectMeta, key, value)
		}
	}
	there.Spec.Taints = append(
		slices.DeleteFunc(
			there.Spec.Taints,
			func(taint corev1.Taint) bool { return !strings.HasPrefix(taint.Key, "node.kubernetes.io/") },
		),
		like.Spec.Taints...)
}
