package walk

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// shopProject takes the namespace that Argo CD runs in, and the project's sourceNamespaces.
const shopProject = `
---
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata: {name: shop, namespace: %s}
spec: {sourceNamespaces: [%s]}
`

// perCluster generates an Application for each cluster with the label tier=edge.
const perCluster = `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: agents, namespace: argocd}
spec:
  generators:
  - clusters: {selector: {matchLabels: {tier: edge}}}
  template:
    metadata: {name: "agent-{{name}}"}
    spec:
      project: default
      destination: {server: "{{server}}"}
      source: {repoURL: "https://git.example.com/shop.git", path: agent}
`

var production = apps.Cluster{Name: "production", Server: "https://production.example.com"}

func TestProjectForbidsWithoutAnyProject(t *testing.T) {
	web := application{name: "web", project: "shop"}.String()

	absent := input{files: web}
	f := ruletest.Fires(t, rules.ProjectForbids, absent.judge(t), "AppProject shop is not in the input")
	ruletest.Weighs(t, f, finding.Watch)

	present := input{files: web + fmt.Sprintf(shopProject, "argocd", "")}
	ruletest.Quiet(t, rules.ProjectForbids, present.judge(t))

	inDefault := input{files: application{name: "web", project: "default"}.String()}
	ruletest.Quiet(t, rules.ProjectForbids, inDefault.judge(t))
}

func TestProjectForbidsNamespaceOfRoot(t *testing.T) {
	web := application{name: "web", namespace: "team", project: "shop"}.String()

	forbidden := input{files: web + fmt.Sprintf(shopProject, "gitops", "")}
	f := ruletest.Fires(t, rules.ProjectForbids, forbidden.judge(t),
		"Application web is in the namespace team", "An Argo CD in gitops ignores it", "project shop")
	ruletest.Weighs(t, f, finding.Note)

	permitted := input{files: web + fmt.Sprintf(shopProject, "gitops", "team")}
	ruletest.Quiet(t, rules.ProjectForbids, permitted.judge(t))

	// An Application whose file names no namespace is read as being in argocd.
	unnamed := application{name: "web", namespace: "argocd", project: "shop"}.String()
	inDefault := input{files: unnamed + fmt.Sprintf(shopProject, "gitops", "")}
	ruletest.Quiet(t, rules.ProjectForbids, inDefault.judge(t))
}

func TestProjectForbidsNamespaceOfChild(t *testing.T) {
	withChildIn := func(namespace, sourceNamespaces string) input {
		root := application{name: "root", project: "shop"}
		child := application{name: "web", namespace: namespace, project: "shop"}
		return input{
			files:   root.String() + fmt.Sprintf(shopProject, "argocd", sourceNamespaces),
			renders: map[string]string{"root": child.String()},
		}
	}

	f := ruletest.Fires(t, rules.ProjectForbids, withChildIn("team", "").judge(t),
		"ignores the Application web", "root puts it in the namespace team", "project shop")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.ProjectForbids, withChildIn("team", "team").judge(t))
	ruletest.Quiet(t, rules.ProjectForbids, withChildIn("argocd", "").judge(t))
}

func TestProjectForbidsSparesChildBesideParent(t *testing.T) {
	root := application{name: "root", project: "shop"}
	child := application{name: "web", project: "shop"}

	beside := input{
		files:   root.String() + fmt.Sprintf(shopProject, "gitops", ""),
		renders: map[string]string{"root": child.String()},
	}
	ruletest.Quiet(t, rules.ProjectForbids, beside.judge(t))
}

func TestUnknownDestination(t *testing.T) {
	goingTo := func(destination string, clusters ...apps.Cluster) []finding.Finding {
		web := application{name: "web", destination: destination}
		return input{files: web.String(), clusters: clusters}.judge(t)
	}

	f := ruletest.Fires(t, rules.UnknownDestination, goingTo("name: prod", production), "destination prod is not among")
	ruletest.Weighs(t, f, finding.Watch)
	ruletest.Quiet(t, rules.UnknownDestination, goingTo("name: production", production))

	ruletest.Fires(t, rules.UnknownDestination, goingTo(`server: "https://prod.example.com"`, production),
		"destination https://prod.example.com is not among")
	ruletest.Quiet(t, rules.UnknownDestination, goingTo(`server: "https://production.example.com"`, production))

	// Argo CD always has its own cluster, and without a list no destination can be called unknown.
	ruletest.Quiet(t, rules.UnknownDestination, goingTo("name: in-cluster", production))
	ruletest.Quiet(t, rules.UnknownDestination, goingTo("name: prod"))
}

func TestParentCycle(t *testing.T) {
	// root renders platform, which renders web.
	whenWebRenders := func(name string) []finding.Finding {
		renders := map[string]string{
			"root":     application{name: "platform"}.String(),
			"platform": application{name: "web"}.String(),
			"web":      application{name: name}.String(),
		}
		return input{files: application{name: "root"}.String(), renders: renders}.judge(t)
	}

	f := ruletest.Fires(t, rules.ParentCycle, whenWebRenders("root"), "cycle: root → platform → web → root.")
	ruletest.Weighs(t, f, finding.Blocked)
	ruletest.Fires(t, rules.ParentCycle, whenWebRenders("platform"), "cycle: platform → web → platform.")

	ruletest.Quiet(t, rules.ParentCycle, whenWebRenders("cache"))
	ruletest.Quiet(t, rules.ParentCycle, whenWebRenders("web"))
}

func TestNotRehearsedPlugin(t *testing.T) {
	byPlugin := input{files: application{name: "web", tool: "plugin: {name: sops}"}.String()}
	f := ruletest.Fires(t, rules.NotRehearsed, byPlugin.judge(t), "Application web", "config management plugin sops")
	ruletest.Weighs(t, f, finding.Watch)

	byKustomize := input{files: application{name: "web", tool: "kustomize: {}"}.String()}
	ruletest.Quiet(t, rules.NotRehearsed, byKustomize.judge(t))
}

func TestNotRehearsedEmptyApplicationSet(t *testing.T) {
	unmatched := input{files: perCluster, clusters: []apps.Cluster{production}}
	ruletest.Fires(t, rules.NotRehearsed, unmatched.judge(t), "ApplicationSet agents generates no Application")

	edge := production
	edge.Labels = map[string]string{"tier": "edge"}

	matched := input{files: perCluster, clusters: []apps.Cluster{edge}}
	ruletest.Quiet(t, rules.NotRehearsed, matched.judge(t))
}

func TestInvalidApplication(t *testing.T) {
	sound := application{name: "web"}.String()

	misspelt := input{files: sound + application{name: "db", tool: "hlem: {}"}.String()}
	ruletest.Fires(t, rules.InvalidApplication, misspelt.judge(t), "the Application db", "apps.yaml", "helm")

	twice := input{files: sound + application{name: "web", tool: "directory: {recurse: true}"}.String()}
	ruletest.Fires(t, rules.InvalidApplication, twice.judge(t), "each define the Application web")

	ruletest.Quiet(t, rules.InvalidApplication, input{files: sound + sound}.judge(t))
}

func TestUnknownRevision(t *testing.T) {
	fetcher := fetch.NewFetcher(t.Context(), fetch.Options{Offline: true}, t.TempDir())
	whenFetching := func(repoURL string) []finding.Finding {
		_, err := fetcher.Fetch(t.Context(), fetch.Address{RepoURL: repoURL, TargetRevision: "v2.0.1"})
		return input{files: application{name: "web"}.String(), unfetched: map[string]error{"web": err}}.judge(t)
	}

	withoutTags := t.TempDir()
	if err := exec.CommandContext(t.Context(), "git", "init", "--quiet", withoutTags).Run(); err != nil {
		t.Fatal(err)
	}
	ruletest.Fires(t, rules.UnknownRevision, whenFetching(withoutTags), "Application web", "v2.0.1 does not exist")

	unreachable := whenFetching("https://git.example/shop.git")
	ruletest.Quiet(t, rules.UnknownRevision, unreachable)
	ruletest.Fires(t, rules.NotRehearsed, unreachable, "Application web", "--offline")
}

func TestNotRehearsedChildrenOnAnotherCluster(t *testing.T) {
	sentTo := func(child string) []finding.Finding {
		return input{
			files:   application{name: "web"}.String() + application{name: "edge", destination: "name: edge"}.String(),
			renders: map[string]string{"edge": application{name: "agent", destination: child}.String()},
		}.judge(t)
	}

	ruletest.Fires(t, rules.NotRehearsed, sentTo("name: in-cluster"), "children of edge", "agent")

	// Only the Argo CD that knows the cluster by that name can deliver this child.
	ruletest.Quiet(t, rules.NotRehearsed, sentTo("name: edge"))
}
