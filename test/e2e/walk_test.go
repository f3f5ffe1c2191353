package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestExamplePlatform(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../examples/platform")))
	w := walk(t, dir, "apps", "--phases", "resync,uninstall", "--out", "out").
		rows("operators 1 Synced Healthy pass", "shop 2 Synced Healthy pass")
	w.is(finding.Pass).assumes("Secret", "shop-database")
	w.assumes("Secret", "shop-tls")
	sources := w.spec.Inputs.Sources
	usesFolder := len(sources) == 1 && sources[0].Origin == "replaced" && sources[0].Use == "."
	if !w.spec.WavesOrdered || !usesFolder || len(w.spec.Applications[1].Phases) != 3 {
		t.Errorf("%+v", w.spec)
	}

	matchesSchema(t, "walk-receipt.json", filepath.Join(dir, "out", "receipt.yaml"))

	text, err := os.ReadFile(filepath.Join(dir, "shop/deployment.yaml"))
	must(t, err)
	save(t, dir, files{
		"shop/deployment.yaml": strings.NewReplacer("shop-database", "shop-databse", "shop-tls", "shop-tsl").
			Replace(string(text)),
	})
	w = walk(t, dir, "apps").rows("operators 1 Synced Healthy pass", "shop 2 Synced Progressing blocked")
	f := w.is(finding.ResultBlocked, rules.MissingSecret, rules.MissingSecret).
		finding(rules.MissingSecret, "shop-databse does not exist", "one called shop-database")
	if place(f) != "shop/deployment.yaml:19" {
		t.Errorf("it stands at %s", place(f))
	}
}

// needy has an Application that needs, from another, each sort of thing that can come too late.
func needy(first, second int) files {
	return files{
		"apps/all.yaml": join(application("giver", second), application("kind", first), application("key", first),
			application("room", first, "namespace: room", "namespace: giver", "CreateNamespace=true", "")),
		"giver/all.yaml": join(crd("example.com", "Widget"), secret("token, namespace: default", "k: v")),
		"kind/all.yaml":  widget("one"),
		"key/all.yaml":   deployment("web, namespace: default", readsKey("token", "k")),
		"room/all.yaml":  configMap("settings", "a: b"),
		"root.yaml":      parent("root"),
	}
}

func TestLong_WhatALaterWaveBrings(t *testing.T) {
	t.Parallel()
	w := walk(t, platformOf(t, needy(1, 2)), "apps").
		rows("key 1 Synced Progressing blocked", "kind 1 OutOfSync Missing blocked",
			"room 1 OutOfSync Missing blocked", "giver 2 Synced Healthy pass")
	w.is(finding.ResultBlocked, rules.WaveOrder, rules.WaveOrder, rules.WaveOrder)
	for _, need := range []string{"example.com/v1 Widget", "Secret default/token", "namespace giver"} {
		w.finding(rules.WaveOrder, need, "giver brings it in wave 2")
	}
	walk(t, platformOf(t, needy(2, 1)), "apps").is(finding.Pass)
}

// Each of them finds the namespace missing, and all but one then fail to create it. Argo CD tries those again.
func TestLong_ApplicationsThatCreateOneNamespace(t *testing.T) {
	t.Parallel()
	content := files{}
	for i := range 12 {
		name := fmt.Sprint("app-", i)
		content["apps/"+name+".yaml"] = application(name, 0, "namespace: "+name, fmt.Sprint("namespace: shared-", i/4))
		content[name+"/all.yaml"] = configMap(name, "a: b")
	}
	walk(t, platformOf(t, content), "apps").is(finding.Pass)
}

func TestLong_WavesThatNothingWaitsFor(t *testing.T) {
	t.Parallel()
	dir := platformOf(t, needy(2, 1))
	for _, args := range [][]string{{"apps", "--order", "together"}, {"root.yaml"}} {
		w := walk(t, dir, args...)
		f := w.is(finding.ResultWatch, rules.WavesIgnored).
			finding(rules.WavesIgnored, "kind needs the CRD of Widget.example.com from giver",
				"room needs the namespace giver")
		if w.spec.WavesOrdered || len(w.spec.Races) != 3 {
			t.Errorf("%v: ordered %t, races %+v", args, w.spec.WavesOrdered, w.spec.Races)
		}

		if len(args) == 1 {
			// The whole folder holds the children too, and they are still the parent's.
			w = walk(t, dir, append(pasted(t, f), ".", "--phases", "uninstall")...).
				rows("root 0 Synced Healthy pass", "giver 1 Synced Healthy pass",
					"key 2 Synced Healthy pass", "kind 2 Synced Healthy pass", "room 2 Synced Healthy pass")
			apps := w.spec.Applications
			if !w.spec.WavesOrdered || apps[1].Step >= apps[2].Step || apps[1].Parent != "root" {
				t.Errorf("the parent did not wait: %+v", apps)
			}
			walk(t, platformOf(t, needy(1, 2)), append(pasted(t, f), "root.yaml")...).
				is(finding.ResultBlocked, rules.WaveOrder, rules.WaveOrder, rules.WaveOrder)
		}
	}
}

func TestLong_WebhooksAcrossApplications(t *testing.T) {
	t.Parallel()
	set := func(guard, server int) string {
		return platformOf(t, files{
			"apps/all.yaml":   join(application("guard", guard), application("server", server), application("user", 2)),
			"guard/all.yaml":  webhook("guard", "{service: {namespace: server, name: hook} }", "resourcequotas"),
			"server/all.yaml": join(deployment("hook"), service("hook", "hook")),
			"user/all.yaml":   document("v1", "ResourceQuota", "quota", "spec: {hard: {pods: '9'} }"),
		})
	}

	walk(t, set(1, 3), "apps").is(finding.ResultBlocked, rules.WaveOrder).
		finding(rules.WaveOrder, "Service server/hook", "server brings it in wave 3")
	walk(t, set(2, 1), "apps").is(finding.ResultWatch, rules.ApplicationRace).
		finding(rules.ApplicationRace, "user needs the webhook guard.example.com from guard")
}

func TestLong_OwnersAndProjects(t *testing.T) {
	t.Parallel()
	inTeam := []string{"project: default", "project: team"}
	w := walk(t, platformOf(t, files{
		"apps/all.yaml": join(
			application("a", 0),
			application("b", 0),
			application("fine", 0, inTeam...),
			application("wide", 0, inTeam...),
			application("away", 0, inTeam...),
			application("lost", 0, "project: default", "project: taem"),
			application("other", 0,
				append(inTeam, platformURL, "https://git.example/other.git", "namespace: other", "namespace: fine")...),
			application("plugin", 0, "path: plugin", "path: plugin, plugin: {name: sops}"),
			document("argoproj.io/v1alpha1", "AppProject", "team",
				"spec: {sourceRepos: ["+platformURL+"], destinations: ["+
					"{server: 'https://kubernetes.*', namespace: fine}, {name: in-cluster, namespace: wide}, "+
					"{server: 'https://prod.example', namespace: away}]}",
			),
		),
		"sources.yaml": "sources: [{repoURL: " + platformURL + ", use: .}, " +
			"{repoURL: https://git.example/other, use: .}]",
		"a/all.yaml":     configMap("shared, namespace: default", "owner: a"),
		"b/all.yaml":     configMap("shared, namespace: default", "owner: b"),
		"fine/all.yaml":  configMap("fine", ""),
		"wide/all.yaml":  document("rbac.authorization.k8s.io/v1", "ClusterRole", "wide"),
		"away/all.yaml":  configMap("away", ""),
		"lost/all.yaml":  configMap("lost", ""),
		"other/all.yaml": configMap("other", ""),
	}), "apps")

	w.finding(rules.SharedObject, "ConfigMap default/shared", "a and b", "data.owner")
	w.finding(rules.ProjectForbids, "ClusterRole", "not permitted in project team")
	w.finding(rules.ProjectForbids, "'https://kubernetes.default.svc' and namespace 'away'")
	w.finding(rules.ProjectForbids, "other.git is not permitted")
	w.finding(rules.ProjectForbids, "taem which does not exist")
	if f := w.finding(rules.NotRehearsed, "plugin sops"); f.Severity != finding.Watch {
		t.Errorf("a plugin is %s", f.Severity)
	}

	for _, f := range w.serious() {
		if f.Rule != rules.SharedObject.ID && f.Rule != rules.ProjectForbids.ID &&
			f.Rule != rules.NotRehearsed.ID {
			t.Errorf("an effect is reported beside its cause: %+v", f)
		}
	}
}

func TestLong_CycleOfParents(t *testing.T) {
	t.Parallel()
	home := func(name string) string { return application(name, 0, "namespace: "+name, "namespace: argocd") }
	dir := platformOf(t, files{"one/app.yaml": home("two"), "two/app.yaml": home("one"), "self/app.yaml": home("self")})
	walk(t, dir, "two", "self").is(finding.ResultBlocked, rules.ParentCycle).
		finding(rules.ParentCycle, "one → two → one")
}

const fleet = `apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: fleet}
spec:
  goTemplate: true
  generators:
    - matrix:
        generators:
          - git: {repoURL: ` + platformURL + `, revision: HEAD, directories: [{path: "services/*"}]}
          - merge:
              mergeKeys: [name]
              generators:
                - clusters: {selector: {matchLabels: {fleet: "yes"}}}
                - git: {repoURL: ` + platformURL + `, revision: HEAD, pathParamPrefix: tier, ` +
	`files: [{path: "tiers/*.yaml"}]}
    - list: {elements: [{name: hub, server: "https://kubernetes.default.svc", ` +
	`path: {basename: web, path: services/web}}]}
  template:
    metadata: {name: "{{ .path.basename }}-{{ .name }}"}
    spec:
      project: default
      source: {repoURL: ` + platformURL + `, path: "{{ .path.path }}", ` +
	`helm: {releaseName: web, parameters: [{name: class, value: '{{ dig "class" "small" . }}'}]}}
      destination: {server: "{{ .server }}", namespace: default}
      syncPolicy: {automated: {}}
`

func TestLong_DestinationsHaveTheirOwnFacts(t *testing.T) {
	t.Parallel()
	dir := platformOf(t, files{
		"fleet.yaml": fleet,
		"clusters.yaml": "kind: Clusters\nclusters:\n" +
			"- {name: dev, server: https://dev.example, labels: {fleet: 'yes'}, facts: [small.yaml]}\n" +
			"- {name: prod, server: https://prod.example, labels: {fleet: 'yes'}, facts: [small.yaml]}\n" +
			"- {name: lab}\n",
		"small.yaml":                      "storageClasses: [{name: small}]",
		"tiers/eu/prod.yaml":              "{name: prod, class: large}",
		"services/web/templates/all.yaml": claim("data", "storageClassName: {{ .Values.class }},"),
	})

	args := []string{"fleet.yaml", "--clusters", "clusters.yaml", "--phases", "install"}
	w := walk(t, dir, append(args, "--suggest-facts", "needed.yaml")...).rows(
		"web-dev 0 Synced Healthy pass",
		"web-hub 0 Synced Progressing blocked",
		"web-prod 0 Synced Progressing blocked",
	)
	f := w.finding(rules.MissingStorageClass, "large")
	if f.Destination != "prod" || place(f) != "services/web/templates/all.yaml:4 (class)" {
		t.Errorf("on %s at %s", f.Destination, place(f))
	}

	walk(t, dir, append(args, "--facts", "needed.yaml")...).is(finding.Pass)
	contains(t, fmt.Sprint(
		walk(t, dir, append(args, "--destination", "dev")...).rows("web-dev 0 Synced Healthy pass").spec.NotCovered,
	), "web-hub, web-prod")
}

func TestLong_SuggestedFactsClearTheirFindings(t *testing.T) {
	t.Parallel()
	// The hook never starts, and what comes after it must be seen all the same.
	all := join(
		job(hook("prepare", "pre-install"), "", "nodeSelector: {pool: a}"),
		deployment("web", readsKey("token", "k")),
		widget("one"),
		claim("data", "storageClassName: fast,"),
		configMap("far, namespace: elsewhere", ""),
	)
	dir := platformOf(t, files{"apps.yaml": application("app", 0), "app/templates/all.yaml": all})
	rules := []*rules.Rule{
		rules.NoMatchingNode,
		rules.MissingSecret,
		rules.MissingKind,
		rules.MissingStorageClass,
		rules.MissingNamespace,
	}
	walk(t, dir, "apps.yaml", "--suggest-facts", "walk.yaml").is(finding.ResultBlocked, rules...)
	walk(t, dir, "apps.yaml", "--facts", "walk.yaml").is(finding.Pass)
	rehearse(t, dir, "app", "--suggest-facts", "chart.yaml").is(finding.ResultBlocked, rules...)
	rehearse(t, dir, "app", "--facts", "chart.yaml", "--legs", "helm,argocd").is(finding.Pass)
	command(t, dir, "chart", "app", "--suggest-facts", "apps.yaml").run().refused("apps.yaml exists")
}

func TestLong_DayTwoOfASet(t *testing.T) {
	t.Parallel()
	cascading := []string{
		"namespace: argocd",
		"namespace: argocd, finalizers: [resources-finalizer.argocd.argoproj.io]",
	}
	dir := repositoryOf(t, files{
		"root.yaml":     parent("root"),
		"apps/web.yaml": application("web", 0),
		"apps/old.yaml": application("old", 0, cascading...),
		"web/all.yaml":  deployment("web"),
		"old/all.yaml":  claim("data", ""),
	})

	run := func(args ...string) walked {
		return walkCommand(t, dir, append(args, "root.yaml", "--offline")...).withGit().run().walked()
	}
	save(t, dir, files{
		"web/more.yaml": configMap("more", ""),
		"apps/new.yaml": application("new", 0),
		"new/all.yaml":  configMap("new", ""),
	})
	w := run("--from", "main")
	w.is(finding.Pass)
	if w.spec.Inputs.Sources[0].Origin != "working-tree" || w.spec.Applications[3].ObjectCount != 2 ||
		len(w.spec.Applications[3].Phases) != 4 {
		t.Errorf("%+v", w.spec)
	}

	save(t, dir, files{
		"web/all.yaml":           strings.ReplaceAll(deployment("web"), "app: web", "app: shop"),
		"apps/old.yaml":          "",
		"new/all.yaml":           "",
		"new/Chart.yaml":         "{apiVersion: v2, name: new, version: 1.0.0}",
		"new/templates/all.yaml": secret("key", "k: {{ randAlphaNum 20 }}"),
	})
	w = run("--from", "main")
	w.is(finding.ResultBlocked, rules.ImmutableField, rules.CredentialChanges, rules.KeptObjectLost).
		finding(rules.CredentialChanges, "randAlphaNum")
	if status := runGit(t, dir, "status", "--short"); strings.Count(status, "\n") != 4 {
		t.Errorf("the working tree has changed:\n%s", status)
	}
}

func TestLong_WhatAWalkCannotKnow(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t,
		files{"web/all.yaml": configMap("web", ""), "away/all.yaml": configMap("away", ""), "apps/all.yaml": join(
			application("web", 0, "path: web", "path: web, targetRevision: mian"),
			application("away", 0, "namespace: argocd", "namespace: team"),
			document("argoproj.io/v1alpha1", "AppProject", "default, namespace: argocd",
				"spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: '*'}], "+
					"clusterResourceWhitelist: [{group: '*', kind: '*'}]}",
			),
		)},
	)
	w := cached(t, dir, "walk", "apps", "-o", "json").walked()
	w.is(finding.Pass).finding(rules.ProjectForbids, "away is in the namespace team")
	contains(t, strings.Join(w.spec.NotCovered, "\n"), "whether or not they exist: mian")
}

func TestBadSets(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		set   string
		words []string
	}{
		"a misspelt key": {
			application("web", 0, "syncPolicy", "syncPolcy"),
			[]string{"apps.yaml:8", "Application web", `"syncPolicy"`},
		},
		"no destination": {
			application("web", 0, "server: https://kubernetes.default.svc,", ""),
			[]string{"apps.yaml", "web needs exactly one of"},
		},
		"a wrong version": {
			application("web", 0, "v1alpha1", "v1"),
			[]string{"apps.yaml", "argoproj.io/v1,", "Write argoproj.io/v1alpha1"},
		},
		"a name twice": {
			join(application("web", 0), application("web", 0, "path: web", "path: other")),
			[]string{"each define the Application web"},
		},
		"nothing of Argo CD's": {configMap("web", ""), []string{"no Application"}},
		"a source elsewhere": {
			application("web", 0, platformURL, "https://git.example/far.git"),
			[]string{"Application web", "far.git", "--offline"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := platformOf(t, files{"apps.yaml": test.set, "services/web/all.yaml": configMap("web", "")})
			walkCommand(t, dir, "apps.yaml", "--offline", "--sources", "sources.yaml").run().refused(test.words...)
		})
	}
}
