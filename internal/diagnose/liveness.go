package diagnose

import (
	"reflect"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// A pod is ready before its liveness probe has had a say. These two tell how long that takes.

// longestProbeWait bounds the wait for a liveness probe's first try. A later one is left to --soak.
const longestProbeWait = time.Minute

// reporting is how long a probe's failure takes to show as an event.
const reporting = 2 * time.Second

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

// probed is a ready container with a liveness probe.
type probed struct {
	workload.Container
	pod    *corev1.Pod
	status corev1.ContainerStatus
}

func probedContainers(pods []*corev1.Pod) (all []probed) {
	for _, pod := range pods {
		for _, c := range workload.OfPod(pod).Containers() {
			for _, status := range snapshot.Statuses(pod) {
				if status.Name == c.Name && status.Ready && status.State.Running != nil && c.LivenessProbe != nil {
					all = append(all, probed{c, pod, status})
				}
			}
		}
	}
	return all
}

// UntilProbed is how long after its pod has become ready each liveness probe has been tried. One that asks the same as
// the readiness probe counts as tried.
func UntilProbed(pods []*corev1.Pod) (longest time.Duration) {
	for _, c := range probedContainers(pods) {
		probe := c.LivenessProbe
		if c.ReadinessProbe != nil && reflect.DeepEqual(c.ReadinessProbe.ProbeHandler, probe.ProbeHandler) {
			continue
		}

		// Both times are by the node's clock.
		age := time.Duration(0)
		for _, condition := range c.pod.Status.Conditions {
			if condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue {
				age = max(0, condition.LastTransitionTime.Sub(c.status.State.Running.StartedAt.Time))
			}
		}

		delay := seconds(probe.InitialDelaySeconds) - age
		if c.StartupProbe != nil {
			delay = max(0, delay) // it holds the liveness probe back
		}
		if wait := delay + seconds(probe.PeriodSeconds) + reporting; wait <= longestProbeWait {
			longest = max(longest, wait)
		}
	}
	return longest
}

// LivenessFailures counts those of the containers that are ready. If the count has not risen after the time in next,
// each of them has recovered or has been restarted.
func LivenessFailures(now *snapshot.Snapshot, pods []*corev1.Pod) (count int32, next time.Duration) {
	for _, c := range probedContainers(pods) {
		id := snapshot.Container{Pod: c.pod.UID, Name: c.Name}
		for _, event := range now.Events(id, "Unhealthy", "Killing") {
			if !strings.Contains(strings.ToLower(event.Message), "liveness probe") {
				continue
			}

			wait := seconds(c.LivenessProbe.PeriodSeconds + c.LivenessProbe.TimeoutSeconds)
			if grace := c.pod.Spec.TerminationGracePeriodSeconds; event.Reason == "Killing" && grace != nil {
				wait += time.Duration(*grace) * time.Second
			}

			count += max(1, event.Count)
			next = max(next, wait+reporting)
		}
	}
	return count, next
}
