package kind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/rehearse/rehearse/internal/model/object"
)

// leastStartLimit is how long the nodes and kind's own pods get to become ready, unless --timeout is longer.
const leastStartLimit = 5 * time.Minute

// oneQuickDNS leaves one DNS pod, which is seen to be ready without a pause of ten seconds.
const oneQuickDNS = `{"spec": {"replicas": 1, "strategy": {"rollingUpdate": {"maxSurge": 0}}, "template": {"spec": {
	"containers": [{"name": "coredns", "readinessProbe": {"periodSeconds": 1, "failureThreshold": 30}}]}}}}`

// prepare makes a new cluster as the facts describe it, and returns once it works. kind's own wait reports no failure,
// and does not wait for DNS, without which a chart's first Job or test would fail.
func (c *Cluster) prepare(ctx context.Context, plan []node, timeout time.Duration) error {
	connected, err := c.Context.Connect(ctx)
	if err != nil {
		return err
	}
	client := kubernetes.NewForConfigOrDie(connected.Config)

	_, err = client.AppsV1().Deployments(metav1.NamespaceSystem).
		Patch(ctx, "coredns", types.StrategicMergePatchType, []byte(oneQuickDNS), metav1.PatchOptions{})
	if err != nil {
		return fmt.Errorf("preparing kind's DNS: %w", err)
	}

	// The facts say which classes there are, and which is the default.
	err = client.StorageV1().StorageClasses().DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("deleting kind's storage class: %w", err)
	}

	// The taints come last, so that they keep none of kind's own pods off a node.
	if err := awaitSystem(ctx, client, max(leastStartLimit, timeout)); err != nil {
		return err
	}
	for _, n := range plan {
		if err := label(ctx, client, n); err != nil {
			return fmt.Errorf("labelling kind's node %s: %w", n.name, err)
		}
	}
	return nil
}

func awaitSystem(ctx context.Context, client kubernetes.Interface, limit time.Duration) error {
	awaited := ""
	isReady := func(ctx context.Context) (bool, error) {
		unready, err := firstUnready(ctx, client)
		if err == nil {
			awaited = unready
		}
		return err == nil && unready == "", nil
	}

	if wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, limit, true, isReady) == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf(
		"kind's %s has not become ready in %s. Check that the machine has room, or raise --timeout",
		cmp.Or(awaited, "API server"), limit))
}

// firstUnready names a node or a workload of the new cluster that does not work yet, or is empty.
func firstUnready(ctx context.Context, client kubernetes.Interface) (string, error) {
	nodes, noNodes := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	deployments, noDeployments := client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
	daemons, noDaemons := client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
	if err := errors.Join(noNodes, noDeployments, noDaemons); err != nil {
		return "", err
	}

	for _, n := range nodes.Items {
		if !object.ConditionOf(object.From(&n), "Ready").True() || slices.ContainsFunc(n.Spec.Taints, isOfState) {
			return "node " + n.Name, nil
		}
	}
	for _, d := range daemons.Items {
		if int(d.Status.NumberReady) < len(nodes.Items) {
			return "DaemonSet " + d.Name, nil
		}
	}
	for _, d := range deployments.Items {
		if d.Status.ReadyReplicas == 0 || d.Status.UpdatedReplicas < d.Status.Replicas {
			return "Deployment " + d.Name, nil
		}
	}
	return "", nil
}

// label gives a node the labels and taints from the facts. kind cannot do this for us: a kubelet may not set some of
// those itself.
func label(ctx context.Context, client kubernetes.Interface, n node) error {
	if n.like == nil {
		return nil
	}

	nodes := client.CoreV1().Nodes()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := nodes.Get(ctx, n.name, metav1.GetOptions{})
		if err != nil {
			return err
		}

		copyLabelsAndTaints(current, n.like)
		_, err = nodes.Update(ctx, current, metav1.UpdateOptions{})
		return err
	})
}
