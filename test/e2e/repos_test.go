package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// repoCase is a case.yaml: a tiny repository, which its setup.sh gives a history, and what a command must say of it.
type repoCase struct {
	Command  []string `json:"command"`
	Mentions []string `json:"mentions"`
	// Exit is nil if both blocked and watch are right.
	Exit *int `json:"exit"`
}

func TestRepositoriesAsPeopleKeepThem(t *testing.T) { playRepoCases(t, "affected") }

func TestLong_WalksOfRepositoriesAsPeopleKeepThem(t *testing.T) { playRepoCases(t, "walk") }

func playRepoCases(t *testing.T, commandName string) {
	t.Parallel()
	descriptions, err := filepath.Glob("testdata/repos/*/case.yaml")
	if err != nil || len(descriptions) == 0 {
		t.Fatal("no cases", err)
	}

	for _, description := range descriptions {
		var c repoCase
		text, err := os.ReadFile(description)
		must(t, err)
		must(t, yaml.Unmarshal(text, &c))
		if c.Command[0] != commandName {
			continue
		}

		t.Run(filepath.Base(filepath.Dir(description)), func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			must(t, os.CopyFS(dir, os.DirFS(filepath.Dir(description))))
			outside(t, dir, "sh", "setup.sh")

			r := command(t, dir, c.Command...).withGit().run()
			if c.Exit != nil {
				r.exits(*c.Exit)
			} else if r.code != 1 {
				r.exits(3)
			}

			for _, words := range c.Mentions {
				contains(t, strings.Join(strings.Fields(r.stdout), " "), strings.Join(strings.Fields(words), " "))
			}
		})
	}
}

// layout is a small repository that is laid out like a kind of public one, and a fault to plant in it.
type layout struct {
	name         string
	applications []string
	// The fault makes the pods of the Application hit read a Secret that nothing makes. It replaces old in a file.
	file, old, hit string
}

var layouts = []layout{
	{"chart-of-apps", []string{"by-plugin", "charted", "overlaid", "plain"}, "base/deployment.yaml", "[]", "overlaid"},
	{
		"kustomized-sets",
		[]string{"argocd", "disks", "my-films", "root"},
		"mine/media/films/values.yaml",
		"[]",
		"my-films",
	},
	{
		"nested-sets", []string{"argocd", "films", "media", "sealing"},
		"k8s/apps/media/films/values.yaml", "[{secretRef: {name: films}}]", "films",
	},
	{
		"addons-by-label", []string{"addons", "dns-hub", "dns-shop", "metrics-shop"},
		"environments/prod/metrics.yaml", "[]", "metrics-shop",
	},
	{
		"three-levels", []string{"config", "mail", "queue", "search", "services"},
		"charts/config/values-test.yaml", "[]", "search",
	},
	{"set-in-values", []string{"argocd", "blog", "wiki"}, "apps/blog/values.yaml", "[]", "blog"},
}

func repositoryLike(t *testing.T, name string) string {
	t.Helper()
	archive, err := txtar.ParseFile("testdata/layouts/" + name + ".txt")
	must(t, err)

	content := files{}
	for _, file := range archive.Files {
		content[file.Name] = string(file.Data)
	}
	return repositoryOf(t, content)
}

func TestEachLayoutGivesEveryApplication(t *testing.T) {
	t.Parallel()
	for _, l := range layouts {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			var outcome receipt.Affected
			r := command(t, repositoryLike(t, l.name), "affected", "--base", "HEAD", "-o", "json").withGit().run()
			r.exits(0).decode(&outcome)

			var got []string
			for _, a := range outcome.Applications {
				got = append(got, receipt.InArgoCD(a.Name, a.ArgoCD))
				if a.Error != "" {
					t.Errorf("%s does not render: %s", a.Name, a.Error)
				}
			}
			if !slices.Equal(got, l.applications) {
				t.Errorf("want %v, got %v:\n%s", l.applications, got, r.stdout)
			}
		})
	}
}

func TestLong_AFaultInEachLayoutFailsCheck(t *testing.T) {
	t.Parallel()
	for _, l := range layouts {
		t.Run(l.name, func(t *testing.T) {
			t.Parallel()
			dir := repositoryLike(t, l.name)
			runGit(t, dir, "switch", "-qc", "change")

			// A change that does no harm passes.
			edit(t, filepath.Join(dir, l.file), "envFrom: "+l.old, "envFrom:  "+l.old)
			checkOf(t, dir).is(finding.Pass)

			edit(t, filepath.Join(dir, l.file), "envFrom:  "+l.old, "envFrom: [{secretRef: {name: planted}}]")
			checkOf(t, dir).is(finding.ResultBlocked).says("missing-secret", "planted", l.hit)
		})
	}
}
