package diagnose

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// ingressReferences checks the Services and Secrets that an Ingress names.
func (s *scene) ingressReferences(o *object.Object) {
	ingress := object.As[networkingv1.Ingress](o)
	ref := object.RefOf(o)
	check := func(path object.Path, backend *networkingv1.IngressBackend) {
		// An AWS load balancer takes use-annotation to mean an action instead of a Service.
		if backend == nil || backend.Service == nil || backend.Service.Port.Name == "use-annotation" {
			return
		}

		key := object.Core("Service", ref.Namespace, backend.Service.Name)
		port := backend.Service.Port
		if !s.now.Has(key) {
			s.dangling(ref, path.Field("service", "name"), key, finding.Watch)
		} else if service := object.As[corev1.Service](s.now.Get(key)); service.Spec.Type != corev1.ServiceTypeExternalName &&
			!slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool {
				return p.Port == port.Number || (port.Name != "" && p.Name == port.Name)
			}) {
			name := port.Name
			if name == "" {
				name = fmt.Sprint(port.Number)
			}
			s.report(
				finding.MissingReference,
				key.String()+name,
				ref,
				path.Field("service", "port"),
				fmt.Sprintf(
					"%s sends to port %s of %s, which has no such port.",
					ref,
					name,
					key,
				),
				"Make the two ports match.",
			)
		}
	}

	check(object.Fields("spec", "defaultBackend"), ingress.Spec.DefaultBackend)
	for i, rule := range ingress.Spec.Rules {
		for j := 0; rule.HTTP != nil && j < len(rule.HTTP.Paths); j++ {
			check(
				object.Fields("spec", "rules").Item(i, "").Field("http", "paths").Item(j, "").Field("backend"),
				&rule.HTTP.Paths[j].Backend,
			)
		}
	}

	for i, tls := range ingress.Spec.TLS {
		key := object.Core("Secret", ref.Namespace, tls.SecretName)
		if _, rendered := s.Item(key); tls.SecretName != "" && !rendered && !s.now.Has(key) && !s.promised(key) {
			need := workload.Need{
				Object: key,
				Keys:   []string{"tls.crt", "tls.key"},
				Path:   object.Fields("spec", "tls").Item(i, "").Field("secretName"),
			}
			f := s.report(
				finding.MissingSecret,
				key.String(),
				ref,
				need.Path,
				fmt.Sprintf(
					"%s takes its certificate from %s, which does not exist.",
					ref,
					key,
				),
				finding.MissingSecret.Remedy,
			)
			f.Severity = finding.Watch
			f.Lacks = lackedSecret(need)
		} else if rendered && s.now.Has(key) && len(object.Entries(s.now.Get(key))) > 0 && len(assume.MissingKeys(s.now.Get(key), []string{"tls.crt"})) > 0 && !s.promised(key) {
			s.report(finding.MissingKey, key.String()+"tls.crt", ref, object.Fields("spec", "tls").Item(i, "").Field("secretName"),
				fmt.Sprintf("%s takes its certificate from %s, which has no key tls.crt.", ref, key), "Name the keys tls.crt and tls.key.").Severity = finding.Watch
		}
	}
}
