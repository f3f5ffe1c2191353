package rules

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

var NoMetrics = define(Rule{
	ID:       "no-metrics",
	Severity: finding.Watch,
	Topic:    unhealthy,
	Meaning: "An autoscaler gets no metrics: nothing serves them, or its pods request none of the resource that it " +
		"measures. It never scales, and Argo CD never calls it healthy.",
	Remedy:   "Set the requests, install a metrics server, or set `metrics: true` in the facts.",
	Patience: AWhile,
})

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

// autoscaler explains an autoscaler that does not scale.
func (t *tracer) autoscaler(o *object.Object) bool {
	target := snapshot.ScaleTarget(o)
	if !t.Now.Has(target) {
		return t.missingScaleTarget(o, target)
	}
	if t.Now.Unready(target) != "" {
		return t.explain(target)
	}

	if t.targetLacksMetric(o, target) {
		return true
	}

	ref := object.RefOf(o)
	active := object.ConditionOf(o, "ScalingActive")

	api := ""
	if match := unservedAPI.FindStringSubmatch(active.Message); match != nil {
		api = match[1]
	}
	if asked := metricsAPIs[active.Reason]; asked != "" && t.Cluster.RunsContainers {
		if t.servesGroup(asked) {
			return false // the metrics may yet come
		}
		api = asked
	}

	if api != "" && !t.servesGroup(api) {
		t.report(NoMetrics, unservedMetrics(ref, api))
		return true
	}

	if target.Kind != "DaemonSet" && active.Reason != "InvalidSelector" && active.Reason != "AmbiguousSelector" {
		return false
	}

	able := object.ConditionOf(o, "AbleToScale")
	t.report(NoMetrics, Finding{
		Cause:   ref.String(),
		Object:  &ref,
		Path:    object.Fields("spec", "scaleTargetRef"),
		Message: fmt.Sprintf("%s cannot scale %s: %s", ref, target, sentence(able.Message+"; "+active.Message)),
		Fix:     "Give it a target of its own that can be scaled.",
	})
	return true
}

func (t *tracer) missingScaleTarget(autoscaler *object.Object, target object.Key) bool {
	ref := object.RefOf(autoscaler)

	inApps := target
	inApps.Group = "apps"
	if !t.Now.Has(inApps) {
		return t.dangling(ref, object.Fields("spec", "scaleTargetRef", "name"), target, finding.Blocked)
	}

	t.report(MissingReference, Finding{
		Severity: finding.Blocked,
		Cause:    target.String(),
		Object:   &ref,
		Path:     object.Fields("spec", "scaleTargetRef", "apiVersion"),
		Message: fmt.Sprintf("%s looks for %s under the apiVersion %q, which has no such kind.",
			ref, inApps, object.String(autoscaler, "spec", "scaleTargetRef", "apiVersion")),
		Fix: "Write apps/v1.",
	})
	return true
}

// targetLacksMetric explains an autoscaler that measures a request or a container which its target does not have.
func (t *tracer) targetLacksMetric(autoscaler *object.Object, target object.Key) bool {
	ref := object.RefOf(autoscaler)
	active := object.ConditionOf(autoscaler, "ScalingActive")

	if match := missingRequest.FindStringSubmatch(active.Message); match != nil {
		t.report(NoMetrics, Finding{
			Cause:  target.String(),
			Object: &ref,
			Path:   object.Fields("spec", "metrics"),
			Message: fmt.Sprintf(
				"%s can never scale: it measures %s against requests, and container %s of %s requests none.",
				ref, match[1], match[2], target),
			Fix: fmt.Sprintf("Set resources.requests.%s on every container.", match[1]),
		})
		return true
	}

	template := t.templateOf(t.Now.Get(target))
	if template == nil || t.Cluster.RunsContainers || active.Reason != "FailedGetContainerResourceMetric" {
		return false
	}

	for i, metric := range object.List(autoscaler, "spec", "metrics") {
		name, _ := object.Fields("containerResource", "container").Get(metric).(string)
		if _, has := containerNamed(template, name); name == "" || has {
			continue
		}

		t.report(NoMetrics, Finding{
			Cause:   ref.String(),
			Object:  &ref,
			Path:    object.Fields("spec", "metrics").Item(i, ""),
			Message: fmt.Sprintf("%s can never scale: %s has no container %s.", ref, target, name),
			Fix:     "Name one that it has.",
		})
		return true
	}
	return false
}

func unservedMetrics(autoscaler object.Ref, api string) Finding {
	f := Finding{
		Cause:   api,
		Object:  &autoscaler,
		Path:    object.Fields("spec", "metrics"),
		Message: fmt.Sprintf("%s gets no metrics: nothing serves %s.", autoscaler, api),
		Fix:     "Add what serves those metrics to the facts.",
	}

	if api == "metrics.k8s.io" {
		f.Lacks = &facts.Facts{Metrics: new(true)}
	}
	return f
}

func (v View) servesGroup(group string) bool {
	return slices.ContainsFunc(v.Now.List("apiregistration.k8s.io", "APIService"), func(api *object.Object) bool {
		return object.String(api, "spec", "group") == group && object.ConditionOf(api, "Available").True()
	})
}
