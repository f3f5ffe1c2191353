package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What is here only a real kubelet says.

// containers reports what kubelets say of a workload's containers.
func (s *scene) containers(template *workload.Template, pods []*corev1.Pod) (known bool) {
	for _, pod := range pods {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if rule, field, what := s.containerTrouble(pod, status); rule != nil {
				var path object.Path
				if i := slices.IndexFunc(
					template.Containers(),
					func(c workload.Container) bool { return c.Name == status.Name },
				); i >= 0 {
					path = template.Containers()[i].Path.Field(field...)
				}
				known = true
				s.report(
					rule,
					template.Owner.String()+status.Name,
					template.Owner,
					path,
					fmt.Sprintf("Container %s of %s %s", status.Name, template.Owner, sentence(what)),
					rule.Remedy,
				)
			}
		}
	}
	return known
}

var pullFailures = []string{
	"ErrImagePull",
	"ImagePullBackOff",
	"ErrImageNeverPull",
	"RegistryUnavailable",
	"ImageInspectError",
}

func (s *scene) containerTrouble(
	pod *corev1.Pod,
	status corev1.ContainerStatus,
) (_ *finding.Rule, field []string, what string) {
	waiting := cmp.Or(status.State.Waiting, &corev1.ContainerStateWaiting{})
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
	spec := corev1.Container{}
	for _, c := range workload.OfPod(pod).Containers() {
		if c.Name == status.Name {
			spec = *c.Container
		}
	}

	probe := s.lastWarning(pod.UID, status.Name, "Unhealthy")
	switch {
	case status.Ready || (status.State.Terminated != nil && ended.ExitCode == 0 && ended.Reason != "OOMKilled"):
		return nil, nil, ""
	case slices.Contains(pullFailures, waiting.Reason):
		return finding.ImagePull, []string{
			"image",
		}, fmt.Sprintf(
			"cannot pull its image %s (%s): %s",
			cmp.Or(spec.Image, status.Image),
			waiting.Reason,
			waiting.Message,
		)
	case ended.Reason == "OOMKilled":
		limit := "It has no memory limit, so its node ran out"
		if memory := spec.Resources.Limits.Memory(); !memory.IsZero() {
			limit = "Its memory limit is " + memory.String()
		}
		return finding.OutOfMemory, []string{
			"resources",
		}, fmt.Sprintf(
			"was killed for its memory (OOMKilled), and has restarted %d times. %s",
			status.RestartCount,
			limit,
		)
	case status.RestartCount > 0 && (strings.HasPrefix(probe, "Liveness") || strings.HasPrefix(probe, "Startup")) && !slices.Contains([]int32{1, 126, 127}, ended.ExitCode):
		return finding.ProbeFails, nil, fmt.Sprintf(
			"is killed by a probe, and has restarted %d times: %s",
			status.RestartCount,
			probe,
		)
	case waiting.Reason == "CrashLoopBackOff" || status.State.Terminated != nil || (status.RestartCount > 1 && ended.ExitCode != 0 && (s.Onlooker || status.State.Running == nil)):
		return finding.CrashLoop, nil, strings.TrimSpace(
			fmt.Sprintf("crashes (%s): it has restarted %d times, and last exited with code %d. %s",
				cmp.Or(waiting.Reason, ended.Reason, "Error"), status.RestartCount, ended.ExitCode, ended.Message),
		)
	case probe != "":
		return finding.ProbeFails, nil, "runs, and is not ready: " + probe
	case status.State.Running != nil && spec.ReadinessProbe != nil && s.Live:
		return finding.ProbeFails, []string{"readinessProbe"}, "runs, and has not passed its readiness probe"
	}

	return nil, nil, ""
}

// lastWarning is the message of the latest warning about an object. An empty container or reason stands for any.
func (s *scene) lastWarning(uid types.UID, container, reason string) (message string) {
	latest := ""
	for _, event := range s.now.List("", "Event") {
		part := object.String(event, "involvedObject", "fieldPath")
		if object.String(event, "involvedObject", "uid") != string(uid) || object.String(event, "type") != corev1.EventTypeWarning ||
			(reason != "" && object.String(event, "reason") != reason) ||
			(container != "" && part != "" && !strings.Contains(part, "{"+container+"}")) {
			continue
		}

		text := object.String(event, "message")
		// A probe that kills says more than one that only withholds traffic.
		rank := fmt.Sprint(
			reason != "" && !strings.HasPrefix(text, "Readiness"),
			cmp.Or(object.String(event, "lastTimestamp"), object.String(event, "eventTime")),
		)
		if rank >= latest {
			latest = rank
			message = text
		}
	}
	return message
}
