package simulate

import (
	"cmp"
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// obstacle is what keeps a pod from starting, in a kubelet's words.
type obstacle struct {
	// container is empty when no container can be created yet.
	container       string
	reason, message string
}

// kubeletKindNames are the kinds as a kubelet spells them in its messages.
var kubeletKindNames = map[string]string{"Secret": "secret", "ConfigMap": "configmap"}

func (s *Simulator) syncPod(ctx context.Context, pod *corev1.Pod) error {
	node, err := s.informers.Core().V1().Nodes().Lister().Get(pod.Spec.NodeName)
	if err != nil {
		return nil //nolint:nilerr // no kubelet has this pod
	}

	if pod.DeletionTimestamp != nil {
		return s.finishDeletion(ctx, pod)
	}
	if pod.Status.Phase == corev1.PodRunning {
		return s.syncRunningPod(ctx, pod)
	}
	if pod.Status.Phase != corev1.PodPending || !s.starting.Load() {
		return nil
	}

	template := workload.OfPod(pod)
	blocked := cmp.Or(s.attachObstacle(pod), s.firstObstacle(template))

	// A pod that names its node bypasses the scheduler, so the node may refuse it. A real kubelet then fails the
	// pod and its controller makes another, without end. Leaving the pod pending shows the same fault.
	if refusal := template.RefusalBy(node); refusal != nil {
		blocked = &obstacle{reason: refusal.Reason, message: refusal.Message}
	}

	next := pod.DeepCopy()
	if blocked != nil {
		next.Status = waitingStatus(pod, *blocked)
		if equality.Semantic.DeepEqual(next.Status, pod.Status) {
			return nil
		}
		s.warn(ctx, pod, *blocked)
	} else {
		s.recordStart(ctx, pod)
		next.Status = startedStatus(pod, node, s.nextAddress())
	}

	_, err = s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	if err == nil && next.Status.Phase == corev1.PodRunning {
		s.attach(pod)
	}
	return err
}

// syncRunningPod follows a running pod's own changes: a new generation, and readiness gates that someone has set.
func (s *Simulator) syncRunningPod(ctx context.Context, pod *corev1.Pod) error {
	becomesReady := passesReadinessGates(pod) && hasCondition(pod, corev1.ContainersReady) &&
		!hasCondition(pod, corev1.PodReady)
	if !becomesReady && pod.Status.ObservedGeneration == pod.Generation {
		return nil
	}

	next := pod.DeepCopy()
	next.Status.ObservedGeneration = pod.Generation
	if becomesReady {
		setCondition(&next.Status, corev1.PodReady, true, "", longAgo())
	}

	_, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// firstObstacle follows a kubelet's order: volumes, the sandbox, then each container in turn, init containers first.
func (s *Simulator) firstObstacle(pod *workload.Template) *obstacle {
	needs := pod.Needs()
	for _, need := range needs {
		if unmet := s.unmet(need); unmet != "" && need.Volume != "" {
			return mountObstacle(need.Volume, unmet)
		}
	}

	for _, volume := range pod.Spec.Volumes {
		if volume.CSI == nil || !pod.Mounts(volume.Name) {
			continue
		}

		if driver := volume.CSI.Driver; s.around.Driver(driver) == nil {
			return mountObstacle(volume.Name, fmt.Sprintf("CSI driver %s is not registered", driver))
		}
	}

	if fault := cmp.Or(pod.SetUpFault(s.around), pod.SandboxFault()); fault != nil {
		return &obstacle{reason: fault.Reason, message: fault.Message}
	}

	for _, container := range pod.Containers() {
		if fault := pod.Fault(container, s.readConfig); fault != nil {
			return &obstacle{container: container.Name, reason: fault.Reason, message: fault.Message}
		}
		for _, need := range needs {
			if unmet := s.unmet(need); unmet != "" && need.Container == container.Name {
				return &obstacle{container: container.Name, reason: workload.ConfigError, message: unmet}
			}
		}
	}

	return nil
}

func mountObstacle(volume, cause string) *obstacle {
	return &obstacle{
		reason:  workload.FailedMount,
		message: fmt.Sprintf("volume %q cannot be mounted: %s", volume, cause),
	}
}

// unmet says why the cluster does not meet a pod's need. It is empty if the need is met or optional.
func (s *Simulator) unmet(need workload.Need) string {
	if need.Optional {
		return ""
	}

	key := need.Object
	if key.Kind == "PersistentVolumeClaim" {
		claim := s.around.Claim(key.Namespace, key.Name)
		if claim == nil || claim.Status.Phase != corev1.ClaimBound {
			return fmt.Sprintf("claim %q is not bound", key.Name)
		}
		return ""
	}

	entries, exists := s.readConfig(key)
	if !exists {
		return fmt.Sprintf("%s %q not found", kubeletKindNames[key.Kind], key.Name)
	}

	for _, entry := range need.Keys {
		_, has := entries[entry]
		usable := has && (need.Container == "" || !s.isBinary(key, entry))
		if !usable {
			return fmt.Sprintf("couldn't find key %s in %s", entry, key)
		}
	}
	return ""
}

func (s *Simulator) warn(ctx context.Context, pod *corev1.Pod, blocked obstacle) {
	reason := blocked.reason
	now := metav1.Now()
	if blocked.container != "" {
		reason = "Failed"
	}

	// A lost event does no harm, because the pod's status says the same.
	_, _ = s.client.CoreV1().Events(pod.Namespace).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: pod.Name + "."},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: "v1",
			Kind:       "Pod",
			Namespace:  pod.Namespace,
			Name:       pod.Name,
			UID:        pod.UID,
		},
		Type:    corev1.EventTypeWarning,
		Reason:  reason,
		Message: blocked.message,
		Source: corev1.EventSource{
			Component: "kubelet",
			Host:      pod.Spec.NodeName,
		},
		FirstTimestamp: now,
		LastTimestamp:  now,
		Count:          1,
	}, metav1.CreateOptions{})
}

func (s *Simulator) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	if !hasEnded && len(pod.Finalizers) > 0 {
		// The Job controller removes its finalizer only once the pod has ended.
		ended := pod.DeepCopy()
		ended.Status.Phase = corev1.PodFailed
		_, err := pods.UpdateStatus(ctx, ended, metav1.UpdateOptions{})
		return err
	}

	return pods.Delete(ctx, pod.Name, metav1.DeleteOptions{
		GracePeriodSeconds: new(int64),
		Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
	})
}
