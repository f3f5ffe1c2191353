package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/receipt"
)

// sourced is an Application with that source, less its repoURL.
func sourced(name, source string, edits ...string) string {
	return application(name, 0, append(edits, "path: "+name+"}", source+"}")...)
}

// monorepo has a shared chart with value files outside it and inside, overlays of one base, and a plain folder.
func monorepo() files {
	return files{
		"README.md":             "about",
		"charts/app/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n",
		"charts/app/templates/all.yaml": join(
			configMap("c", "size: {{ .Values.size | quote }}"),
			secret("s", "password: {{ .Values.password | default \"x\" }}"),
		),
		"charts/app/values-inside.yaml": "size: 3",
		"service-values/one.yaml":       "size: 1\npassword: first-canary",
		"service-values/two.yaml":       "size: 2",
		"base/kustomization.yaml":       "resources: [c.yaml]",
		"base/c.yaml":                   configMap("c", "a: b"),
		"dev/kustomization.yaml":        "resources: [../base]\nconfigMapGenerator: [{name: e, envs: [dev.env]}]",
		"dev/dev.env":                   "A=1",
		"prod/kustomization.yaml":       "resources: [../base]",
		"plain/c.yaml":                  configMap("c", "a: b"),
		"apps/all.yaml": join(
			application("dev", 0),
			application("prod", 0),
			application("plain", 0),
			sourced("one", "path: charts/app, helm: {valueFiles: [../../service-values/one.yaml]}"),
			sourced("two",
				"path: charts/app, helm: {valueFiles: [../../service-values/two.yaml, "+
					"../../service-values/maybe.yaml], ignoreMissingValueFiles: true}",
			),
			sourced("inside", "path: charts/app, helm: {valueFiles: [values-inside.yaml]}"),
		),
	}
}

// cached runs a command with git, and with a cache that the runs in one folder share.
func cached(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return command(t, dir, append(args, "--offline", "--cache-dir", filepath.Join(dir, ".git", "cache"))...).withGit().
		run()
}

// affects requires exactly those Applications to be affected.
func (r result) affects(want ...string) (outcome receipt.Affected) {
	r.t.Helper()
	r.decode(&outcome)
	var got []string
	for _, a := range outcome.Applications {
		if a.Affected {
			got = append(got, a.Name)
		}
	}

	if !slices.Equal(got, want) {
		r.t.Errorf("want %v affected, got %v:\n%s", want, got, r.stdout)
	}
	return outcome
}

func lastCommit(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return cached(t, dir, append([]string{"affected", "--base", "HEAD~1", "--head", "HEAD", "-o", "json"}, args...)...)
}

func TestAffected(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	commit(t, dir, files{"README.md": "other"})
	if cold := lastCommit(t, dir).exits(0).affects(); cold.Rendered != 6 {
		t.Errorf("a cold run rendered %d", cold.Rendered)
	}

	for _, step := range []struct {
		file, text string
		want       []string
	}{
		{"README.md", "again", nil},
		{"service-values/two.yaml", "size: 20", []string{"two"}},
		{"service-values/maybe.yaml", "size: 21", []string{"two"}},
		{"charts/app/values-inside.yaml", "size: 30", []string{"inside"}},
		{"charts/app/templates/more.yaml", configMap("more", "a: b"), []string{"inside", "one", "two"}},
		{"charts/app/.argocd-source-one.yaml", "helm: {releaseName: other}", []string{"one"}},
		{"base/c.yaml", configMap("c", "a: c"), []string{"dev", "prod"}},
		{"base/unused.yaml", configMap("unused", "a: c"), nil},
		{"dev/dev.env", "A=2", []string{"dev"}},
		{"plain/größe.yml", configMap("d", "a: b"), []string{"plain"}},
		{"plain/notes.txt", "no manifest", nil},
	} {
		commit(t, dir, files{step.file: step.text})
		r := lastCommit(t, dir).exits(0)
		if outcome := r.affects(step.want...); outcome.Rendered != len(step.want) {
			t.Errorf("%s: %d were rendered, want %d", step.file, outcome.Rendered, len(step.want))
		} else if step.want != nil {
			contains(t, r.stdout, step.file+" changed")
		}
	}

	save(t, dir, files{
		"service-values/one.yaml": "size: 10\npassword: second-canary",
		"apps/new.yaml":           sourced("new", "path: plain"),
	})
	edit(t, dir+"/apps/all.yaml", application("prod", 0), "")
	status := runGit(t, dir, "status", "--porcelain")
	for _, format := range []string{"text", "markdown", "json"} {
		r := cached(t, dir, "affected", "apps", "--base", "HEAD", "--diff", "-o", format).
			exits(0, "data.size", "10", "data.password", "it is added", "it is removed")
		if strings.Contains(r.stdout, "canary") || strings.Contains(r.stdout, "Y2FuYXJ5") {
			t.Errorf("%s shows a password:\n%s", format, r.stdout)
		}
	}

	if runGit(t, dir, "status", "--porcelain") != status {
		t.Error("the repository was changed")
	}
}

func TestAffectedByWhatCannotBeKnown(t *testing.T) {
	t.Parallel()
	content := monorepo()
	content["apps/all.yaml"] = join(application("plain", 0), sourced("plugin", "path: plain, plugin: {name: mine}"),
		sourced("revision", "path: charts/app, helm: {parameters: [{name: size, value: $ARGOCD_APP_REVISION_SHORT}]}"),
		application("remote", 0, platformURL, "https://git.example/other.git"), application("overlay", 0),
		sourced("pinned", "chart: app, targetRevision: 1.2.3", platformURL, "https://charts.example"))
	for name, ignored := range map[string]string{"vendored": "# charts\nown-*.tgz", "hidden": "charts/"} {
		maps.Copy(content, files{
			name + "/.helmignore":           ignored,
			name + "/charts/sub/Chart.yaml": "apiVersion: v2\nname: sub\nversion: 1.0.0",
			"apps/" + name + ".yaml":        application(name, 0),
			name + "/Chart.yaml": "apiVersion: v2\nname: app\nversion: 1.0.0\n" +
				"dependencies: [{name: sub, version: 1.x, repository: 'https://charts.example'}]",
		})
	}

	content["overlay/kustomization.yaml"] = "resources: ['https://git.example/other.git//base?ref=main']"
	dir := repositoryOf(t, content)
	commit(t, dir, files{"README.md": "other"})
	lastCommit(t, dir).exits(0, "config management plugin mine", "ARGOCD_APP_REVISION", "not pinned").
		affects("hidden", "overlay", "plugin", "remote", "revision")
}

func TestAffectedThroughParentsGeneratorsAndCRDs(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"root.yaml":                 sourced("root", "path: parent", "namespace: root", "namespace: argocd"),
		"parent/templates/all.yaml": join(application("child", 0), application("asks", 0)),
		"child/c.yaml":              configMap("c", "a: b"),
		"asks/templates/all.yaml":   configMap("c", `has: "{{ .Capabilities.APIVersions.Has "example.com/v1" }}"`),
		"teams/red/c.yaml":          configMap("c", "a: b"),
		"set.yaml": document("argoproj.io/v1alpha1", "ApplicationSet", "teams", "spec:",
			"  generators: [{git: {repoURL: "+platformURL+", revision: HEAD, directories: [{path: teams/*}]}}]",
			"  template:",
			"    metadata: {name: '{{path.basename}}'}",
			"    spec: {project: default, source: {repoURL: "+platformURL+", path: '{{path}}'}, "+
				"destination: {name: in-cluster, namespace: teams}}",
		),
	})

	commit(t, dir, files{"child/c.yaml": configMap("c", "a: c"), "teams/blue/c.yaml": configMap("d", "a: b")})
	lastCommit(t, dir).exits(0).affects("blue", "child")
	commit(t, dir, files{"child/other.yaml": crd("example.org", "Gadget")})
	lastCommit(t, dir).exits(0).affects("child")
	commit(t, dir, files{"child/crd.yaml": crd("example.com", "Widget")})
	lastCommit(t, dir).exits(0, "API versions changed").affects("asks", "child")
}

func TestAffectedSaysWhenCRDsDoNotSettle(t *testing.T) {
	t.Parallel()
	const unlessServed = `{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}`
	dir := repositoryOf(t, files{
		"app.yaml":               application("app", 0),
		"app/templates/c.yaml":   configMap("c", "a: b"),
		"app/templates/crd.yaml": unlessServed + "\n" + crd("example.com", "Widget") + "\n{{ end }}",
	})

	commit(t, dir, files{"app/templates/c.yaml": configMap("c", "a: c")})
	lastCommit(t, dir).exits(0, "still changed each other").affects("app")
}

func TestAffectedSaysWhyItCannotTell(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	commit(t, dir, files{"base/c.yaml": ""})
	lastCommit(t, dir).exits(1, "does not render", "c.yaml").affects("dev", "prod")
	commit(t, dir, files{"README.md": "other"})
	lastCommit(t, dir).exits(0, "does not render").affects("dev", "prod")
	cached(t, dir, "affected", "--base", "nowhere").refused("no revision nowhere")
	cached(t, dir, "affected", "app", "--base", "HEAD").refused("app does not exist")
	shallow := t.TempDir()
	runGit(t, shallow, "clone", "-q", "--depth=1", "file://"+dir, ".")
	lastCommit(t, shallow).refused("shallow clone", "HEAD~1")
}

func TestDamagedCacheEntryIsAMiss(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	commit(t, dir, nil)
	lastCommit(t, dir).exits(0)
	renders := filepath.Join(dir, ".git", "cache", "renders")
	if info, err := os.Stat(renders); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the cache is not private: %v %v", info, err)
	}

	entries := contentOf(t, renders)
	names := slices.Sorted(maps.Keys(entries))
	save(t, renders, files{names[0]: entries[names[0]][:40], names[1]: entries[names[2]]})
	if outcome := lastCommit(t, dir).exits(0).affects(); outcome.Rendered != 2 {
		t.Errorf("%d were rendered, want the 2 that are damaged", outcome.Rendered)
	}
}

func TestPaths(t *testing.T) {
	t.Parallel()
	content := monorepo()
	annotated := func(name, source, paths string) string {
		return sourced(name, source, "annotations: {",
			fmt.Sprintf("annotations: {argocd.argoproj.io/manifest-generate-paths: %q, ", paths))
	}
	content["apps/all.yaml"] = "# mine\n" + join(
		annotated("dev", "path: dev", ".;../base"),
		annotated("prod", "path: prod", "."),
		annotated("plain", "path: plain", "/"),
		sourced("two",
			"path: charts/app, helm: {valueFiles: [../../service-values/two.yaml, ../../service-values/maybe.yaml], "+
				"ignoreMissingValueFiles: true}",
		),
	)
	dir := repositoryOf(t, content)
	fits := func(code int, want string) {
		t.Helper()
		var outcome receipt.Paths
		cached(t, dir, "paths", "-o", "json").exits(code).decode(&outcome)
		got := ""
		for _, a := range outcome.Applications {
			got += fmt.Sprintf("%s %s %s\n", a.Name, a.Fit, a.Derived)
		}

		if got != want {
			t.Errorf("want\n%sgot\n%s", want, got)
		}
	}

	const two = ".;/service-values/maybe.yaml;/service-values/two.yaml\n"
	fits(1, "dev fits .;/base\nplain too-wide .\nprod too-narrow .;/base\ntwo missing "+two)
	cached(t, dir, "paths").exits(1, "stale", "base/c.yaml", "Kustomize reads base as a base")
	cached(t, dir, "paths", "--write").exits(0)
	fits(0, "dev fits .;/base\nplain fits .\nprod fits .;/base\ntwo fits "+two)
	contains(t, runGit(t, dir, "diff", "--shortstat"), "3 insertions(+), 3 deletions(-)")
}

func TestAffectedInLayoutsThatHideAnInput(t *testing.T) {
	t.Parallel()
	content := monorepo()
	delete(content, "apps/all.yaml")
	maps.Copy(content, files{
		"argo/base/kustomization.yaml": "resources: [a.yaml]",
		"argo/base/a.yaml":             application("dev", 0),
		"argo/prod/kustomization.yaml": "resources: [../base]\npatches: [{path: patch.yaml}]",
		"argo/prod/patch.yaml": document("argoproj.io/v1alpha1", "Application", "dev, namespace: argocd",
			"spec: {source: {path: prod}}"),
		"team.yaml": sourced("a", "path: charts/app", "namespace: argocd", "namespace: team"),
		"cm.yaml":   "kustomize.buildOptions: ''",
	})

	dir := repositoryOf(t, content)
	for _, step := range []struct {
		change files
		want   []string
	}{
		{
			files{
				"prod/kustomization.yaml": "resources: [../base]\n" +
					"configMapGenerator: [{name: l, files: [logo=logo@2x.png]}]",
				"prod/logo@2x.png": "x",
			},
			[]string{"dev"},
		},
		{files{"dev/dev.env": "A=2"}, nil},
		{files{"charts/app/.argocd-source-team_a.yaml": "helm: {releaseName: other}"}, []string{"a"}},
		{files{"cm.yaml": "kustomize.buildOptions: --enable-managedby-label"}, []string{"a", "dev"}},
	} {
		commit(t, dir, step.change)
		lastCommit(t, dir, "--argocd-cm", "cm.yaml").exits(0).affects(step.want...)
	}

	commit(t, dir,
		files{"prod/kustomization.yaml": "secretGenerator: [{name: s, literals: [a=first-canary, second-canary]}]"})
	if r := lastCommit(t, dir).exits(1, "KEY=VALUE"); strings.Contains(r.stdout, "canary") {
		t.Errorf("an error shows a Secret's value:\n%s", r.stdout)
	}
}
