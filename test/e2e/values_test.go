package e2e

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// byHelm are the flags of a run that needs only one leg, and no resync.
var byHelm = []string{"--legs", "helm", "--phases", "install"}

func inHelm(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return rehearse(t, dir, append(args, byHelm...)...)
}

const withCache = `
apiVersion: v2
name: app
version: 1.0.0
dependencies: [{name: cache, version: 1.0.0, condition: cache.enabled}]
`

// wrapper is a chart with the dependency cache, which is a Deployment and its Service.
func wrapper(values string, templates ...string) files {
	return files{
		"chart/Chart.yaml":               withCache,
		"chart/values.yaml":              values,
		"chart/templates/all.yaml":       join(templates...),
		"chart/charts/cache/Chart.yaml":  "{apiVersion: v2, name: cache, version: 1.0.0}",
		"chart/charts/cache/values.yaml": "auth: {enabled: true}",
		"chart/charts/cache/templates/all.yaml": join(
			deployment("cache", "container.args: [--auth={{ .Values.auth.enabled }}]"),
			service("app-cache", "cache"),
		),
	}
}

func TestLong_ValuesThatDoNothingAreNamedWithTheirLines(t *testing.T) {
	t.Parallel()
	content := wrapper(
		"web: {replicas: 1}\ncache:\n  enabled: true\n  usePassword: false\n",
		workload("Deployment", "web", "replicas: {{ .Values.web.replicas }},"),
	)
	content["mine.yaml"] = "\ufeff# Saved on Windows.\r\nweb:\r\n  replcas: 2\r\nauth:\r\n  enabled: false\r\n"

	r := inHelm(t, write(t, content), "chart", "-f", "mine.yaml")
	r.is(finding.ResultWatch, rules.UnusedValue, rules.UnusedValue, rules.UnusedValue)

	for at, words := range map[string][]string{
		"mine.yaml:3 (web.replcas)":         {"read is web.replicas."},
		"mine.yaml:4 (auth)":                {"read is cache.auth."},
		"values.yaml:4 (cache.usePassword)": {"for a dependency", "cache.auth"},
	} {
		if got := place(r.finding(rules.UnusedValue, words...)); got != at {
			t.Errorf("want %s, got %s", at, got)
		}
	}

	// The dependency's values are no fault once it is off.
	inHelm(t, write(t, content), "chart", "--set", "cache.enabled=false,cache.size=3").is(finding.Pass)
}

func TestLong_AnUpgradeNamesTheValuesThatItNoLongerReads(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"old/templates/all.yaml":   configMap("settings", `level: "{{ .Values.logLevel }}"`),
		"chart/templates/all.yaml": configMap("settings", `level: "{{ .Values.log.level }}"`),
		"chart/values.yaml":        "log: {level: info}",
	})

	r := inHelm(
		t,
		dir,
		"chart",
		"--from",
		"old",
		"--set",
		"logLevel=debug",
	).is(finding.ResultWatch, rules.ValueNoLongerRead)
	if f := r.finding(rules.ValueNoLongerRead, "logLevel"); f.Phase != delivery.Upgrade {
		t.Errorf("it is in the phase %s", f.Phase)
	}
}

func TestLong_AHostOfADependencyThatIsOffNeedsAFact(t *testing.T) {
	t.Parallel()
	dir := write(t, wrapper("cache: {enabled: true}",
		deployment("web", "container.env: [{name: CACHE_HOST, value: '{{ .Release.Name }}-cache'}]")))
	inHelm(t, dir, "chart").is(finding.Pass)

	off := []string{"chart", "--set", "cache.enabled=false"}
	f := inHelm(t, dir, off...).is(finding.ResultWatch, rules.UnknownHost).finding(rules.UnknownHost, "switched off")
	inHelm(t, dir, append(off, pasted(t, f)...)...).is(finding.Pass)
}

func TestLong_ARefusalNamesTheValueBehindIt(t *testing.T) {
	t.Parallel()

	for name, c := range map[string]struct {
		values, pod  string
		rule         *rules.Rule
		message, fix string
	}{
		"an empty tag": {
			"image: {tag: ''}", `initContainers: [{name: first, image: "app:{{ .Values.image.tag }}"}]`,
			rules.ContainerFault, "from the value image.tag, which is not set", "Set image.tag",
		},
		"an absent name": {
			"db: {secret: login}", `container.envFrom: [{secretRef: {name: "{{ .Values.db.secretName }}"} }]`,
			rules.Refused, "no such key, only db.secret", "Set db.secretName",
		},
		"a map for a list": {
			"extraEnv: {MODE: fast}", "container.env: {{ toJson .Values.extraEnv }}",
			rules.WrongType, "containers[name=main].env takes a list, and gets a map", "Make the value extraEnv a list",
		},
		"a boolean among labels": {
			"tier: y", "nodeSelector: {tier: {{ .Values.tier }} }",
			rules.WrongType, "nodeSelector.tier takes a string", "`quote`",
		},
		"a number for text": {
			"port: 8080", "container.env: [{name: PORT, value: {{ .Values.port }} }]",
			rules.WrongType, "containers[name=main].env[name=PORT].value takes a string", "`quote`",
		},
		"text for a number": {
			"port: '8080'", "container.ports: [{containerPort: {{ .Values.port | quote }} }]",
			rules.WrongType, "containerPort takes a numeric", "`int`",
		},
	} {
		for _, leg := range []legs.Name{legs.Helm, legs.ArgoCD} {
			t.Run(name+" in "+string(leg), func(t *testing.T) {
				t.Parallel()
				dir := write(
					t,
					files{"chart/values.yaml": c.values, "chart/templates/all.yaml": deployment("web", c.pod)},
				)

				r := rehearse(
					t,
					dir,
					"chart",
					"--legs",
					string(leg),
					"--phases",
					"install",
				).is(finding.ResultBlocked, c.rule)
				contains(t, r.finding(c.rule, c.message).Fix, c.fix)
			})
		}
	}
}

func TestLong_AnObjectWithoutAPIVersionIsCalledSo(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, "# The settings\n{{- if true -}}\n"+configMap("settings", "a: b")+"\n{{- end }}")

	f := rehearse(t, dir, "chart", "--legs", "helm,apply").is(finding.ResultBlocked, rules.Refused).
		finding(rules.Refused, "apiVersion not set")
	if !strings.Contains(f.Fix, "{{-") {
		t.Errorf("the fix is %s", f.Fix)
	}
}
