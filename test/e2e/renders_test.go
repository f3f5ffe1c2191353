package e2e

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestLegsDifferByOneField(t *testing.T) {
	t.Parallel()
	dir := chartOf(t,
		deployment("web",
			`container.env: [{name: A, value: a}, `+
				`{name: B, value: {{ .Capabilities.APIVersions.Has "apps/v1/Deployment" | quote }} }]`,
		),
	)
	r := rehearse(t, dir, "chart").is(finding.ResultBlocked, rules.LegsDiffer)
	f := r.finding(rules.LegsDiffer, "containers[name=main].env[name=B].value", ".Capabilities.APIVersions")
	pairs := r.SemanticComparison
	if !pairs["helm-vs-argocd"].Agree || !pairs["apply-vs-oci"].Agree ||
		len(pairs["helm-vs-apply"].Differing) != 1 {
		t.Errorf("%+v", pairs)
	}
	rehearse(t, dir, append(pasted(t, f), "chart")...).is(finding.Pass)
}

func TestLong_ObjectThatOnlyHelmRenders(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		deployment("web"),
		`{{ if lookup "v1" "Namespace" "" "kube-system" }}`+"\n"+configMap("seen", "a: b")+"\n{{ end }}",
	), "chart").
		is(finding.ResultBlocked, rules.LegsDiffer)
	r.finding(rules.LegsDiffer, "ConfigMap default/seen", "lookup")
}

func TestLong_FunctionsThatChangeNothingAreNoFinding(t *testing.T) {
	t.Parallel()
	rehearse(t,
		chartOf(t, `{{ $_ := lookup "v1" "Secret" "default" "x" }}{{ $_ := randAlphaNum 5 }}{{ $_ := now }}`+"\n"+
			configMap("c",
				`sorted: {{ dict "a" 1 "b" 2 | keys | sortAlpha | join "" }}`,
			), job(hook("test-{{ randAlpha 4 | lower }}", "test"), "")),
		"chart",
	).is(finding.Pass)
}

func TestLong_PasswordKeptOnlyByLookup(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/values.yaml": "auth: {password: '', user: app}\nunrelated: {token: ''}",
		"chart/templates/secret.yaml": `{{ $kept := dig "data" "password" "" (lookup "v1" "Secret" ` +
			`.Release.Namespace "login") | b64dec }}` + "\n" +
			secret("login", "password: {{ coalesce .Values.auth.password $kept (randAlphaNum 16) | quote }}"),
		"chart/templates/web.yaml": deployment("web",
			`container.env: [{name: SUM, value: {{ include "app/templates/secret.yaml" . | sha256sum | quote }} }]`),
	})

	r := rehearse(t, dir, "chart")
	f := r.finding(rules.CredentialChanges, "randAlphaNum", "lookup", "Deployment default/web restart")
	wantLegs(t, f, legs.Apply, legs.OCI, legs.ArgoCD)
	if f.Severity != finding.Blocked || f.Source.Value != "auth.password" ||
		!r.SemanticComparison["helm-vs-argocd"].Agree {
		t.Errorf("%+v %+v", f, f.Source)
	}

	rehearse(t, dir, append(pasted(t, f), "chart")...).is(finding.Pass)
}

func TestLong_EachReasonToChangeIsNamed(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		configMap("dated", `day: {{ now | date "2006-01-02" | quote }}`),
		configMap("upgraded", `is: {{ .Release.IsUpgrade | quote }}`),
		configMap("unordered", `all: {{ dict "a" 1 "b" 2 | keys | join "" }}`),
		deployment("rolling", `container.args: [{{ uuidv4 | quote }}]`),
	), "chart", "--legs", "helm,apply").
		is(finding.ResultWatch, rules.ChangesAgain, rules.ChangesAgain, rules.ChangesAgain, rules.ChangesAgain)
	wantLegs(t, r.finding(rules.ChangesAgain, "dated", "calls now"), legs.Helm, legs.Apply)
	wantLegs(t, r.finding(rules.ChangesAgain, "upgraded", ".Release.IsUpgrade"), legs.Helm)
	r.finding(rules.ChangesAgain, "unordered", "calls keys")
	r.finding(rules.ChangesAgain, "rolling", "uuidv4", "pods restart")
}

func TestLong_WhatOnlyTheInstallRenders(t *testing.T) {
	t.Parallel()
	handed := configMap("state", "a: b, {{ if .Release.IsInstall }}seed: x{{ end }}")
	keeper := join(
		deployment("keeper", "serviceAccountName: keeper"),
		account("keeper", `{apiGroups: [""], resources: [configmaps], verbs: [update]}`),
	)
	rehearse(t, chartOf(t, handed, keeper), "chart", "--legs", "helm").is(finding.Pass).
		finding(rules.ChangesAgain, "keeper")

	r := rehearse(t, chartOf(t, handed, "{{ if .Release.IsInstall }}\n"+secret("once", "a: b")+"\n{{ end }}"), "chart",
		"--legs", "helm").
		is(finding.ResultBlocked, rules.ChangesAgain, rules.ChangesAgain)
	r.finding(rules.ChangesAgain, "Secret default/once is deleted", "IsInstall")
}

func TestLong_ValuesMeanTheSameInEveryLeg(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"a.yaml":            "name: first\nlist: [{m: 1}]\ndropped: null",
		"b.yaml":            "\ufeffname: zweite Größe\r\n",
		"text":              "a,b",
		"chart/values.yaml": "dropped: default",
		"chart/templates/all.yaml": `{{ $seen := printf "%v|%v|%T|%T|%v|%v|%v" .Values.name .Values.big ` +
			`(index .Values.list 0).m .Values.zip .Values.file .Values.json.k .Values.dropped }}
{{ if ne $seen "zweite Größe|8388608|int64|string|a,b|true|<nil>" }}{{ fail $seen }}{{ end }}` + "\n" +
			configMap("c", "release: {{ .Release.Name }}"),
	})

	r := rehearse(t, dir, "chart", "--release", "mine", "-f", "a.yaml,b.yaml", "--set", "big=8388608,list[0].m=2",
		"--set-string", "zip=01234", "--set-file", "file=text", "--set-json", `json={"k":true}`).is(finding.Pass)
	if r.Inputs.Release != "mine" || len(r.Inputs.ValuesFiles) != 2 {
		t.Errorf("%+v", r.Inputs)
	}
}

func TestLong_YAMLChangesAValue(t *testing.T) {
	t.Parallel()
	dir := write(t,
		files{"chart/values.yaml": "mode: 'Off'\nsettings: {a: b}", "chart/templates/all.yaml": `apiVersion: v1
kind: ConfigMap
metadata:
  name: typed
data:
  mode: {{ .Values.mode }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: printed
data:
  settings: {{ .Values.settings | quote }}
`},
	)

	r := rehearse(t, dir, "chart").is(finding.ResultBlocked, rules.WrongType, rules.WrongType)
	if f := r.finding(rules.WrongType, "typed", "reads Off as the boolean false"); f.Source.Line != 6 {
		t.Errorf("at %s", place(f))
	}

	r.finding(rules.WrongType, "printed", "map[a:b]")
}

func TestLong_SourceLinesReachHelpersAndSubcharts(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/Chart.yaml": "apiVersion: v2\nname: top\nversion: 1.0.0\n" +
			"dependencies: [{name: app, alias: db, version: 1.0.0}]",
		"chart/values.yaml":           "db: {account: ghost}\nother: ghost",
		"chart/charts/app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0",
		"chart/charts/app/templates/_pod.tpl": `{{- define "pod" -}}
containers:
  - name: main
    image: example.invalid/db
serviceAccountName: {{ .Values.account }}
{{- end }}`,
		"chart/charts/app/templates/db.yaml": `apiVersion: v1
kind: ReplicationController
metadata:
  name: db
spec:
  template:
    metadata:
      labels: {app: db}
    spec:
      {{- include "pod" . | nindent 6 }}
`,
	})

	f := rehearse(t, dir, "chart", "--legs", "argocd").
		is(finding.ResultBlocked, rules.MissingServiceAccount).Findings[0]
	if got, want := place(f), "charts/app/templates/_pod.tpl:5 (db.account)"; got != want {
		t.Errorf("at %s, want %s", got, want)
	}
}

func TestLong_FaultsThatEveryLegSharesInSilence(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/values.yaml": "tag: 1.10\ncountry: NO\nenabled: yes\nratio: 0.50\nquoted: 'Off'\nheap: 1048576",
		"chart/templates/all.yaml": join(
			configMap("a",
				"image: 'app:{{ .Values.tag }}', country: {{ .Values.country | quote }}, "+
					"ratio: '{{ .Values.ratio }}', q: {{ .Values.quoted | quote }}",
			),
			"{{ if .Values.enabled }}\n"+configMap("b",
				"on: push, opts: '-Xmx{{ .Values.heap }}', host: {{ .Values.unset | toString | quote }}")+"\n{{ end }}",
			configMap("first", "a: b")+"\n"+configMap("second", "a: c"),
			configMap(hook("never", "post-instal"), "a: b"),
			job("farewell, annotations: {argocd.argoproj.io/hook: PostDelete}", ""),
			claim(hook("data", "pre-install,pre-upgrade"), ""),
			workload("Deployment", "two", "replicas: 2,", mounts("persistentVolumeClaim: {claimName: data}")...),
		),
	})

	r := rehearse(t, dir, "chart", "--legs",
		"helm",
	).is(finding.ResultBlocked, rules.SpellingChanged, rules.SpellingChanged, rules.SpellingChanged,
		rules.ExponentNumber, rules.WrongType, rules.DuplicateYAMLKey, rules.UnknownHook, rules.HookAsObject,
		rules.HookRecreated, rules.SharedClaim)
	r.finding(rules.SpellingChanged, "gets 1.1 ", "1.10")
	r.finding(rules.SpellingChanged, "gets false", "NO")
	r.finding(rules.SpellingChanged, "key on")
	r.finding(rules.DuplicateYAMLKey, "first is never created")
	r.finding(rules.UnknownHook, "never", "post-instal")
}

func TestLong_PasswordInAnInstallHook(t *testing.T) {
	t.Parallel()
	r := rehearse(t, chartOf(t,
		secret(hook("login", "pre-install"), "password: {{ randAlphaNum 9 | quote }}"),
		deployment("web", readsKey("login", "password")),
	), "chart").
		is(finding.ResultBlocked, rules.CredentialChanges)
	wantLegs(t, r.Findings[0], legs.Apply, legs.OCI, legs.ArgoCD)
}

func TestLong_MountedClaimThatAResyncDeletes(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t,
		deployment("web", mounts("persistentVolumeClaim: {claimName: data}")...),
		`{{ if not (lookup "v1" "PersistentVolumeClaim" "default" "data") }}`+"\n"+claim("data", "")+"\n{{ end }}",
	), "chart", "--legs", "helm").
		is(finding.ResultBlocked, rules.ChangesAgain).finding(rules.ChangesAgain, "data is deleted", "lookup")
}
