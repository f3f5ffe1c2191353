package experiment_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
)

// setup is a chart with one template and the dependency cache, and the user's values.
type setup struct{ template, defaults, ofCache, given string }

func (s setup) lab(t *testing.T) (*experiment.Lab, []chart.ValuesFile) {
	t.Helper()
	dir := t.TempDir()

	for name, text := range map[string]string{
		"given.yaml": s.given,
		"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, " +
			"dependencies: [{name: redis, alias: cache, version: 1.0.0, condition: cache.enabled}]}",
		"app/values.yaml":                     s.defaults,
		"app/templates/all.yaml":              s.template,
		"app/charts/redis/Chart.yaml":         "{apiVersion: v2, name: redis, version: 1.0.0}",
		"app/charts/redis/templates/all.yaml": s.ofCache,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte(text), 0o600),
		); err != nil {
			t.Fatal(err)
		}
	}

	loaded, loadErr := chart.Load(t.Context(), chart.Source{Ref: filepath.Join(dir, "app")}, dir)
	values, files, err := chart.ReadValues(
		t.Context(),
		chart.ValueFlags{ValueFiles: []string{filepath.Join(dir, "given.yaml")}},
		dir,
	)
	if err := errors.Join(loadErr, err); err != nil {
		t.Fatal(err)
	}

	release := &chart.Release{Chart: loaded, Values: values, Name: "app", Namespace: "shop", KubeVersion: "v1.37.0"}
	if _, err := release.Template(
		t.Context(),
		nil,
		nil,
	); err != nil &&
		!strings.Contains(err.Error(), "YAML parse error") {
		t.Fatal(err)
	}
	return experiment.NewLab(t.Context(), release), files
}

func (s setup) idle(t *testing.T, older *experiment.Lab) []manifest.IdleValue {
	t.Helper()
	lab, files := s.lab(t)
	return lab.IdleValues(chart.Offline(nil), files, older)
}

// never is a block that does not run, so that only the text of a template can show what it reads.
func never(text string) string { return "{{ if .Release.IsUpgrade }}" + text + "{{ end }}" }

func TestValuesAreFollowedThroughTemplates(t *testing.T) {
	const given = "web: {image: {tag: a, tga: b}}"

	for _, template := range []string{
		"{{ .Values.web.image.tag }}",
		"{{ with .Values.web }}{{ with .image }}{{ .tag }}{{ end }}{{ end }}",
		"{{ $web := .Values.web | default dict }}{{ range list 1 }}{{ $web.image.tag }}{{ end }}",
		`{{ index .Values "web" "image" "tag" }}`,
		`{{ dig "image" "tag" "latest" .Values.web }}`,
		`{{ (get .Values.web "image").tag }}`,
		`{{ range $name := list "web" "worker" }}{{ (index $.Values $name).image.tag }}{{ end }}`,
		"{{ range $name, $part := .Values }}{{ $part.image.tag }}{{ end }}",
		`{{ include "image" (dict "of" .Values.web.image "context" $) }}`,
		`{{ include "fromRoot" (dict "context" $) }}`,
		`{{ include "byKey" (dict "key" "web.image.tag" "context" $) }}`,
		`{{ (merge (deepCopy .Values.web.image) .Values.defaults).tag }}`,
		`{{ range set .Values.more "web" .Values.web }}{{ .image.tag }}{{ end }}`,
		`{{ tpl "{{ .Values.web.image.tag }}" . }}`,
	} {
		helpers := `{{ define "image" }}{{ .of.tag }}{{ end }}` +
			`{{ define "fromRoot" }}{{ include "image" (dict "of" .context.Values.web.image) }}{{ end }}` +
			`{{ define "byKey" }}{{ $at := .context.Values }}{{ $value := "" }}` +
			`{{ range splitList "." .key }}{{ $value = index $at . }}{{ $at = $value }}{{ end }}{{ $value }}{{ end }}`

		idle := setup{template: helpers + never(template), given: given}.idle(t, nil)
		if len(idle) != 1 || idle[0].Key != "web.image.tga" || idle[0].Meant != "web.image.tag" {
			t.Errorf("%s: %+v", template, idle)
		}
	}
}

func TestWhatIsNoIdleValue(t *testing.T) {
	for name, s := range map[string]setup{
		"printed whole, in a part that does not run": {template: never("{{ toYaml .Values.web }}"), given: "web: {a: b}"},
		"read by a value that tpl runs": {
			template: never("{{ tpl .Values.text . }}"), defaults: "text: '{{ .Values.size }}'", given: "size: 3",
		},
		"read under a name that only the render shows": {
			template: `{{ index .Values (lower "SIZE") }}`, given: "size: 3",
		},
		"what makes a map count as set":    {template: "{{ if .Values.web }}on{{ end }}", given: "web: {a: b}"},
		"a condition":                      {given: "cache: {enabled: true}"},
		"of a dependency that is off":      {given: "cache: {enabled: false, size: 3}"},
		"of a part that is off":            {template: "{{ if .Values.web.enabled }}{{ end }}", given: "web: {enabled: false, size: 3}"},
		"a global that a dependency reads": {ofCache: never("{{ .Values.global.size }}"), given: "global: {size: 3}"},
		"a dependency's value that the parent reads": {
			template: never("{{ .Subcharts.cache.Values.size }}"), defaults: "cache: {size: 3}",
		},
		"a copied default": {defaults: "size: 3", given: "size: 3"},
		"an empty value":   {given: "size: ''\nlabels: {}"},
		"an anchor":        {template: "{{ .Values.size }}", given: "x-size: &size 3\nsize: *size"},
	} {
		if idle := s.idle(t, nil); len(idle) > 0 {
			t.Errorf("%s: %+v", name, idle)
		}
	}
}

func TestTheNearestKeyThatIsRead(t *testing.T) {
	s := setup{
		template: "{{ .Values.web.replicaCount }}{{ toYaml .Values.web.resources }}{{ .Values.size }}" +
			"{{ if .Values.ingress.enabled }}{{ range .Values.ingress.hosts }}{{ .name }}{{ end }}{{ end }}",
		defaults: "web: {resources: {limits: {cpu: 1}}}\ningress: {enabled: false}",
		ofCache:  "{{ .Values.password }}",
	}

	for given, want := range map[string]string{
		"web: {replica_count: 2}":                      "web.replica_count web.replicaCount",
		"replicaCount: 2":                              "replicaCount web.replicaCount",
		"web: {size: 2}":                               "web.size size",
		"web: {limits: {cpu: 2}}":                      "web.limits web.resources.limits",
		"redis: {password: x}":                         "redis cache",
		"web.replicaCount: 2":                          `web\.replicaCount web.replicaCount`,
		"ingress: {enable: true}":                      "ingress.enable ingress.enabled",
		"ingress: {enabled: true, hosts: [{naem: a}]}": "ingress.hosts[0].naem ingress.hosts[0].name",
		"web: {enabled: false}":                        "web.enabled ",
	} {
		s.given = given
		if idle := s.idle(t, nil); len(idle) != 1 || idle[0].Key+" "+idle[0].Meant != want {
			t.Errorf("%s: %+v", given, idle)
		}
	}
}

func TestAValueThatAChartSetsBesideItsDependency(t *testing.T) {
	for defaults, want := range map[string]string{
		"auth: {user: shop}":          "auth cache.auth",
		"redis: {auth: {user: shop}}": "redis cache",
		"cahce: {auth: {user: shop}}": "cahce cache",
		"auth: {user: root}":          "",
		"auth: {realm: shop}":         "",
	} {
		s := setup{defaults: defaults + "\ncache: {auth: {user: root}}", ofCache: "{{ .Values.auth.user }}"}

		got := ""
		for _, value := range s.idle(t, nil) {
			got += value.Key + " " + value.Meant
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", defaults, got, want)
		}
	}
}

func TestIdleValuesAsFindings(t *testing.T) {
	check := func(s setup, older *experiment.Lab) (found []finding.Finding) {
		for _, value := range s.idle(t, older) {
			found = append(found, rules.Idle(value, ruletest.Delivery{}.Record(t)))
		}
		return found
	}

	reads := setup{template: "{{ .Values.size }}", given: "# A comment\n---\nsize: 3"}
	ignores := setup{given: reads.given}
	olderThatReads, _ := reads.lab(t)
	olderThatIgnores, _ := ignores.lab(t)

	if f := ruletest.Fires(t, rules.UnusedValue, check(ignores, nil), "size"); f.Source.Line != 3 || !f.Source.Outside {
		t.Errorf("it is at %+v", f.Source)
	}
	ruletest.Quiet(t, rules.UnusedValue, check(reads, nil))

	ruletest.Fires(t, rules.ValueNoLongerRead, check(ignores, olderThatReads), "The older chart reads the value size")
	ruletest.Quiet(t, rules.ValueNoLongerRead, check(ignores, olderThatIgnores))
}
