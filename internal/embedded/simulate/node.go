package simulate

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	utilfeature "k8s.io/apiserver/pkg/util/feature"
	"k8s.io/component-base/featuregate"
	"k8s.io/component-helpers/nodedeclaredfeatures"
)

// gates are those of the version that this control plane acts as. A kubelet of that version has the same.
type gates struct{}

func (gates) Enabled(name string) bool {
	return utilfeature.DefaultFeatureGate.Enabled(featuregate.Feature(name))
}

// syncNode has a node declare its features, without which the scheduler gives it no pod that needs one.
func (s *Simulator) syncNode(ctx context.Context, node *corev1.Node) error {
	kubelet, err := version.Parse(node.Status.NodeInfo.KubeletVersion)
	if err != nil || !(gates{}).Enabled("NodeDeclaredFeatures") {
		return nil //nolint:nilerr // a node without a version has no kubelet
	}

	declared := nodedeclaredfeatures.DefaultFramework.DiscoverNodeFeatures(&nodedeclaredfeatures.NodeConfiguration{
		FeatureGates:    gates{},
		Version:         kubelet,
		RuntimeFeatures: nodedeclaredfeatures.RuntimeFeatures{UserNamespacesHostNetwork: true, MountOptions: true},
	})
	if slices.Equal(declared, node.Status.DeclaredFeatures) {
		return nil
	}

	node = node.DeepCopy()
	node.Status.DeclaredFeatures = declared
	_, err = s.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}
