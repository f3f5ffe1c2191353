package simulate

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// obstacle is what keeps a pod from starting, in a kubelet's words.
type obstacle struct {
	// container is empty when no container can be created yet.
	container       string
	reason, message string
}

const failedMount = "FailedMount"

func (w *World) syncPod(ctx context.Context, pod *corev1.Pod) error {
	node, err := w.informers.Core().V1().Nodes().Lister().Get(pod.Spec.NodeName)
	if err != nil {
		return nil //nolint:nilerr // no kubelet has this pod
	}
	if pod.DeletionTimestamp != nil {
		return w.finishDeletion(ctx, pod)
	}
	if pod.Status.Phase == corev1.PodRunning {
		return w.keepUp(ctx, pod)
	}
	if pod.Status.Phase != corev1.PodPending || !w.starting.Load() {
		return nil
	}

	// A pod that names its node has not met the scheduler. A real kubelet fails it and its controller
	// makes another, without end; leaving it pending says the same.
	template := workload.OfPod(pod)
	blocked := w.firstObstacle(template)
	if refusal := template.RefusalBy(node); refusal != nil {
		blocked = &obstacle{reason: refusal.Reason, message: refusal.Message}
	}

	next := pod.DeepCopy()
	if blocked != nil {
		next.Status = waitingStatus(pod, *blocked)
		if equality.Semantic.DeepEqual(next.Status, pod.Status) {
			return nil
		}
		w.warn(ctx, pod, *blocked)
	} else {
		w.noteStart(ctx, pod)
		next.Status = startedStatus(pod, node, w.nextAddress())
	}

	_, err = w.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// keepUp follows a running pod's own changes: a new generation, and readiness gates that someone has opened.
func (w *World) keepUp(ctx context.Context, pod *corev1.Pod) error {
	holds := func(kind corev1.PodConditionType) bool {
		return slices.ContainsFunc(
			pod.Status.Conditions,
			func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue },
		)
	}
	opened := len(pod.Spec.ReadinessGates) > 0 && holds(corev1.ContainersReady) && !holds(corev1.PodReady) &&
		!slices.ContainsFunc(
			pod.Spec.ReadinessGates,
			func(gate corev1.PodReadinessGate) bool { return !holds(gate.ConditionType) },
		)
	if !opened && pod.Status.ObservedGeneration == pod.Generation {
		return nil
	}

	next := pod.DeepCopy()
	next.Status.ObservedGeneration = pod.Generation
	if opened {
		setCondition(&next.Status, corev1.PodReady, true, "", longAgo())
	}

	_, err := w.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, next, metav1.UpdateOptions{})
	return err
}

// firstObstacle follows a kubelet's order: volumes, then each container in turn, init containers first.
func (w *World) firstObstacle(pod *workload.Template) *obstacle {
	needs := pod.Needs()
	for _, need := range needs {
		if unmet := w.unmet(need); unmet != "" && need.Volume != "" {
			return &obstacle{
				reason:  failedMount,
				message: fmt.Sprintf("volume %q cannot be mounted: %s", need.Volume, unmet),
			}
		}
	}

	for _, volume := range pod.Spec.Volumes {
		if volume.CSI == nil || !pod.Mounts(volume.Name) {
			continue
		}
		if _, err := w.informers.Storage().V1().CSIDrivers().Lister().Get(volume.CSI.Driver); err != nil {
			return &obstacle{
				reason: failedMount,
				message: fmt.Sprintf(
					"volume %q cannot be mounted: CSI driver %s is not registered",
					volume.Name,
					volume.CSI.Driver,
				),
			}
		}
	}

	for _, container := range pod.Containers() {
		if fault := pod.Fault(container); fault != nil {
			return &obstacle{container: container.Name, reason: fault.Reason, message: fault.Message}
		}
		for _, need := range needs {
			if unmet := w.unmet(need); unmet != "" && need.Container == container.Name {
				return &obstacle{container: container.Name, reason: workload.ConfigError, message: unmet}
			}
		}
	}

	return nil
}

func (w *World) unmet(need workload.Need) string {
	if need.Optional {
		return ""
	}

	key := need.Object
	if key.Kind == "PersistentVolumeClaim" {
		claim, err := w.informers.Core().
			V1().
			PersistentVolumeClaims().
			Lister().
			PersistentVolumeClaims(key.Namespace).
			Get(key.Name)
		if err != nil || claim.Status.Phase != corev1.ClaimBound {
			return fmt.Sprintf("claim %q is not bound", key.Name)
		}
		return ""
	}

	entries, exists := w.readConfig(key)
	if !exists {
		return fmt.Sprintf(
			"%s %q not found",
			map[string]string{"Secret": "secret", "ConfigMap": "configmap"}[key.Kind],
			key.Name,
		)
	}

	for _, entry := range need.Keys {
		if _, has := entries[entry]; !has || (need.Container != "" && w.isBinary(key, entry)) {
			return fmt.Sprintf("couldn't find key %s in %s", entry, key)
		}
	}
	return ""
}

// isBinary is true of an entry that a volume can hold and a variable cannot.
func (w *World) isBinary(key object.Key, entry string) bool {
	config, err := w.informers.Core().V1().ConfigMaps().Lister().ConfigMaps(key.Namespace).Get(key.Name)
	return err == nil && !key.IsSecret() && config.BinaryData[entry] != nil
}

func (w *World) readConfig(key object.Key) (map[string]string, bool) {
	entries := map[string]string{}
	switch key.Kind {
	case "Secret":
		secret, err := w.informers.Core().V1().Secrets().Lister().Secrets(key.Namespace).Get(key.Name)
		if err != nil {
			return nil, false
		}
		for name, value := range secret.Data {
			entries[name] = string(value)
		}
	case "ConfigMap":
		config, err := w.informers.Core().V1().ConfigMaps().Lister().ConfigMaps(key.Namespace).Get(key.Name)
		if err != nil {
			return nil, false
		}
		for name, value := range config.Data {
			entries[name] = value
		}
		for name := range config.BinaryData {
			entries[name] = ""
		}
	}
	return entries, true
}

func (w *World) warn(ctx context.Context, pod *corev1.Pod, blocked obstacle) {
	reason := blocked.reason
	now := metav1.Now()
	if blocked.container != "" {
		reason = "Failed"
	}

	// An event is a courtesy: the pod's status holds the same.
	_, _ = w.client.CoreV1().Events(pod.Namespace).Create(ctx, &corev1.Event{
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

func (w *World) finishDeletion(ctx context.Context, pod *corev1.Pod) error {
	pods := w.client.CoreV1().Pods(pod.Namespace)
	if !slices.Contains([]corev1.PodPhase{corev1.PodSucceeded, corev1.PodFailed}, pod.Status.Phase) &&
		len(pod.Finalizers) > 0 {
		// The Job controller lets go of a pod only once it has ended.
		ended := pod.DeepCopy()
		ended.Status.Phase = corev1.PodFailed
		_, err := pods.UpdateStatus(ctx, ended, metav1.UpdateOptions{})
		return err
	}
	return pods.Delete(
		ctx,
		pod.Name,
		metav1.DeleteOptions{
			GracePeriodSeconds: new(int64),
			Preconditions:      metav1.NewUIDPreconditions(string(pod.UID)),
		},
	)
}
