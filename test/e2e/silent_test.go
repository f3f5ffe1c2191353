package e2e

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// What is here every installer lets pass.

func binding(name, subject string) string {
	return document("rbac.authorization.k8s.io/v1", "RoleBinding", name,
		"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}",
		"subjects: [{kind: ServiceAccount, "+subject+"}]")
}

func TestLong_SlipsThatNoInstallerSees(t *testing.T) {
	t.Parallel()
	const ports = "container.ports: [{name: http, containerPort: 80}]"
	r := rehearse(t, chartOf(t,
		document("v1", "ServiceAccount", "app"),
		deployment("app", "serviceAccountName: app"),
		binding("slip", "name: ap, namespace: shop"),
		binding("astray", "name: app, namespace: default"),
		deployment("probed", ports, "container.readinessProbe: {httpGet: {port: htp} }"),
		deployment("dns", ports),
		document("v1", "Service", "dns",
			"spec: {selector: {app: dns}, ports: [{port: 53, protocol: UDP, targetPort: http}]}"),
		deployment("tiny", "container.resources: {limits: {memory: 512m} }"),
		deployment("nosy",
			"container.env: [{name: CPU, "+
				"valueFrom: {resourceFieldRef: {containerName: other, resource: limits.cpu} } }]",
		),
		document("batch/v1", "CronJob", "greedy",
			"spec: {schedule: '@daily', jobTemplate: {spec: {template: "+
				pod("greedy", "restartPolicy: Never", "container.resources: {requests: {memory: 9Ti} }")+" } } }",
		),
		secret("pem", "cert: a"),
		document("networking.k8s.io/v1", "Ingress", "web",
			"spec: {tls: [{secretName: pem}], defaultBackend: {service: {name: dns, port: {number: 53} } } }"),
		document("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", "idle",
			"spec: {policyName: absent, validationActions: [Deny]}"),
	), "chart", "-n", "shop", "--legs", "apply", "--phases", "install")

	r.finding(rules.MissingReference, "ServiceAccount shop/ap,")
	r.finding(rules.MissingReference, "ServiceAccount default/app,")
	r.finding(rules.MissingReference, "ValidatingAdmissionPolicy absent")
	r.finding(rules.ProbeFails, "htp")
	r.finding(rules.SelectsNothing, "UDP port named http")
	r.finding(rules.ContainerFault, "memory limit 512m")
	r.finding(rules.ContainerFault, "the container other")
	r.finding(rules.Unschedulable, "9Ti")
	r.finding(rules.MissingKey, "tls.crt")
}

func TestLong_WhatOnlyLooksLikeASlip(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(
		t,
		document("v1", "ServiceAccount", "app"),
		binding("scrape", "name: prometheus, namespace: monitoring"),
		configMap("rules", "rule: rate(x) > 1e+06"),
		deployment("app", "serviceAccountName: app", "container.ports: [{name: http, containerPort: 80}]",
			"container.readinessProbe: {tcpSocket: {port: http} }"),
		// Only one leg makes the first call, which must not be held against the second.
		configMap("random",
			`a: "{{ if .Capabilities.APIVersions.Has "apps/v1/Deployment" }}{{ $_ := randAlpha 9 }}{{ end }}`+
				`{{ randAlpha 9 }}"`,
		),
	), "chart", "--legs", "helm,apply", "--phases", "install").is(finding.Pass)
}

func TestLong_AGeneratedPartHidesNoDifference(t *testing.T) {
	t.Parallel()
	chart := chartOf(t,
		configMap("c", `a: "{{ randAlpha 9 }} {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" }}"`),
	)
	rehearse(t, chart, "chart", "--legs", "helm,apply", "--phases", "install").
		is(finding.ResultBlocked, rules.LegsDiffer)
}

func TestLong_ADeleteHookThatCannotStart(t *testing.T) {
	t.Parallel()
	for _, event := range []string{"pre-delete", "post-delete"} {
		chart := chartOf(t, configMap("c", "a: b"), job(hook("clean", event), "", "serviceAccountName: absent"))
		rehearse(t, chart, "chart", "--legs", "argocd", "--phases", "uninstall", "--timeout", "3m").
			finding(rules.MissingServiceAccount, "absent")
	}
}

func TestLong_AutoscalersThatNameWhatIsNotThere(t *testing.T) {
	t.Parallel()
	const requests = "container.resources: {requests: {cpu: 10m} }"
	r := rehearse(t, chartOf(t,
		deployment("old", requests),
		strings.Replace(autoscaler("old", 1), "apps/v1", "extensions/v1beta1", 1),
		deployment("web", requests),
		document("autoscaling/v2", "HorizontalPodAutoscaler", "web",
			"spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 2,",
			"  metrics: [{type: ContainerResource, containerResource: {name: cpu, container: other, "+
				"target: {type: Utilization, averageUtilization: 80} } }] }",
		),
	), "chart", "--legs", "apply", "--phases", "install")
	r.finding(rules.MissingReference, "extensions/v1beta1")
	r.finding(rules.NoMetrics, "no container other")
}

func TestVersionIsOurOwnFlag(t *testing.T) {
	t.Parallel()
	succeeds(t, ".", "--version").exits(0, "rehearse")
	command(t, ".", "publish", "--version=v9").run().refused("--version")
}

func TestLong_SlipsInFilesAndAListOfFacts(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web", mountsSecret("db")...))
	save(t, dir, files{
		"slip.yaml":    "nodes: [{allocatable: {memroy: 1Gi}}]",
		"waivers.yaml": "waivers:\n- {rule: no-cause, reason: r}\n- {rule: no-couse, reason: r}",
		"list.yaml": "apiVersion: v1\nkind: List\n" +
			"items: [{apiVersion: rehearse/v1, kind: Facts, secrets: [{namespace: default, name: db, keys: [k]}]}]",
	})
	command(t, dir, "chart", "chart", "--facts", "slip.yaml").run().refused(`Did you mean "memory"`)
	command(t, dir, "chart", "chart", "--config", "waivers.yaml").run().refused("waivers.yaml:3")
	rehearse(t, dir, "chart", "--facts", "list.yaml", "--legs", "apply", "--phases", "install").is(finding.Pass)
}
