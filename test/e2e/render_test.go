package e2e

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
)

// succeeds runs any command, and requires exit code 0.
func succeeds(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return command(t, dir, args...).run().exits(0)
}

// exits requires the exit code, and output that holds the words.
func (r result) exits(code int, words ...string) result {
	r.t.Helper()
	if r.code != code {
		r.t.Fatalf("exit code %d, want %d:\n%s%s", r.code, code, r.stdout, r.stderr)
	}
	contains(r.t, r.stdout+r.stderr, words...)
	return r
}

// contentOf reads every file under a folder.
func contentOf(t *testing.T, dir string) files {
	t.Helper()
	content := files{}
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		content[name] = string(data)
		return err
	}))
	return content
}

// edit replaces text that must be in the file.
func edit(t *testing.T, file, old, replacement string) {
	t.Helper()
	data, err := os.ReadFile(file)
	must(t, err)
	contains(t, string(data), old)
	must(t, os.WriteFile(file, []byte(strings.Replace(string(data), old, replacement, 1)), 0o600))
}

// shop is a chart with a value, an optional object and a Secret.
func shop(t *testing.T) string {
	t.Helper()
	return chartOf(t,
		deployment("web", mountsSecret("db")...),
		configMap("settings", `colour: {{ .Values.colour | default "red" }}`),
		secret("db", `password: {{ .Values.password | default "canary-password" }}`),
		"{{ if not .Values.lean }}\n"+configMap("extra", "a: b")+"\n{{ end }}",
	)
}

func TestRender(t *testing.T) {
	t.Parallel()
	dir := shop(t)
	succeeds(t, dir, "render", "chart", "--out", "one")
	succeeds(t, dir, "render", "chart", "--out", "two")
	one := contentOf(t, dir+"/one")
	if !maps.Equal(one, contentOf(t, dir+"/two")) {
		t.Error("the same input gave other bytes")
	}

	for name, text := range one {
		info, err := os.Stat(filepath.Join(dir, "one", name))
		must(t, err)
		if strings.Contains(text, "canary-password") &&
			(!strings.HasPrefix(name, "secrets/") || info.Mode().Perm() != 0o600) {
			t.Errorf("%s, of mode %s, holds the password", name, info.Mode())
		}
	}

	contains(t, one["secrets/.gitignore"], "*")

	save(t, dir, files{"one/NOTES.md": "mine", "one/manifests/README.md": "mine"})
	succeeds(t, dir, "render", "chart", "--out", "one", "--set", "lean=true")
	names := strings.Join(slices.Sorted(maps.Keys(contentOf(t, dir+"/one"))), " ")
	contains(t, names, "NOTES.md", "manifests/README.md", "settings")
	if strings.Contains(names, "extra") {
		t.Errorf("a stale file is left: %s", names)
	}
}

func TestRenderReportsWhatCannotBeReproduced(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, secret("db", "password: {{ randAlphaNum 20 | quote }}"))
	succeeds(t, dir, "render", "chart", "--out", "out").exits(0, "Secret default/db", "password", "randAlphaNum")
}

func TestLong_CanonicalizedRenderStaysInSync(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, document("v1", "LimitRange", "none", "spec: {limits: []}"), deployment("web"))
	succeeds(t, dir, "render", "chart", "-n", "plain", "--out", "plain")
	succeeds(t, dir, "render", "chart", "-n", "canon", "--out", "canon", "--canonicalize").
		exits(0, "LimitRange canon/none", "spec.limits")
	save(t, dir, files{
		"sources.yaml": "sources: [{repoURL: " + platformURL + ", use: .}]",
		"apps.yaml": join(
			application("plain", 0, "path: plain", "path: plain/manifests"),
			application("canon", 0, "path: canon", "path: canon/manifests"),
		),
	})
	walk(t, dir, "apps.yaml").rows("canon 0 Synced Healthy pass", "plain 0 OutOfSync Healthy watch")
}

func TestPackage(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"pkg/app/templates/all.yaml": deployment("web", mountsSecret("{{ .Values.secret }}")...),
		"pkg/prod.yaml":              "secret: there",
		"pkg/facts.yaml": "apiVersion: rehearse/v1\nkind: Facts\n" +
			"secrets: [{namespace: shop, name: there, keys: [k]}]\n",
		"pkg/package.yaml": "apiVersion: rehearse/v1\nkind: Package\nname: shop\nchart:\n  ref: app\n" +
			"bases: [{name: prod, namespace: shop, values: [prod.yaml], facts: [facts.yaml]}, {name: dev}]\n",
	})

	unpinned := command(t, dir, "render", "pkg", "--base", "prod", "--out", "out").run().exits(2, "does not pin")
	edit(t, dir+"/pkg/package.yaml", "ref: app",
		"ref: app\n  "+regexp.MustCompile(`sha256: \w+`).FindString(unpinned.stderr))
	command(t, dir, "chart", "pkg", "--base", "prd").run().refused(`no base "prd"`, "prod")
	r := rehearse(t, dir, "pkg", "--base", "prod", "--legs", "helm,apply", "--phases", "install").is(finding.Pass)
	if p := r.Inputs.Package; p == nil || p.Name != "shop" || p.Base != "prod" {
		t.Errorf("the receipt records the package %+v", p)
	}

	succeeds(t, dir, "render", "pkg", "--base", "prod", "--out", "out")
	contains(t, contentOf(t, dir+"/out")["index.yaml"], "requires:", "name: there")
	save(t, dir, files{"pkg/app/templates/more.yaml": configMap("more", "a: b")})
	command(t, dir, "chart", "pkg", "--base", "prod").run().refused("pins its chart")
}

func TestInstallerPackage(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"pkg/installer.yaml": `apiVersion: installer.confighub.com/v1alpha1
kind: Package
metadata: {name: shop, version: 1.0.0}
spec:
  bases:
  - name: default
    path: bases/default
    externalRequires: [{kind: ClusterFeature, name: Namespace shop}, ` +
			`{kind: ClusterFeature, name: Secret shop/db key password}]
  inputs: [{name: size, type: int, default: 1000000}]
  components: [{name: more, path: components/more}]
  collector: {command: /bin/sh, args: [-c, "> ran"]}
`,
		"pkg/bases/default/kustomization.yaml": "resources: [web.yaml]",
		"pkg/bases/default/web.yaml":           deployment("web, namespace: shop", mountsSecret("db")...),
		"pkg/components/more/kustomization.yaml": "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\n" +
			"resources: [more.yaml]",
		"pkg/components/more/more.yaml": configMap("more, namespace: shop", "a: b"),
	})

	r := rehearse(t, dir, "pkg", "--component", "more", "--phases", "install").is(finding.Pass)
	if len(r.Legs) != 2 {
		t.Errorf("want the legs apply and oci, got %+v", r.Legs)
	}

	succeeds(t, dir, "render", "pkg", "--component", "more", "--out", "out").exits(0, "2 objects")
	if ran, _ := filepath.Glob(dir + "/*/ran"); len(ran) > 0 {
		t.Error("the collector ran")
	}

	command(t, dir, "chart", "pkg", "--legs", "helm").run().refused("--chart")
	edit(t, dir+"/pkg/installer.yaml", "  collector:",
		"  transformers: [{invocations: [{name: set-image}]}]\n  collector:")
	command(t, dir, "chart", "pkg").run().refused("transformer function set-image")
}
