package e2e

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
)

// fluxFleet is the example of a Flux repository.
func fluxFleet(t *testing.T) files {
	t.Helper()
	example := os.DirFS("../../examples/flux")

	content := files{}
	must(t, fs.WalkDir(example, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}

		text, err := fs.ReadFile(example, name)
		content[name] = string(text)
		return err
	}))
	return content
}

// fleetEdit is a replacement in one file.
type fleetEdit struct{ file, old, new string }

func edited(t *testing.T, content files, edits ...fleetEdit) files {
	t.Helper()

	changed := files{}
	for _, e := range edits {
		text := cmp.Or(changed[e.file], content[e.file])
		if !strings.Contains(text, e.old) {
			t.Fatalf("%s does not hold %q", e.file, e.old)
		}
		changed[e.file] = strings.Replace(text, e.old, e.new, 1)
	}
	return changed
}

const (
	stagingApps = "clusters/staging/apps.yaml"
	shopRelease = "apps/base/release.yaml"
)

func TestFluxExamplePassesCheck(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	content := fluxFleet(t)
	dir := onBranch(t, content)

	save(t, dir, files{"README.md": "# Fleet"})
	checkOf(t, dir).is(finding.Pass).plays().says("0 of 12 Kustomizations and HelmReleases")

	save(t, dir, files{"apps/base/forgotten.yaml": content[shopRelease]})
	checkOf(t, dir).is(finding.ResultWatch).plays().says("apps/base/forgotten.yaml", "No cluster is known to apply it")
	must(t, os.Remove(filepath.Join(dir, "apps/base/forgotten.yaml")))

	commit(t, dir, edited(t, content, fleetEdit{shopRelease, "tag: 1.0.0", "tag: 1.1.0"}))
	out := filepath.Join(t.TempDir(), "results")
	checkOf(t, dir, "--out", out).is(finding.Pass).says(
		"4 of 12 Kustomizations and HelmReleases",
		"registry.example/shop:1.0.0 → 1.1.0, in hr/shop on production",
		"and 6 more that the change does not reach: pass",
	)

	if status := runGit(t, dir, "status", "--porcelain"); status != "" {
		t.Errorf("the check has written files:\n%s", status)
	}

	for _, format := range []string{"markdown", "html", "junit"} {
		shown := command(t, dir, "report", out, "-o", format).run()
		contains(t, shown.stdout+shown.stderr, "hr/shop on staging")
	}
}

func TestFluxBesideTheRootsThatInitWrites(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	content := fluxFleet(t)
	content["argocd/web.yaml"] = application("web", 0)
	content["web/all.yaml"] = configMap("web", "a: b")
	dir := onBranch(t, content)

	contains(t, cached(t, dir, "init").exits(0).stdout,
		"1 root with 1 Application, and 0 charts", "Flux delivers from clusters/production")

	save(t, dir, edited(t, content, fleetEdit{"apps/staging/kustomization.yaml", "base", "bass"}))
	contains(t, cached(t, dir, "affected", "--base", "main").exits(1).stdout, "ks/apps on staging")
}

func TestLong_FluxExampleWithFaults(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	content := fluxFleet(t)

	const infrastructure = "clusters/staging/infrastructure.yaml"
	const backup = "apps/base/backup.yaml"
	const operator = "infrastructure/controllers/certificates.yaml"

	for rule, c := range map[*rules.Rule]struct {
		edits []fleetEdit
		at    string
	}{
		rules.MissingSource:     {[]fleetEdit{{shopRelease, ", namespace: flux-system}", "}"}}, shopRelease + ":9"},
		rules.UnknownDependency: {[]fleetEdit{{stagingApps, "name: configs", "name: config"}}, stagingApps + ":5"},
		rules.MissingDependency: {[]fleetEdit{{infrastructure, "  dependsOn: [{name: controllers}]\n", ""}}, infrastructure},
		rules.DependencyCycle: {
			[]fleetEdit{{infrastructure, "  wait: true", "  wait: true\n  dependsOn: [{name: apps}]"}}, "clusters/staging/",
		},
		rules.UnsetVariable: {[]fleetEdit{{shopRelease, "${domain}", "${domain_name}"}}, shopRelease + ":12"},
		rules.EatenVariable: {[]fleetEdit{{backup, "$${day}", "${day}"}}, backup + ":15"},
		rules.NotDecrypted:  {[]fleetEdit{{stagingApps, "  decryption:", "  # decryption:"}}, "apps/base/login.yaml"},
		rules.StaleCRD: {[]fleetEdit{
			{operator, "  upgrade: {crds: CreateReplace}\n", ""},
			{"charts/certificates/Chart.yaml", "1.0.0", "1.1.0"},
			{"charts/certificates/crds/crds.yaml", "properties:\n", "properties:\n            note: {type: string}\n"},
		}, "charts/certificates/crds/crds.yaml"},
		rules.PrunedByMove: {[]fleetEdit{
			{"apps/base/kustomization.yaml", "namespace.yaml, ", ""},
			{"infrastructure/configs/issuer.yaml", "{}\n", "{}\n---\n" + content["apps/base/namespace.yaml"]},
			{stagingApps, "  dependsOn: [{name: configs}]", "  dependsOn: [{name: controllers}]"},
		}, "infrastructure/configs/issuer.yaml"},
		rules.ChartNotUpgraded: {[]fleetEdit{{"charts/shop/values.yaml", "replicas: 1", "replicas: 2"}}, shopRelease},
	} {
		t.Run(string(rule.ID), func(t *testing.T) {
			t.Parallel()
			dir := onBranch(t, content)
			save(t, dir, edited(t, content, c.edits...))

			checked := checkOf(t, dir).is(finding.Result(rule.Severity))

			found := slices.DeleteFunc(
				checked.outcome.Walk().Spec.Findings,
				func(f finding.Finding) bool { return !f.Counts() },
			)
			if len(found) == 0 || !rule.Made(found[0]) || !strings.HasPrefix(place(found[0]), c.at) {
				t.Errorf("want %s at %s first:\n%s", rule.ID, c.at, checked.text())
			}
		})
	}
}

func TestFluxAffected(t *testing.T) {
	t.Parallel()
	needs(t, "git")
	content := fluxFleet(t)
	dir := onBranch(t, content)

	affectedBy := func(want finding.Result, edits ...fleetEdit) (labels []string) {
		runGit(t, dir, "checkout", "-q", ".")
		save(t, dir, edited(t, content, edits...))

		var outcome receipt.Affected
		command(t, dir, "affected", "--base", "main", "--diff", "-o", "json").withGit().run().decode(&outcome)
		if outcome.Result != want {
			t.Errorf("want %s, got %+v", want, outcome)
		}

		for _, a := range outcome.Applications {
			if a.Affected {
				labels = append(labels, a.Label())
			}
		}
		return labels
	}
	wantAffected := func(got []string, want ...string) {
		t.Helper()
		if !slices.Equal(got, want) {
			t.Errorf("want %q, got %q", want, got)
		}
	}

	wantAffected(affectedBy(finding.Pass, fleetEdit{shopRelease, "spec:", "# a comment\nspec:"}))
	wantAffected(affectedBy(finding.Pass, fleetEdit{stagingApps, "staging.example", "test.example"}),
		"ks/flux-system on staging", "ks/apps on staging", "hr/shop on staging")
	wantAffected(affectedBy(finding.ResultBlocked, fleetEdit{"apps/staging/kustomization.yaml", "base", "bass"}),
		"ks/apps on staging")
}

func TestLong_FluxWalk(t *testing.T) {
	t.Parallel()
	needs(t, "git")

	t.Run("outside a repository, through every phase", func(t *testing.T) {
		t.Parallel()
		content := fluxFleet(t)
		older := write(t, content)
		dir := write(t, content)
		save(t, dir, edited(t, content, fleetEdit{shopRelease, "tag: 1.0.0", "tag: 1.1.0"}))

		from := filepath.Join(older, "clusters/staging")
		w := walkCommand(t, dir, "clusters/staging", "--from", from, "--phases", "resync,uninstall").run().walked()
		w.is(finding.Pass)

		if shop := w.spec.Applications[len(w.spec.Applications)-1]; len(shop.Phases) != 5 {
			t.Errorf("%s has the phases %v", shop.Name, shop.Phases)
		}
		contains(t, strings.Join(w.spec.NotCovered, "\n"), "Flux's libraries ran, not its controllers")
	})

	t.Run("suggested facts clear what the cluster lacks", func(t *testing.T) {
		t.Parallel()
		dir := repositoryOf(t, files{
			"clusters/prod/apps.yaml": fluxKustomization("apps", "./apps",
				"postBuild: {substituteFrom: [{kind: Secret, name: variables}]}"),
			"apps/all.yaml": configMap("one, namespace: default", "token: '${token}'"),
		})

		walkCommand(t, dir, "--suggest-facts", "needed.yaml").withGit().run().walked().
			is(finding.ResultBlocked, rules.MissingSecret)
		walkCommand(t, dir, "--facts", "needed.yaml").withGit().run().walked().is(finding.Pass)
	})

	t.Run("--sources replaces what cannot be fetched", func(t *testing.T) {
		t.Parallel()
		dir := repositoryOf(t, files{
			"clusters/prod/apps.yaml": join(
				fluxSource("HelmRepository", "charts", "url: 'https://charts.example'"),
				fluxRelease("web", "chart: {spec: {chart: app, sourceRef: {kind: HelmRepository, name: charts} } }"),
			),
			"vendor/app/templates/all.yaml": deployment("web"),
			"sources.yaml": "{apiVersion: rehearse/v1, kind: Sources, " +
				"sources: [{repoURL: 'https://charts.example', use: vendor}]}",
		})

		walkCommand(t, dir, "--offline").withGit().run().walked().is(finding.ResultWatch, rules.NotRehearsed)
		walkCommand(t, dir, "--offline", "--sources", "sources.yaml").withGit().run().walked().is(finding.Pass)
	})

	t.Run("no secret value is shown", func(t *testing.T) {
		t.Parallel()
		dir := repositoryOf(t, files{
			"clusters/prod/apps.yaml": join(
				fluxKustomization("apps", "./apps", "postBuild: {substituteFrom: [{kind: Secret, name: variables}]}"),
				secret("variables, namespace: flux-system", "value: Canary/42"),
			),
			"apps/all.yaml": configMap("one, namespace: default, labels: {a: '${value}'}", ""),
		})

		w := walkCommand(t, dir).withGit().run().walked()
		w.is(finding.ResultBlocked, rules.Refused)
		if strings.Contains(w.stdout+w.stderr, "Canary") {
			t.Errorf("the secret is shown:\n%s", w.describe())
		}
	})
}

func TestFluxLeg(t *testing.T) {
	t.Parallel()

	// Helm meets a conflict with the autoscaler, and Flux forces its way.
	dir := chartOf(t, workload("Deployment", "web", "replicas: 1,", requestsCPU), autoscaler("web", 2))
	r := rehearse(t, dir, "chart", "--legs", "helm,flux")
	r.is(finding.ResultBlocked, rules.AutoscalerOwnsReplicas)

	if resync := r.Legs[legs.Flux].Phases[1]; resync.Phase != delivery.Resync || resync.Sync != delivery.OutOfSync {
		t.Errorf("Flux has seen no drift: %+v", resync)
	}
	contains(t, strings.Join(r.NotCovered, "\n"), "Flux's libraries ran, not its controllers")
}

func TestLong_FluxLeg(t *testing.T) {
	t.Parallel()

	t.Run("all legs and the default ones", func(t *testing.T) {
		t.Parallel()
		dir := chartOf(t, deployment("web"), job(hook("migrate", "pre-install"), ""))

		if r := rehearse(t, dir, "chart", "--legs", "all", "--phases", "takeover").is(finding.Pass); len(r.Legs) != 5 {
			t.Errorf("all legs are %v", r.Legs)
		}
		if r := rehearse(t, dir, "chart", "--phases", "install"); len(r.Legs) != 4 || r.Versions.FluxLibraries != "" {
			t.Errorf("the default legs are %v", r.Legs)
		}
	})

	t.Run("a HelmRelease's patches are no difference between legs", func(t *testing.T) {
		t.Parallel()
		dir := chartOf(t, deployment("web"), configMap("unwanted", ""))
		save(t, dir, files{"release.yaml": fluxReleaseOf("web", "./chart", "values: {a: b}",
			"commonMetadata: {labels: {team: shop} }",
			"postRenderers: [{kustomize: {images: [{name: example.invalid/web, newTag: '2'}], patches: [{patch: "+
				"'{$patch: delete, apiVersion: v1, kind: ConfigMap, metadata: {name: unwanted} }'}]} }]",
		)})

		r := rehearse(t, dir, "chart", "--legs", "helm,flux", "--helm-release", "release.yaml").is(finding.Pass)
		if r.Legs[legs.Flux].ObjectCount != 1 || r.Inputs.HelmRelease == nil {
			t.Errorf("the HelmRelease has played no part: %+v", r.Legs)
		}
		contains(t, strings.Join(r.NotCovered, "\n"), "these were not used: chart, values")
	})

	t.Run("a lost line break matters only in a Secret", func(t *testing.T) {
		t.Parallel()
		const endsInText = "apiVersion: v1\nkind: %s\nmetadata: {name: one}\n%s:\n  last: |\n    some text {{- `` -}}"

		harmless := chartOf(t, fmt.Sprintf(endsInText, "ConfigMap", "data"))
		rehearse(t, harmless, "chart", "--legs", "helm,flux").is(finding.Pass)

		password := chartOf(t, fmt.Sprintf(endsInText, "Secret", "stringData"))
		rehearse(t, password, "chart", "--legs", "helm,flux").is(finding.ResultBlocked, rules.LegsDiffer)
	})

	t.Run("each leg keeps the password of its own install", func(t *testing.T) {
		t.Parallel()
		dir := chartOf(t, `{{ $old := lookup "v1" "Secret" .Release.Namespace "login" }}
{{ if and .Release.IsUpgrade (not $old) }}{{ fail "give the password" }}{{ end }}
apiVersion: v1
kind: Secret
metadata: {name: login}
data:
  password: {{ dig "data" "password" (randAlphaNum 12 | b64enc) $old }}`)

		rehearse(t, dir, "chart", "--from", "chart", "--legs", "helm,flux").is(finding.Pass)
	})

	t.Run("crds at an upgrade", func(t *testing.T) {
		t.Parallel()
		dir := write(t, files{
			"old/templates/all.yaml": configMap("one", ""),
			"old/crds/all.yaml":      crd("example.com", "Widget"),
			"new/templates/all.yaml": configMap("one", ""),
			"new/crds/all.yaml": strings.Replace(
				crd("example.com", "Widget"),
				"subresources: {status: {} },",
				"",
				1,
			),
			"replace.yaml": "spec: {upgrade: {crds: CreateReplace} }",
			"wrong.yaml":   "spec: {upgrade: {crds: Replace} }",
		})
		upgrade := []string{"new", "--from", "old", "--legs", "flux"}

		rehearse(t, dir, upgrade...).is(finding.ResultBlocked, rules.StaleCRD)
		rehearse(t, dir, append(upgrade, "--helm-release", "replace.yaml")...).is(finding.Pass)

		refused := command(t, dir, "chart", "new", "--helm-release", "wrong.yaml").run()
		contains(t, refused.stderr, "wrong.yaml", "spec.upgrade.crds", "CreateReplace")
	})
}
