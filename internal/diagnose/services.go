package diagnose

import (
	"fmt"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// behind lists the workloads, rendered or live, whose pods a Service selects.
func (s *scene) behind(service *corev1.Service) []*workload.Template {
	selector := labels.SelectorFromSet(service.Spec.Selector)
	return slices.DeleteFunc(s.templatesIn(service.Namespace), func(t *workload.Template) bool {
		podLabels := labels.Set(t.Labels)
		for _, key := range []string{"statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"} {
			if value, asked := service.Spec.Selector[key]; asked && t.Owner.Kind == "StatefulSet" {
				podLabels = labels.Merge(podLabels, labels.Set{key: value})
			}
		}
		return !selector.Matches(podLabels)
	})
}

func (s *scene) templatesIn(namespace string) []*workload.Template {
	if s.templates == nil || s.templatesOf != s.now {
		s.templates = map[string][]*workload.Template{}
		s.templatesOf = s.now
		objects := s.now.Workloads()
		for _, item := range s.Items {
			if item.Delivered() && !s.now.Has(item.Key()) {
				objects = append(objects, item.Object)
			}
		}

		for _, o := range objects {
			if template := workload.TemplateOf(o); template != nil {
				s.templates[template.Namespace] = append(s.templates[template.Namespace], template)
			}
		}
	}
	return slices.Clone(s.templates[namespace])
}

// backend explains why the API server cannot reach the Service behind a webhook or an APIService.
// It returns false if it can, or soon will.
func (s *scene) backend(by object.Ref, path object.Path, reference map[string]any) bool {
	wanted := object.Convert[admissionv1.ServiceReference](reference)
	key := object.Core("Service", wanted.Namespace, wanted.Name)
	if !s.now.Has(key) {
		return s.dangling(by, path.Field("name"), key, finding.Blocked)
	}

	service := object.As[corev1.Service](s.now.Get(key))
	if wanted.Port != nil &&
		!slices.ContainsFunc(service.Spec.Ports, func(p corev1.ServicePort) bool { return p.Port == *wanted.Port }) {
		s.report(finding.MissingReference, fmt.Sprint(key, *wanted.Port), by, path,
			fmt.Sprintf("%s calls port %d of %s, which has no such port.", by, *wanted.Port, key), "Make the two ports match.").Severity = finding.Blocked
		return true
	}

	if f := s.selectsNothing(service); f != nil {
		f.Severity = finding.Blocked
		f.Affected = []object.Ref{by}
		return true
	}

	return len(service.Spec.Selector) > 0 && !slices.ContainsFunc(s.behind(service), func(t *workload.Template) bool {
		owner := t.Owner.Key()
		return s.now.Has(owner) && (s.now.Unready(owner) == "" || !s.explain(owner))
	})
}

// selectsNothing reports a Service that leads to no pod.
func (s *scene) selectsNothing(service *corev1.Service) *finding.Finding {
	if len(service.Spec.Selector) == 0 || service.Spec.Type == corev1.ServiceTypeExternalName {
		return nil
	}

	ref := s.ref(object.Core("Service", service.Namespace, service.Name))
	selected := s.behind(service)
	if len(selected) == 0 {
		return s.report(
			finding.SelectsNothing,
			ref.String(),
			ref,
			object.Fields("spec", "selector"),
			fmt.Sprintf(
				"%s selects %s, and no pod has those labels.",
				ref,
				labels.Set(service.Spec.Selector),
			),
			finding.SelectsNothing.Remedy,
		)
	}

	// One port that leads nowhere is common, for a feature that is off. Only a Service with no other is dead.
	if len(service.Spec.Ports) == 0 || slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool {
		return port.TargetPort.Type == intstr.Int ||
			slices.ContainsFunc(
				selected,
				func(t *workload.Template) bool { return t.HasPort(port.TargetPort.StrVal, port.Protocol) },
			)
	}) {
		return nil
	}

	return s.report(
		finding.SelectsNothing,
		ref.String(),
		ref,
		object.Fields("spec", "ports").Item(0, "").Field("targetPort"),
		fmt.Sprintf(
			"%s sends to the %s port named %s, which %s does not declare.",
			ref,
			service.Spec.Ports[0].Protocol,
			service.Spec.Ports[0].TargetPort.StrVal,
			selected[0].Owner,
		),
		finding.SelectsNothing.Remedy,
	)
}

// hook is one entry of a webhook configuration.
type hook struct {
	config  object.Ref
	path    object.Path
	name    string
	fails   bool
	service map[string]any
}

func (s *scene) webhooks() []hook {
	var all []hook
	for _, kind := range []string{"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"} {
		for _, config := range s.now.List(admissionv1.GroupName, kind) {
			for i, entry := range object.List(config, "webhooks") {
				webhook := &object.Object{Object: entry.(map[string]any)}
				all = append(
					all,
					hook{
						config: object.RefOf(config),
						path:   object.Fields("webhooks").Item(i, "").Field("clientConfig", "service"),
						name: object.String(
							webhook,
							"name",
						),
						fails:   object.String(webhook, "failurePolicy") != "Ignore",
						service: object.Map(webhook, "clientConfig", "service"),
					},
				)
			}
		}
	}
	return all
}

// webhook explains an object or a pod that a webhook without a ready pod has refused. passing is true if a retry got
// past it.
func (s *scene) webhook(about object.Ref, subject, name string, passing bool) bool {
	message := fmt.Sprintf("%s meets the webhook %s before any pod behind that is ready.", subject, name)
	fix := finding.WebhookNotReady.Remedy
	if i := slices.IndexFunc(s.webhooks(), func(h hook) bool { return h.name == name && h.service != nil }); i >= 0 {
		h := s.webhooks()[i]
		service := s.now.Get(object.Core("Service", fmt.Sprint(h.service["namespace"]), fmt.Sprint(h.service["name"])))
		if service != nil &&
			slices.ContainsFunc(
				s.behind(object.As[corev1.Service](service)),
				func(t *workload.Template) bool { return t.Owner.Key() == about.Key() },
			) {
			message = fmt.Sprintf(
				"%s must pass the webhook %s, which they themselves serve, so none can start.",
				subject,
				name,
			)
			fix = "Exempt them with the webhook's objectSelector or namespaceSelector."
		} else if s.backend(
			h.config,
			h.path,
			h.service,
		) {
			return true
		}
	}

	f := s.report(finding.WebhookNotReady, name, about, nil, message, fix)
	if passing {
		f.Severity = finding.Watch
		f.Message = f.Message + " Argo CD's first sync fails, and a retry succeeds."
	}
	return true
}
