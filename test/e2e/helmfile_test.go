package e2e

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

const helmfilePassword = "s3cr3t-of-the-helmfile"

func helmfileCharts() files {
	return files{
		"crds/templates/all.yaml":   crd("example.com", "Widget"),
		"widget/templates/all.yaml": widget(`"{{ .Release.Name }}"`),
		"token/templates/all.yaml":  secret("token", `k: "{{ .Values.password }}"`),
		"web/templates/all.yaml":    deployment("web", readsKey("token", "k")),
		"typo/templates/all.yaml":   configMap(`typo, labels: {a: "{{ .Values.password }}_"}`, "a: b"),
		"sources.yaml":              "sources: [{repoURL: https://charts.example, chart: crds, use: crds}]\n",
	}
}

// built is what `helmfile build --embed-values` prints for the releases.
func built(releases ...string) string {
	return "---\n#  Source: helmfile.yaml\n\nfilepath: helmfile.yaml\nhelmBinary: helm\n" +
		"repositories:\n- name: example\n  url: https://charts.example\n" +
		"releases:\n- {" + strings.Join(releases, "}\n- {") + "}\ntemplates: {}\nrenderedvalues: {}\n"
}

func walkPiped(t *testing.T, dir, input string, args ...string) result {
	t.Helper()

	p := walkCommand(t, dir, append([]string{"-", "--offline", "--sources", "sources.yaml"}, args...)...)
	p.Stdin = strings.NewReader(input)
	return p.run()
}

// releases requires exactly these rows, each written as "name wave result".
func (w walked) releases(want ...string) walked {
	w.t.Helper()

	var got []string
	for _, r := range w.spec.Applications {
		got = append(got, fmt.Sprint(r.Name, " ", r.Wave, " ", r.Result))
	}

	if !slices.Equal(got, want) {
		w.t.Errorf("want the rows %q, got %q\n%s", want, got, w.describe())
	}
	return w
}

func TestHelmfileInTheOrderOfItsNeeds(t *testing.T) {
	t.Parallel()
	dir := write(t, helmfileCharts())

	// Nothing waits for the pods of web, so its Secret may come later.
	input := built(
		"name: widget, chart: ./widget, needs: [infra/crds]",
		"name: crds, namespace: infra, chart: example/crds, version: 1.0.0",
		"name: web, chart: ./web",
		"name: token, chart: ./token, needs: [web], values: [{password: "+helmfilePassword+"}]",
	)
	walkPiped(t, dir, input, "--out", "out").walked().
		releases("crds 1 pass", "web 1 pass", "widget 2 pass", "token 2 pass").is(finding.Pass)

	matchesSchema(t, "walk-receipt.json", filepath.Join(dir, "out", "receipt.yaml"))
	if verified := command(t, dir, "verify", "out").run(); verified.code != 0 {
		t.Errorf("%s%s", verified.stdout, verified.stderr)
	}

	report := command(t, dir, "report", "out").run().stdout
	if report == "" || strings.Contains(report, "Synced") {
		t.Errorf("the report is:\n%s", report)
	}
}

func TestHelmfileFaultsCostTheirOwnRows(t *testing.T) {
	t.Parallel()

	w := walkPiped(t, write(t, helmfileCharts()), built(
		"name: widget, chart: ./widget",
		"name: crds, chart: example/crds, needs: [widget]",
		"name: racer, chart: ./widget, needs: [widget]",
		"name: far, chart: example/far",
		"name: typo, chart: ./typo, set: [{name: password, value: "+helmfilePassword+"}]",
		"name: homeless, namespace: nowhere, createNamespace: false, chart: ./token, values: [{password: a}]",
	)).walked()

	w.releases("widget 1 blocked", "far 1 watch", "typo 1 blocked", "homeless 1 watch", "crds 2 pass", "racer 2 watch")
	w.finding(rules.WaveOrder, "example.com/v1 Widget", "crds brings it in wave 2")
	w.finding(rules.ApplicationRace, "racer needs the CRD of Widget.example.com from crds")
	w.finding(rules.NotRehearsed, "far", "--offline")
	w.finding(rules.MissingNamespace, "createNamespace: false", "far, which was not rendered")

	if strings.Contains(w.stdout+w.stderr, helmfilePassword) {
		t.Errorf("the password is shown:\n%s", w.stdout)
	}
}

func TestHelmfileLeavesOtherInputToTheWalk(t *testing.T) {
	t.Parallel()
	dir := write(t, helmfileCharts())

	walkPiped(t, dir, built("name: web, chart: ./web"), "--order", "together").refused("--order does not apply")
	walkPiped(t, dir, application("web", 1)).refused(platformURL)
}

func TestLong_HelmfileWaitsOnlyIfToldTo(t *testing.T) {
	t.Parallel()

	const token = "name: token, chart: ./token, values: [{password: a}]"
	const web = "name: web, chart: ./web, wait: true"
	dir := write(t, helmfileCharts())

	walkPiped(t, dir, built(web, token)).walked().is(finding.Pass)
	walkPiped(t, dir, built(web, token+", needs: [web]")).walked().is(finding.ResultBlocked, rules.WaveOrder)
	walkPiped(t, dir, built("name: web, chart: ./web")).walked().is(finding.ResultBlocked, rules.MissingSecret)
}

func TestLong_HelmfileRacesWhicheverIsListedFirst(t *testing.T) {
	t.Parallel()

	const crds = "name: crds, chart: ./crds"
	const user = "name: widget, chart: ./widget"
	dir := write(t, helmfileCharts())

	walkPiped(t, dir, built(crds, user)).walked().is(finding.ResultWatch, rules.ApplicationRace)
	walkPiped(t, dir, built(user, crds)).walked().is(finding.ResultWatch, rules.ApplicationRace)
}
