package snapshot

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Container names a container of one pod, through all its restarts.
type Container struct {
	Pod  types.UID
	Name string
}

// Pressure is how hard a container has pressed against its own limits, at the most.
type Pressure struct {
	// Throttled is the share of the scheduler's periods in which it used up its CPU limit.
	Throttled float64
	// Memory is its working set, as a share of its memory limit.
	Memory float64
}

// OwnPods lists the pods of this run.
func (s *Snapshot) OwnPods() (pods []*corev1.Pod) {
	for _, pod := range s.List("", "Pod") {
		if !s.Others[object.KeyOf(pod)] {
			pods = append(pods, s.Pods(pod)...)
		}
	}
	return pods
}

// Statuses lists those of a pod's containers, init containers first.
func Statuses(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// Events lists those about a container that have one of the reasons.
func (s *Snapshot) Events(c Container, reasons ...string) (events []*corev1.Event) {
	for _, o := range s.List("", "Event") {
		isAboutIt := object.String(o, "involvedObject", "uid") == string(c.Pod) &&
			strings.HasSuffix(object.String(o, "involvedObject", "fieldPath"), "{"+c.Name+"}")
		if isAboutIt && slices.Contains(reasons, object.String(o, "reason")) {
			events = append(events, object.As[corev1.Event](o))
		}
	}
	return events
}
