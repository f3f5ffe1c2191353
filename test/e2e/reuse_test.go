package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// reusesBase requires that the check's one chart has, or has not, taken its base from the cache.
func (c checked) reusesBase(want bool) checked {
	c.t.Helper()
	if reused := c.outcome.ChartRuns()[0].Chart.Spec.ReusedBase; (reused != nil) != want {
		c.t.Errorf("want the base reused: %t, got %+v:\n%s", want, reused, c.text())
	}
	return c
}

func TestASecondPushPlaysOnlyTheHead(t *testing.T) {
	t.Parallel()
	const template = "web/templates/all.yaml"
	sick := deployment("web", mountsSecret("absent")...)

	dir := onBranch(t, files{template: sick, ".rehearse.yaml": "legs: [apply]"})
	push := func(documents ...string) { commit(t, dir, files{template: join(documents...)}) }

	push(sick, configMap("c", "push: first"))
	checkOf(t, dir).is(finding.Pass).reusesBase(false).says("main has it too")

	push(sick, configMap("c", "push: second"))
	checkOf(t, dir).is(finding.Pass).reusesBase(true).says("main has it too", "pass (base reused)")
	checkOf(t, dir, "--no-cache").is(finding.Pass).reusesBase(false)

	// The kept findings excuse no more than the played ones.
	push(sick, deployment("more", mountsSecret("other")...))
	checkOf(t, dir).is(finding.ResultBlocked).reusesBase(true).says("Deployment default/more")

	// Once main is mended, the same fault is a new one.
	runGit(t, dir, "switch", "-q", "main")
	push(deployment("web"))
	runGit(t, dir, "switch", "-qc", "later")
	push(sick)
	checkOf(t, dir).is(finding.ResultBlocked).reusesBase(false)
}

func TestLong_ABaseIsReusedOnlyForTheSameInputs(t *testing.T) {
	t.Parallel()
	const factsFormat = "apiVersion: rehearse/v1\nkind: Facts\nnamespaces: [%s]\n"

	dir := onBranch(t, files{
		"web/templates/all.yaml": configMap("c", "a: {{ .Values.a }}"),
		"web/values.yaml":        "a: old",
		"values.yaml":            "a: given",
		"facts.yaml":             fmt.Sprintf(factsFormat, "one"),
		".rehearse.yaml":         "legs: [apply]\nfacts: [facts.yaml]\ncharts: {app: {values: [values.yaml]}}",
	})
	commit(t, dir, files{"web/templates/more.yaml": configMap("more", "a: b")})
	checkOf(t, dir).reusesBase(false)

	rebaseOn := func(change files) checked {
		runGit(t, dir, "switch", "-q", "main")
		commit(t, dir, change)
		runGit(t, dir, "rebase", "-q", "main", "change")
		return checkOf(t, dir).is(finding.Pass)
	}

	rebaseOn(files{"README.md": "unrelated"}).reusesBase(true)
	rebaseOn(files{"web/values.yaml": "a: new"}).reusesBase(false)
	rebaseOn(files{"values.yaml": "a: other"}).reusesBase(false)
	rebaseOn(files{"facts.yaml": fmt.Sprintf(factsFormat, "two")}).reusesBase(false)
	checkOf(t, dir, "--kube-version", "1.36").reusesBase(false)
}

// No earlier answer may hide that a webhook of a later wave refuses every update.
func TestADiffIsNotKeptPastAWebhookThatRefusesIt(t *testing.T) {
	t.Parallel()
	inWave := func(name string, wave int) string {
		return fmt.Sprintf("%s, annotations: {argocd.argoproj.io/sync-wave: '%d'}", name, wave)
	}

	for _, resource := range []string{"customresourcedefinitions", "configmaps"} {
		t.Run(resource, func(t *testing.T) {
			t.Parallel()
			guard := strings.NewReplacer("CREATE", "UPDATE", "{name: guard }", "{name: "+inWave("guard", 2)+" }").
				Replace(webhook("guard", "{service: {name: absent, namespace: default} }", resource))

			dir := chartOf(t,
				crd("example.com", "Widget"), configMap("early", "a: b"), deployment(inWave("between", 1)), guard)

			r := rehearse(t, dir, "chart", "--legs", "oci")
			if r.Legs["oci"].Sync != "Unknown" || r.Result != finding.ResultBlocked {
				t.Errorf("want a diff that fails, got %+v:\n%s", r.Legs["oci"], r.describe())
			}
		})
	}
}

func TestAFindingIsShownBeforeTheVerdict(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": join(
			deployment("web", mountsSecret("absent")...),
			deployment("known", readsKey("token", "other")),
			secret("token", "k: v"),
		),
		"chart/.rehearse.yaml": "waivers: [{rule: missing-key, reason: known}]",
	})

	r := rehearse(t, dir, "chart", "--legs", "helm,apply")
	r.is(finding.ResultBlocked, rules.MissingSecret, rules.MissingKey)

	shown := regexp.MustCompile(`(?m)^(blocked|watch) .*`).FindAllString(r.stderr, -1)
	if len(shown) != 1 || !strings.HasPrefix(shown[0], "blocked missing-secret: Deployment default/web") {
		t.Errorf("want the one finding that counts, once:\n%s", r.stderr)
	}
}

func TestLong_ManyFindingsInOneTemplate(t *testing.T) {
	t.Parallel()
	const count = 30

	var documents []string
	for i := range count {
		documents = append(documents, configMap(fmt.Sprint("Bad_", i), "a: b"))
	}

	r := rehearse(t, chartOf(t, documents...), "chart", "--legs", "apply")

	lines := map[int]bool{}
	for _, f := range r.Findings {
		if f.Source != nil && f.Source.Line > 0 {
			lines[f.Source.Line] = true
		}
	}
	if len(lines) != count {
		t.Errorf("want a line of its own for each object:\n%s", r.describe())
	}

	shown := regexp.MustCompile(`(?m)^blocked .*`).FindAllString(r.stderr, -1)
	if len(shown) != 10 || strings.Count(r.stderr, "More findings follow") != 1 {
		t.Errorf("want ten findings before the verdict, and then one line:\n%s", r.stderr)
	}
}
