package rules

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

const matchPorts = "Make the two ports match."

// ingressReferences checks the Services and Secrets that an Ingress names.
func (t *tracer) ingressReferences(o *object.Object) {
	ref := object.RefOf(o)
	spec := object.As[networkingv1.Ingress](o).Spec

	t.ingressBackend(ref, object.Fields("spec", "defaultBackend"), spec.DefaultBackend)
	for i, rule := range spec.Rules {
		if rule.HTTP == nil {
			continue
		}

		paths := object.Fields("spec", "rules").Item(i, "").Field("http", "paths")
		for j := range rule.HTTP.Paths {
			t.ingressBackend(ref, paths.Item(j, "").Field("backend"), &rule.HTTP.Paths[j].Backend)
		}
	}

	for i, tls := range spec.TLS {
		if tls.SecretName != "" {
			path := object.Fields("spec", "tls").Item(i, "").Field("secretName")
			t.ingressCertificate(ref, path, object.Core("Secret", ref.Namespace, tls.SecretName))
		}
	}
}

func (t *tracer) ingressBackend(ingress object.Ref, path object.Path, backend *networkingv1.IngressBackend) {
	// An AWS load balancer takes use-annotation to mean an action instead of a Service.
	if backend == nil || backend.Service == nil || backend.Service.Port.Name == "use-annotation" {
		return
	}

	key := object.Core("Service", ingress.Namespace, backend.Service.Name)
	if !t.Now.Has(key) {
		t.dangling(ingress, path.Field("service", "name"), key, finding.Watch)
		return
	}

	service := object.As[corev1.Service](t.Now.Get(key))
	port := backend.Service.Port
	isIt := func(p corev1.ServicePort) bool {
		return p.Port == port.Number || (port.Name != "" && p.Name == port.Name)
	}
	if service.Spec.Type == corev1.ServiceTypeExternalName || slices.ContainsFunc(service.Spec.Ports, isIt) {
		return
	}

	name := cmp.Or(port.Name, fmt.Sprint(port.Number))
	t.report(MissingReference, Finding{
		Cause:   key.String() + name,
		Object:  &ingress,
		Path:    path.Field("service", "port"),
		Message: fmt.Sprintf("%s sends to port %s of %s, which has no such port.", ingress, name, key),
		Fix:     matchPorts,
	})
}

func (t *tracer) ingressCertificate(ingress object.Ref, path object.Path, key object.Key) {
	if t.isPromised(key) {
		return
	}

	secret := t.Now.Get(key)
	f := Finding{Severity: finding.Watch, Object: &ingress, Path: path}

	switch {
	case secret == nil && !t.Brings(key):
		f.Cause = key.String()
		f.Message = fmt.Sprintf("%s takes its certificate from %s, which does not exist.", ingress, key)
		f.Lacks = factsWithSecret(workload.Need{Object: key, Keys: []string{"tls.crt", "tls.key"}})
		t.report(MissingSecret, f)

	case secret != nil && t.Brings(key) && lacksCertificate(secret):
		f.Cause = key.String() + "tls.crt"
		f.Message = fmt.Sprintf("%s takes its certificate from %s, which has no key tls.crt.", ingress, key)
		f.Fix = "Name the keys tls.crt and tls.key."
		t.report(MissingKey, f)
	}
}

// lacksCertificate is false for an empty Secret, which a pod may fill in.
func lacksCertificate(secret *object.Object) bool {
	return len(object.Entries(secret)) > 0 && len(assume.MissingKeys(secret, []string{"tls.crt"})) > 0
}
