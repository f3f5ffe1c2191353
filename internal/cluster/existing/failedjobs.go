package existing

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// A Job whose container restarts in place deletes its pod when it gives up, and with it the log that says why.

// keepCrashes remembers the pods of our Jobs in which a container has failed, and reads their logs while they exist.
func (s *Session) keepCrashes(ctx context.Context, now *snapshot.Snapshot) {
	hasFailed := func(status corev1.ContainerStatus) bool {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		return ended != nil && ended.ExitCode != 0
	}

	var crashed []*corev1.Pod
	for _, pod := range now.OwnPods() {
		owner := metav1.GetControllerOf(pod)
		isOfJob := owner != nil && owner.Kind == "Job" && pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure
		if isOfJob && slices.ContainsFunc(snapshot.Statuses(pod), hasFailed) {
			crashed = append(crashed, pod)
			s.crashes[owner.UID] = pod
		}
	}

	s.logs.AddTo(ctx, now, crashed)
}

// lastPodOf returns the pod of a failed Job as it was when it last crashed, if that is gone.
func (s *Session) lastPodOf(job *object.Object, whole *snapshot.Snapshot) *object.Object {
	pod := s.crashes[job.GetUID()]
	if pod == nil || !snapshot.Failed(job) || len(whole.Pods(job)) > 0 {
		return nil
	}

	pod = pod.DeepCopy()
	pod.Status.Phase = corev1.PodFailed
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i, status := range statuses {
			if status.State.Terminated == nil && status.LastTerminationState.Terminated != nil {
				statuses[i].Ready = false
				statuses[i].ContainerID = status.LastTerminationState.Terminated.ContainerID
				statuses[i].State = status.LastTerminationState
			}
		}
	}
	return object.From(pod)
}
