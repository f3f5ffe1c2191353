package diagnose

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// explain follows an unready object down to its root causes and reports them. It returns true if the
// object is ready, or if a cause is known that holds now and will go on holding. So it trusts a
// controller's message only where the message cannot be out of date.
func (s *scene) explain(key object.Key) bool {
	o := s.now.Get(key)
	switch {
	case o == nil:
		return s.Halted() || key.Name == ""
	case s.now.Unready(key) == "" || s.now.Others[key]:
		return true
	case s.tracing[key]:
		return false
	case o.GetDeletionTimestamp() != nil:
		return s.heldByInstaller(o) || s.recreatedHook(key)
	case s.now.AwaitsOperator[key]:
		return s.noOperator(o)
	}

	s.tracing[key] = true
	defer delete(s.tracing, key)
	if template := workload.TemplateOf(o); template != nil {
		return s.pods(o, template)
	}

	switch key.GroupKind().String() {
	case "PersistentVolumeClaim":
		return s.claim(o, object.RefOf(o), nil)
	case "Service":
		return s.noLoadBalancer(o)
	case "Ingress.networking.k8s.io":
		return s.noIngressAddress(o)
	case "HorizontalPodAutoscaler.autoscaling":
		return s.autoscaler(o)
	case "APIService.apiregistration.k8s.io":
		return s.backend(object.RefOf(o), object.Fields("spec", "service"), object.Map(o, "spec", "service"))
	case "CustomResourceDefinition.apiextensions.k8s.io":
		if names := object.ConditionOf(o, "NamesAccepted"); names.Status == "False" {
			s.report(
				finding.Refused,
				key.String(),
				object.RefOf(o),
				object.Fields("spec", "names"),
				fmt.Sprintf(
					"%s is never established: %s",
					key,
					sentence(names.Message),
				),
				"Give it names that no other CRD of its group has.",
			)
			return true
		}
	}

	return false
}

// heldByInstaller is true for a hook that Argo CD will let go of in its next step.
func (s *scene) heldByInstaller(o *object.Object) bool {
	finalizers := o.GetFinalizers()
	return len(finalizers) == 1 && finalizers[0] == "argocd.argoproj.io/hook-finalizer"
}

// heldByFinalizer reports an object whose deletion the installer waits for.
func (s *scene) heldByFinalizer(key object.Key) bool {
	o := s.now.Get(key)
	if o == nil || o.GetDeletionTimestamp() == nil || len(o.GetFinalizers()) == 0 {
		return false
	}
	s.report(
		finding.Unhealthy,
		key.String(),
		s.ref(key),
		object.Fields("metadata", "finalizers"),
		fmt.Sprintf(
			"%s waits for the deletion of %s, which the finalizer %s holds.",
			installer(s.Leg),
			key,
			list(o.GetFinalizers()),
		),
		"Drop the finalizer or the delete policy, unless a running pod removes it.",
	)
	return true
}

func (s *scene) noOperator(o *object.Object) bool {
	key := object.KeyOf(o)
	if s.Live {
		s.report(
			finding.Unhealthy,
			key.String(),
			object.RefOf(o),
			nil,
			fmt.Sprintf("%s is %s", key, sentence(s.now.Reports[key])),
			"Change what the message names, or read its operator's log.",
		)
		return true
	}

	if s.awaitsPod(func(actor workload.Actor) bool { return actor.May(s.now.Access(key), "update", "patch") }) {
		return true
	}

	s.report(
		finding.NoOperator,
		key.GroupKind().String(),
		object.RefOf(o),
		nil,
		fmt.Sprintf(
			"%s is healthy only once an operator reports on it, and no running pod may update it.",
			key,
		),
		finding.NoOperator.Remedy,
	)
	return true
}

func (s *scene) noLoadBalancer(service *object.Object) bool {
	ref := object.RefOf(service)
	if class := object.String(service, "spec", "loadBalancerClass"); class != "" {
		s.report(
			finding.NoLoadBalancer,
			class,
			ref,
			object.Fields("spec", "loadBalancerClass"),
			fmt.Sprintf(
				"%s waits for the load balancer of class %s, which does not run here.",
				ref,
				class,
			),
			"Check that the target cluster serves that class.",
		)
		return true
	}

	if *s.Facts.LoadBalancer {
		return false
	}

	s.report(finding.NoLoadBalancer, "", ref, object.Fields("spec", "type"),
		fmt.Sprintf("%s gets no address: the cluster has no load balancer. Argo CD stays Progressing; Helm and kubectl do not wait.", ref),
		"Use another Service type, or add a load balancer to the facts.").Lacks = &facts.Facts{LoadBalancer: new(true)}
	return true
}

func (s *scene) noIngressAddress(ingress *object.Object) bool {
	ref := object.RefOf(ingress)
	class := assume.IngressClass(ingress)
	classKey := object.Key{Group: "networking.k8s.io", Kind: "IngressClass", Name: class}
	if s.Baseline.Has(classKey) && !s.Live {
		return false
	}

	status := workload.Access{
		Group:     classKey.Group,
		Resource:  "ingresses/status",
		Namespace: ref.Namespace,
		Name:      ref.Name,
	}
	if _, brought := s.Item(
		classKey,
	); brought &&
		s.awaitsPod(func(actor workload.Actor) bool { return actor.May(status, "update", "patch") }) {
		return true
	}

	why := "no controller serves its class " + class
	wanted := class
	path := object.Fields("spec", "ingressClassName")
	if class == "" {
		why = "it names no class, and the cluster has no default one"
		wanted = "nginx"
		path = nil
	}

	if s.Live && !s.now.Lacks(classKey) {
		why = "no controller has given it one"
	}

	f := s.report(finding.NoIngressAddress, class, ref, path,
		fmt.Sprintf("%s gets no address: %s. Argo CD stays Progressing; Helm and kubectl do not wait.", ref, why),
		"Name a class that the cluster serves, or add its ingress controller to the facts.")
	f.Lacks = (&facts.Facts{IngressClasses: []string{wanted}})
	if s.Live && s.now.Lacks(classKey) {
		f.Needs = object.Key{Group: classKey.Group, Kind: classKey.Kind, Name: wanted}
	}

	return true
}

var (
	missingRequest = regexp.MustCompile(`missing request for (\S+) in container (\S+)`)
	unservedAPI    = regexp.MustCompile(`nothing serves the API ([a-z0-9.]+)`)
)

// metricsAPIs says, by the reason that a real autoscaler gives, which API it has asked.
var metricsAPIs = map[string]string{
	"FailedGetResourceMetric":          "metrics.k8s.io",
	"FailedGetContainerResourceMetric": "metrics.k8s.io",
	"FailedGetPodsMetric":              "custom.metrics.k8s.io",
	"FailedGetObjectMetric":            "custom.metrics.k8s.io",
	"FailedGetExternalMetric":          "external.metrics.k8s.io",
}

func (s *scene) autoscaler(o *object.Object) bool {
	ref := object.RefOf(o)
	target := snapshot.ScaleTarget(o)
	if apps := (object.Key{Group: "apps", Kind: target.Kind, Namespace: target.Namespace, Name: target.Name}); !s.now.Has(
		target,
	) &&
		s.now.Has(apps) {
		s.report(finding.MissingReference, target.String(), ref, object.Fields("spec", "scaleTargetRef", "apiVersion"),
			fmt.Sprintf("%s looks for %s under the apiVersion %q, which has no such kind.", ref, apps, object.String(o, "spec", "scaleTargetRef", "apiVersion")), "Write apps/v1.").Severity = finding.Blocked
		return true
	} else if !s.now.Has(
		target,
	) {
		return s.dangling(ref, object.Fields("spec", "scaleTargetRef", "name"), target, finding.Blocked)
	}

	if s.now.Unready(target) != "" {
		return s.explain(target)
	}

	active := object.ConditionOf(o, "ScalingActive")
	if match := missingRequest.FindStringSubmatch(active.Message); match != nil {
		s.report(
			finding.NoMetrics,
			target.String(),
			ref,
			object.Fields("spec", "metrics"),
			fmt.Sprintf(
				"%s can never scale: it measures %s against requests, and container %s of %s requests none.",
				ref,
				match[1],
				match[2],
				target,
			),
			fmt.Sprintf("Set resources.requests.%s on every container.", match[1]),
		)
		return true
	}

	if template := workload.TemplateOf(
		s.now.Get(target),
	); template != nil && !s.Live &&
		active.Reason == "FailedGetContainerResourceMetric" {
		for i, metric := range object.List(o, "spec", "metrics") {
			if name, _ := object.Fields("containerResource", "container").Get(metric).(string); name != "" &&
				!slices.ContainsFunc(template.Containers(), func(c workload.Container) bool { return c.Name == name }) {
				s.report(
					finding.NoMetrics,
					ref.String(),
					ref,
					object.Fields("spec", "metrics").Item(i, ""),
					fmt.Sprintf("%s can never scale: %s has no container %s.", ref, target, name),
					"Name one that it has.",
				)
				return true
			}
		}
	}

	match := unservedAPI.FindStringSubmatch(active.Message)
	if api := metricsAPIs[active.Reason]; s.Live && api != "" {
		match = []string{"", api}
		if s.servesGroup(api) {
			return false
		}
	}

	if match != nil && !s.servesGroup(match[1]) {
		f := s.report(
			finding.NoMetrics,
			match[1],
			ref,
			object.Fields("spec", "metrics"),
			fmt.Sprintf(
				"%s gets no metrics: nothing serves %s.",
				ref,
				match[1],
			),
			"Add what serves those metrics to the facts.",
		)
		if match[1] == "metrics.k8s.io" {
			f.Lacks = &facts.Facts{Metrics: new(true)}
		}
		return true
	}

	if able := object.ConditionOf(
		o,
		"AbleToScale",
	); target.Kind == "DaemonSet" || active.Reason == "InvalidSelector" ||
		active.Reason == "AmbiguousSelector" {
		s.report(
			finding.NoMetrics,
			ref.String(),
			ref,
			object.Fields("spec", "scaleTargetRef"),
			fmt.Sprintf(
				"%s cannot scale %s: %s",
				ref,
				target,
				sentence(able.Message+"; "+active.Message),
			),
			"Give it a target of its own that can be scaled.",
		)
		return true
	}

	return false
}

func (s *scene) servesGroup(group string) bool {
	for _, api := range s.now.List("apiregistration.k8s.io", "APIService") {
		if object.String(api, "spec", "group") == group && object.ConditionOf(api, "Available").True() {
			return true
		}
	}
	return false
}
