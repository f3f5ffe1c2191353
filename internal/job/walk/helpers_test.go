package walk

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// application is the text of an Application. Fields that are left out make a sound one, in Argo CD's namespace.
type application struct {
	name, namespace, project string
	// destination is a field of spec.destination, and tool is one of spec.source.
	destination, tool string
}

func (a application) String() string {
	const text = `
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: %s, namespace: %s}
spec:
  project: %s
  destination: {%s}
  source: {repoURL: "https://git.example.com/shop.git", path: deploy, %s}
`
	return fmt.Sprintf(text, a.name, cmp.Or(a.namespace, "argocd"), cmp.Or(a.project, "default"),
		cmp.Or(a.destination, "name: in-cluster"), cmp.Or(a.tool, "helm: {}"))
}

// input is what the user gives to a walk.
type input struct {
	// files is YAML documents.
	files string
	// renders has the YAML that each parent renders, by the parent's name.
	renders  map[string]string
	clusters []apps.Cluster
	// unfetched has the error of each Application whose source cannot be had, by its name.
	unfetched map[string]error
}

// judge builds the plan of the input, and returns what is wrong with it.
func (in input) judge(t *testing.T) []finding.Finding {
	t.Helper()

	root := &apps.Root{
		Set:   apps.Parse("apps.yaml", []byte(in.files)),
		Kind:  apps.FileRoot,
		Name:  "apps.yaml",
		Named: true,
	}
	surroundings := &apps.Environment{Listed: in.clusters}
	version := surroundings.NewVersion([]*apps.Root{root}, nil, fetch.NewFetcher(t.Context(), fetch.Options{}, ""))

	render := func(_ context.Context, nodes []*apps.Node) (renders []apps.Render, _ error) {
		for _, n := range nodes {
			renders = append(renders, apps.Render{Objects: ruletest.Objects(t, in.renders[n.Name]), Whole: true})
		}
		return renders, nil
	}
	tree, err := version.BuildTree(t.Context(), nil, render)
	if err != nil {
		t.Fatal(err)
	}

	w := &walker{job: &job{Request: &Request{}}, head: version, plan: &plan{Tree: tree}}
	env := &environment{walker: w, hubNames: map[string]string{}}
	env.pick(w.plan, nil)

	for _, a := range w.plan.apps {
		a.unfetched = in.unfetched[a.Name]
	}
	return append(judgePlan(w.plan, root.ArgoNamespace()), w.planGaps(t.Context())...)
}
