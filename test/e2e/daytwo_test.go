package e2e

import (
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
)

func TestSoundChartLivesThroughEveryPhase(t *testing.T) {
	t.Parallel()
	common := join(
		service("web", "web"),
		document("v1", "Secret", "login", "data: {password: aHVudGVyMg==}"),
		job(hook("goodbye", "pre-delete"), ""),
	)
	dir := write(t, files{
		"old/templates/all.yaml": join(
			common,
			deployment("web", "container.args: [old]"),
			configMap("retired", "a: b"),
		),
		"chart/templates/all.yaml": join(
			common,
			deployment("web", "container.args: [new]"),
			job(hook("migrate", "pre-upgrade"), ""),
		),
	})
	r := rehearse(t, dir, "chart", "--from", "old", "--phases", "resync,takeover,uninstall").is(finding.Pass)
	for leg, want := range map[legs.Name][]delivery.Phase{
		legs.Helm:   {delivery.Install, delivery.Resync, delivery.Uninstall, delivery.Upgrade, delivery.Rollback},
		legs.ArgoCD: {delivery.Install, delivery.Resync, delivery.Uninstall, delivery.Upgrade, delivery.Takeover},
	} {
		if !slices.EqualFunc(r.Legs[leg].Phases, want, func(p receipt.PhaseResult, name delivery.Phase) bool {
			return p.Phase == name && p.Result == finding.Pass
		}) {
			t.Errorf("%s played %+v", leg, r.Legs[leg].Phases)
		}
	}

	wantLegs(t, r.finding(rules.LeftBehind, "retired"), legs.Apply)
	wantLegs(t, r.finding(rules.LeftBehind, "login"), legs.OCI)
	if !r.SemanticComparison["helm-vs-argocd-upgrade"].Agree {
		t.Errorf("%+v", r.SemanticComparison)
	}
}

func TestLong_KeptClaimIsPrunedByArgoCD(t *testing.T) {
	t.Parallel()
	versions := func(annotations string) string {
		return write(t, files{
			"old/templates/all.yaml": join(
				deployment("web"),
				claim("data, annotations: {helm.sh/resource-policy: keep"+annotations+"}", ""),
			),
			"chart/templates/all.yaml": deployment("web"),
		})
	}

	args := []string{"chart", "--from", "old", "--phases", "upgrade", "--legs", "helm,argocd"}
	r := rehearse(t, versions(""), args...).is(finding.ResultBlocked, rules.KeptObjectLost)
	wantLegs(t, r.finding(rules.KeptObjectLost, "data", "prunes"), legs.ArgoCD)
	rehearse(t, versions(", argocd.argoproj.io/sync-options: Prune=false"), args...).is(finding.Pass)
}

func TestLong_RollbackCanFailWhereTheUpgradeDidNot(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"old/templates/all.yaml":   configMap("c", "a: old"),
		"chart/templates/all.yaml": configMap("c", "a: new") + "\nimmutable: true",
	})
	r := rehearse(t, dir, "chart", "--from", "old", "--legs", "helm").is(finding.ResultBlocked, rules.ImmutableField)
	if phase := r.Findings[0].Phase; phase != delivery.Rollback {
		t.Errorf("found at %s", phase)
	}
}

func TestTakeoverMeetsHelmsFieldOwnership(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t, secret("login", "password: hunter2hunter2")), "chart", "--phases", "takeover",
		"--legs", "apply").is(finding.ResultBlocked, rules.FieldConflict)
	r.finding(rules.FieldConflict, `"helm"`, "never stores stringData")
}

func TestLong_UpgradeFromWhatDoesNotInstall(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"old/templates/all.yaml":   deployment("web", "serviceAccountName: {{ .Values.account }}"),
		"old/values.yaml":          "account: ghost",
		"chart/templates/all.yaml": deployment("web"),
		"before.yaml":              "account: default",
	})
	rehearse(t, dir, "chart", "--from", "old", "--legs", "helm").is(finding.ResultWatch, rules.BaseFails).
		finding(rules.BaseFails, "ghost")
	rehearse(t, dir, "chart", "--from", "old", "--from-values", "before.yaml", "--legs", "helm").is(finding.Pass)
}

func TestLong_DriftUnderArgoCDAndItsFixes(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		chart string
		rule  *rules.Rule
	}{
		"autoscaler": {
			join(workload("Deployment", "web", "replicas: 1,", requestsCPU), autoscaler("web", 2)),
			rules.AutoscalerOwnsReplicas,
		},
		"aggregated": {
			document("rbac.authorization.k8s.io/v1", "ClusterRole", "all", "rules: []",
				`aggregationRule: {clusterRoleSelectors: `+
					`[{matchLabels: {rbac.authorization.k8s.io/aggregate-to-view: "true"} }]}`),
			rules.AggregatedRules,
		},
		"rewritten": {document("v1", "LimitRange", "empty", "spec: {limits: []}"), rules.NeverInSync},
		"random":    {configMap("c", "nonce: {{ randAlpha 9 }}"), rules.ChangesAgain},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := chartOf(t, c.chart)
			r := rehearse(t, dir, "chart", "--legs", "oci,argocd").is(finding.ResultWatch, c.rule)
			rehearse(t, dir, append(pasted(t, r.serious()...), "chart", "--legs", "oci,argocd")...).is(finding.Pass)
		})
	}
}

func TestLong_JobWithTTL(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t, job("once", "ttlSecondsAfterFinished: 0,")), "chart").
		is(finding.ResultWatch, rules.JobReruns)
	wantLegs(t, r.Findings[0], legs.OCI, legs.ArgoCD)
}

func TestLong_OptionsOfTheUsersApplication(t *testing.T) {
	t.Parallel()
	application := func(options string) string {
		return document("argoproj.io/v1alpha1", "Application", "mine",
			"spec: {syncPolicy: {automated: {}, syncOptions: ["+options+"]} }")
	}
	dir := write(t, files{
		"chart/templates/all.yaml": configMap("big", `a: {{ repeat 300000 "x" }}`),
		"bare.yaml":                application(""),
		"good.yaml":                application("CreateNamespace=true, ServerSideApply=true"),
	})
	rehearse(t, dir, "chart", "--legs", "argocd", "-n", "shop", "--application", "bare.yaml").
		is(finding.ResultBlocked, rules.MissingNamespace)
	rehearse(t, dir, "chart", "--legs", "argocd", "-n", "shop", "--application", "good.yaml").is(finding.Pass)
}

func TestLong_GeneratedSecretsWithoutSelfHeal(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"automated: {}, ", ""} {
		shop := application("shop", 0, "automated: {prune: true, selfHeal: true}, ", policy)
		dir := onBranch(t, files{
			"apps/shop.yaml":          shop,
			"shop/templates/all.yaml": secret("db", "password: {{ randAlphaNum 20 | quote }}"),
		})

		rehearse(t, dir, "shop", "--legs", "argocd", "--application", "apps/shop.yaml").
			is(finding.ResultBlocked, rules.CredentialChanges)
		walkCommand(t, dir).withGit().run().walked().is(finding.ResultBlocked, rules.CredentialChanges)

		save(t, dir, files{"shop/templates/more.yaml": configMap("more", "a: b")})
		checkOf(t, dir).is(finding.Pass).says("credential-changes", "main has it too")
	}
}

func TestLong_HelmThreeWayAcceptsWhatServerSideRefuses(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web", "container.env: [{name: A, value: a}, {name: A, value: b}]"))
	rehearse(t, dir, "chart", "--legs", "helm").is(finding.ResultBlocked, rules.DuplicateListKey)
	rehearse(t, dir, "chart", "--legs", "helm", "--server-side=false").is(finding.Pass)
}

func TestWaivers(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": join(
			deployment("a", mountsSecret("gone")...),
			deployment("b", mountsSecret("gone")...),
		),
		"chart/.rehearse.yaml": "waivers:\n- {rule: missing-secret, reason: made by hand}\n" +
			"- {rule: hook-order, reason: long fixed}",
		"narrow.yaml": "waivers: [{rule: missing-secret, object: {name: a}, reason: only a}]",
	})

	r := rehearse(t, dir, "chart", "--legs", "apply").is(finding.Pass, rules.MissingSecret)
	if r.Findings[0].Waived != "made by hand" || r.Legs[legs.Apply].Result != finding.Pass ||
		r.Inputs.Waivers == nil {
		t.Errorf("%+v", r.Findings[0])
	}

	r.finding(rules.UnusedWaiver, "hook-order", "long fixed")
	rehearse(t, dir, "chart", "--legs", "apply", "--config", "narrow.yaml").
		is(finding.ResultBlocked, rules.MissingSecret)
}

func TestLong_WhatHelmWouldWaitForInVain(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		job("paused", "suspend: true,"),
		document("v1", "Pod", hook("endless", "pre-install"), "spec: {containers: [{name: a, image: a}]}"),
	), "chart", "--legs", "helm").is(finding.ResultBlocked, rules.Unhealthy, rules.Unhealthy)
	r.finding(rules.Unhealthy, "endless", "restartPolicy")
	r.finding(rules.Unhealthy, "paused", "suspend")

	agent := func(arg string) string {
		return workload("DaemonSet", "agent", "updateStrategy: {type: OnDelete},", "container.args: ["+arg+"]")
	}
	dir := write(t, files{"old/templates/all.yaml": agent("old"), "chart/templates/all.yaml": agent("new")})
	rehearse(t, dir, "chart", "--from", "old", "--legs", "helm").is(finding.ResultWatch, rules.Unhealthy).
		finding(rules.Unhealthy, "OnDelete")
}

func TestLong_ObjectThatBecomesAHook(t *testing.T) {
	t.Parallel()
	// The old chart's dead Service is back after the rollback, and is no fault of the new one.
	dir := write(t, files{
		"old/templates/all.yaml": join(configMap("settings", "a: b"), deployment("web"), service("web", "wep")),
		"chart/templates/all.yaml": join(
			configMap(hook("settings", "pre-install,pre-upgrade"), "a: b"),
			deployment("web"),
		),
	})
	r := rehearse(t, dir, "chart", "--from", "old", "--phases", "uninstall", "--legs", "helm").
		is(finding.ResultBlocked, rules.KeptObjectLost, rules.LeftBehind)
	r.finding(rules.KeptObjectLost, "settings has become a hook")
	r.finding(rules.LeftBehind, "settings", "delete-policy")
}
