package rules

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// References that lead nowhere, in objects that every installer calls ready.

var MissingReference = define(Rule{
	ID:       "missing-reference",
	Severity: finding.Watch,
	Topic:    missing,
	Meaning: "An object names another that does not exist: an Ingress, route or webhook its Service, a route " +
		"its Gateway, a claim its data source, a binding its role, " +
		"account or policy, an autoscaler its target, a StatefulSet its Service, a pod its CSI driver or pull " +
		"Secret. It is `blocked` if the object cannot become ready without it, and a `note` for a pull Secret, or " +
		"for a StatefulSet that gives its own name, and whose pods nothing calls by name.",
	Remedy: "Render the object, correct the name, or add it to the facts' `manifests`.",
	Check:  eachObject(missingSubjects),
})

func (t *tracer) references(o *object.Object) {
	ref := object.RefOf(o)

	t.backends(o)
	if ref.Key().Group == wiring.GatewayGroup {
		t.gateways(o)
	}

	switch ref.Key().GroupKind().String() {
	case "StatefulSet.apps":
		t.governingService(o)

	case "Ingress.networking.k8s.io":
		t.ingressCertificates(o)

	case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
		t.dangling(ref, object.Fields("roleRef", "name"), roleOf(o), finding.Watch)

	case "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
		"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":
		policy := object.Key{
			Group: ref.Key().Group,
			Kind:  strings.TrimSuffix(o.GetKind(), "Binding"),
			Name:  object.String(o, "spec", "policyName"),
		}
		t.dangling(ref, object.Fields("spec", "policyName"), policy, finding.Watch)
	}
}

// dangling reports a reference to an object that does not exist, unless that is the effect of another cause.
func (t *tracer) dangling(by object.Ref, path object.Path, target object.Key, severity finding.Severity) bool {
	if !t.Now.Lacks(target) {
		return false
	}

	if item, rendered := t.Item(target); rendered {
		t.notDelivered(by, workload.Need{Object: target, Path: path}, item, "")
		return true
	}

	f := Finding{
		Severity: severity,
		Cause:    target.String(),
		Object:   &by,
		Path:     path,
		Message:  fmt.Sprintf("%s names %s, which does not exist.", by, target),
		Needs:    target,
	}
	pointAtLikelyMeant(t.View, &f, target)
	t.report(MissingReference, f)
	return true
}

// governingService reports a StatefulSet whose pods get no names in DNS. Many need none, and fill the field with their
// own name.
func (t *tracer) governingService(set *object.Object) {
	service := object.Core("Service", set.GetNamespace(), object.String(set, "spec", "serviceName"))
	if service.Name == "" || t.Brings(service) || !t.Now.Lacks(service) {
		return
	}

	severity := finding.Note
	if service.Name != set.GetName() || t.namesPodsUnder(service, set.GetName()) {
		severity = finding.Watch
	}
	t.dangling(object.RefOf(set), object.Fields("spec", "serviceName"), service, severity)
}

// namesPodsUnder reports whether any delivered text has the host name of a StatefulSet's pod under a Service.
func (v View) namesPodsUnder(service object.Key, set string) (found bool) {
	under := regexp.QuoteMeta("." + service.Name)
	afterPod := `(` + regexp.QuoteMeta(set) + `-[^.\s]+|[)}])` + under + `([^\w-]|$)`
	beforeNamespace := under + `\.(\$|` + regexp.QuoteMeta(service.Namespace) + `\b)`
	host := regexp.MustCompile(afterPod + "|" + beforeNamespace)

	for _, o := range v.Objects() {
		if object.KeyOf(o).IsCRD() {
			continue
		}

		object.Walk(o.Object, func(_ object.Path, value any) bool {
			text, _ := value.(string)
			if strings.Contains(text, "."+service.Name) && host.MatchString(text) {
				found = true
			}
			return !found
		})
	}
	return found
}
