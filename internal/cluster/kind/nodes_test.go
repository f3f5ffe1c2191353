package kind

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/facts"
)

func TestNodesAreThoseOfTheFacts(t *testing.T) {
	for name, want := range map[string]string{
		"kind":            "c-control-plane zone-a 0",
		"kind-three-node": "c-control-plane zone-a 1, c-worker zone-a 0, c-worker2 zone-b 0, c-worker3 zone-c 0",
		"default":         "c-control-plane zone-a 0, c-worker zone-b 0, c-worker2 zone-c 0",
	} {
		given, _ := facts.Builtin(name)
		plan, err := planNodes("c", given.NodeObjects("v1.37.0"))
		if err != nil {
			t.Fatal(err)
		}

		var got []string
		for _, n := range plan {
			current := &corev1.Node{
				ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{corev1.LabelHostname: n.name}},
				Spec:       corev1.NodeSpec{Taints: []corev1.Taint{{Key: facts.ControlPlane}}},
			}
			if n.like != nil {
				copyLabelsAndTaints(current, n.like)
			}

			hostname := current.Labels[corev1.LabelHostname]
			zone := current.Labels[corev1.LabelTopologyZone]
			got = append(got, fmt.Sprint(hostname, " ", zone, " ", len(current.Spec.Taints)))
		}

		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q", name, got)
		}
	}
}
