package rules

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Why a real container fails a probe.

// ownExitCodes are those with which a program ends by itself, or cannot be started.
var ownExitCodes = []int32{1, 126, 127}

// failedProbe is a probe, with what the kubelet last said of it.
type failedProbe struct {
	*corev1.Probe
	field, message string
}

// lastFailedProbe prefers a probe that kills. Its message is empty if none has failed.
func (c liveContainer) lastFailedProbe() failedProbe {
	message := c.lastWarning(c.pod.UID, c.status.Name, "Unhealthy")
	failed := failedProbe{c.spec.ReadinessProbe, "readinessProbe", message}

	switch {
	case strings.HasPrefix(message, "Liveness"):
		failed = failedProbe{c.spec.LivenessProbe, "livenessProbe", message}
	case strings.HasPrefix(message, "Startup"):
		failed = failedProbe{c.spec.StartupProbe, "startupProbe", message}
	}

	failed.Probe = cmp.Or(failed.Probe, &corev1.Probe{})
	return failed
}

func (c liveContainer) isKilledByProbe() bool {
	isForProbe := func(event *corev1.Event) bool { return strings.Contains(event.Message, "probe") }
	if slices.ContainsFunc(c.Now.Events(c.id(), "Killing"), isForProbe) {
		return c.status.RestartCount > 0 || c.status.State.Running == nil
	}

	// Events expire, and a kubelet drops some of many.
	probe := c.lastFailedProbe()
	mayKill := probe.message != "" && probe.field != "readinessProbe"
	return mayKill && c.status.RestartCount > 0 && !slices.Contains(ownExitCodes, c.lastEnd().ExitCode)
}

func (c liveContainer) killedByProbe() Finding {
	probe := c.lastFailedProbe()
	what := fmt.Sprintf("is killed by a probe, and has restarted %d times: %s", c.status.RestartCount, probe.message)

	f := c.finding(c.field(probe.field), what)
	c.blameProbe(&f, probe)
	f.Patience = cmp.Or(c.patienceUntil(lastingKills), Endlessly)
	return f
}

// unready is about a container that runs, and that a probe keeps from traffic.
func (c liveContainer) unready() (_ Finding, fails bool) {
	if probe := c.lastFailedProbe(); probe.message != "" {
		f := c.finding(c.field(probe.field), "runs, and is not ready: "+probe.message)
		c.blameProbe(&f, probe)
		return f, true
	}

	awaitsProbe := c.status.State.Running != nil && c.spec.ReadinessProbe != nil && c.Cluster.RunsContainers
	return c.finding(c.field("readinessProbe"), "runs, and has not passed its readiness probe"), awaitsProbe
}

// A container counts as starved if it presses so hard against one of its limits.
const (
	starvedOfCPU    = 0.5
	starvedOfMemory = 0.9
)

var noSuchPath = regexp.MustCompile(`statuscode: (404|405)`)

// blameProbe adds to a finding why the probe fails. Time alone mends neither a wrong path nor a wrong port.
func (c liveContainer) blameProbe(f *Finding, probe failedProbe) {
	pressure := c.Now.Pressure[c.id()]
	limits := c.spec.Resources.Limits
	port := wiring.ProbedPort(probe.Probe)
	isRefused := strings.Contains(probe.message, "connection refused") || strings.Contains(probe.message, "to connect")

	switch {
	case probe.HTTPGet != nil && noSuchPath.MatchString(probe.message):
		f.Message += fmt.Sprintf(" It does not serve the path %s.", probe.HTTPGet.Path)
		f.Path = c.field(probe.field, "httpGet", "path")
		f.Fix = "Give the probe a path that the program serves."
		f.Patience = AWhile

	case isRefused && c.declaresOtherPorts(port):
		f.Message += fmt.Sprintf(" Nothing listens on port %s, which the pod does not declare.", port.String())
		f.Path = c.probedPortField(probe)
		f.Fix = "Give the probe the port on which the program listens."
		f.Patience = AWhile

	case pressure.Throttled >= starvedOfCPU:
		f.Message += fmt.Sprintf(" It is starved: its CPU limit of %s held it back %.0f%% of the time.",
			limits.Cpu(), 100*pressure.Throttled)
		f.Path = c.field("resources", "limits", "cpu")
		f.Fix = "Raise its CPU limit or drop it, or give it more time with a startupProbe."

	case pressure.Memory >= starvedOfMemory:
		f.Message += fmt.Sprintf(" It is starved: it used %.0f%% of its memory limit of %s.",
			100*pressure.Memory, limits.Memory())
		f.Path = c.field("resources", "limits", "memory")
		f.Fix = "Raise its memory limit."

	case isRefused && port != intstr.IntOrString{}:
		f.Path = c.probedPortField(probe)
		f.Fix = "Check that the program listens on that port, and not on localhost alone. " +
			"If it is only slow to start, give it a startupProbe."
	}
}

// declaresOtherPorts reports whether the pod declares ports, and a number is not among them.
func (c liveContainer) declaresOtherPorts(port intstr.IntOrString) bool {
	declared := workload.OfPod(c.pod).Ports()
	isIt := func(other corev1.ContainerPort) bool { return other.ContainerPort == port.IntVal }
	return port.IntVal != 0 && len(declared) > 0 && !slices.ContainsFunc(declared, isIt)
}

// probedPortField is where the number of a probe's port stands.
func (c liveContainer) probedPortField(probe failedProbe) object.Path {
	name := wiring.ProbedPort(probe.Probe).StrVal
	isIt := func(port corev1.ContainerPort) bool { return port.Name == name }

	switch i := slices.IndexFunc(c.spec.Ports, isIt); {
	case name != "" && i >= 0 && c.spec.Path != nil:
		return c.field("ports").Item(i, "").Field("containerPort")
	case probe.TCPSocket != nil:
		return c.field(probe.field, "tcpSocket", "port")
	case probe.GRPC != nil:
		return c.field(probe.field, "grpc", "port")
	}
	return c.field(probe.field, "httpGet", "port")
}
