package rules

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

const matchPorts = "Make the two ports match."

// backends checks the Services to which an Ingress or a route sends.
func (t *tracer) backends(o *object.Object) {
	ref := object.RefOf(o)

	for _, backend := range wiring.Backends(o) {
		key := backend.Service
		if !t.Now.Has(key) {
			t.dangling(ref, backend.NamePath, key, finding.Watch)
			continue
		}

		f := Finding{Object: &ref}
		switch {
		case backend.Port != nil && !wiring.HasPort(t.Graph.Service(key.Namespace, key.Name), *backend.Port):
			f.Cause = key.String() + backend.Port.String()
			f.Path = backend.PortPath
			f.Message = fmt.Sprintf("%s sends to port %s of %s, which has no such port.", ref, backend.Port, key)
			f.Fix = matchPorts

		case t.Brings(key) && !t.Graph.IsGranted(ref.Key(), key):
			f.Cause = key.String() + ref.Namespace
			f.Path = backend.NamePath
			f.Message = fmt.Sprintf(
				"%s sends to %s in another namespace, and no ReferenceGrant there allows that.",
				ref,
				key,
			)
			f.Fix = "Add a ReferenceGrant beside the Service, or put the route into its namespace."

		default:
			continue
		}
		t.report(MissingReference, f)
	}
}

// gateways checks those to which a route attaches. One that is absent is the cluster's, unless the release has its own.
func (t *tracer) gateways(route *object.Object) {
	ref := object.RefOf(route)
	isGateway := func(key object.Key) bool { return key.Is(wiring.GatewayGroup, "Gateway") }

	for _, parent := range wiring.Parents(route) {
		gateway := t.Now.Get(parent.Gateway)
		isMeant := func(own object.Key) bool {
			return isGateway(own) && (own.Namespace == parent.Gateway.Namespace || own.Name == parent.Gateway.Name)
		}

		switch {
		case gateway == nil && slices.ContainsFunc(t.Keys(delivery.Ordinary), isMeant):
			t.dangling(ref, parent.Path.Field("name"), parent.Gateway, finding.Watch)

		case gateway != nil && parent.Listener != "" && !slices.Contains(wiring.Listeners(gateway), parent.Listener):
			t.report(MissingReference, Finding{
				Cause:  parent.Gateway.String() + parent.Listener,
				Object: &ref,
				Path:   parent.Path.Field("sectionName"),
				Message: fmt.Sprintf("%s attaches to the listener %s of %s, which has only %s.",
					ref, parent.Listener, parent.Gateway, list(wiring.Listeners(gateway))),
				Fix: "Name one of its listeners.",
			})
		}
	}
}

func (t *tracer) ingressCertificates(o *object.Object) {
	ref := object.RefOf(o)

	for i, tls := range object.As[networkingv1.Ingress](o).Spec.TLS {
		if tls.SecretName != "" {
			path := object.Fields("spec", "tls").Item(i, "").Field("secretName")
			t.ingressCertificate(ref, path, object.Core("Secret", ref.Namespace, tls.SecretName))
		}
	}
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
