package fluxrepo_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
)

type files map[string]string

func write(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()

	for name, text := range content {
		path := filepath.Join(dir, name)
		if err := errors.Join(
			os.MkdirAll(filepath.Dir(path), 0o755),
			os.WriteFile(path, []byte(text), 0o644),
		); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func kustomization(name, path string, more ...string) string {
	const format = `---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %s, namespace: flux-system}
spec: {interval: 1m, prune: true, path: '%s', %s}
`
	if !strings.Contains(fmt.Sprint(more), "sourceRef") {
		more = append(more, "sourceRef: {kind: GitRepository, name: flux-system}")
	}
	return fmt.Sprintf(format, name, path, strings.Join(more, ", "))
}

func source(name string) string {
	return "---\napiVersion: source.toolkit.fluxcd.io/v1\nkind: GitRepository\n" +
		"metadata: {name: " + name + ", namespace: flux-system}\nspec: {interval: 1m, url: 'https://git.example/a'}\n"
}

func bootstrap(path string) string { return source("flux-system") + kustomization("flux-system", path) }

const (
	release     = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: web}\n"
	application = "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\n"
	configMap   = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: default}}"
)

func TestEntries(t *testing.T) {
	apps := kustomization("apps", "./apps")

	for name, c := range map[string]struct {
		files files
		given []string
		// want has "name dir top" of each entry.
		want []string
	}{
		"two bootstraps, and an app that is switched off": {files: files{
			"clusters/a/flux-system/gotk-sync.yaml": bootstrap("./clusters/a"),
			"clusters/b/flux-system/gotk-sync.yaml": bootstrap("clusters/b/"),
			"archive/old/ks.yaml":                   kustomization("old", "./old"),
		}, want: []string{"a clusters/a .", "b clusters/b ."}},

		"one of them by its folder": {files: files{
			"clusters/a/flux-system/gotk-sync.yaml": bootstrap("./clusters/a"),
			"clusters/b/flux-system/gotk-sync.yaml": bootstrap("./clusters/b"),
		}, given: []string{"clusters/b"}, want: []string{"b clusters/b ."}},

		"a bootstrap of the whole repository": {files: files{
			"flux-system/gotk-sync.yaml": bootstrap("./"),
			"team/sync.yaml":             source("team") + kustomization("team", "./", "sourceRef: {kind: GitRepository, name: team}"),
		}, want: []string{"in-cluster . ."}},

		"no bootstrap in the repository": {files: files{
			"clusters/a/apps.yaml":       apps,
			"clusters/b/one/apps.yaml":   apps,
			"clusters/b/other/more.yaml": kustomization("more", "./more"),
			"apps/shop/ks.yaml":          kustomization("shop", "./apps/shop/app"),
		}, want: []string{"a clusters/a .", "b clusters/b ."}},

		"overlays of one base": {files: files{
			"base/kustomization.yaml":      "resources: [apps.yaml]",
			"base/apps.yaml":               apps,
			"env/a/kustomization.yaml":     "resources: [../../base]",
			"env/b/kustomization.yaml":     "resources: [../../base]",
			"unrelated/kustomization.yaml": "resources: []",
		}, want: []string{"a env/a .", "b env/b ."}},

		"only a part of the repository is published": {files: files{
			"deploy/flux/cluster/apps.yaml": apps,
			"deploy/apps/all.yaml":          configMap,
		}, want: []string{"cluster deploy/flux/cluster deploy"}},

		"the Flux Operator": {files: files{
			"clusters/a/instance.yaml": "{apiVersion: fluxcd.controlplane.io/v1, kind: FluxInstance, " +
				"metadata: {name: flux}, spec: {sync: {kind: GitRepository, path: clusters/a}}}",
		}, want: []string{"a clusters/a ."}},

		"HelmReleases alone": {
			files: files{"a/release.yaml": release, "b/release.yaml": release},
			want:  []string{"in-cluster . ."},
		},
		"HelmReleases beside Argo CD": {files: files{"a/release.yaml": release, "apps/app.yaml": application}},
		"a chart's template":          {files: files{"chart/Chart.yaml": "", "chart/templates/ks.yaml": apps}},
	} {
		t.Run(name, func(t *testing.T) {
			search := fluxrepo.Search{
				Root:         write(t, c.files),
				InRepository: true,
				Files:        slices.Sorted(maps.Keys(c.files)),
				Given:        c.given,
				Excludes:     func(string) bool { return false },
			}

			var got []string
			for _, entry := range search.Find().Entries {
				got = append(got, entry.Name+" "+entry.Dir+" "+entry.Top)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("want %q, got %q", c.want, got)
			}
		})
	}
}

const bootstrapFile = "cluster/flux-system/gotk-sync.yaml"

// faultsOf plans a folder outside any repository, which has one cluster.
func faultsOf(t *testing.T, content files) (found []finding.Finding) {
	t.Helper()
	if _, isGiven := content[bootstrapFile]; !isGiven {
		content[bootstrapFile] = bootstrap("./cluster")
	}

	revision := &fluxrepo.Revision{
		Fetcher:  fetch.NewFetcher(t.Context(), fetch.Options{Offline: true}, t.TempDir()),
		Secrets:  redact.New(),
		Scratch:  t.TempDir(),
		Excludes: func(string) bool { return false },
	}
	if err := revision.Search(t.Context(), []string{filepath.Join(write(t, content), "cluster")}); err != nil {
		t.Fatal(err)
	}

	plan, err := revision.Plan(t.Context(), revision.Entries[0], fluxrepo.Cluster{KubeVersion: "v1.37.0"})
	if err != nil {
		t.Fatal(err)
	}

	for _, u := range plan.Units {
		found = append(found, u.Faults...)
	}
	return found
}

func TestMissingSource(t *testing.T) {
	apps := kustomization("apps", "./apps", "sourceRef: {kind: GitRepository, name: team}")

	absent := faultsOf(t, files{"cluster/apps.yaml": apps, "apps/all.yaml": configMap})
	ruletest.Fires(t, rules.MissingSource, absent, "GitRepository flux-system/team")

	// It comes with a Kustomization that is rendered later.
	late := faultsOf(t, files{
		"cluster/apps.yaml": apps + kustomization("sources", "./sources"),
		"sources/team.yaml": source("team"),
		"apps/all.yaml":     configMap,
	})
	ruletest.Quiet(t, rules.MissingSource, late)
}

func TestFolderWithoutBootstrapSkipsNoObject(t *testing.T) {
	beside := func(text string) []finding.Finding {
		return faultsOf(t, files{
			bootstrapFile:        "",
			"cluster/apps.yaml":  kustomization("apps", "./apps"),
			"cluster/other.yaml": text,
			"apps/all.yaml":      configMap,
		})
	}

	for _, damaged := range []string{
		"apiVersion: v1\nkind: Namespace\nmetadata:\n\tname: a",
		"apiVersion: v1\nmetadata: {name: a}",
	} {
		ruletest.Fires(t, rules.RenderFails, beside(damaged), "The folder ", "other.yaml")
	}
	ruletest.Quiet(t, rules.RenderFails, beside("{apiVersion: kind.x-k8s.io/v1alpha4, kind: Cluster}"))
}

func TestNotDecrypted(t *testing.T) {
	encrypted, err := os.ReadFile("../../../examples/flux/apps/base/login.yaml")
	if err != nil {
		t.Fatal(err)
	}
	ruletest.Fires(
		t,
		rules.NotDecrypted,
		faultsOf(t, files{"cluster/login.yaml": string(encrypted)}),
		"Secret shop/login",
	)

	// The bootstrap patches its own Kustomization, as Flux's guide has it.
	patched := faultsOf(t, files{
		"cluster/login.yaml": string(encrypted),
		"cluster/flux-system/kustomization.yaml": "resources: [gotk-sync.yaml]\npatches:\n" +
			"- {target: {kind: Kustomization}, patch: '- {op: add, path: /spec/decryption, value: {provider: sops}}'}",
	})
	ruletest.Quiet(t, rules.NotDecrypted, patched)
}

func TestEncryptedCustomResourceMayBeMeantSo(t *testing.T) {
	encrypted, err := os.ReadFile("../../../examples/flux/apps/base/login.yaml")
	if err != nil {
		t.Fatal(err)
	}

	custom := strings.Replace(string(encrypted), "apiVersion: v1", "apiVersion: example.com/v1", 1)
	found := ruletest.Fires(
		t,
		rules.NotDecrypted,
		faultsOf(t, files{"cluster/login.yaml": custom}),
		"gets the ciphertext",
	)
	ruletest.Weighs(t, found, finding.Watch)
}

func TestFlagsOfTheControllers(t *testing.T) {
	under := func(instance string) []finding.Finding {
		tenant := kustomization("apps", "./apps", "sourceRef: {kind: GitRepository, name: team, namespace: team}",
			"postBuild: {substitute: {a: b}}")

		return faultsOf(t, files{
			"cluster/flux.yaml": "apiVersion: fluxcd.controlplane.io/v1\nkind: FluxInstance\n" +
				"metadata: {name: flux, namespace: flux-system}\nspec: " + instance,
			"cluster/apps.yaml":       tenant + strings.Replace(source("team"), "flux-system", "team", 1),
			"apps/kustomization.yaml": "resources: ['https://git.example/base.yaml']",
		})
	}
	patching := func(controller, flag string) string {
		return fmt.Sprintf(
			"{kustomize: {patches: [{target: {name: '%s'}, patch: '- {op: add, value: %s}'}]}}",
			controller,
			flag,
		)
	}

	locked := under("{cluster: {multitenant: true}}")
	ruletest.Fires(t, rules.MissingSource, locked, "--no-cross-namespace-refs")
	ruletest.Fires(t, rules.RenderFails, locked, "--no-remote-bases")

	ruletest.Quiet(t, rules.MissingSource, under("{}"))
	ruletest.Quiet(t, rules.MissingSource, under(patching("helm-controller", "--no-cross-namespace-refs")))
	ruletest.Quiet(t, rules.MissingSource, under(patching("kustomize-controller", "--no-cross-namespace-refs=false")))

	lenient := under(patching("(helm|kustomize)-controller", "--feature-gates=StrictPostBuildSubstitutions=false"))
	if !strings.Contains(fmt.Sprint(lenient), "has the feature gate StrictPostBuildSubstitutions=false") {
		t.Errorf("the gate is not named: %v", lenient)
	}
}

func TestWhatIsNotSupportedIsNamed(t *testing.T) {
	for words, spec := range map[string]string{
		"it is suspended":  "suspend: true",
		"spec.kubeConfig":  "kubeConfig: {secretRef: {name: other}}",
		"ExternalArtifact": "sourceRef: {kind: ExternalArtifact, name: made}",
		"readyExpr":        "dependsOn: [{name: flux-system, readyExpr: 'true'}]",
	} {
		found := faultsOf(
			t,
			files{"cluster/apps.yaml": kustomization("apps", "./apps", spec), "apps/all.yaml": configMap},
		)
		ruletest.Weighs(t, ruletest.Fires(t, rules.NotRehearsed, found, words), finding.Watch)
	}

	remote := faultsOf(t, files{
		"cluster/apps.yaml":       kustomization("apps", "./apps"),
		"apps/kustomization.yaml": "resources: ['https://git.example/base.yaml']",
	})
	ruletest.Fires(t, rules.NotRehearsed, remote, "https://git.example/base.yaml", "--offline")
}
