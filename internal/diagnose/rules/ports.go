package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var UnknownPort = define(Rule{
	ID:       "unknown-port",
	Severity: finding.Watch,
	Topic:    wires,
	Meaning: "A Service, a monitor, a NetworkPolicy, a lifecycle hook or an address names a port that is not at the " +
		"other end. A Service's numeric `targetPort` counts only if the pod declares its ports, and has that number " +
		"nowhere in its spec or its configuration.",
	Remedy: matchPorts,
	Check:  unknownPorts,
})

func unknownPorts(v View) []Finding {
	return slices.Concat(
		eachObject(targetPorts)(v),
		eachObject(monitoredPorts)(v),
		eachObject(policyPorts)(v),
		eachWorkload(lifecyclePorts)(v),
		eachCall(calledPort)(v),
	)
}

// declaredBy says which ports a workload has, as a sentence with a space before it.
func declaredBy(template *workload.Template) string {
	var ports []string
	for _, port := range template.Ports() {
		words := fmt.Sprint(port.ContainerPort)
		if protocol := cmp.Or(port.Protocol, corev1.ProtocolTCP); protocol != corev1.ProtocolTCP {
			words += "/" + string(protocol)
		}
		if port.Name != "" {
			words += " (" + port.Name + ")"
		}
		ports = append(ports, words)
	}

	if len(ports) == 0 {
		return ""
	}
	return fmt.Sprintf(" It declares %s.", list(ports))
}

func targetPorts(v View, o *object.Object) (found []Finding) {
	if !object.KeyOf(o).Is("", "Service") {
		return nil
	}

	service := object.As[corev1.Service](o)
	behind := v.Graph.Behind(service)
	if len(service.Spec.Selector) == 0 || len(behind) == 0 || len(leadsNowhere(v, service)) > 0 {
		return nil
	}

	for i, port := range service.Spec.Ports {
		target := wiring.TargetOf(port)

		// The clients of a headless Service pick the port themselves.
		isServed := func(template *workload.Template) bool {
			if target.Type == intstr.String {
				return template.PortNumber(target, port.Protocol) != 0
			}
			return service.Spec.ClusterIP == corev1.ClusterIPNone || v.Graph.MayListen(template, target.IntVal)
		}
		if service.Spec.Type == corev1.ServiceTypeExternalName || slices.ContainsFunc(behind, isServed) {
			continue
		}

		what := fmt.Sprintf("the port named %s, which %s does not declare", target.StrVal, behind[0].Owner)
		if target.Type == intstr.Int {
			what = fmt.Sprintf("the port %d, which %s mentions nowhere", target.IntVal, behind[0].Owner)
		}

		ref := object.RefOf(o)
		found = append(found, Finding{
			Cause:   behind[0].Owner.String() + target.String(),
			Object:  &ref,
			Path:    object.Fields("spec", "ports").Item(i, "").Field("targetPort"),
			Message: fmt.Sprintf("%s sends its port %d to %s.%s", ref, port.Port, what, declaredBy(behind[0])),
			Fix:     "Correct the targetPort, declare the port in the container, or leave it out of the Service.",
		})
	}
	return found
}

func monitoredPorts(v View, o *object.Object) (found []Finding) {
	monitor, isMonitor := v.Graph.MonitorOf(o)
	if !isMonitor {
		return nil
	}

	targets := v.Graph.Scraped(monitor, monitor.Namespaces...)
	for _, port := range monitor.Ports {
		hasPort := func(target wiring.Target) bool { return slices.Contains(target.Ports, port.Name) }
		if len(targets) == 0 || slices.ContainsFunc(targets, hasPort) {
			continue
		}

		ref := object.RefOf(o)
		message := fmt.Sprintf("%s scrapes the port named %s, which %s does not have.", ref, port.Name, targets[0].Key)
		if names := slices.DeleteFunc(
			slices.Clone(targets[0].Ports),
			func(name string) bool { return name == "" },
		); len(
			names,
		) > 0 {
			message += fmt.Sprintf(" It has %s.", list(names))
		}
		found = append(found, Finding{Cause: ref.String() + port.Name, Object: &ref, Path: port.Path, Message: message})
	}
	return found
}

// policyPorts checks the ports that a NetworkPolicy opens on its own pods.
func policyPorts(v View, o *object.Object) (found []Finding) {
	if !object.KeyOf(o).Is(networkingv1.GroupName, "NetworkPolicy") {
		return nil
	}

	policy := object.As[networkingv1.NetworkPolicy](o)
	selector, err := metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector)
	if err != nil || selector.Empty() {
		return nil
	}

	guarded := v.Graph.Selected(policy.Namespace, selector)
	for i, rule := range policy.Spec.Ingress {
		for j, port := range rule.Ports {
			if why := v.whyPortOpensNothing(port, guarded); why != "" {
				ref := object.RefOf(o)
				found = append(found, Finding{
					Cause:   guarded[0].Owner.String() + port.Port.String(),
					Object:  &ref,
					Path:    object.Fields("spec", "ingress").Item(i, "").Field("ports").Item(j, "").Field("port"),
					Message: fmt.Sprintf("%s opens the port %s, %s", ref, port.Port, why),
				})
			}
		}
	}
	return found
}

func (v View) whyPortOpensNothing(port networkingv1.NetworkPolicyPort, guarded []*workload.Template) string {
	if port.Port == nil || port.EndPort != nil || len(guarded) == 0 {
		return ""
	}

	protocol := *cmp.Or(port.Protocol, new(corev1.ProtocolTCP))
	if port.Port.Type == intstr.String {
		declaresIt := func(template *workload.Template) bool { return template.PortNumber(*port.Port, protocol) != 0 }
		if slices.ContainsFunc(guarded, declaresIt) {
			return ""
		}
		return fmt.Sprintf("which %s does not declare.%s", guarded[0].Owner, declaredBy(guarded[0]))
	}

	// A policy sees traffic after the Service has changed its port.
	for _, flow := range v.servedFlows(guarded) {
		if _, denied := v.Graph.Denies(flow.Flow); denied && flow.front.Port == port.Port.IntVal {
			return fmt.Sprintf("which is that of Service %s. The traffic reaches %s on %d, and that stays closed.",
				flow.service.Name, flow.To.Owner, flow.Port)
		}
	}
	return ""
}

// servedFlow is traffic from anywhere through one port of a Service.
type servedFlow struct {
	wiring.Flow
	service *corev1.Service
	front   corev1.ServicePort
}

func (v View) servedFlows(workloads []*workload.Template) (flows []servedFlow) {
	for _, template := range workloads {
		for _, service := range v.Graph.Services(template.Namespace) {
			if v.Graph.Serves(service, template) {
				flows = append(flows, flowsThrough(service, template)...)
			}
		}
	}
	return flows
}

func flowsThrough(service *corev1.Service, to *workload.Template) (flows []servedFlow) {
	for _, port := range service.Spec.Ports {
		if number := to.PortNumber(wiring.TargetOf(port), port.Protocol); number != 0 {
			flows = append(flows, servedFlow{wiring.Flow{To: to, Port: number, Protocol: port.Protocol}, service, port})
		}
	}
	return flows
}

func lifecyclePorts(_ View, _ *object.Object, template *workload.Template) (found []Finding) {
	fields := []string{"postStart", "preStop"}

	for _, c := range template.Containers() {
		if c.Lifecycle == nil {
			continue
		}

		for i, hook := range []*corev1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook == nil || hook.HTTPGet == nil || !lacksPortName(c, hook.HTTPGet.Port) {
				continue
			}

			found = append(found, Finding{
				Cause:  template.Owner.String() + hook.HTTPGet.Port.StrVal,
				Object: new(template.Owner),
				Path:   c.Path.Field("lifecycle", fields[i], "httpGet", "port"),
				Message: fmt.Sprintf("The %s hook of container %s of %s asks the port named %s, "+
					"which the container does not declare.",
					fields[i], c.Name, template.Owner, hook.HTTPGet.Port.StrVal),
			})
		}
	}
	return found
}

func lacksPortName(c workload.Container, port intstr.IntOrString) bool {
	isNamed := port.Type == intstr.String && port.IntValue() <= 0
	hasName := func(p corev1.ContainerPort) bool { return p.Name == port.StrVal }
	return isNamed && !slices.ContainsFunc(c.Ports, hasName)
}

// calledPort finds an address whose Service lacks the port. Often that is the container's port.
func calledPort(v View, caller *workload.Template, call wiring.Call) []Finding {
	service := v.Graph.Service(call.Service.Namespace, call.Service.Name)
	if service == nil || call.Port == 0 || call.ToPod || service.Spec.ClusterIP == corev1.ClusterIPNone {
		return nil
	}
	if wiring.HasPort(service, intstr.FromInt32(call.Port)) {
		return nil
	}

	var ports []int32
	for _, port := range service.Spec.Ports {
		ports = append(ports, port.Port)
	}

	f, subject := atCall(v, caller, call)
	f.Cause = fmt.Sprint(call.Service, call.Port)
	f.Message = fmt.Sprintf("%s calls port %d of %s, which has only %s.", subject, call.Port, call.Service, list(ports))
	return []Finding{f}
}
