package diagnose

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// references finds what is broken in objects that every installer calls ready.
func (s *scene) references() {
	for _, o := range s.delivered() {
		if template := workload.TemplateOf(o); template != nil {
			s.idleWorkload(o, template)
			s.sharedClaims(o, template)
			s.subPaths(template)
			s.sysctls(template)
			s.probePorts(template)
			s.governingService(o)
		}

		switch object.KeyOf(o).GroupKind().String() {
		case "Service":
			if service := object.As[corev1.Service](o); !s.podsMayAppear(service) {
				if f := s.selectsNothing(service); f != nil && len(s.templatesIn(s.Namespace)) == 0 {
					f.Severity = finding.Note // the chart runs nothing, so the pods are another's
				}
			} else {
				s.missesItsPods(service)
			}
		case "PodDisruptionBudget.policy":
			s.guardsNothing(o, "selector")
		case "NetworkPolicy.networking.k8s.io":
			s.guardsNothing(o, "podSelector")
		case "Ingress.networking.k8s.io":
			s.ingressReferences(o)
		case "RoleBinding.rbac.authorization.k8s.io", "ClusterRoleBinding.rbac.authorization.k8s.io":
			if role := assume.RoleOf(object.As[rbacv1.RoleBinding](o)); !s.now.Has(role) {
				s.dangling(object.RefOf(o), object.Fields("roleRef", "name"), role, finding.Watch)
			}
			s.subjects(o)
		case "ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io",
			"MutatingAdmissionPolicyBinding.admissionregistration.k8s.io":
			policy := object.Key{
				Group: object.KeyOf(o).Group,
				Kind:  strings.TrimSuffix(o.GetKind(), "Binding"),
				Name:  object.String(o, "spec", "policyName"),
			}
			s.dangling(object.RefOf(o), object.Fields("spec", "policyName"), policy, finding.Watch)
		}
	}

	// A hook may be gone by now, and its role with it.
	for _, key := range s.Keys(delivery.Hook) {
		if item, _ := s.Item(key); key.Group == rbacv1.GroupName && strings.HasSuffix(key.Kind, "Binding") {
			if role := assume.RoleOf(object.As[rbacv1.RoleBinding](item.Object)); !s.Brings(role) {
				s.dangling(item.Ref(), object.Fields("roleRef", "name"), role, finding.Watch)
			}
		}
	}

	for _, h := range s.webhooks() {
		if _, ours := s.Item(h.config.Key()); ours && h.fails && h.service != nil {
			from := len(s.findings)
			s.backend(h.config, h.path, h.service)
			for i := from; i < len(s.findings); i++ {
				if f := &s.findings[i]; f.Rule == finding.MissingReference.ID {
					f.Severity = finding.Watch
					f.Message = f.Message + " Every request that the webhook matches will be refused."
				}
			}
		}
	}
}

// idleWorkload checks what readiness does not: pods that are yet to come, or that have no node to come to.
func (s *scene) idleWorkload(o *object.Object, template *workload.Template) {
	spec := template.Path.Field("spec")
	switch {
	case o.GetKind() == "CronJob" && object.Fields("spec", "suspend").Get(o.Object) != true:
		if !s.pods(o, template) {
			s.outgrowsNodes(template)
		}
	case o.GetKind() == "DaemonSet" && object.Int(o, "status", "desiredNumberScheduled") == 0:
		if f := s.noNodeMatches(template.Owner, spec, &template.Spec); f != nil {
			f.Severity = finding.Note
			f.Lacks = nil
			f.Message += " So it has none, and what they need was not checked."
		}
	}

	for i, secret := range template.Spec.ImagePullSecrets {
		if key := object.Core(
			"Secret",
			template.Namespace,
			secret.Name,
		); secret.Name != "" && !s.now.Has(key) &&
			!s.promised(key) {
			s.dangling(template.Owner, spec.Field("imagePullSecrets").Item(i, ""), key, finding.Note)
		}
	}
}

// podsMayAppear reports whether a Service could be meant for pods that this run does not see: in a
// namespace where the release runs nothing, or made or labelled by a running pod or by an operator.
func (s *scene) podsMayAppear(service *corev1.Service) bool {
	if len(s.behind(service)) > 0 {
		return false
	}
	if len(s.templatesIn(service.Namespace)) == 0 && service.Namespace != s.Namespace {
		return true
	}
	return s.othersMakePods(service.Namespace)
}

// othersMakePods reports whether a running pod or an operator may make or label pods in a namespace.
func (s *scene) othersMakePods(namespace string) bool {
	makesPods := func(actor workload.Actor) bool {
		may := func(group, resource string, verbs ...string) bool {
			return actor.May(workload.Access{Group: group, Resource: resource, Namespace: namespace}, verbs...)
		}
		return may("", "pods", "create", "patch", "update") || may("apps", "deployments", "create") ||
			may("apps", "statefulsets", "create") ||
			may("apps", "daemonsets", "create")
	}
	return slices.ContainsFunc(s.now.Actors, makesPods) || s.awaitsPod(makesPods) ||
		slices.ContainsFunc(
			s.Keys(delivery.Ordinary),
			func(key object.Key) bool { return s.now.Kinds[key.GroupKind()].Custom && s.operated(key) },
		)
}

// missesItsPods reports a Service that may be meant for pods which this run does not see, but is more likely
// meant for a workload of the release: one that it would select in another namespace, or but for one label.
func (s *scene) missesItsPods(service *corev1.Service) {
	for _, o := range s.delivered() {
		template := workload.TemplateOf(o)
		if template == nil || len(service.Spec.Selector) == 0 {
			continue
		}

		var off []string
		for key, value := range service.Spec.Selector {
			if template.Labels[key] != value {
				off = append(off, key)
			}
		}

		elsewhere := len(off) == 0 && template.Namespace != service.Namespace
		namesake := template.Namespace == service.Namespace && template.Owner.Name == service.Name
		if elsewhere ||
			(len(off) == 1 && template.Labels[off[0]] != "" && (namesake || strings.HasPrefix(service.Name, template.Owner.Name) && len(service.Spec.Selector) > 1)) {
			if f := s.selectsNothing(service); f != nil {
				f.Message += fmt.Sprintf(" It is likely meant for %s.", template.Owner)
				if !elsewhere && !namesake {
					f.Severity = finding.Note
				}
			}
			return
		}
	}
}

func (s *scene) operated(key object.Key) bool {
	o := s.now.Get(key)
	return o == nil || s.now.AwaitsOperator[key] || object.Has(o, "metadata", "annotations", assume.HealthyMark) ||
		object.Has(o, "spec", "replicas")
}

// promised reports whether a known resource declares the object, or a started pod would have created it.
func (s *scene) promised(key object.Key) bool {
	_, declared := assume.Declared(s.now, key)
	return declared ||
		slices.ContainsFunc(
			s.now.Actors,
			func(actor workload.Actor) bool { return assume.WouldCreate(actor, s.now.Access(key)) },
		)
}
