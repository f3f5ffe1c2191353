package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// What only a real kubelet says.

var ImagePull = define(Rule{
	ID:       "image-pull",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning:  "A kubelet cannot pull a container's image.",
	Remedy:   "Correct the image's name or tag, or give the pod a pull Secret.",
})

var CrashLoop = define(Rule{
	ID:       "crash-loop",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning:  "A container ends again and again, or a Job has failed.",
	Remedy:   "Read its log with `kubectl logs --previous`.",
	Patience: AWhile,
})

var OutOfMemory = define(Rule{
	ID:       "out-of-memory",
	Severity: finding.Blocked,
	Topic:    running,
	Meaning:  "The kernel kills a container for using too much memory.",
	Remedy:   "Raise its memory limit.",
	Patience: AWhile,
})

func statusesOf(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// containers reports what kubelets say of a workload's containers.
func (t *tracer) containers(template *workload.Template, pods []*corev1.Pod) (known bool) {
	for _, pod := range pods {
		for _, status := range statusesOf(pod) {
			trouble := troubleOf(t.View, pod, status)
			if trouble.rule == nil {
				continue
			}

			f := Finding{
				Cause:   template.Owner.String() + status.Name,
				Object:  new(template.Owner),
				Message: fmt.Sprintf("Container %s of %s %s", status.Name, template.Owner, sentence(trouble.what)),
			}
			if container, declared := containerNamed(template, status.Name); declared {
				f.Path = container.Path.Field(trouble.field...)
			}

			known = true
			t.report(trouble.rule, f)
		}
	}
	return known
}

// trouble is what is wrong with a container. Its rule is nil if nothing is known to be.
type trouble struct {
	rule *Rule
	// field is the container's field to look at, and what finishes a sentence about the container.
	field []string
	what  string
}

var pullFailures = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "RegistryUnavailable", "ImageInspectError",
}

// ownExitCodes are those with which a program ends by itself, or cannot be started. No probe has killed it then.
var ownExitCodes = []int32{1, 126, 127}

func troubleOf(v View, pod *corev1.Pod, status corev1.ContainerStatus) trouble {
	var spec corev1.Container
	if container, declared := containerNamed(workload.OfPod(pod), status.Name); declared {
		spec = *container.Container
	}

	state := status.State
	waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{})
	ended := cmp.Or(state.Terminated, status.LastTerminationState.Terminated, &corev1.ContainerStateTerminated{})
	probe := v.lastWarning(pod.UID, status.Name, "Unhealthy")

	hasSucceeded := state.Terminated != nil && ended.ExitCode == 0 && ended.Reason != "OOMKilled"
	probeKills := strings.HasPrefix(probe, "Liveness") || strings.HasPrefix(probe, "Startup")
	// In a rehearsal, a container that runs again gets the chance to stay up.
	keepsEnding := status.RestartCount > 1 && ended.ExitCode != 0 && (v.Observed || state.Running == nil)

	switch {
	case status.Ready || hasSucceeded:
		return trouble{}

	case slices.Contains(pullFailures, waiting.Reason):
		return trouble{ImagePull, []string{"image"}, fmt.Sprintf("cannot pull its image %s (%s): %s",
			cmp.Or(spec.Image, status.Image), waiting.Reason, waiting.Message)}

	case ended.Reason == "OOMKilled":
		return trouble{OutOfMemory, []string{"resources"}, fmt.Sprintf(
			"was killed for its memory (OOMKilled), and has restarted %d times. %s",
			status.RestartCount, memoryLimitOf(spec))}

	case status.RestartCount > 0 && probeKills && !slices.Contains(ownExitCodes, ended.ExitCode):
		return trouble{ProbeFails, nil, fmt.Sprintf("is killed by a probe, and has restarted %d times: %s",
			status.RestartCount, probe)}

	case waiting.Reason == "CrashLoopBackOff" || state.Terminated != nil || keepsEnding:
		return trouble{CrashLoop, nil, fmt.Sprintf(
			"crashes (%s): it has restarted %d times, and last exited with code %d. %s",
			cmp.Or(waiting.Reason, ended.Reason, "Error"), status.RestartCount, ended.ExitCode, ended.Message)}

	case probe != "":
		return trouble{ProbeFails, nil, "runs, and is not ready: " + probe}

	case state.Running != nil && spec.ReadinessProbe != nil && v.Cluster.RunsContainers:
		return trouble{ProbeFails, []string{"readinessProbe"}, "runs, and has not passed its readiness probe"}
	}
	return trouble{}
}

func memoryLimitOf(container corev1.Container) string {
	if memory := container.Resources.Limits.Memory(); !memory.IsZero() {
		return "Its memory limit is " + memory.String()
	}
	return "It has no memory limit, so its node ran out"
}

// lastWarning is the message of the latest warning about an object. An empty container or reason stands for any.
func (v View) lastWarning(uid types.UID, container, reason string) (message string) {
	latest := ""
	for _, event := range v.Now.List("", "Event") {
		part := object.String(event, "involvedObject", "fieldPath")
		isAboutIt := object.String(event, "involvedObject", "uid") == string(uid) &&
			(container == "" || part == "" || strings.Contains(part, "{"+container+"}"))
		isWanted := object.String(event, "type") == corev1.EventTypeWarning &&
			(reason == "" || object.String(event, "reason") == reason)
		if !isAboutIt || !isWanted {
			continue
		}

		// A probe that kills says more than one that only withholds traffic, however old its event is.
		text := object.String(event, "message")
		kills := reason != "" && !strings.HasPrefix(text, "Readiness")
		when := cmp.Or(object.String(event, "lastTimestamp"), object.String(event, "eventTime"))

		if rank := fmt.Sprint(kills, when); rank >= latest {
			latest = rank
			message = text
		}
	}
	return message
}

// passOnLastWarning reports what a real cluster last said of an object for which no rule has a cause. Often that is
// because this identity may not read the object that is missing.
func (t *tracer) passOnLastWarning(key object.Key) {
	o := t.Now.Get(key)
	f := Finding{Cause: key.String(), Object: new(object.RefOf(o))}

	if failed := object.ConditionOf(o, "Failed"); failed.True() || snapshot.Failed(o) {
		why := cmp.Or(failed.Message, object.String(o, "status", "message"), "it does not say why")
		f.Message = fmt.Sprintf("%s has failed: %s", key, sentence(why))
		t.report(CrashLoop, f)
		return
	}

	warning := t.lastWarningUnder(o)
	if warning == "" {
		f.Message = fmt.Sprintf("%s is not ready: %s Nothing that could be read says why.",
			key, sentence(t.Now.Unready(key)))
		f.Fix = "Look again in a minute."
		t.report(NoCause, f)
		return
	}

	f.Message = fmt.Sprintf("%s is not ready: %s", key, sentence(warning))
	t.report(ruleForWarning(warning), f)
}

// lastWarningUnder prefers what is said of a workload's containers, and then of its pods.
func (v View) lastWarningUnder(o *object.Object) string {
	warning := v.lastWarning(o.GetUID(), "", "")

	for _, pod := range v.Now.Pods(o) {
		if pod.Status.Phase == corev1.PodPending {
			warning = cmp.Or(v.lastWarning(pod.UID, "", ""), warning)
		}

		for _, status := range statusesOf(pod) {
			if status.State.Waiting != nil {
				warning = cmp.Or(status.State.Waiting.Message, warning)
			}
		}
	}
	return warning
}

var notFound = regexp.MustCompile(
	`(secret|configmap|serviceaccount|persistentvolumeclaim|storageclass\.storage\.k8s\.io) "[^"]+" not found` +
		`|couldn't find key`)

func ruleForWarning(warning string) *Rule {
	match := notFound.FindStringSubmatch(warning)
	if match == nil {
		return Unhealthy
	}

	switch match[1] {
	case "":
		return MissingKey
	case "secret":
		return MissingSecret
	case "configmap":
		return MissingConfigMap
	case "serviceaccount":
		return MissingServiceAccount
	case "persistentvolumeclaim":
		return MissingClaim
	}
	return MissingStorageClass
}
