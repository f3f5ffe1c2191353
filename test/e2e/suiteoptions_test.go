package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/receipt"
)

// quickSuite plays one leg and one phase of each chart.
func quickSuite(t *testing.T, dir string, args ...string) result {
	t.Helper()
	args = append([]string{"suite", "--legs", "apply", "--phases", "install", "-o", "json"}, args...)
	return command(t, dir, args...).withGit().run()
}

// mountsNamedSecret is a template that passes only if the value secret is "there".
func mountsNamedSecret() string {
	return join(secret("there", "k: v"), deployment("web", mountsSecret("{{ .Values.secret }}")...))
}

func TestSuiteTakesOptionsFromFlagsAndSettings(t *testing.T) {
	t.Parallel()
	const password = "correct-horse-battery"
	dir := write(t, files{
		"chart/templates/all.yaml": join(
			mountsNamedSecret(),
			secret("{{ .Release.Name }}", "password: {{ .Values.password }}, note: {{ .Values.note }}"),
		),
		"ci/settings.yaml": "release: other\ncharts:\n" +
			"  app: {release: shop, values: [values.yaml], setFile: [note=note.txt], hooks: none}\n",
		"ci/values.yaml": "secret: there",
		"ci/note.txt":    "first",
	})
	suite := func(more ...string) result {
		args := []string{"chart", "--config", "ci/settings.yaml", "--out", "out", "--set", "password=" + password}
		return quickSuite(t, dir, append(args, more...)...)
	}

	suite().exits(0).ran("chart pass")
	stored, err := os.ReadFile(filepath.Join(dir, "out/chart/receipt.yaml"))
	must(t, err)
	contains(t, string(stored), "release: shop", "hooks: none", "--values=ci/values.yaml", "--set=password=")
	if strings.Contains(string(stored), password) {
		t.Error("the receipt holds the password")
	}

	suite().ran("chart pass reused")
	save(t, dir, files{"ci/note.txt": "second"})
	suite().ran("chart pass")
	suite("--set-string", "secret=absent").exits(1).ran("chart blocked")

	suite("-f", "-").refused("not a regular file")
	save(t, dir, files{"ci/values.yaml": ""})
	suite().exits(2, "ci/settings.yaml: ci/values.yaml does not exist")
}

func TestShardsWithOtherValuesDoNotMerge(t *testing.T) {
	t.Parallel()
	dir := write(t, files{"chart/templates/all.yaml": `{{ fail "it need not be played" }}`})

	quickSuite(t, dir, "chart", "--shard", "1/2", "--out", "out/1", "--set", "a=1")
	quickSuite(t, dir, "chart", "--shard", "2/2", "--out", "out/2", "--set", "a=2")
	command(t, dir, "report", "out").run().refused("different charts")
}

func TestTheBaseOfASuiteKeepsItsOwnValues(t *testing.T) {
	t.Parallel()

	for name, test := range map[string]struct {
		before, change files
		args           []string
	}{
		"a file of the settings changes": {
			before: files{".rehearse.yaml": "values: [v.yaml]", "v.yaml": "secret: there"},
			change: files{"v.yaml": "secret: absent"},
		},
		"a file of a flag changes": {
			before: files{"v.yaml": "secret: there"},
			change: files{"v.yaml": "secret: absent"},
			args:   []string{"-f", "v.yaml"},
		},
		"a file of a flag is new": {
			before: files{},
			change: files{"v.yaml": "secret: absent"},
			args:   []string{"-f", "v.yaml"},
		},
		"the settings are new": {before: files{}, change: files{".rehearse.yaml": "set: [secret=absent]"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test.before["chart/templates/all.yaml"] = mountsNamedSecret()
			test.before["chart/values.yaml"] = "secret: there"
			dir := repositoryOf(t, test.before)
			save(t, dir, test.change)

			r := quickSuite(t, dir, append(test.args, "chart", "--changed-since", "HEAD")...)
			if note := onlyRun(r.exits(1).ran("chart blocked")).Note; note != "" {
				t.Error(note)
			}
		})
	}
}

func onlyRun(r result) receipt.SuiteRun {
	r.t.Helper()

	var index receipt.Suite
	must(r.t, json.Unmarshal([]byte(r.stdout), &index))
	if len(index.Runs) != 1 {
		r.t.Fatalf("want one run, got %+v", index.Runs)
	}
	return index.Runs[0]
}

func TestSuiteSaysWhetherABrokenChartWorkedAtTheBase(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{"chart/templates/all.yaml": configMap("c", "a: b")})
	workedAtBase := func(change files) bool {
		save(t, dir, change)
		return onlyRun(quickSuite(t, dir, "chart", "--changed-since", "HEAD").exits(2)).WorkedAtBase
	}

	if !workedAtBase(files{"chart/templates/all.yaml": `{{ fail "broken" }}`}) {
		t.Error("a chart that no longer renders did work")
	}
	if !workedAtBase(files{"chart/Chart.yaml": "{"}) {
		t.Error("a chart that no longer loads did work")
	}

	commit(t, dir, nil)
	if workedAtBase(files{"chart/values.yaml": "a: b"}) {
		t.Error("a chart that was broken did not work")
	}
}

func TestSuiteOfARepositoryThatIsAChart(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"Chart.yaml":         "apiVersion: v2\nname: app\nversion: 1.0.0\n",
		"templates/all.yaml": mountsNamedSecret(),
		"values.yaml":        "secret: absent",
		".rehearse.yaml":     "values: [local.yaml]",
		".gitignore":         "local.yaml\n",
		"local.yaml":         "secret: there",
	})
	since := func() result { return quickSuite(t, dir, "--changed-since", "HEAD", "--out", "out") }

	since().exits(0).ran("")

	save(t, dir, files{"templates/more.yaml": configMap("c", "a: b")})
	if run := onlyRun(since().exits(0)); run.Note != "" {
		t.Error(run.Note)
	}

	runGit(t, dir, "tag", "no-input")
	if !onlyRun(since().exits(0)).Reused {
		t.Error("the run was not reused")
	}
}
