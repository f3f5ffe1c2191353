package e2e

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// chartOfApplications makes an Application for each of the names in its values.
func chartOfApplications() files {
	return files{
		"fleet/templates/all.yaml": `{{- range required "names are needed" .Values.names }}` + "\n---\n" +
			application("NAME", 0, "NAME", `"{{ . }}"`) + "\n{{- end }}\n",
		"one/all.yaml": configMap("one", "a: b"),
		"two/all.yaml": configMap("two", "a: b"),
	}
}

func TestAChartIsARootWithItsValues(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, chartOfApplications())
	commit(t, dir, files{"environments/prod.yaml": "names: [one]"})
	commit(t, dir, files{"environments/prod.yaml": "names: [one, two]"})

	unguided := lastCommit(t, dir, "--strict").exits(3)
	contains(t, unguided.stdout, "The chart in fleet", "names are needed", "-f values-prod.yaml")

	lastCommit(t, dir, "fleet", "-f", "environments/prod.yaml", "--strict").exits(0).affects("two")
	lastCommit(t, dir, "one", "-f", "environments/prod.yaml").refused("-f gives values to a chart")

	// A values file beside the chart's own needs no flag.
	commit(t, dir, files{"fleet/values-prod.yaml": "names: [one]"})
	commit(t, dir, files{"one/all.yaml": configMap("one", "a: c")})
	lastCommit(t, dir, "--strict").exits(0).affects("one")

	commit(t, dir, files{"fleet/values-prod.yaml": "name: [one]"})
	contains(t, lastCommit(t, dir).exits(1).stdout, "fleet with fleet/values-prod.yaml", "names are needed")
}

func TestLong_WalkOfAChartOutsideAnyRepository(t *testing.T) {
	t.Parallel()
	content := chartOfApplications()
	content["prod.yaml"] = "names: [two]"

	walk(t, platformOf(t, content), "fleet", "-f", "prod.yaml", "--phases", "install").rows("two 0 Synced Healthy pass")
}

func TestOverlaysAreArgoCDsOfTheirOwn(t *testing.T) {
	t.Parallel()
	overlay := func(name string) string {
		const patch = `[{"op": "replace", "path": "/spec/source/path", "value": "shop/%s"}]`
		return fmt.Sprintf(
			"resources: [../../base]\npatches: [{target: {kind: Application}, patch: '"+patch+"'}]",
			name,
		)
	}

	dir := repositoryOf(t, files{
		"argo/base/kustomization.yaml":          "resources: [shop.yaml]",
		"argo/base/shop.yaml":                   application("shop", 0),
		"argo/overlays/dev/kustomization.yaml":  overlay("dev"),
		"argo/overlays/prod/kustomization.yaml": overlay("prod"),
		"shop/dev/all.yaml":                     configMap("shop", "a: b"),
		"shop/prod/all.yaml":                    configMap("shop", "a: b"),
	})

	commit(t, dir, files{"shop/prod/all.yaml": configMap("shop", "a: c")})
	contains(t, cached(t, dir, "affected", "--base", "HEAD~1", "--strict").exits(0).stdout,
		"1 of 2 Applications", "shop (prod)  shop/prod/all.yaml changed")

	// A third is added, and leaves the others as they are.
	commit(t, dir, files{"argo/overlays/test/kustomization.yaml": overlay("dev")})
	contains(t, cached(t, dir, "affected", "--base", "HEAD~1", "--strict").exits(0).stdout,
		"1 of 3 Applications", "shop (test)  it is added")
}

func TestTwoRootsThatStartToConflictAreNoPass(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"teams/a/shop.yaml": application("shop", 0),
		"teams/b/till.yaml": application("till", 0),
		"shop/all.yaml":     configMap("shop", "a: b"),
		"till/all.yaml":     configMap("till", "a: b"),
	})

	commit(t, dir, files{"teams/b/till.yaml": application("till", 0, "name: till", "name: shop")})
	contains(t, lastCommit(t, dir, "--strict").exits(3).stdout, "each have an Application shop, and they differ")
}

func TestAnApplicationThatAnOverlayDropsIsRemoved(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"root.yaml":                       parent("root"),
		"apps/kustomization.yaml":         "resources: [../catalog/shop, ../catalog/till]",
		"catalog/shop/kustomization.yaml": "resources: [app.yaml]",
		"catalog/shop/app.yaml":           application("shop", 0),
		"catalog/till/kustomization.yaml": "resources: [app.yaml]",
		"catalog/till/app.yaml":           application("till", 0),
		"shop/all.yaml":                   configMap("shop", "a: b"),
		"till/all.yaml":                   configMap("till", "a: b"),
	})

	commit(t, dir, files{"apps/kustomization.yaml": "resources: [../catalog/shop]"})
	if outcome := lastCommit(
		t,
		dir,
	).exits(0).
		affects("root", "till"); outcome.Applications[2].Change != receipt.Removed {
		t.Errorf("till is %s", outcome.Applications[2].Change)
	}
}

func TestOneBadApplicationCostsOnlyItsRow(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"apps/shop.yaml":   application("shop", 0),
		"apps/typo.yaml":   application("typo", 0, "project:", "projct:"),
		"apps/remote.yaml": application("remote", 0, platformURL, "https://elsewhere.example/other.git"),
		"apps/lost.yaml":   sourced("lost", "path: shop, targetRevision: "+strings.Repeat("a", 40)),
		"shop/all.yaml":    configMap("shop", "a: b"),
	})
	commit(t, dir, files{"shop/all.yaml": configMap("shop", "a: c")})

	r := lastCommit(t, dir).exits(0)
	outcome := r.affects("remote", "shop")
	contains(t, r.stdout, "projct", "--offline fetches nothing", "has no revision aaaa")
	if outcome.Result != finding.ResultWatch || len(outcome.NotRendered) != 3 {
		t.Errorf("want three apart, and no pass:\n%s", r.stdout)
	}

	lastCommit(t, dir, "--strict").exits(3)
	lastCommit(t, dir, "--strict", "--exclude", "apps/typo.yaml", "--exclude", "remo*", "--exclude", "lost").exits(0)

	w := walkCommand(t, dir, "--offline", "--phases", "install").withGit().run().walked()
	w.rows("lost 0 Unknown Unknown watch", "remote 0 Unknown Unknown watch", "shop 0 Synced Healthy pass")
	w.finding(rules.InvalidApplication, "apps/typo.yaml", "projct")
}

func TestMissingPathsAndRevisions(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{"apps/shop.yaml": application("shop", 0), "shop/all.yaml": configMap("shop", "a: b")})
	runGit(t, dir, "tag", "v1.0.0")

	for _, step := range []struct {
		source, says string
		code         int
	}{
		{"path: shop, targetRevision: v1.0.0", "", 0},
		{"path: shop, targetRevision: '1.*'", "", 0},
		{"path: shop, targetRevision: v1.1.0", "v1.1.0, which this repository does not have", 1},
		{"path: shop, targetRevision: mian", "mian, which this repository does not have", 3},
		{"path: shop, targetRevision: main", "", 0},
		{"path: shpo", "does not exist", 1},
		{"path: sohp", "does not exist", 1},
	} {
		commit(t, dir, files{"apps/shop.yaml": sourced("shop", step.source)})
		contains(t, lastCommit(t, dir, "--strict").exits(step.code).stdout, step.says)
	}
}

func TestGeneratorsTakeTheirElementsFromAFile(t *testing.T) {
	t.Parallel()
	set := func(name, generator, spec string) string {
		return document("argoproj.io/v1alpha1", "ApplicationSet", name+", namespace: argocd", "spec:", "  "+spec,
			"  generators: ["+generator+"]",
			"  template:", "    metadata: {name: '"+name+"-{{NUMBER}}'}",
			"    spec: {project: default, destination: {name: in-cluster, namespace: '{{TEAM}}'},",
			"      source: {repoURL: "+platformURL+", path: shop}}")
	}

	flat := strings.NewReplacer("NUMBER", "number", "TEAM", "values.team")
	dotted := strings.NewReplacer("NUMBER", ".owner.name", "TEAM", ".team")
	dir := repositoryOf(t, files{
		"previews.yaml": flat.Replace(set("pr", "{pullRequest: {github: {owner: a, repo: b}, values: {team: x}}}", "")),
		"teams.yaml":    dotted.Replace(set("team", "{plugin: {configMapRef: {name: teams}}}", "goTemplate: true")),
		"shop/all.yaml": configMap("shop", "a: b"),
		"elements.yaml": "generators:\n- {generator: pullRequest, elements: [{number: 7}, {number: 8}]}\n" +
			"- {applicationSet: team, elements: [{owner: {name: red}, team: red}]}",
	})
	commit(t, dir, files{"shop/all.yaml": configMap("shop", "a: c")})

	contains(t, lastCommit(t, dir, "--strict").exits(3).stdout, "its pullRequest generator", "--elements")
	lastCommit(t, dir, "--strict", "--elements", "elements.yaml").exits(0).affects("pr-7", "pr-8", "team-red")

	save(t, dir, files{"elements.yaml": "generators: [{generator: pullrequest, elements: []}]"})
	lastCommit(t, dir, "--elements", "elements.yaml").refused("elements.yaml", "pullRequest")
}

func TestARepositorysOwnProgramRunsOnlyByFlag(t *testing.T) {
	t.Parallel()
	ran := filepath.Join(t.TempDir(), "ran")
	const function = "config.kubernetes.io/function: 'exec: {path: /bin/sh, args: [run.sh]}'"

	dir := repositoryOf(t, files{
		"apps/shop.yaml": application("shop", 0),
		"argocd-cm.yaml": configMap(
			"argocd-cm",
			"kustomize.buildOptions: --enable-alpha-plugins --enable-exec",
		),
		"shop/kustomization.yaml": "generators: [own.yaml]",
		"shop/own.yaml":           document("example.com/v1", "Own", "own, annotations: {"+function+"}"),
		"shop/run.sh":             "echo >" + ran + "\necho '{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}'",
	})
	commit(t, dir, nil)

	contains(t, lastCommit(t, dir, "--strict", "--argocd-cm", "argocd-cm.yaml").exits(3).stdout, "--allow-exec")
	if userfile.Exists(ran) {
		t.Fatal("the program ran unasked")
	}

	lastCommit(t, dir, "--strict", "--allow-exec").exits(0)
	if !userfile.Exists(ran) {
		t.Error("the program did not run")
	}
}

func TestHelmChartsOfAKustomizationComeLikeAnySource(t *testing.T) {
	t.Parallel()
	const kustomization = "helmCharts: [{name: app, repo: 'https://charts.example', version: 1.0.0, releaseName: shop}]"
	dir := repositoryOf(t, files{
		"apps/shop.yaml":          application("shop", 0),
		"argocd-cm.yaml":          configMap("argocd-cm", "kustomize.buildOptions: --enable-helm"),
		"shop/kustomization.yaml": kustomization,
	})
	commit(t, dir, nil)
	contains(
		t,
		lastCommit(t, dir, "--strict").exits(3).stdout,
		"the chart app in https://charts.example at 1.0.0 is not",
	)

	local := write(t, files{
		"app/templates/all.yaml": configMap("shop", "a: b"),
		"app/values.yaml":        "{}",
		"sources.yaml":           "sources: [{repoURL: 'https://charts.example', use: .}]",
	})
	withSources := func() result { return lastCommit(t, dir, "--strict", "--sources", local+"/sources.yaml") }

	withSources().exits(0)
	if warm := withSources().exits(0).affects(); warm.Rendered != 0 {
		t.Errorf("%d were rendered again", warm.Rendered)
	}

	// The cache must not answer for another copy of the chart.
	save(t, local, files{"app/templates/all.yaml": `{{ fail "it is broken" }}`})
	failure := withSources().exits(3).affects("shop").Applications[0].Error
	if !strings.Contains(failure, "it is broken") || len(failure) > 200 || strings.Contains(failure, "\n") {
		t.Errorf("want one readable line, got:\n%s", failure)
	}
}

func TestEncryptedFilesNeedNoKey(t *testing.T) {
	t.Parallel()
	encrypted := func(name string) string {
		text, err := os.ReadFile("../../internal/render/sops/testdata/" + name)
		must(t, err)
		return string(text)
	}

	const generator = "{apiVersion: viaduct.ai/v1, kind: ksops, metadata: {name: a}, " +
		"secretFrom: [{metadata: {name: login}, envs: [app.env]}]}"
	dir := platformOf(t, files{
		"apps/all.yaml": join(
			application("ksops", 0),
			sourced("values", "path: values, helm: {valueFiles: ['secrets+age-import:///keys/key.txt?secret.yaml']}"),
		),
		"ksops/kustomization.yaml": "generators: [generator.yaml]\nresources: [all.yaml]",
		"ksops/generator.yaml":     generator,
		"ksops/app.env":            encrypted("app.env"),
		"ksops/all.yaml":           deployment("shop", readsKey("login", "ABSENT")),
		"values/secret.yaml":       encrypted("values.yaml"),
		"values/templates/all.yaml": `{{ if contains "ENC[" (toJson .Values) }}{{ fail "encrypted" }}{{ end }}` + "\n" + configMap(
			"a",
			"a: b",
		),
	})

	w := walk(t, dir, "apps", "--phases", "install")
	w.rows("ksops 0 Synced Progressing blocked", "values 0 Synced Healthy pass")
	w.assumes("Application", "ksops")
	w.assumes("Application", "values")
	contains(t, w.describe(), "ABSENT")
}

func TestAChangeHereToAPathThatIsTakenFromElsewhereIsNoPass(t *testing.T) {
	t.Parallel()
	other := repositoryOf(t, files{"shop/all.yaml": configMap("shop", "a: b")})
	dir := repositoryOf(t, files{
		"apps/shop.yaml": application("shop", 0, platformURL, "file://"+other),
		"shop/all.yaml":  configMap("shop", "a: b"),
	})

	commit(t, dir, files{"notes.yaml": "a: b"})
	lastCommit(t, dir, "--strict").exits(0)

	commit(t, dir, files{"shop/all.yaml": configMap("shop", "a: [unclosed")})
	contains(t, lastCommit(t, dir, "--strict").exits(3).stdout, "the change to shop here", "--repo-url")
	lastCommit(t, dir, "--repo-url", "file://"+other).exits(1)
}

func TestEachCIValuesFileOfABootstrapChartIsAnArgoCD(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"bootstrap/templates/root.yaml": sourced("shop", `path: shop/{{ required "which" .Values.environment }}`),
		"bootstrap/ci/test-values.yaml": "environment: test",
		"bootstrap/ci/prod-values.yaml": "environment: prod",
		"shop/test/all.yaml":            configMap("shop", "a: b"),
		"shop/prod/all.yaml":            configMap("shop", "a: b"),
	})

	commit(t, dir, files{"shop/test/all.yaml": configMap("shop", "a: c")})
	contains(t, cached(t, dir, "affected", "--base", "HEAD~1", "--strict").exits(0).stdout, "1 of 2", "shop (test)")
}

func TestAChangeToAFolderThatReplacesAChartIsSeen(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"shop.yaml": sourced(
			"shop",
			"path: ., helm: {releaseName: a}",
			platformURL,
			"oci://registry.example/shop",
		),
		"sources.yaml":      "sources: [{repoURL: 'oci://registry.example/shop', use: rendered}]",
		"rendered/all.yaml": configMap("shop", "a: old"),
	})
	commit(t, dir, files{"rendered/all.yaml": configMap("shop", "a: new")})

	r := lastCommit(t, dir, "--sources", "sources.yaml", "--diff").exits(0)
	r.affects("shop")
	contains(t, r.stdout, "rendered/all.yaml changed", `"to": "new"`)
}

func TestChangesThatHideTheirFaultFromTheSearch(t *testing.T) {
	t.Parallel()
	const kustomization = "apps/kustomization.yaml"
	project := document(apps.APIVersion, "AppProject", "team, namespace: argocd", "spec: {sourceRepos: ['*']}")
	set := func(revision string) string {
		return document(apps.APIVersion, "ApplicationSet", "all, namespace: argocd", "spec:",
			"  generators: [{git: {repoURL: "+platformURL+", revision: "+revision+", directories: [{path: shop}]}}]",
			"  template: {metadata: {name: one}, spec: {project: default, destination: {name: in-cluster},",
			"    source: {repoURL: "+platformURL+", path: shop}}}")
	}

	shop := application("shop", 0)
	lost := sourced("shop", "path: nowhere")
	kustomized := files{kustomization: "resources: [shop.yaml]", "apps/shop.yaml": shop}
	delivered := files{
		"root.yaml":      parent("root"),
		"apps/shop.yaml": shop,
		"apps/till.yaml": sourced("till", "path: shop"),
	}
	fleet := chartOfApplications()
	fleet["fleet/values.yaml"] = "names: [one]"
	fleet["fleet/values-test.yaml"] = "names: [two]"

	for name, test := range map[string]struct {
		base, change files
		code         int
		says         string
	}{
		"a resource is renamed":          {kustomized, files{"apps/shop.yaml": "", "apps/new.yaml": shop}, 1, "does not render"},
		"a kustomization does not parse": {kustomized, files{kustomization: "resources: [shop.yaml"}, 1, "does not render"},
		"a new overlay has a slip":       {kustomized, files{"prod/kustomization.yaml": "resources: [../aps]"}, 3, "in prod"},
		"a chart's own values break":     {fleet, files{"fleet/values.yaml": "name: [one]"}, 1, "names are needed"},
		"a folder has a receipt.yaml":    {files{"apps/receipt.yaml": shop}, files{"apps/receipt.yaml": lost}, 1, "nowhere"},
		"a copy keeps its name":          {files{"apps/a/app.yaml": shop}, files{"apps/b/app.yaml": sourced("shop", "path: .")}, 3, "differ"},
		"the root moves out":             {delivered, files{"root.yaml": "", "apps/shop.yaml": lost}, 1, "nowhere"},
		"a child is moved away":          {delivered, files{"apps/shop.yaml": "", "old/shop.yaml": shop}, 0, "shop  it is removed"},
		"a generator's branch is wrong":  {files{"set.yaml": set("main")}, files{"set.yaml": set("mian")}, 3, "mian"},
		"the first branch is wrong":      {files{}, files{"a.yaml": sourced("shop", "path: shop, targetRevision: mian")}, 3, "mian"},
		"an owner is wrong": {
			files{"a.yaml": shop}, files{"a.yaml": application("shop", 0, "git.example/", "git.example/tema/")}, 3, "tema",
		},
		"a chart's folder has Applications": {
			files{"lone/templates/a.yaml": "", "lone/argocd/a.yaml": shop}, files{"lone/argocd/a.yaml": lost}, 1, "nowhere",
		},
		"a project is no longer listed": {
			files{
				"root.yaml": parent("root"), kustomization: "resources: [shop.yaml, team.yaml]", "apps/team.yaml": project,
				"apps/shop.yaml": application("shop", 0, "project: default", "project: team"),
			},
			files{kustomization: "resources: [shop.yaml]"}, 0, "its AppProject team changed",
		},
		"a root drops itself": {
			files{"apps/root.yaml": parent("root"), "apps/shop.yaml": shop, kustomization: "resources: [shop.yaml, root.yaml]"},
			files{kustomization: "resources: [shop.yaml]"}, 3, "prunes itself",
		},
		"a listed root is moved": {
			files{"old.yaml": shop, ".rehearse.yaml": "roots: [{path: old.yaml}]"},
			files{"old.yaml": "", "new.yaml": shop, ".rehearse.yaml": "roots: [{path: new.yaml}]"}, 0, "0 of 1",
		},
		"a plugin reads under docs": {
			files{"a.yaml": sourced("site", "path: docs/deploy, plugin: {}"), "docs/deploy/a.yaml": "a: b"},
			files{"docs/deploy/a.yaml": "a: c"}, 3, "the change may reach it",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			content := maps.Clone(test.base)
			content["shop/all.yaml"] = configMap("shop", "a: b")

			dir := repositoryOf(t, content)
			commit(t, dir, test.change)
			contains(t, cached(t, dir, "affected", "--base", "HEAD~1", "--strict").exits(test.code).stdout, test.says)
		})
	}
}
