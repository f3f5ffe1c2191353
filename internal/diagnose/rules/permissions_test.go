package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// runnerMay is the account runner, with verbs on Jobs.
func runnerMay(verbs string) string {
	return documents(named("ServiceAccount", "runner"), fmt.Sprintf(`
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: runner}
rules: [{apiGroups: [batch], resources: [jobs], verbs: [%s]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: runner}
roleRef: {kind: Role, name: runner}
subjects: [{kind: ServiceAccount, name: runner}]
`, verbs))
}

const asRunner = "serviceAccountName: runner"

func TestUnusedAccount(t *testing.T) {
	ruletest.Fires(
		t,
		rules.UnusedAccount,
		applied(t, runnerMay("get"), app{}.ready()),
		"Deployment shop/web runs as default",
	)

	mountsItsOwn := app{
		pod:       "automountServiceAccountToken: false, volumes: [{name: token, projected: {}}]",
		container: "volumeMounts: [{name: token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}]",
	}
	ruletest.Fires(t, rules.UnusedAccount, applied(t, runnerMay("get"), mountsItsOwn.ready()))

	for _, objects := range [][]string{
		{app{pod: asRunner}.ready()},
		{app{}.ready(), app{kind: "CronJob", name: "nightly", pod: asRunner}.ready()},
		{app{pod: "automountServiceAccountToken: false"}.ready()},
		{app{}.ready(), fmt.Sprintf(widget, asRunner)},
	} {
		ruletest.Quiet(t, rules.UnusedAccount, applied(t, append(objects, runnerMay("get"))...))
	}
}

// waiting is the workload web, whose init container runs a command as runner.
func waiting(command, pod string) string {
	return app{
		pod: fmt.Sprintf("%s, initContainers: [{name: wait, image: tools, command: %s}], %s", asRunner, command, pod),
	}.ready()
}

var migration = app{kind: "Job", name: "migrate"}

func TestKubectlForbidden(t *testing.T) {
	check := func(verbs, command, pod string) []finding.Finding {
		render := documents(runnerMay(verbs), waiting(command, pod), migration.ready())
		return ruletest.Delivery{Render: render, Started: []string{"web"}}.Check(t)
	}
	const waits = "[kubectl, wait, --for=condition=complete, job/migrate]"

	f := ruletest.Fires(
		t,
		rules.KubectlForbidden,
		check("get, list", waits, ""),
		"kubectl wait",
		"may not watch jobs in shop",
	)
	ruletest.Weighs(t, f, finding.Watch)

	f = ruletest.Fires(t, rules.KubectlForbidden, check("get", "[kubectl, delete, job, migrate]", ""), "may not delete")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Fires(t, rules.KubectlForbidden, check("get", "[sh, -c, kubectl -n other get job x]", ""), "jobs in other")
	ruletest.Fires(t, rules.KubectlForbidden, check("'*'", waits, "automountServiceAccountToken: false"), "no token")

	ruletest.Quiet(t, rules.KubectlForbidden, check("get, list, watch", waits, ""))
	ruletest.Quiet(t, rules.KubectlForbidden, check("get", `[sh, -c, 'kubectl -n "$NS" get job "$JOB"']`, ""))
}

func TestAnInitContainerThatWaitsForAJob(t *testing.T) {
	check := func(job app, role delivery.Role) []finding.Finding {
		web := waiting("[sh, -c, 'until kubectl get job migrate; do sleep 1; done']", "")
		return ruletest.Delivery{
			Leg:    legs.Helm,
			Render: documents(runnerMay("get"), web, job.ready()),
			Roles:  map[string]delivery.Role{"migrate": role},
		}.Check(t)
	}
	hook := func(event string) app {
		return app{kind: "Job", name: "migrate", annotations: "helm.sh/hook: " + event}
	}

	ruletest.Fires(t, rules.HookOrder, check(hook("post-install"), delivery.Hook), "Each waits for the other")
	ruletest.Quiet(t, rules.HookOrder, check(hook("pre-install"), delivery.Hook))
	ruletest.Quiet(t, rules.HookOrder, check(migration, delivery.Ordinary))

	ruletest.Fires(
		t,
		rules.MissingReference,
		check(app{kind: "Job", name: "migrates"}, delivery.Ordinary),
		"Job shop/migrate,",
	)
}

func TestScriptThatDoesNotParseIsNoPass(t *testing.T) {
	check := func(script string) []finding.Finding {
		return applied(t, runnerMay("list"), waiting(fmt.Sprintf("[sh, -c, %q]", script), ""))
	}

	f := ruletest.Fires(t, rules.GaveUp, check("kubectl get secrets; if then"), "container wait", "line 1")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.GaveUp, check("kubectl get jobs"))
	ruletest.Quiet(t, rules.GaveUp, check("echo; if then"))
}
