package wiring

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/model/workload"
)

// TargetOf is the pod's port to which a Service's port leads, by name or by number.
func TargetOf(port corev1.ServicePort) intstr.IntOrString {
	if port.TargetPort.StrVal == "" && port.TargetPort.IntVal == 0 {
		return intstr.FromInt32(port.Port)
	}
	return port.TargetPort
}

// HasPort reports whether a Service has a port of that name or number. One that lists no ports may have any.
func HasPort(service *corev1.Service, port intstr.IntOrString) bool {
	isIt := func(p corev1.ServicePort) bool {
		return port == intstr.FromInt32(p.Port) || port == intstr.FromString(p.Name)
	}

	isOpen := service.Spec.Type == corev1.ServiceTypeExternalName || len(service.Spec.Ports) == 0
	return isOpen || slices.ContainsFunc(service.Spec.Ports, isIt)
}

// MayListen reports whether a workload's pods may listen on a port. A container need not declare its ports. So this is
// false only if the main one does, and the number stands nowhere in the pod or in what that reads.
func (g *Graph) MayListen(template *workload.Template, number int32) bool {
	if len(template.Spec.Containers) == 0 || len(template.Spec.Containers[0].Ports) == 0 {
		return true
	}

	isDeclared := func(port corev1.ContainerPort) bool { return port.ContainerPort == number }
	digits := strconv.Itoa(int(number))
	mentions := func(text Text) bool { return holdsNumber(text.Value, digits) }

	return slices.ContainsFunc(template.Ports(), isDeclared) || probes(template, number) ||
		slices.ContainsFunc(g.Texts(template), mentions) || holdsNumber(annotationsOf(template), digits)
}

func probes(template *workload.Template, number int32) bool {
	for _, c := range template.Containers() {
		for _, probe := range []*corev1.Probe{c.ReadinessProbe, c.StartupProbe, c.LivenessProbe} {
			if port := ProbedPort(probe); port.IntValue() == int(number) {
				return true
			}
		}
	}
	return false
}

// ProbedPort is the zero value for a probe that asks no port.
func ProbedPort(probe *corev1.Probe) intstr.IntOrString {
	switch {
	case probe == nil:
	case probe.HTTPGet != nil:
		return probe.HTTPGet.Port
	case probe.TCPSocket != nil:
		return probe.TCPSocket.Port
	case probe.GRPC != nil:
		return intstr.FromInt32(probe.GRPC.Port)
	}
	return intstr.IntOrString{}
}

// annotationsOf is the text of a pod's annotations, which tell scrapers and injected sidecars of ports.
func annotationsOf(template *workload.Template) string {
	var text strings.Builder
	for _, value := range template.Annotations {
		text.WriteString(value + "\n")
	}
	return text.String()
}

// holdsNumber reports whether a text has the digits on their own, and not inside a longer number or a digest.
func holdsNumber(text, digits string) bool {
	if !strings.Contains(text, digits) {
		return false
	}

	separates := func(r rune) bool { return !isAlphanumeric(r) }
	for word := range strings.FieldsFuncSeq(text, separates) {
		if word == digits || word == "p"+digits {
			return true
		}
	}
	return false
}

func isAlphanumeric(r rune) bool {
	return ('a' <= r && r <= 'z') || ('A' <= r && r <= 'Z') || ('0' <= r && r <= '9')
}
