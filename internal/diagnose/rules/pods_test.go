package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// podsRefused is what the rules find if the API server says these words to a pod of web's.
func podsRefused(t *testing.T, words string) []finding.Finding {
	t.Helper()
	return ruletest.Delivery{Render: app{}.unready(), PodsRefused: map[string]string{"web": words}}.Check(t)
}

const podIsForbidden = `pods "web-0" is forbidden: `

func TestPodSecurity(t *testing.T) {
	found := podsRefused(t, podIsForbidden+`violates PodSecurity "baseline:latest": host namespaces (hostNetwork=true)`)
	ruletest.Fires(t, rules.PodSecurity, found, "refuses the pods of Deployment shop/web", "hostNetwork=true")
	ruletest.Quiet(t, rules.PodRefused, found)

	ruletest.Quiet(t, rules.PodSecurity, applied(t, app{}.unready()))
}

func TestQuotaExceeded(t *testing.T) {
	for _, words := range []string{
		"exceeded quota: small, requested: pods=1, used: pods=2, limited: pods=2",
		"failed quota: small: must specify limits.cpu for: main",
		"maximum cpu usage per Container is 1, but limit is 2",
	} {
		ruletest.Fires(t, rules.QuotaExceeded, podsRefused(t, podIsForbidden+words), "Deployment shop/web", words)
	}

	uncounted := podsRefused(t, podIsForbidden+"status unknown for quota: small, resources: pods")
	ruletest.Quiet(t, rules.QuotaExceeded, uncounted)
	ruletest.Quiet(t, rules.PodRefused, uncounted)
}

func TestPodRefused(t *testing.T) {
	invalid := podsRefused(t, `Pod "web-0" is invalid: spec.containers[0].volumeMounts[0].name: Not found: "data"`)
	ruletest.Fires(t, rules.PodRefused, invalid, "refuses the pods of Deployment shop/web", `Not found: "data"`)

	ruletest.Quiet(t, rules.PodRefused, applied(t, app{}.unready()))

	// A controller is about to create this account.
	const early = `error looking up service account shop/default: serviceaccount "default" not found`
	ruletest.Quiet(t, rules.PodRefused, podsRefused(t, podIsForbidden+early))
}

func TestMissingReferenceToAClassOfPods(t *testing.T) {
	for class, words := range map[string]string{
		"PriorityClass urgent": "no PriorityClass with name urgent was found",
		"RuntimeClass gvisor":  `pod rejected: RuntimeClass "gvisor" not found`,
	} {
		f := ruletest.Fires(t, rules.MissingReference, podsRefused(t, podIsForbidden+words),
			"Deployment shop/web names "+class)
		ruletest.Weighs(t, f, finding.Blocked)
	}
}

func TestMissingReferenceToADriver(t *testing.T) {
	const driver = "{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: csi.example.com}}"
	web := app{pod: "volumes: [{name: data, csi: {driver: csi.example.com}}]", container: mountsData}.unready()

	f := ruletest.Fires(t, rules.MissingReference, applied(t, web),
		"Deployment shop/web names CSIDriver csi.example.com")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.MissingReference, applied(t, web, driver))
}

func TestMissingReferenceToAPullSecret(t *testing.T) {
	web := app{pod: "imagePullSecrets: [{name: registry}]"}.ready()

	f := ruletest.Fires(t, rules.MissingReference, applied(t, web), "Deployment shop/web names Secret shop/registry")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.MissingReference, applied(t, web, named("Secret", "registry")))
}

func TestUnhealthyBehindAReadinessGate(t *testing.T) {
	const gate = "readinessGates: [{conditionType: example.com/registered}]"

	d := ruletest.Delivery{
		Render: app{pod: gate}.unready(),
		Live:   fmt.Sprintf(podOfWeb, "nodeName: node-1, "+gate, "phase: Running"),
	}
	ruletest.Fires(t, rules.Unhealthy, d.Check(t), "Deployment shop/web", "readiness gate example.com/registered")

	// There a controller may set it.
	d.Real = true
	ruletest.Quiet(t, rules.Unhealthy, d.Check(t))
}

// changedDaemonSet has yet to replace its pod. It takes its update strategy.
const changedDaemonSet = `
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, generation: 2}
spec:
  updateStrategy: {type: %s}
  template:
    spec:
      containers: [{name: main, image: nginx}]
status: {observedGeneration: 2, desiredNumberScheduled: 1, currentNumberScheduled: 1, updatedNumberScheduled: 0}
`

func TestUnhealthyDaemonSetThatUpdatesOnDelete(t *testing.T) {
	ruletest.Fires(t, rules.Unhealthy, applied(t, fmt.Sprintf(changedDaemonSet, "OnDelete")),
		"DaemonSet shop/agent keeps its old pods")

	ruletest.Quiet(t, rules.Unhealthy, applied(t, fmt.Sprintf(changedDaemonSet, "RollingUpdate")))
}
