package rules

import (
	"cmp"
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/diagnose/wiring"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

var WebhookNotReady = define(Rule{
	ID:       "webhook-not-ready",
	Severity: finding.Blocked,
	Topic:    ordering,
	Meaning: "An object meets a webhook whose Service has no ready pod yet, and the webhook's `failurePolicy` is " +
		"`Fail`. It is `watch` if only Argo CD meets it, and gets past by retrying.",
	Remedy:   "Deliver the object in a later hook or wave, or exempt it from the webhook.",
	Patience: AWhile,
})

var webhookKinds = []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"}

// webhook is one entry of a webhook configuration that calls a Service.
type webhook struct {
	config object.Ref
	name   string
	// failsClosed is true if a request is refused while the webhook is down.
	failsClosed bool
	// service is its reference to the Service, and path leads to that.
	service map[string]any
	path    object.Path
}

func (v View) webhooks() (all []webhook) {
	for _, kind := range webhookKinds {
		for _, config := range v.Now.List(admissionv1.GroupName, kind) {
			for i, fields := range object.List(config, "webhooks") {
				entry := &object.Object{Object: fields.(map[string]any)}
				service := object.Map(entry, "clientConfig", "service")
				if service == nil {
					continue
				}

				all = append(all, webhook{
					config:      object.RefOf(config),
					name:        object.String(entry, "name"),
					failsClosed: object.String(entry, "failurePolicy") != "Ignore",
					service:     service,
					path:        object.Fields("webhooks").Item(i, "").Field("clientConfig", "service"),
				})
			}
		}
	}
	return all
}

// webhookBackends checks the delivery's own webhooks, although no request may have met them yet.
func (t *tracer) webhookBackends() {
	soften := func(f *Finding) {
		if MissingReference.Made(*f) {
			f.Severity = finding.Watch
			f.Message += " Every request that the webhook matches will be refused."
		}
	}

	ignored := func(f *Finding) {
		if MissingReference.Made(*f) || SelectsNothing.Made(*f) {
			f.Severity = finding.Watch
			f.Message += " The webhook's failurePolicy is Ignore, so requests pass without it."
		}
	}

	for _, hook := range t.webhooks() {
		if !t.Brings(hook.config.Key()) {
			continue
		}

		// A chart without pods may well bring the webhook of another, which comes later.
		check := func() { t.backend(hook.config, hook.path, hook.service) }
		if hook.failsClosed {
			t.adjusted(check, soften)
		} else if t.runsPodsIn(object.Convert[admissionv1.ServiceReference](hook.service).Namespace) {
			t.adjusted(check, ignored)
		}
	}
}

// backend explains why the API server cannot reach the Service behind a webhook or an APIService. It returns false
// if it can, or soon will.
func (t *tracer) backend(by object.Ref, path object.Path, reference map[string]any) bool {
	wanted := object.Convert[admissionv1.ServiceReference](reference)
	key := object.Core("Service", wanted.Namespace, wanted.Name)
	if !t.Now.Has(key) {
		return t.dangling(by, path.Field("name"), key, finding.Blocked)
	}

	service := object.As[corev1.Service](t.Now.Get(key))
	if wanted.Port != nil && !wiring.HasPort(service, intstr.FromInt32(*wanted.Port)) {
		t.report(MissingReference, Finding{
			Severity: finding.Blocked,
			Cause:    fmt.Sprint(key, *wanted.Port),
			Object:   &by,
			Path:     path,
			Message:  fmt.Sprintf("%s calls port %d of %s, which has no such port.", by, *wanted.Port, key),
			Fix:      matchPorts,
		})
		return true
	}

	if found := leadsNowhere(t.View, service); len(found) > 0 {
		found[0].Severity = finding.Blocked
		found[0].Affected = []object.Ref{by}
		t.report(SelectsNothing, found...)
		return true
	}

	if t.nobodyListens(by, service, *cmp.Or(wanted.Port, new(int32(443)))) {
		return true
	}

	mayServe := func(template *workload.Template) bool {
		owner := template.Owner.Key()
		return t.Now.Has(owner) && (t.Now.Unready(owner) == "" || !t.explain(owner))
	}
	return len(service.Spec.Selector) > 0 && !slices.ContainsFunc(t.Graph.Behind(service), mayServe)
}

// nobodyListens explains a Service that selects workloads, which have size 0 or lack the one port that is called.
func (t *tracer) nobodyListens(by object.Ref, service *corev1.Service, called int32) bool {
	behind := t.Graph.Behind(service)
	i := slices.IndexFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Port == called })
	if len(behind) == 0 || i < 0 {
		return false
	}

	key := object.Core("Service", service.Namespace, service.Name)
	port := service.Spec.Ports[i]
	target := wiring.TargetOf(port)
	first := behind[0].Owner

	hasPort := func(template *workload.Template) bool { return template.PortNumber(target, port.Protocol) != 0 }
	if !slices.ContainsFunc(behind, hasPort) {
		t.report(UnknownPort, Finding{
			Severity: finding.Blocked,
			Cause:    first.String() + target.String(),
			Object:   t.ref(key),
			Path:     object.Fields("spec", "ports").Item(i, "").Field("targetPort"),
			Affected: []object.Ref{by},
			Message:  fmt.Sprintf("%s sends %s to the port named %s, which %s lacks.", key, by, target.StrVal, first),
		})
		return true
	}

	wantsPods := func(template *workload.Template) bool {
		o := t.Now.Get(template.Owner.Key())
		return o == nil || !workload.HasSizeZero(o)
	}
	if slices.ContainsFunc(behind, wantsPods) {
		return false
	}

	t.report(SelectsNothing, Finding{
		Severity: finding.Blocked,
		Cause:    key.String(),
		Object:   &first,
		Path:     object.Fields("spec", "replicas"),
		Affected: []object.Ref{by},
		Message:  fmt.Sprintf("%s calls %s, which has no pod: %s has 0 replicas.", by, key, first),
		Fix:      "Give it a replica, or leave out what calls it.",
	})
	return true
}

// webhook explains an object or a pod that a webhook without a ready pod has refused. passing is true if a retry got
// past the webhook.
func (t *tracer) webhook(about object.Ref, subject, name string, passing bool) bool {
	f := Finding{
		Cause:   name,
		Object:  &about,
		Message: fmt.Sprintf("%s meets the webhook %s before any pod behind that is ready.", subject, name),
	}

	hooks := t.webhooks()
	if i := slices.IndexFunc(hooks, func(hook webhook) bool { return hook.name == name }); i >= 0 {
		hook := hooks[i]
		if t.serves(about.Key(), hook) {
			f.Message = fmt.Sprintf(
				"%s must pass the webhook %s, which they themselves serve, so none can start.", subject, name)
			f.Fix = "Exempt them with the webhook's objectSelector or namespaceSelector."
		} else if t.backend(hook.config, hook.path, hook.service) {
			return true
		}
	}

	if passing {
		f.Severity = finding.Watch
		f.Message += fmt.Sprintf(" %s's first sync fails, and a retry succeeds.", t.Leg.Installer())
	}
	t.report(WebhookNotReady, f)
	return true
}

// serves reports whether a workload's pods are behind a webhook.
func (v View) serves(key object.Key, hook webhook) bool {
	isIt := func(template *workload.Template) bool { return template.Owner.Key() == key }
	return slices.ContainsFunc(v.behind(hook), isIt)
}
