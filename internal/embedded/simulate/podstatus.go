package simulate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// waitingStatus is the status of a pod whose containers got as far as the obstacle.
func waitingStatus(pod *corev1.Pod, blocked obstacle) corev1.PodStatus {
	status := *pod.Status.DeepCopy()
	status.InitContainerStatuses = nil
	status.ContainerStatuses = nil

	initialized := true                // every init container so far has completed
	reached := blocked.container == "" // the obstacle lies before the current container
	for _, container := range workload.OfPod(pod).Containers() {
		state := corev1.ContainerStatus{Name: container.Name, Image: container.Image, Started: new(false)}
		switch {
		case container.Name == blocked.container:
			state.State.Waiting = &corev1.ContainerStateWaiting{Reason: blocked.reason, Message: blocked.message}
			reached = true
		case container.Init && !reached:
			state.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed"}
		case initialized && !container.Init:
			state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}
		default:
			state.State.Waiting = &corev1.ContainerStateWaiting{Reason: "PodInitializing"}
		}

		initialized = initialized && (!container.Init || state.State.Terminated != nil)
		addContainer(&status, container, state)
	}

	setCondition(&status, corev1.PodInitialized, initialized, "ContainersNotInitialized", pod.CreationTimestamp)
	setCondition(&status, corev1.ContainersReady, false, "ContainersNotReady", pod.CreationTimestamp)
	setCondition(&status, corev1.PodReady, false, "ContainersNotReady", pod.CreationTimestamp)
	return status
}

// startedStatus is the status of a pod that runs. A pod that does not always restart has succeeded at once.
func startedStatus(pod *corev1.Pod, node *corev1.Node, address string) corev1.PodStatus {
	now := metav1.Now()
	runs := pod.Spec.RestartPolicy == corev1.RestartPolicyAlways

	status := *pod.Status.DeepCopy()
	status.Phase = corev1.PodSucceeded
	status.StartTime = &now
	status.ObservedGeneration = pod.Generation
	if runs {
		status.Phase = corev1.PodRunning
	}

	if len(node.Status.Addresses) > 0 {
		status.HostIP = node.Status.Addresses[0].Address
		status.HostIPs = []corev1.HostIP{{IP: status.HostIP}}
		if pod.Spec.HostNetwork {
			address = status.HostIP
		}
	}

	status.PodIP = address
	status.PodIPs = []corev1.PodIP{{IP: address}}

	status.InitContainerStatuses = nil
	status.ContainerStatuses = nil
	for _, container := range workload.OfPod(pod).Containers() {
		addContainer(&status, container, startedContainer(container, runs, now))
	}

	setCondition(&status, corev1.PodInitialized, true, "", now)
	setCondition(&status, corev1.ContainersReady, runs, "PodCompleted", longAgo())
	if runs && len(pod.Spec.ReadinessGates) > 0 {
		setCondition(&status, corev1.PodReady, false, "ReadinessGatesNotReady", now)
	} else {
		setCondition(&status, corev1.PodReady, runs, "PodCompleted", longAgo())
	}

	return status
}

func startedContainer(container workload.Container, podRuns bool, now metav1.Time) corev1.ContainerStatus {
	// An init container with a restart policy is a sidecar, which keeps running.
	running := podRuns && (!container.Init || container.RestartPolicy != nil)
	status := corev1.ContainerStatus{
		Name:    container.Name,
		Image:   container.Image,
		Ready:   podRuns || container.Init,
		Started: &running,
	}

	if running {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
	} else {
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now}
	}
	return status
}

// hasCondition reports whether a pod's condition of that type is true.
func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == kind && c.Status == corev1.ConditionTrue
	})
}

// passesReadinessGates reports whether a pod has readiness gates, and the condition of each is true.
func passesReadinessGates(pod *corev1.Pod) bool {
	for _, gate := range pod.Spec.ReadinessGates {
		if !hasCondition(pod, gate.ConditionType) {
			return false
		}
	}
	return len(pod.Spec.ReadinessGates) > 0
}

// longAgo backdates a pod's readiness, so that no run waits out a workload's minReadySeconds.
func longAgo() metav1.Time { return metav1.NewTime(time.Now().Add(-24 * time.Hour)) }

func addContainer(status *corev1.PodStatus, container workload.Container, state corev1.ContainerStatus) {
	if container.Init {
		status.InitContainerStatuses = append(status.InitContainerStatuses, state)
	} else {
		status.ContainerStatuses = append(status.ContainerStatuses, state)
	}
}

func setCondition(
	status *corev1.PodStatus,
	kind corev1.PodConditionType,
	holds bool,
	whyNot string,
	since metav1.Time,
) {
	condition := corev1.PodCondition{Type: kind, Status: corev1.ConditionTrue, LastTransitionTime: since}
	if !holds {
		condition.Status = corev1.ConditionFalse
		condition.Reason = whyNot
	}

	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i >= 0 {
		status.Conditions[i] = condition
	} else {
		status.Conditions = append(status.Conditions, condition)
	}
}
