package e2e

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// catalogue has a chart with two ci files and a dependency to build, a library, a broken chart, and one that needs its
// settings.
func catalogue() files {
	return files{
		"ct.yaml":        "chart-dirs: [charts]\nexcluded-charts: old\nhelm-extra-args: --timeout 600s\n",
		".rehearse.yaml": "legs: [apply]\ncharts:\n  needy: {namespace: shop, facts: [facts.yaml]}\n",
		"facts.yaml": "apiVersion: rehearse/v1\nkind: Facts\n" +
			"secrets: [{namespace: shop, name: db, keys: [k]}]\n",
		"charts/web/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n" +
			"dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n",
		"charts/web/templates/all.yaml": join(
			secret("there", "k: v"),
			deployment("web", mountsSecret(`{{ include "secret" . }}`)...),
		),
		"charts/web/ci/good-values.yaml": "secret: there",
		"charts/web/ci/bad-values.yaml":  "secret: absent",
		"charts/lib/Chart.yaml":          "apiVersion: v2\nname: lib\nversion: 1.0.0\ntype: library\n",
		"charts/lib/templates/_l.tpl":    `{{ define "secret" }}{{ .Values.secret }}{{ end }}`,
		"charts/needy/Chart.yaml":        "apiVersion: v2\nname: needy\nversion: 1.0.0\n",
		"charts/needy/templates/a.yaml":  deployment("web", mountsSecret("db")...),
		"charts/broken/templates/a.yaml": `{{ fail "<script>alert(1)</script> [x](https://x.example) \x1b[31m" }}`,
		"charts/old/templates/a.yaml":    "{{ fail }}",
	}
}

// ran requires the runs of a suite or a report, each as "name outcome".
func (r result) ran(want string) result {
	r.t.Helper()
	var index struct{ Runs []receipt.SuiteRun }
	must(r.t, json.Unmarshal([]byte(r.stdout), &index))
	var got []string
	for _, run := range index.Runs {
		line := run.Name + " " + run.Outcome()
		if run.Reused {
			line += " reused"
		}
		got = append(got, line)
	}

	if strings.Join(got, ", ") != want {
		r.t.Errorf("want %s, got %v\n%s", want, got, r.stderr)
	}
	return r
}

const wholeCatalogue = "broken error, lib skipped, needy pass, web--bad blocked, web--good pass"

func TestSuiteResumesAndReports(t *testing.T) {
	t.Parallel()
	dir := write(t, catalogue())
	before := contentOf(t, dir+"/charts")
	args := []string{"suite", "--out", "results", "--phases", "install", "-o", "json"}
	killed := command(t, dir, args...)
	must(t, killed.Start())
	eventually(t, "a run has ended", func() bool { return strings.Contains(killed.stderr.String(), "needy  pass") })
	must(t, killed.Process.Signal(os.Interrupt))
	killed.finish().refused("interrupted", "ignored: helm-extra-args")
	command(t, dir, "report", "results").run().refused("has not finished")

	command(t, dir, args...).run().exits(2).ran(strings.Replace(wholeCatalogue, "needy pass", "needy pass reused", 1))
	if !maps.Equal(before, contentOf(t, dir+"/charts")) {
		t.Error("the user's charts were changed")
	}

	save(t, dir, files{
		"charts/lib/templates/_more.tpl": "{{/* an edit of a dependency */}}",
		"charts/web/ci/good-values.yaml": "",
	})
	command(t, dir, args...).run().ran("broken error, lib skipped, needy pass reused, web--bad blocked")
	succeeds(t, dir, "verify", "results").exits(0, "needy", "web--bad")

	report := func(as string, words ...string) string {
		text := succeeds(t, dir, "report", "results", "--as", as).exits(0, words...).stdout
		if strings.Contains(text, "\x1b") ||
			(as != "text" && strings.Contains(strings.ReplaceAll(text, `\<`, ""), "<script>")) {
			t.Errorf("%s lets a chart's text be more than text:\n%s", as, text)
		}
		return text
	}

	report("text", "4 runs", "missing-secret")
	report("markdown", "**web--bad**: blocked", `\[x\]`)
	report("html", "missing-secret", "&lt;script&gt;", "Timeline")
	report("sarif", `"uri": "charts/web/templates/all.yaml"`, `"startLine"`, `"executionSuccessful": false`)
	var junit struct {
		Suites []struct {
			Failures int `xml:"failures,attr"`
			Errors   int `xml:"errors,attr"`
		} `xml:"testsuite"`
	}

	must(t, xml.Unmarshal([]byte(report("junit")), &junit))
	if fmt.Sprint(junit.Suites) != "[{0 1} {0 0} {0 0} {1 0}]" {
		t.Errorf("JUnit's failures and errors are %v", junit.Suites)
	}

	edit(t, dir+"/results/web--bad/receipt.yaml", "\n  result: blocked", "\n  result: pass")
	command(t, dir, "verify", "results").run().exits(1, "web--bad", "spec.result")
}

func TestLong_ShardsMergeIntoTheWhole(t *testing.T) {
	t.Parallel()
	dir := write(t, catalogue())
	ref := serveRegistry(t, func() bool { return false })
	for i, shard := range []string{"1/3", "3", "3/3"} {
		p := command(t, dir, "suite", "--shard", shard, "--phases", "install", "--out", fmt.Sprint("results/", i),
			"--push", ref)
		p.Env = append(p.Env, "JOB_COMPLETION_INDEX=1")
		p.run()
		if i == 1 {
			command(t, dir, "report", "results").run().refused("shard 3/3 is missing")
		}
	}

	succeeds(t, dir, "report", "results", "--as", "json").ran(wholeCatalogue)
	succeeds(t, dir, "report", ref, "--as", "json").ran(wholeCatalogue)
	save(t, dir, files{"charts/needy/templates/b.yaml": configMap("c", "a: b")})
	command(t, dir, "suite", "--shard", "2/3", "--phases", "install", "--out", "results/1").run()
	command(t, dir, "report", "results").run().refused("different charts")
	edit(t, dir+"/results/0/shard-1-of-3.yaml", "shards: 3", "")
	command(t, dir, "report", "results/0").run().refused("damaged")
	command(t, dir, "suite", "--shard", "0/3").run().refused("from 1 to N")
}

func TestLong_SuiteOfAChange(t *testing.T) {
	t.Parallel()
	content := catalogue()
	delete(content, "charts/web/ci/good-values.yaml")
	dir := repositoryOf(t, content)
	since := func(change files) result {
		save(t, dir, change)
		return command(t, dir, "suite", "--changed-since", "HEAD", "--phases", "install", "-o", "json").withGit().run()
	}
	since(files{"README.md": "harmless"}).exits(0).ran("")
	since(files{"facts.yaml": "apiVersion: rehearse/v1\nkind: Facts\n"}).exits(2).
		ran("broken error, lib skipped, needy blocked, web--bad pass")
	since(files{
		"facts.yaml":                     content["facts.yaml"],
		"charts/lib/templates/_more.tpl": "{{/* harmless */}}",
		"charts/needy/templates/a.yaml": strings.ReplaceAll(content["charts/needy/templates/a.yaml"], "app: web",
			"app: other"),
	}).exits(1).ran("lib skipped, needy blocked, web--bad pass")
}

func TestLong_IndexedJobPassesARehearsal(t *testing.T) {
	t.Parallel()
	rehearse(t, chartOf(t, contentOf(t, "../../deploy/ci")["indexed-job.yaml"]), "chart", "--legs", "apply",
		"--phases", "install").is(finding.Pass)
}
