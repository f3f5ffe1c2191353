package workload

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

func TestPodThatLacksTwoResourcesAlwaysGetsTheSameReason(t *testing.T) {
	amounts := func(amount string) corev1.ResourceList {
		quantity := resource.MustParse(amount)
		return corev1.ResourceList{corev1.ResourceCPU: quantity, corev1.ResourceMemory: quantity}
	}

	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: amounts("1")}}
	var template Template
	template.Spec.Containers = []corev1.Container{{Resources: corev1.ResourceRequirements{Requests: amounts("2")}}}

	// The requests are a map, so one try could be right by chance.
	for range 100 {
		if refusal := template.RefusalBy(node); refusal == nil || refusal.Reason != "OutOfcpu" {
			t.Fatalf("got %+v", refusal)
		}
	}
}
