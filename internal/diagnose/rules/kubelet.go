package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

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
	Remedy:   "Correct what its log names.",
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

// liveContainer is one container of a pod on a real node.
type liveContainer struct {
	View
	// template is the workload's. spec is the container as the pod has it, with its path in the workload.
	template *workload.Template
	spec     workload.Container
	pod      *corev1.Pod
	status   corev1.ContainerStatus
}

func (v View) liveContainers(template *workload.Template, pods []*corev1.Pod) (all []liveContainer) {
	for _, pod := range pods {
		for _, status := range snapshot.Statuses(pod) {
			c := liveContainer{View: v, template: template, pod: pod, status: status}
			c.spec.Container = &corev1.Container{}
			if inPod, declared := containerNamed(workload.OfPod(pod), status.Name); declared {
				c.spec = inPod
			}

			// One that a webhook has added has no path.
			inTemplate, _ := containerNamed(template, status.Name)
			c.spec.Path = inTemplate.Path
			all = append(all, c)
		}
	}
	return all
}

func (c liveContainer) id() snapshot.Container {
	return snapshot.Container{Pod: c.pod.UID, Name: c.status.Name}
}

func (c liveContainer) log() string { return c.Now.Logs[c.id()] }

// lastEnd is how it has ended last. It is empty if it never has.
func (c liveContainer) lastEnd() *corev1.ContainerStateTerminated {
	last := c.status.LastTerminationState.Terminated
	return cmp.Or(c.status.State.Terminated, last, &corev1.ContainerStateTerminated{})
}

// field is the path of one of its fields, in the workload.
func (c liveContainer) field(names ...string) object.Path {
	if c.spec.Path == nil {
		return nil
	}
	return c.spec.Path.Field(names...)
}

// finding is about the container. what finishes a sentence that starts with its name.
func (c liveContainer) finding(path object.Path, what string) Finding {
	owner := c.template.Owner
	return Finding{
		Cause:   owner.String() + c.status.Name,
		Object:  &owner,
		Path:    path,
		Message: fmt.Sprintf("Container %s of %s %s", c.status.Name, owner, sentence(what)),
		Log:     c.log(),
	}
}

// patienceUntil ends the wait for a container once it has ended so often. Its back-off has then given it the time.
func (c liveContainer) patienceUntil(ends int32) time.Duration {
	if c.status.State.Running == nil {
		ends--
	}
	if c.status.RestartCount >= ends {
		return NoLonger
	}
	return 0
}

// containers reports what kubelets say of a workload's containers.
func (t *tracer) containers(template *workload.Template, pods []*corev1.Pod) (known bool) {
	for _, c := range t.liveContainers(template, pods) {
		// A fault that the template shows is reported in better words.
		declared, isDeclared := containerNamed(template, c.status.Name)
		if isDeclared && template.Fault(declared, t.Graph.Entries) != nil {
			continue
		}

		if rule, f := c.trouble(); rule != nil {
			known = true
			t.report(rule, f)
		}
	}
	return known
}

var pullFailures = []string{
	"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "RegistryUnavailable", "ImageInspectError",
}

// trouble is what is wrong with the container. The rule is nil if nothing is known to be.
func (c liveContainer) trouble() (*Rule, Finding) {
	state := c.status.State
	waiting := cmp.Or(state.Waiting, &corev1.ContainerStateWaiting{})
	ended := c.lastEnd()

	hasSucceeded := state.Terminated != nil && ended.ExitCode == 0 && ended.Reason != "OOMKilled" &&
		!c.isKilledByProbe() && !c.mustKeepRunning()
	// In a rehearsal, a container that runs again gets the chance to stay up.
	keepsEnding := c.status.RestartCount > 1 && ended.ExitCode != 0 && (c.Observed || state.Running == nil)

	switch {
	case c.status.Ready || hasSucceeded:
		return nil, Finding{}
	case slices.Contains(pullFailures, waiting.Reason):
		return ImagePull, c.cannotPull(waiting)
	case strings.Contains(waiting.Message, "has runAsNonRoot and image"):
		return ContainerFault, c.mayBeRoot(waiting.Message)
	case c.isOutOfMemory():
		return OutOfMemory, c.outOfMemory()
	case ended.Reason == "StartError" && state.Running == nil:
		return ContainerFault, c.cannotStart()
	case c.isKilledByProbe():
		return ProbeFails, c.killedByProbe()
	case waiting.Reason == "CrashLoopBackOff" || state.Terminated != nil || keepsEnding:
		return c.orForbidden(CrashLoop, c.crashes(cmp.Or(waiting.Reason, ended.Reason, "Error")))
	}

	if f, fails := c.unready(); fails {
		return c.orForbidden(ProbeFails, f)
	}
	return nil, Finding{}
}

// mustKeepRunning reports whether its kubelet starts it again even after a success.
func (c liveContainer) mustKeepRunning() bool {
	return c.pod.Spec.RestartPolicy == corev1.RestartPolicyAlways && !c.spec.Init
}

// IsOfContainers reports whether a finding is of what containers do, whichever installer has delivered them.
func IsOfContainers(f Finding) bool {
	isOfRule := func(rule *Rule) bool { return rule.Made(f) }
	return slices.ContainsFunc([]*Rule{
		ImagePull, CrashLoop, OutOfMemory, ProbeFails, ContainerFault, RequestForbidden, Restarts, Unhealthy,
		MissingSecret, MissingConfigMap, MissingKey,
	}, isOfRule)
}
