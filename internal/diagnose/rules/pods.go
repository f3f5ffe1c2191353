package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// pods explains a workload whose pods are not ready. It reads the template as well as the pods, so that the first
// obstacle does not hide the next.
func (t *tracer) pods(o *object.Object, template *workload.Template) bool {
	pods := t.Now.Pods(o)

	// A pod that has failed says nothing while its successor is still trying.
	hasFailed := func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed }
	if trying := slices.DeleteFunc(slices.Clone(pods), hasFailed); len(trying) > 0 {
		pods = trying
	}

	known := []bool{
		t.admission(o, template),
		t.podNeeds(template),
		t.setUpFaults(template, pods),
		t.containerFaults(template),
		t.volumeDrivers(template),
		t.updatesOnDelete(o, template),
		t.containers(template, pods),
		t.podClaims(template, pods),
		t.heldClaims(template, pods) || t.placement(template, pods),
		t.readinessGates(template, pods),
	}
	return slices.Contains(known, true)
}

// admission explains a workload whose pods the API server does not admit.
func (t *tracer) admission(o *object.Object, template *workload.Template) bool {
	account := accountOf(template)
	if t.Now.Lacks(account.Object) && account.Object.Name != "default" {
		return t.absent(template.Owner, account)
	}

	no, refused := t.Now.PodRefusals[object.KeyOf(o)]
	return refused && t.podRefusal(template, no)
}

// accountOf is the ServiceAccount that a workload's pods run as.
func accountOf(template *workload.Template) workload.Need {
	return workload.Need{
		Object: object.Core("ServiceAccount", template.Namespace, template.ServiceAccount()),
		Path:   template.Path.Field("spec", "serviceAccountName"),
	}
}

var PodSecurity = define(Rule{
	ID:       "pod-security",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning:  "The namespace enforces a Pod Security level that forbids a workload's pods.",
	Remedy:   "Change the pod, or the namespace's `pod-security.kubernetes.io/enforce` label.",
})

var QuotaExceeded = define(Rule{
	ID:       "quota-exceeded",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning:  "A ResourceQuota or LimitRange refuses an object or a workload's pods.",
	Remedy:   "Set requests and limits that fit, or raise the quota.",
})

var PodRefused = define(Rule{
	ID:       "pod-refused",
	Severity: finding.Blocked,
	Topic:    unhealthy,
	Meaning:  "The API server accepts a workload but refuses its pods, or the claims that go with them.",
	Remedy:   "Correct what the API server names.",
})

func priorityClass(name string) object.Key {
	return object.Key{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: name}
}

func runtimeClass(name string) object.Key {
	return object.Key{Group: "node.k8s.io", Kind: "RuntimeClass", Name: name}
}

func (t *tracer) podRefusal(template *workload.Template, no refusal.Refusal) bool {
	owner := template.Owner
	spec := template.Path.Field("spec")

	rule := PodRefused
	switch no.Reason {
	case refusal.WebhookDown:
		return t.webhook(owner, "The pods of "+owner.String(), no.Name, false)
	case refusal.MissingPriority:
		return t.dangling(owner, spec.Field("priorityClassName"), priorityClass(no.Name), finding.Blocked)
	case refusal.MissingRuntime:
		return t.dangling(owner, spec.Field("runtimeClassName"), runtimeClass(no.Name), finding.Blocked)
	case refusal.QuotaUnknown:
		return false // a controller is about to count it
	case refusal.MissingAccount:
		if no.Name == "default" {
			return false // a controller is about to create it
		}
	case refusal.PodSecurity:
		rule = PodSecurity
	case refusal.OverQuota:
		rule = QuotaExceeded
	}

	f := Finding{
		Cause:   owner.String(),
		Object:  &owner,
		Path:    spec,
		Message: fmt.Sprintf("The API server refuses the pods of %s: %s", owner, sentence(no.Whole)),
	}
	t.blameWebhook(&f, no)
	t.report(rule, f)
	return true
}

func (t *tracer) podNeeds(template *workload.Template) (known bool) {
	for _, need := range template.Needs() {
		if t.unmet(template.Owner, need) {
			known = true
		}
	}
	return known
}

func (t *tracer) containerFaults(template *workload.Template) (known bool) {
	for _, container := range template.Containers() {
		if fault := template.Fault(container, t.Graph.Entries); fault != nil {
			known = true
			f, _ := t.blameUnset(nodeRefuses(template, "create container "+container.Name, fault))
			t.report(ContainerFault, f)
		}
	}
	return known
}

// setUpFaults explains pods for which a kubelet sets up no volumes or no sandbox.
func (t *tracer) setUpFaults(template *workload.Template, pods []*corev1.Pod) bool {
	fault := template.SetUpFault(t.surroundings())

	// Only a pod has its name, and the claims that a controller makes for it.
	if fault == nil && len(pods) > 0 {
		pod := workload.OfPod(pods[0])
		if fault = cmp.Or(pod.SetUpFault(t.surroundings()), pod.SandboxFault()); fault != nil {
			fault.Path = template.Path.Field("spec")
		}
	}

	if fault != nil {
		t.report(ContainerFault, nodeRefuses(template, "set up the pods", fault))
	}
	return fault != nil
}

func nodeRefuses(template *workload.Template, deed string, fault *workload.Fault) Finding {
	return Finding{
		Cause:   fault.Message,
		Object:  new(template.Owner),
		Path:    fault.Path,
		Message: fmt.Sprintf("A kubelet would not %s of %s: %s", deed, template.Owner, sentence(fault.Message)),
		Fix:     fault.Fix,
	}
}

func (t *tracer) volumeDrivers(template *workload.Template) (known bool) {
	for i, volume := range template.Spec.Volumes {
		if volume.CSI == nil || !template.Mounts(volume.Name) {
			continue
		}

		driver := object.Key{Group: "storage.k8s.io", Kind: "CSIDriver", Name: volume.CSI.Driver}
		path := template.Path.Field("spec", "volumes").Item(i, "").Field("csi", "driver")
		if t.dangling(template.Owner, path, driver, finding.Blocked) {
			known = true
		}
	}
	return known
}

func (t *tracer) updatesOnDelete(o *object.Object, template *workload.Template) bool {
	onDelete := o.GetKind() == "DaemonSet" && object.String(o, "spec", "updateStrategy", "type") == "OnDelete"
	hasOldPods := object.Int(o, "status", "updatedNumberScheduled") < object.Int(o, "status", "desiredNumberScheduled")
	if !onDelete || o.GetGeneration() <= 1 || !hasOldPods {
		return false
	}

	t.report(Unhealthy, Finding{
		Cause:  template.Owner.String(),
		Object: new(template.Owner),
		Path:   object.Fields("spec", "updateStrategy"),
		Message: fmt.Sprintf("%s keeps its old pods: its updateStrategy is OnDelete. "+
			"`helm upgrade --wait` waits until someone deletes them.", template.Owner),
		Fix: "Use RollingUpdate, or delete the pods after each change.",
	})
	return true
}

func (t *tracer) readinessGates(template *workload.Template, pods []*corev1.Pod) (known bool) {
	for _, pod := range pods {
		if pod.Status.Phase != corev1.PodRunning || len(pod.Spec.ReadinessGates) == 0 || t.Cluster.RunsContainers {
			continue
		}

		known = true
		gate := pod.Spec.ReadinessGates[0].ConditionType
		t.report(Unhealthy, Finding{
			Cause:  string(gate),
			Object: new(template.Owner),
			Path:   template.Path.Field("spec", "readinessGates"),
			Message: fmt.Sprintf("The pods of %s wait for the readiness gate %s, which nothing here sets.",
				template.Owner, gate),
			Fix: "Check that the target cluster sets that condition.",
		})
	}
	return known
}

func containerNamed(template *workload.Template, name string) (workload.Container, bool) {
	for _, container := range template.Containers() {
		if container.Name == name {
			return container, true
		}
	}
	return workload.Container{}, false
}
