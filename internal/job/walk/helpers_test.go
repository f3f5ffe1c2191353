package walk

import (
	"cmp"
	"context"
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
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
}

// judge builds the plan of the input, and returns what is wrong with it.
func (in input) judge(t *testing.T) []finding.Finding {
	t.Helper()

	set := &apps.Set{}
	for _, o := range ruletest.Objects(t, in.files) {
		if _, err := set.Add(o, "apps.yaml", nil); err != nil {
			t.Fatal(err)
		}
	}

	render := func(_ context.Context, nodes []*apps.Node) (renders [][]*object.Object, _ error) {
		for _, n := range nodes {
			renders = append(renders, ruletest.Objects(t, in.renders[n.Name]))
		}
		return renders, nil
	}
	tree, err := set.BuildTree(t.Context(), in.clusters, nil, render)
	if err != nil {
		t.Fatal(err)
	}

	p := &plan{Tree: tree}
	env := &environment{walker: &walker{Request: &Request{}}, hubNames: map[string]string{}}
	env.pick(p, nil)
	return judgePlan(p, set.ArgoNamespace())
}
