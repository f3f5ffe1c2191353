package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// checked is a finished `rehearse check` and its result.
type checked struct {
	result
	outcome receipt.Check
}

// checkOf runs `rehearse check` with no flag that says where anything is.
func checkOf(t *testing.T, dir string, args ...string) checked {
	t.Helper()
	args = append([]string{"check", "-o", "json", "--cache-dir", filepath.Join(dir, ".git", "cache")}, args...)

	c := checked{result: command(t, dir, args...).withGit().run()}
	c.decode(&c.outcome)
	return c
}

func (c checked) is(want finding.Result) checked {
	c.t.Helper()
	code := map[finding.Result]int{finding.Pass: 0, finding.ResultBlocked: 1, finding.ResultWatch: 3}[want]
	if c.outcome.Result != want || c.code != code {
		c.t.Errorf("want %s, got the exit code %d:\n%s", want, c.code, c.text())
	}
	return c
}

func (c checked) text() string { return report.Check(&c.outcome, report.Style{Notes: true}) }

func (c checked) says(words ...string) checked {
	c.t.Helper()
	contains(c.t, c.text(), words...)
	return c
}

// plays requires exactly these runs of charts, and these Applications. One that was only needed is in brackets.
func (c checked) plays(want ...string) checked {
	c.t.Helper()
	var got []string
	for _, a := range cmp.Or(c.outcome.Walk(), &receipt.Walk{}).Spec.Applications {
		name := receipt.InArgoCD(a.Name, a.ArgoCD)
		if a.OnlyNeeded {
			name = "[" + name + "]"
		}
		got = append(got, name)
	}
	for _, r := range c.outcome.ChartRuns() {
		got = append(got, r.Name)
	}

	if !slices.Equal(got, want) {
		c.t.Errorf("want %q played, got %q:\n%s", want, got, c.text())
	}
	return c
}

// onBranch is a repository of the files, on a branch that has left main.
func onBranch(t *testing.T, content files) string {
	t.Helper()
	dir := repositoryOf(t, content)
	runGit(t, dir, "switch", "-qc", "change")
	return dir
}

func tagged(name, tag, reads string) string {
	return strings.Join([]string{
		"apiVersion: apps/v1", "kind: Deployment", "metadata: {name: " + name + "}",
		"spec:", "  selector: {matchLabels: {app: " + name + "}}", "  template:",
		"    metadata: {labels: {app: " + name + "}}", "    spec:", "      containers:", "      - name: main",
		"        image: registry.example/" + name + ":" + tag, "        envFrom: [" + reads + "]",
	}, "\n")
}

func TestCheckGivesOneResultForApplicationsAndCharts(t *testing.T) {
	t.Parallel()
	const settings = "{configMapRef: {name: settings}}"
	inShared := func(name string) string { return application(name, 0, "namespace: "+name, "namespace: shared") }

	dir := onBranch(t, files{
		"README.md":                    "about",
		"apps/all.yaml":                join(inShared("settings"), inShared("shop"), inShared("till")),
		"settings/all.yaml":            configMap("settings", "a: b"),
		"shop/all.yaml":                tagged("shop", "1", settings),
		"till/all.yaml":                tagged("till", "1", settings),
		"charts/lone/templates/a.yaml": tagged("lone", "1", ""),
		".rehearse.yaml":               "legs: [helm]",
	})

	commit(t, dir, files{"README.md": "more"})
	checkOf(t, dir).is(finding.Pass).plays().says("0 of 3 Applications and 0 of 1 chart", "nothing to rehearse")

	commit(t, dir, files{
		"shop/all.yaml":                tagged("shop", "2", settings+", {secretRef: {name: key}}"),
		"charts/lone/templates/a.yaml": tagged("lone", "2", ""),
	})
	checkOf(t, dir, "--out", "results").is(finding.ResultBlocked).plays("[settings]", "shop", "lone")

	comment := command(t, dir, "report", "results", "--as", "markdown").run().exits(0).stdout
	contains(t, comment, "### rehearse: blocked", "missing-secret", "At: shop/all.yaml:12", "<summary>shop: 1 object",
		"registry.example/shop:1 → 2, in shop", "registry.example/lone:1 → 2, in lone", "only put in place")

	page := command(t, dir, "report", "results", "--as", "html").run().exits(0).stdout
	contains(t, page, "New findings", "shop/all.yaml:12", "registry.example/shop:1 → 2", "Wave 0", "What changes")

	stored, err := os.ReadFile(dir + "/results/comment.md")
	must(t, err)
	if string(stored) != comment {
		t.Errorf("comment.md differs from the report:\n%s", stored)
	}

	if status := runGit(t, dir, "status", "--porcelain"); status != "" {
		t.Errorf("the results would be part of the next change:\n%s", status)
	}

	command(t, dir, "verify", "results/applications").run().exits(0)
	edit(t, dir+"/results/check.yaml", "result: blocked", "result: pass")
	command(t, dir, "report", "results").run().refused("check.yaml is damaged")
}

func TestCheckNeverPassesWhatItCouldNotRender(t *testing.T) {
	t.Parallel()
	dir := onBranch(t, files{
		"apps/all.yaml": join(
			application("shop", 0),
			sourced("vault", "path: vault, plugin: {name: fill}"),
		),
		"shop/all.yaml":              configMap("shop", "a: b"),
		"vault/kustomization.yaml":   "resources: [../library]",
		"library/kustomization.yaml": "resources: [all.yaml]",
		"library/all.yaml":           configMap("vault", "a: b"),
	})

	save(t, dir, files{"README.md": "about"})
	checkOf(t, dir).is(finding.Pass).plays().says("vault  the change does not seem to reach it")

	save(t, dir, files{"library/all.yaml": "data: [unclosed"})
	checkOf(t, dir).is(finding.ResultWatch).says("vault  the change may reach it", "--plugin 'fill=kustomize'")
	checkOf(t, dir, "--exclude", "vault").is(finding.Pass).says("vault is left out", "known to read library/all.yaml")

	save(t, dir, files{".rehearse.yaml": "plugins: {fill: kustomize}"})
	checkOf(t, dir).is(finding.ResultBlocked).says("render-fails", "all.yaml")
}

func TestCheckSaysWhyAChangeReachesNothing(t *testing.T) {
	t.Parallel()
	set := document(apps.APIVersion, "ApplicationSet", "envs, namespace: argocd", "spec:",
		"  generators: [{git: {repoURL: "+platformURL+", revision: HEAD, files: [{path: envs/*.yaml}]}}]",
		"  template:", "    metadata: {name: '{{name}}'}", "    spec:", "      project: default",
		"      source: {repoURL: "+platformURL+", path: till}",
		"      destination: {name: in-cluster, namespace: default}",
	)

	dir := onBranch(t, files{
		"apps/all.yaml": join(sourced("shop", "path: shop, targetRevision: v1.0.0"), set),
		"envs/a.yaml":   "name: till",
		"shop/all.yaml": configMap("shop", "a: b"),
		"till/all.yaml": configMap("till", "a: b"),
	})
	runGit(t, dir, "tag", "v1.0.0")

	save(t, dir, files{
		"envs/a.yaml":   "{name: till, owner: us}",
		"shop/all.yaml": configMap("shop", "a: c"),
		"stray.yaml":    configMap("stray", "a: b"),
	})

	want := []string{
		"Not reached until their revision moves: shop (at v1.0.0)",
		"No Application or chart is known to read stray.yaml",
	}
	if got := checkOf(t, dir).is(finding.Pass).plays().outcome.Notes; !slices.Equal(got, want) {
		t.Errorf("want the notes %q, got %q", want, got)
	}
}

func TestAFileThatBreaksRemovesNothing(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, files{
		"apps/shop.yaml": application("shop", 0),
		"apps/till.yaml": application("till", 0),
		"apps/mail.yaml": application("mail", 0),
		"mail/all.yaml":  configMap("mail", "a: b"),
		"shop/all.yaml":  configMap("shop", "a: b"),
		"till/all.yaml":  configMap("till", "a: b"),
	})

	commit(t, dir, files{
		"apps/shop.yaml": application("shop", 0, "  project", "\tproject"),
		"apps/till.yaml": application("till", 0, "kind: Application", "kind: Applycation"),
		"apps/mail.yaml": application("mail", 0, "kind: Application", ""),
	})
	text := cached(t, dir, "affected", "--base", "HEAD~1", "--diff").exits(1).stdout

	contains(t, text, "can no longer be read from apps/shop.yaml", "can no longer be read from apps/till.yaml")
	contains(t, text, "mail has no kind")
	if strings.Contains(text, "ConfigMap") || strings.Contains(text, "?.") {
		t.Errorf("want no object removed, and each sentence ended once:\n%s", text)
	}
}

func TestAChangeReachesAnApplicationThatDoesNotDecode(t *testing.T) {
	t.Parallel()
	dir := onBranch(t, files{
		"apps/all.yaml": join(application("shop", 0), application("till", 0, "namespace: till", "namespace: [till]")),
		"shop/all.yaml": configMap("shop", "a: b"),
		"till/all.yaml": configMap("till", "a: b"),
	})

	save(t, dir, files{"README.md": "about"})
	checkOf(t, dir).is(finding.Pass).says("till  the change does not seem to reach it")

	save(t, dir, files{"till/all.yaml": configMap("till", "a: c")})
	checkOf(t, dir).is(finding.ResultWatch).says("till  the change may reach it")
}

func TestCheckSaysWhatItNeeds(t *testing.T) {
	t.Parallel()
	command(t, write(t, files{"a": "b"}), "check").withGit().run().refused("git repository", "rehearse chart")

	dir := onBranch(t, files{"all.yaml": configMap("a", "a: b")})
	commit(t, dir, files{"all.yaml": configMap("a", "a: c")})
	command(t, dir, "check").withGit().run().refused("no Helm chart and no Argo CD Application")

	shallow := t.TempDir()
	runGit(t, shallow, "clone", "-q", "--depth=1", "--no-single-branch", "file://"+dir, ".")
	runGit(t, shallow, "remote", "set-head", "origin", "main")
	command(t, shallow, "check").withGit().run().refused("git fetch", "--unshallow")
}

func TestLong_CheckOfTwoArgoCDs(t *testing.T) {
	t.Parallel()
	root := func(cluster string) string {
		return application("root", 0, "path: root", "path: apps/"+cluster, "namespace: root", "namespace: argocd")
	}

	dir := onBranch(t, files{
		"bootstrap/east.yaml": root("east"),
		"bootstrap/west.yaml": root("west"),
		"apps/east/dns.yaml":  sourced("dns", "path: dns/east"),
		"apps/west/dns.yaml":  sourced("dns", "path: dns/west"),
		"dns/east/all.yaml":   tagged("dns", "1", ""),
		"dns/west/all.yaml":   tagged("dns", "1", ""),
	})

	save(t, dir, files{"dns/west/all.yaml": tagged("dns", "1", "{secretRef: {name: key}}")})
	checkOf(t, dir).is(finding.ResultBlocked).plays("[root (west)]", "dns (west)").says("in the Argo CD west")

	walkCommand(t, dir, "--phases", "install", "--out", "../walked").withGit().run().walked().rows(
		"root 0 Synced Healthy pass", "dns 0 Synced Healthy pass",
		"root 0 Synced Healthy blocked", "dns 0 Synced Progressing blocked",
	)
	command(t, dir, "verify", "../walked").run().exits(0)
}

func TestLong_TheBaseExcusesNoFaultOfNewSettings(t *testing.T) {
	t.Parallel()
	const (
		loads = "kustomize.buildOptions: --load-restrictor LoadRestrictionsNone"
		waits = `resource.customizations.health.argoproj.io_Application: "return (obj.status or {}).health or ` +
			`{status = 'Progressing'}"`
	)

	// The second file is found only by the flag.
	for file, args := range map[string][]string{"argo/cm.yaml": nil, ".ci/cm.txt": {"--argocd-cm", ".ci/cm.txt"}} {
		content := needy(2, 1)
		content[file] = configMap("argocd-cm", loads+", "+waits)
		content["apps/more.yaml"] = application("more", 3)
		content["more/kustomization.yaml"] = "resources: [../library/all.yaml]"
		content["library/all.yaml"] = deployment("old", readsKey("absent", "k"))
		dir := onBranch(t, content)

		// The missing Secret is old under any settings.
		save(t, dir, files{file: configMap("argocd-cm", loads+", "+waits+", application.instanceLabelKey: owner")})
		checkOf(t, dir, args...).is(finding.Pass).says("absent", "main has it too")

		save(t, dir, files{file: configMap("argocd-cm", loads)})
		checkOf(t, dir, args...).is(finding.ResultWatch).says("waves-ignored")

		save(t, dir, files{file: configMap("argocd-cm", waits)})
		checkOf(t, dir, args...).is(finding.ResultBlocked).says("render-fails")
	}
}

func TestLong_APolicyAndItsBindingInTwoApplications(t *testing.T) {
	t.Parallel()
	const group = "admissionregistration.k8s.io/v1"
	binding := func(action string) string {
		return document(group, "ValidatingAdmissionPolicyBinding", "everywhere",
			"spec: {policyName: pinned, validationActions: ["+action+"]}")
	}

	dir := onBranch(t, files{
		"apps/all.yaml": join(application("policy", 0), application("binding", 1), application("shop", 2)),
		"policy/all.yaml": document(group, "ValidatingAdmissionPolicy", "pinned", "spec:",
			"  matchConstraints: {resourceRules: "+
				"[{apiGroups: [apps], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [deployments]}]}",
			`  validations: [{expression: "!object.spec.template.spec.containers[0].image.endsWith(':latest')"}]`),
		"binding/all.yaml": binding("Deny"),
		"shop/all.yaml":    tagged("shop", "1", ""),
	})

	save(t, dir, files{"shop/all.yaml": tagged("shop", "latest", "")})
	checkOf(t, dir).is(finding.ResultBlocked).plays("[policy]", "[binding]", "shop").says("pinned")

	commit(t, dir, files{"binding/all.yaml": binding("Audit")})
	save(t, dir, files{"binding/all.yaml": binding("Deny")})
	checkOf(t, dir, "--base", "HEAD").is(finding.ResultBlocked).says("Deployment shop/shop", "pinned")
}

func TestHelmTestsAreNoPartOfAnApplicationsDifference(t *testing.T) {
	t.Parallel()
	test := configMap(`"test-{{ randAlphaNum 5 | lower }}", annotations: {helm.sh/hook: test}`, "a: b")
	dir := repositoryOf(t, files{
		"apps/shop.yaml":          application("shop", 0),
		"shop/templates/all.yaml": join(configMap("shop", "a: b"), test),
	})

	commit(t, dir, files{"shop/templates/all.yaml": join(configMap("shop", "a: c"), test)})
	text := cached(t, dir, "affected", "--base", "HEAD~1", "--diff").exits(0).stdout

	if !strings.Contains(text, "~ ConfigMap shop") || strings.Contains(text, "test-") {
		t.Errorf("want the ConfigMap shop alone:\n%s", text)
	}
}

func TestLong_AProjectForbidsOnce(t *testing.T) {
	t.Parallel()
	project := func(namespace string) string {
		return document(apps.APIVersion, "AppProject", "team, namespace: argocd",
			"spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: "+namespace+"}]}")
	}

	dir := onBranch(t, files{
		"apps/shop.yaml": application(
			"shop",
			0,
			"project: default",
			"project: team",
			"namespace: shop",
			"namespace: default",
		),
		"apps/team.yaml": project("default"),
		"shop/all.yaml":  configMap("shop", "a: b"),
	})

	commit(t, dir, files{"apps/team.yaml": project("other")})
	checkOf(t, dir).is(finding.ResultBlocked).says("1 new finding.", "project-forbids")

	save(t, dir, files{"shop/all.yaml": configMap("shop", "a: c")})
	checkOf(t, dir, "--base", "HEAD").is(finding.Pass).says("HEAD has it too")
}

func TestLong_CheckOfAChartThatStopsRendering(t *testing.T) {
	t.Parallel()
	const needsSize = `size: {{ required "size is needed" .Values.size | quote }}`
	dir := onBranch(t, files{
		"charts/sound/templates/a.yaml": configMap("a", "a: b"),
		".rehearse.yaml":                "legs: [helm]",
	})

	save(t, dir, files{"charts/sound/templates/a.yaml": configMap("a", needsSize)})
	checkOf(t, dir).is(finding.ResultBlocked).says("the change breaks it", "size is needed")

	runGit(t, dir, "commit", "-qam", "break")
	save(t, dir, files{"charts/sound/values.yaml": "other: 1"})
	checkOf(t, dir, "--base", "HEAD").is(finding.ResultWatch).says("the change may reach it", "size is needed")
}

func TestInitWritesWhatCheckThenUses(t *testing.T) {
	t.Parallel()
	dir := onBranch(t, files{
		"root.yaml":                    parent("root"),
		"apps/shop.yaml":               application("shop", 0),
		"apps/vault.yaml":              sourced("vault", "path: vault, plugin: {name: fill}"),
		"shop/all.yaml":                configMap("shop", "a: b"),
		"charts/lone/templates/a.yaml": configMap("lone", "a: b"),
	})

	contains(
		t,
		cached(t, dir, "init", "--facts", "kind").exits(0).stdout,
		"1 root with 3 Applications",
		"rehearse.yaml",
	)
	settings, err := os.ReadFile(dir + "/.rehearse.yaml")
	must(t, err)
	contains(t, string(settings), "path: root.yaml", "offline: true", "- kind", "app:", `"fill": kustomize`)

	workflow, err := os.ReadFile(dir + "/.github/workflows/rehearse.yaml")
	must(t, err)
	contains(t, string(workflow), "command: check")

	save(t, dir, files{".rehearse.yaml": string(settings) + "# mine\n"})
	contains(
		t,
		cached(t, dir, "init", "--ci", "gitlab").exits(0).stdout,
		"Kept .rehearse.yaml",
		".gitlab/rehearse.yaml",
	)
	commit(t, dir, nil)

	// The files that the root delivers keep their names, and a root that the settings lack is not passed over.
	commit(t, dir, files{"apps/shop.yaml": application("shop", 1), "other.yaml": application("other", 0)})
	r := lastCommit(t, dir, "--strict").exits(3)
	r.affects("root", "shop", "vault")
	contains(t, r.stdout, "changed in apps/shop.yaml", "other.yaml has changed, and is not among the roots")
}

func TestLong_CheckKnowsWhatIsDeliveredBesideTheChange(t *testing.T) {
	t.Parallel()
	project := document(
		apps.APIVersion,
		"AppProject",
		"team, namespace: argocd",
		"spec: {sourceRepos: ['*'], destinations: [{server: '*', namespace: shop}], clusterResourceWhitelist: [{group: '*', kind: '*'}]}",
	)

	dir := onBranch(t, files{
		"root.yaml":          parent("root"),
		"apps/unused.yaml":   configMap("unused", "a: b"),
		"apps/projects.yaml": application("projects", 0),
		"apps/shop.yaml":     application("shop", 0, "project: default", "project: team"),
		"projects/team.yaml": project,
		"shop/all.yaml":      configMap("shop", "a: b"),
	})

	// The root still has its children, although none takes part.
	save(t, dir, files{"apps/unused.yaml": ""})
	checkOf(t, dir).is(finding.Pass).plays("root")

	// The project holds, although its parent takes no part.
	save(t, dir, files{"shop/more.yaml": configMap("more, namespace: default", "a: b")})
	checkOf(t, dir).is(finding.ResultBlocked).plays("root", "shop").says("project-forbids")
}
