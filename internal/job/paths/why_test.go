package paths

import (
	"slices"
	"strings"
	"testing"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// gapOf returns what an annotation misses of a source in apps/shop that reads some files.
func gapOf(annotation string, reads ...string) gap {
	g := gap{files: sortedSet(append(slices.Clip(reads), "README.md", "apps/shop/notes/a.txt"))}
	g.source.Path = "apps/shop"
	g.source.Helm = &v1alpha1.ApplicationSourceHelm{
		ValueFiles: []string{"../../envs/prod.yaml", "$values/envs/eu.yaml"},
	}

	for _, file := range reads {
		g.inputs = append(g.inputs, renderkey.Input{Place: renderkey.Place{Path: file}, Kind: git.File, ID: "1"})
		if !g.covers(annotation, file) {
			g.missed = append(g.missed, file)
		}
	}
	return g
}

func TestWhyAnAnnotationIsTooNarrow(t *testing.T) {
	const (
		overlay = "apps/shop/kustomization.yaml base/kustomization.yaml base/web/a.yaml"
		chart   = "apps/shop/Chart.yaml apps/shop/templates/a.yaml"
	)

	for _, c := range []struct{ annotation, reads, says, remedy string }{
		{"apps/shop", chart, "source's folder, to /apps/shop/apps/shop", `Write "/apps/shop".`},
		{".; ./base/", overlay, `"./base/" has no leading slash`, `Write "/base".`},
		{".;envs/*.yaml", "envs/prod.yaml", "has no leading slash", `Write "/envs/*.yaml".`},
		{".;notes", "notes/b.yaml", "has no leading slash", `Add "/notes".`},

		{".,/base", overlay, "only at semicolons", `Write ".;/base".`},
		{". ../../base", overlay, "only at semicolons", `Write ".;../../base".`},
		{"apps/shop,\nbase", overlay, "only at semicolons", `Write "/apps/shop;/base".`},

		{"Chart.yaml;/templates", chart, "has a leading slash", `Write "templates".`},
		{".;$values/envs/eu.yaml", "envs/eu.yaml", "names $values", `Write "/envs/eu.yaml".`},

		{".;/base/*", overlay, "one depth only", `Write "/base".`},
		{".;/base/**", overlay, "one depth only", `Write "/base".`},
		{".;/base/**/*.yaml", overlay, "one depth only", `Write "/base".`},
		{"*", chart, "one depth only", `Write ".".`},
		{"/apps/*/", chart, "one depth only", `Write "/apps".`},
		{"/envs/{prod,eu}.yaml", "envs/prod.yaml", "has braces", `Write "/envs".`},

		{".;/bsae", overlay, "matches no file", `Write "/base".`},
		{".;/Base", overlay, "matches no file", `Write "/base".`},
		{".;../base", overlay, "resolves to /apps/base, which matches no file", `Write "/base".`},
		{".;/envs/prod.yml", "envs/prod.yaml", "matches no file", `Write "/envs/prod.yaml".`},

		{".", overlay, "Kustomize reads base as a base", `Add "/base".`},
		{".;/unrelated", overlay, "Kustomize reads base as a base", `Add "/base".`},
		{".", "apps/shop/kustomization.yaml patch.yaml", "Kustomize reads patch.yaml", `Add "/patch.yaml".`},
		{".", "envs/prod.yaml", "gives Helm the file ../../envs/prod.yaml", `Add "/envs/prod.yaml".`},
		{".;/envs/*.json", "envs/eu.yaml", "gives Helm the file $values/envs/eu.yaml", `Add "/envs/eu.yaml".`},
		{".", chart + " lib/Chart.yaml lib/templates/_a.tpl", "depends on the chart in lib", `Add "/lib".`},
		{"templates", chart, "the source's own folder", `Add ".".`},
		{".", "vendor/a.libsonnet", "The render reads vendor/a.libsonnet", `Add "/vendor/a.libsonnet".`},
	} {
		g := gapOf(c.annotation, strings.Fields(c.reads)...)
		why := explain(c.annotation, []gap{g})

		hasOneCause := strings.Count(why, `Write "`)+strings.Count(why, `Add "`) == 1
		if !strings.Contains(why, c.says) || !strings.HasSuffix(why, c.remedy) || !hasOneCause {
			t.Errorf("%q: want %s and %s, got: %s", c.annotation, c.says, c.remedy, why)
			continue
		}

		corrected := strings.Split(c.remedy, `"`)[1]
		if left := g.leftBy(corrected); len(left) > 0 {
			t.Errorf("%q: Argo CD still misses %v with %q", c.annotation, left, corrected)
		}
	}
}

func TestEachCauseIsNamedOnce(t *testing.T) {
	g := gapOf("apps/shop", "apps/shop/Chart.yaml", "envs/prod.yaml")
	why := explain("apps/shop", []gap{g, g})

	if strings.Count(why, "no leading slash") != 1 || !strings.HasSuffix(why, `Add "/envs/prod.yaml".`) {
		t.Error(why)
	}
}
