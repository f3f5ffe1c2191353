package e2e

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// keptPassword is a Secret's entry that lookup keeps under Helm.
const keptPassword = `{{ .Values.auth.password | b64enc | default (dig "data" "password" "" ` +
	`(lookup "v1" "Secret" .Release.Namespace "login")) | default (randAlphaNum 20 | b64enc) }}`

// switchable is a chart with two faults that its own switches clear.
var switchable = files{
	"chart/values.yaml": "auth: {enabled: true, password: '', existingSecret: ''}\n" +
		"serviceAccount: {create: false}\n",
	"chart/templates/secret.yaml": "{{- if and .Values.auth.enabled (not .Values.auth.existingSecret) }}\n" +
		document("v1", "Secret", "login", "data:\n  password: "+keptPassword) + "\n{{- end }}\n",
	"chart/templates/account.yaml": "{{- if .Values.serviceAccount.create }}\n" +
		document("v1", "ServiceAccount", "web") + "\n{{- end }}\n",
	"chart/templates/web.yaml": deployment("web", "serviceAccountName: web",
		readsKey(`"{{ .Values.auth.existingSecret | default "login" }}"`, "password")),
}

func TestLong_TheChartsOwnSwitchesArePreferredAndVerified(t *testing.T) {
	t.Parallel()
	dir := write(t, switchable)
	args := []string{"chart", "--legs", "argocd"}

	r := rehearse(t, dir, append(args, "--verify-fix")...)
	r.is(finding.ResultBlocked, rules.MissingServiceAccount, rules.CredentialChanges)

	want := "--set serviceAccount.create=true --set auth.existingSecret=login-existing"
	if got := strings.Join(r.Paste.Flags, " "); got != want {
		t.Errorf("the flags are %s", got)
	}
	if r.FixCheck.Result != finding.Pass || len(r.FixCheck.Left) > 0 {
		t.Errorf("with the paste: %+v", r.FixCheck)
	}
	rehearse(t, dir, append(args, pasted(t, finding.Finding{Paste: r.Paste})...)...).is(finding.Pass)
}

func TestLong_VerifyFixSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/values.yaml":        "hook: {enabled: true}",
		"chart/templates/all.yaml": join(deployment("web"), service("web", "wbe"), configMap("settings", "a: b")),
		"chart/templates/hook.yaml": "{{- if .Values.hook.enabled }}\n" +
			job(hook("prepare", "pre-install"), "", mounts("configMap: {name: settings}")...) + "\n{{- end }}\n",
	})

	r := inHelm(t, dir, "chart", "--verify-fix").is(finding.ResultBlocked, rules.HookOrder, rules.SelectsNothing)
	contains(t, r.finding(rules.HookOrder).Fix, "Set hook.enabled=false", "Otherwise: Make what the hook needs")

	check := r.FixCheck
	if check.Result != finding.ResultWatch || len(check.Left) != 1 || !rules.SelectsNothing.Made(check.Left[0]) {
		t.Errorf("with the paste: %+v", check)
	}

	// What the user has set is not turned round.
	if r := inHelm(t, dir, "chart", "--set", "hook.enabled=true"); r.Paste != nil {
		t.Errorf("the paste is %+v", r.Paste)
	}
}

func TestLong_ARunPrintsOnePasteAndFoldsItsNotes(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		deployment("web", readsKey("first", "k")),
		deployment("worker", readsKey("second", "k")),
		service("web", "web", "trafficDistribution: PreferClose"),
	)
	args := []string{"chart", "chart", "--legs", "apply", "--phases", "install"}

	text := command(t, dir, append(args, "--verify-fix", "--out", "result")...).run().stdout
	contains(
		t,
		text,
		"To paste, for 2 of the 2 findings",
		"With that paste  PASS  Nothing is left.",
		"1 note: api-warning.",
	)
	if strings.Count(text, "kind: Facts") != 1 || strings.Contains(text, "PreferClose") {
		t.Errorf("want one paste, and no note's text:\n%s", text)
	}

	contains(t, command(t, dir, "report", "result", "--notes").run().stdout, `"PreferClose" is deprecated`)
	contains(t, command(t, dir, "report", "result", "--as", "html").run().stdout, "With that paste")
	if r := command(t, dir, "verify", "result").run(); r.code != 0 {
		t.Errorf("the receipt does not verify: %s", r.stderr)
	}
}

func TestLong_ACertificateHidesNoPasswordAndAWaiverNamesAField(t *testing.T) {
	t.Parallel()
	content := files{
		"chart/values.yaml": "auth: {password: ''}",
		"chart/templates/secret.yaml": document("v1", "Secret", "login",
			"data:\n  password: "+keptPassword+"\n  ca.crt: {{ (genCA \"ca\" 1).Cert | b64enc }}"),
		".rehearse.yaml": "waivers: [{rule: credential-changes, field: data.ca.crt, reason: nothing trusts it}]",
	}
	dir := write(t, content)

	r := rehearse(
		t,
		dir,
		"chart",
		"--legs",
		"helm,apply",
	).is(finding.ResultBlocked, rules.CredentialChanges, rules.CredentialChanges)
	wantLegs(t, r.finding(rules.CredentialChanges, "data.password"), legs.Apply)
	if r.finding(rules.CredentialChanges, "ca.crt").Waived == "" {
		t.Error("the certificate is not waived")
	}
}

func TestLong_TheChecksumOfAGeneratedPasswordIsNoSecondCause(t *testing.T) {
	t.Parallel()
	const checksum = `annotations: {checksum: {{ include (print .Template.BasePath "/secret.yaml") . | sha256sum }} }` +
		", labels"
	dir := write(t, files{
		"chart/values.yaml":           "auth: {password: ''}",
		"chart/templates/secret.yaml": document("v1", "Secret", "login", "data:\n  password: "+keptPassword),
		"chart/templates/web.yaml":    strings.Replace(deployment("web"), "labels", checksum, 1),
	})

	rehearse(t, dir, "chart", "--legs", "helm,apply").is(finding.ResultBlocked, rules.CredentialChanges).
		finding(rules.CredentialChanges, "restarts pods once")

	alone := rehearse(t, dir, "chart", "--legs", "helm", "--verify-fix").is(finding.ResultWatch, rules.ChangesAgain)
	contains(t, alone.finding(rules.ChangesAgain, "data.password").Fix, "auth.password")
	if alone.FixCheck.Result != finding.Pass {
		t.Errorf("with the paste: %+v", alone.FixCheck)
	}
}

func TestLong_WarningsAreNotesInEveryLeg(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"), service("web", "web", "trafficDistribution: PreferClose"))

	r := rehearse(t, dir, "chart", "--phases", "install").is(finding.Pass)
	wantLegs(t, r.finding(rules.APIWarning, "Service default/web", "PreferClose"), legs.Default()...)
}

func TestLong_TestHooksGetADryRun(t *testing.T) {
	t.Parallel()
	test := func(container string) string {
		return document(
			"v1",
			"Pod",
			hook("check", "test"),
			"spec: {restartPolicy: Never, serviceAccountName: checker, "+
				"containers: [{name: main, image: check, "+container+"}]}",
		)
	}

	r := inHelm(t, chartOf(t, test("comand: [check]")), "chart")
	r.is(finding.ResultWatch, rules.TestCannotRun, rules.TestCannotRun).finding(rules.TestCannotRun, "comand")
	r.finding(rules.TestCannotRun, "ServiceAccount default/checker")

	itsAccount := document("v1", "ServiceAccount", hook("checker", "test"))
	inHelm(t, chartOf(t, test("command: [check]"), itsAccount), "chart").is(finding.Pass)
}

func TestLong_Helm3WaitsForAnAddress(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"), service("web", "web", "type: LoadBalancer"))

	inHelm(t, dir, "chart", "--facts", "kind").is(finding.ResultWatch, rules.NoLoadBalancer)
	inHelm(t, dir, "chart", "--facts", "kind", "--server-side=false").is(finding.ResultBlocked, rules.NoLoadBalancer)
}
