package e2e

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const appChart = "apiVersion: v2\nname: app\nversion: 1.0.0\n"

// change runs a suite on what is saved over a repository.
func change(t *testing.T, before, after files, args ...string) result {
	t.Helper()
	dir := repositoryOf(t, before)
	save(t, dir, after)
	return command(t, dir, append([]string{"suite", ".", "--changed-since", "HEAD"}, args...)...).withGit().run()
}

func TestLong_WhatIsNewIsNotTakenForOld(t *testing.T) {
	t.Parallel()
	const template = "app/templates/a.yaml"
	random := func(key string) string { return key + ": {{ randAlphaNum 20 | quote }}" }
	needy := files{
		"app/Chart.yaml": appChart,
		template: join(
			secret("there", "k: v"),
			deployment("web", mountsSecret(`{{ .Values.secret | default "there" }}`)...),
		),
	}
	once := []string{"--legs", "apply", "--phases", "install"}

	change(t, needy, files{"app/README.md": "harmless"}, append(once, "--exec", "exit 1")...).exits(1, "exec-fails")
	change(t, needy, files{"app/ci/new-values.yaml": "secret: absent"}, once...).exits(1, "missing-secret")
	one := files{"app/Chart.yaml": appChart, template: secret("s", random("a"))}
	two := files{"app/Chart.yaml": appChart, template: secret("s", random("a")+", "+random("b"))}
	change(t, one, two, "--legs", "apply").exits(1, "data.b")
	change(t, two, one, "--legs", "apply").exits(0)
}

func TestLong_AnOldFaultHidesNoNewOne(t *testing.T) {
	t.Parallel()
	web := deployment("web", mountsSecret("absent")...)
	old := files{"app/Chart.yaml": appChart, "app/templates/a.yaml": join(widget("unknown"), web)}
	change(t, old, files{"app/templates/b.yaml": configMap("harmless", "a: b")}).exits(0)
	r := change(t, old,
		files{"app/templates/a.yaml": join(widget("unknown"), strings.ReplaceAll(web, "app: web", "app: other"))},
		"--phases", "install")
	r.exits(1, "immutable-field (upgrade: helm, apply, oci")
}

func TestLong_AMovedChartIsUpgradedAndANewOneSaysThatItIsNot(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{"old/Chart.yaml": appChart, "old/templates/a.yaml": deployment("web")})
	must(t, os.Rename(filepath.Join(dir, "old"), filepath.Join(dir, "moved")))
	save(t, dir, files{
		"moved/templates/a.yaml": strings.ReplaceAll(deployment("web"), "app: web", "app: other"),
		"fresh/Chart.yaml":       strings.Replace(appChart, "app", "fresh", 1),
		"fresh/templates/a.yaml": configMap("c", "a: b"),
		".rehearse.yaml":         "charts: {frsh: {namespace: shop}}",
	})
	r := command(t, dir, "suite", ".", "--changed-since", "HEAD", "--legs", "apply", "--phases", "install").withGit().
		run()
	contains(t, r.exits(1, "immutable-field", "no upgrade: it is new").stderr, "is named frsh")
}

func TestLong_AnOutdatedDependencyIsBuiltAnew(t *testing.T) {
	t.Parallel()
	needs(t, "helm")
	dir := write(t,
		files{"sub/Chart.yaml": strings.Replace(appChart, "app", "sub", 1), "sub/templates/a.yaml": deployment("web"),
			"app/Chart.yaml": appChart + "dependencies: [{name: sub, version: 1.0.0, repository: 'file://../sub'}]\n"},
	)
	build := exec.Command("helm", "dependency", "build", "app")
	build.Dir = dir
	build.Env = []string{"HOME=" + t.TempDir()}
	must(t, build.Run())
	shard := func(part string) result {
		return command(t, dir, "suite", "app", "--legs", "apply", "--phases", "install", "--out", "out",
			"--shard", part).run()
	}
	shard("2/2").exits(0)
	save(t, dir, files{"sub/templates/a.yaml": deployment("web", mountsSecret("absent")...)})
	shard("1/2").exits(1, "missing-secret")
	command(t, dir, "report", "out").run().refused("different charts")
	shard("2/2").exits(0)
	succeeds(t, dir, "report", "out", "--as", "sarif").exits(0, `"uri": "sub/templates/a.yaml"`)
	succeeds(t, dir, "verify", "out").exits(0, "VERIFIED")
}

func TestLong_ResultsOutliveAFailedPush(t *testing.T) {
	t.Parallel()
	gone := httptest.NewServer(http.NotFoundHandler())
	defer gone.Close()
	r := command(t, chartOf(t, deployment("web", mountsSecret("absent")...)), "suite", "chart", "--legs", "apply",
		"--phases", "install", "--push", "oci://"+gone.Listener.Addr().String()+"/results").run()
	contains(t, r.exits(2).stdout, "missing-secret")
}

func TestLong_ACommandThatHangsIsBlocked(t *testing.T) {
	t.Parallel()
	command(t, chartOf(t, configMap("c", "a: b")), "chart", "chart", "--legs", "apply", "--phases", "install",
		"--exec", "/bin/sleep 600", "--timeout", "30s").run().
		exits(1, "exec-fails", "had not ended")
}
