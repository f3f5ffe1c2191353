package simulate

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// A ReadWriteOnce volume is attached to one node. Where two pods merely may land on different nodes, the scheduler's
// choice here says nothing of its choice elsewhere. So a pod is held back only if it must be apart from one that has
// the volume, and the diagnosis reports the other case.

// attachObstacle finds a claim that is attached to a node on which the pod cannot run.
func (s *Simulator) attachObstacle(pod *corev1.Pod) *obstacle {
	for _, need := range workload.OfPod(pod).Claims() {
		claim := s.around.Claim(pod.Namespace, need.Object.Name)
		if claim == nil || !workload.AttachesToOneNode(claim) {
			continue
		}

		s.attached[need.Object] = slices.DeleteFunc(s.attached[need.Object], s.isGone)
		for _, holder := range s.attached[need.Object] {
			node, err := s.informers.Core().V1().Nodes().Lister().Get(holder.Spec.NodeName)
			if err != nil || node.Name == pod.Spec.NodeName || workload.KeptFrom(pod, holder, node) == "" {
				continue
			}

			message := fmt.Sprintf(
				"Multi-Attach error: the volume of claim %q is in use by pod %s",
				claim.Name,
				holder.Name,
			)
			return &obstacle{reason: "FailedAttachVolume", message: message}
		}
	}
	return nil
}

// attach remembers the claims of a pod that now runs. The informer would tell of that too late for the next pod.
func (s *Simulator) attach(pod *corev1.Pod) {
	for _, need := range workload.OfPod(pod).Claims() {
		s.attached[need.Object] = append(s.attached[need.Object], pod)
	}
}

func (s *Simulator) isGone(pod *corev1.Pod) bool {
	now, err := s.informers.Core().V1().Pods().Lister().Pods(pod.Namespace).Get(pod.Name)
	return err != nil || now.UID != pod.UID || now.DeletionTimestamp != nil
}

// releasesClaim reports whether a pod that has changed is giving up a claim.
func releasesClaim(changed any) bool {
	pod, isPod := changed.(*corev1.Pod)
	return isPod && pod.DeletionTimestamp != nil && len(workload.OfPod(pod).Claims()) > 0
}
