package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// Kyverno's and Gatekeeper's policies.

// kyvernoPolicy has one rule for a kind.
func kyvernoPolicy(name, kind, rule string) string {
	return document("kyverno.io/v1", "ClusterPolicy", name,
		fmt.Sprintf("spec: {rules: [{name: check, match: {any: [{resources: {kinds: [%s]} }]}, %s}]}", kind, rule))
}

func wantsOwner(kind, action string) string {
	return kyvernoPolicy("needs-owner", kind, "validate: {failureAction: "+action+
		`, message: name an owner, pattern: {metadata: {labels: {owner: "?*"} } } }`)
}

var forbidsLatest = kyvernoPolicy("pinned", "Pod",
	`validate: {failureAction: Enforce, message: pin the tag, pattern: {spec: {containers: [{image: "!*:latest"}]} } }`)

// gatekeeperPolicy is a template, and its constraint for pods. violation is the body of a rule that sets msg.
func gatekeeperPolicy(violation, spec string) string {
	rego := "package check\nviolation[{\"msg\": msg}] {\n" + violation + "\n}"

	return join(
		document("templates.gatekeeper.sh/v1", "ConstraintTemplate", "podcheck", fmt.Sprintf(
			"spec: {crd: {spec: {names: {kind: PodCheck} } }, targets: [{target: admission.k8s.gatekeeper.sh, rego: %q}]}",
			rego,
		)),
		document("constraints.gatekeeper.sh/v1beta1", "PodCheck", "pods",
			"spec: { "+spec+` match: {kinds: [{apiGroups: [""], kinds: [Pod]}]} }`),
	)
}

const latestInRego = `c := input.review.object.spec.containers[_]
endswith(c.image, ":latest")
msg := sprintf("image <%v> is not pinned", [c.image])`

// unpinned has its image on line 12.
const unpinned = `apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web} }
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: main
          image: web:{{ .Values.tag }}`

// guardedBy is a folder with a chart, and with facts.yaml that has some policies.
func guardedBy(t *testing.T, chart string, policies ...string) string {
	t.Helper()
	return write(t, files{
		"chart/templates/all.yaml": chart,
		"chart/values.yaml":        "tag: latest",
		"facts.yaml":               "manifests: [policies.yaml]",
		"policies.yaml":            join(policies...),
	})
}

// withEngines puts the real kyverno and gator on the PATH.
func (p *process) withEngines() *process {
	theirs(p.t, "gator")
	p.Env = append(p.Env, "PATH="+filepath.Dir(theirs(p.t, "kyverno")))
	return p
}

func evaluated(t *testing.T, dir string, args ...string) result {
	t.Helper()
	args = append([]string{"chart", "chart", "-o", "json", "--facts", "facts.yaml", "--legs", "apply"}, args...)
	return command(t, dir, args...).withEngines().run().verdict()
}

func TestPoliciesWithoutTheirPrograms(t *testing.T) {
	t.Parallel()
	with := func(policies ...string) result {
		return quickly(t, guardedBy(t, unpinned, policies...), legs.Apply, "--facts", "facts.yaml")
	}

	r := with(forbidsLatest, gatekeeperPolicy(latestInRego, "")).
		is(finding.ResultWatch, rules.PolicyNotEvaluated, rules.PolicyNotEvaluated)
	contains(
		t,
		r.finding(rules.PolicyNotEvaluated, "ClusterPolicy pinned", "Deployment default/web").Fix,
		"Install",
		"kyverno",
	)
	contains(t, r.finding(rules.PolicyNotEvaluated, "PodCheck pods").Fix, "Install", "gator")

	with(wantsOwner("Deployment", "Audit")).is(finding.Pass).finding(rules.PolicyNotEvaluated, "may report")
	with(wantsOwner("Ingress", "Enforce")).is(finding.Pass).hasNo(rules.PolicyNotEvaluated)
}

// A change to one Application is held against the policies that another brings.
func TestAPolicyOfTheSetReachesAChange(t *testing.T) {
	t.Parallel()
	dir := onBranch(t, files{
		"guard/all.yaml": join(clusterCRD("kyverno.io", "ClusterPolicy", "clusterpolicies"), forbidsLatest),
		"web/all.yaml":   deployment("web"),
		"apps/all.yaml":  join(application("guard", 0), application("web", 1)),
	})
	commit(t, dir, files{"web/all.yaml": deployment("web", "hostname: web")})

	checkOf(t, dir).is(finding.ResultWatch).says("policy-not-evaluated", "pinned")
}

func clusterCRD(group, kind, plural string) string {
	return strings.NewReplacer("Namespaced", "Cluster", strings.ToLower(kind)+"s", plural).Replace(crd(group, kind))
}

func TestLong_PoliciesDenyWithTheirLine(t *testing.T) {
	t.Parallel()
	const inCEL = `spec: {validationActions: [Deny], matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], ` +
		`operations: [CREATE, UPDATE], resources: [pods]}]}, validations: [{message: "container main has no pinned tag", ` +
		`expression: "object.spec.containers.all(c, !c.image.endsWith(':latest'))"}]}`

	for name, c := range map[string]struct{ policy, message, place string }{
		"Kyverno":        {forbidsLatest, "pin the tag", "templates/all.yaml:12 (tag)"},
		"Kyverno in CEL": {document("policies.kyverno.io/v1", "ValidatingPolicy", "pinned", inCEL), "no pinned tag", "templates/all.yaml:"},
		"Gatekeeper":     {gatekeeperPolicy(latestInRego, ""), "<web:latest> is not pinned", "templates/all.yaml:12 (tag)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := guardedBy(t, unpinned, c.policy)

			r := evaluated(t, dir, "--legs", "helm,oci,argocd").is(finding.ResultBlocked, rules.PolicyDenies)
			f := r.finding(rules.PolicyDenies, c.message, "Deployment default/web")
			wantLegs(t, f, legs.Default()...)
			contains(t, place(f), c.place)
			if r.Versions.Kyverno+r.Versions.Gator == "" {
				t.Errorf("the receipt names no program: %+v", r.Versions)
			}

			evaluated(
				t,
				dir,
				"--set",
				"tag=1.0",
			).is(finding.Pass).
				hasNo(rules.PolicyDenies).
				hasNo(rules.PolicyNotEvaluated)
		})
	}
}

func TestLong_WhatAPolicyComesTo(t *testing.T) {
	t.Parallel()
	addsLabel := kyvernoPolicy(
		"adds-owner",
		"Deployment",
		"mutate: {patchStrategicMerge: {metadata: {labels: {owner: us} } } }",
	)
	exception := document("kyverno.io/v2", "PolicyException", "web, namespace: default",
		"spec: {exceptions: [{policyName: needs-owner, ruleNames: [check]}], "+
			"match: {any: [{resources: {kinds: [Deployment], names: [web]} }]} }")
	inNamespaces := func(label string) string {
		selector := "kinds: [Deployment], namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: " + label + "} }"
		return strings.Replace(wantsOwner("Deployment", "Enforce"), "kinds: [Deployment]", selector, 1)
	}
	byConfigMap := join(configMap("allowed, namespace: default", "name: other"), kyvernoPolicy("names", "Deployment",
		"context: [{name: allowed, configMap: {name: allowed, namespace: default} }], "+
			`validate: {failureAction: Enforce, pattern: {metadata: {name: "{{ allowed.data.name }}"} } }`))
	unknownField := kyvernoPolicy("odd", "Deployment", "validate: {failureAction: Enforce, oddity: true}")

	inCEL := func(kind, spec string) string {
		return document("policies.kyverno.io/v1", kind, "in-cel", "spec: {matchConstraints: {resourceRules: "+
			"[{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}, "+spec+"}")
	}
	addsLabelInCEL := inCEL("MutatingPolicy", "mutations: [{patchType: ApplyConfiguration, applyConfiguration: "+
		`{expression: 'Object{metadata: Object.metadata{labels: {"owner": "us"} } }'} }]`)

	const (
		pass    = finding.Pass
		watch   = finding.ResultWatch
		blocked = finding.ResultBlocked
	)
	enforced := wantsOwner("Deployment", "Enforce")

	// Kyverno takes that only with its background scan switched off.
	sparesAdmins := strings.Replace(enforced, "validate:", "exclude: {any: [{clusterRoles: [admin]}]}, validate:", 1)
	unscanned := strings.Replace(sparesAdmins, "rules:", "background: false, rules:", 1)

	// says is part of a finding about the policies, and empty if there is none.
	for name, c := range map[string]struct {
		policies string
		result   finding.Result
		says     string
	}{
		"an audit":               {wantsOwner("Deployment", "Audit"), pass, "lets it pass"},
		"a dry run":              {gatekeeperPolicy(latestInRego, "enforcementAction: dryrun,"), pass, "lets it pass"},
		"a mutation mends it":    {join(enforced, addsLabel), pass, ""},
		"one in CEL may":         {join(enforced, addsLabelInCEL), watch, "in-cel may mend that"},
		"an exception":           {join(enforced, exception), pass, ""},
		"this namespace":         {inNamespaces("default"), blocked, "name an owner"},
		"another namespace":      {inNamespaces("other"), pass, ""},
		"data in a ConfigMap":    {byConfigMap, blocked, "/metadata/name/"},
		"kyverno cannot read it": {unknownField, watch, "oddity"},
		"one bad among the good": {join(unknownField, forbidsLatest), blocked, "oddity"},
		"broken CEL":             {inCEL("ValidatingPolicy", "validations: [{expression: 'a('}]"), watch, "Syntax error"},
		"broken Rego":            {gatekeeperPolicy("msg := nonsense(", ""), watch, "rego_parse_error"},
		"it spares admins":       {unscanned, watch, "only some users"},
		"kyverno refuses it":     {sparesAdmins, watch, "background"},
		"it asks who":            {gatekeeperPolicy("msg := input.review.userInfo.username", ""), watch, "who makes"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()

			r := evaluated(t, guardedBy(t, unpinned, c.policies))
			if r.Result != c.result {
				t.Errorf("want %s, got %s:\n%s", c.result, r.Result, r.describe())
			}

			contains(t, r.describe(), c.says)
			if c.says == "" {
				r.hasNo(rules.PolicyDenies).hasNo(rules.PolicyNotEvaluated)
			}
		})
	}
}

// `rehearse facts` keeps the policies of a cluster as the programs can read them.
func TestLong_PoliciesOfALiveCluster(t *testing.T) {
	t.Parallel()
	live, _ := liveCluster(t, "", forbidsLatest, gatekeeperPolicy(latestInRego, ""))

	dir := guardedBy(t, unpinned)
	succeeds(
		t,
		live,
		"facts",
		"--kubeconfig",
		"kubeconfig",
		"--context",
		"reader",
		"--out",
		filepath.Join(dir, "live.yaml"),
	)

	r := evaluated(t, dir, "--facts", "live.yaml").is(finding.ResultBlocked, rules.PolicyDenies, rules.PolicyDenies)
	r.finding(rules.PolicyDenies, "pin the tag")
	r.finding(rules.PolicyDenies, "is not pinned")
}

func TestLong_APolicyMeetsANamespaceThatTheInstallerCreates(t *testing.T) {
	t.Parallel()
	dir := guardedBy(t, unpinned, wantsOwner("Namespace", "Enforce"))

	r := evaluated(t, dir, "-n", "shop", "--legs", "helm,argocd").is(finding.ResultBlocked, rules.PolicyDenies)
	contains(t, r.finding(rules.PolicyDenies, "Namespace shop").Fix, "Create it beforehand")

	evaluated(t, dir, "-n", "default").is(finding.Pass)
}

func TestLong_APolicyDialsNothing(t *testing.T) {
	t.Parallel()
	var calls atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()

	byKyverno := kyvernoPolicy(
		"asks",
		"Pod",
		"context: [{name: answer, apiCall: {service: {url: "+server.URL+"} } }], "+
			`validate: {failureAction: Enforce, deny: {conditions: {any: [{key: "{{ answer }}", operator: Equals, value: no}]} } }`,
	)
	byGatekeeper := gatekeeperPolicy(`msg := http.send({"method": "GET", "url": "`+server.URL+`"}).raw_body`, "")

	r := evaluated(t, guardedBy(t, unpinned, byKyverno, byGatekeeper))
	r.finding(rules.PolicyNotEvaluated, "it calls a service")
	if r.Result != finding.ResultWatch || calls.Load() > 0 {
		t.Errorf("%s after %d calls:\n%s", r.Result, calls.Load(), r.describe())
	}
}

func TestLong_PoliciesOfASet(t *testing.T) {
	t.Parallel()
	engine := func(group, kind, plural string) string {
		return join(clusterCRD(group, kind, plural), deployment("engine", "serviceAccountName: engine"),
			document("v1", "ServiceAccount", "engine"),
			document("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "engine",
				"roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}",
				"subjects: [{kind: ServiceAccount, name: engine, namespace: guard}]"))
	}

	for name, guard := range map[string]string{
		"Kyverno": join(engine("kyverno.io", "ClusterPolicy", "clusterpolicies"), forbidsLatest),
		"Gatekeeper": join(engine("templates.gatekeeper.sh", "ConstraintTemplate", "constrainttemplates"),
			inWaves(gatekeeperPolicy(latestInRego, ""))),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := platformOf(t, files{
				"guard/all.yaml":         guard,
				"web/templates/all.yaml": unpinned,
				"web/values.yaml":        "tag: latest",
				"apps.yaml":              join(application("guard", 0), application("web", 1)),
			})

			r := walkCommand(t, dir, "apps.yaml", "--offline", "--sources", "sources.yaml").withEngines().run().walked()
			f := r.is(finding.ResultBlocked, rules.PolicyDenies).finding(rules.PolicyDenies, "Deployment web/web")
			contains(t, place(f), "templates/all.yaml:12")
		})
	}
}

// inWaves has Argo CD wait with a constraint until Gatekeeper has made its kind.
func inWaves(policy string) string {
	return strings.Replace(policy, "name: pods", `name: pods, annotations: {argocd.argoproj.io/sync-wave: "1", `+
		`argocd.argoproj.io/sync-options: SkipDryRunOnMissingResource=true}`, 1)
}
