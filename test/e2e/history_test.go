package e2e

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/test/reposerver"
)

// history is a repository that changes at random. In a file's text, each § stands for a number that an edit changes.
type history struct {
	t      *testing.T
	random *rand.Rand
	dir    string
	// pool is every file that there may be, and sources are the Applications.
	pool    files
	sources map[string]v1alpha1.ApplicationSource
	// unsteady are those whose render differs from itself.
	unsteady map[string]bool

	stock  *reposerver.Server
	served *served
	// last holds each Application's fresh render at the commit before.
	last   map[string]string
	before string
}

func newHistory(t *testing.T, seed uint64, pool files, sources map[string]string) *history {
	t.Helper()
	h := &history{
		t:        t,
		random:   rand.New(rand.NewPCG(seed, 0)),
		pool:     pool,
		sources:  map[string]v1alpha1.ApplicationSource{},
		served:   serve(t, nil),
		unsteady: map[string]bool{},
	}
	h.dir = repositoryOf(t, files{"README.md": "about"})
	var apps []string
	for name, text := range sources {
		source := v1alpha1.ApplicationSource{RepoURL: "file://" + h.dir}
		must(t, yaml.UnmarshalStrict([]byte(text), &source))
		app := sourced(name, strings.TrimSuffix(text[1:], "}"))
		h.sources[name] = source
		if strings.Contains(text, "$values") {
			app = strings.NewReplacer("source: {", "sources: [{repoURL: "+platformURL+", ref: values}, {",
				"\n  destination", "]\n  destination").
				Replace(app)
		}
		apps = append(apps, app)
	}

	save(t, h.dir, files{"apps/all.yaml": join(apps...)})
	stock, err := reposerver.Stock(binary, t.TempDir(), t.Setenv)
	must(t, err)
	t.Cleanup(func() { must(t, stock.Stop()) })
	h.stock = stock
	return h
}

func (h *history) write(name string) {
	if h.clear(name) {
		save(h.t, h.dir, files{name: strings.ReplaceAll(h.pool[name], "§", strconv.Itoa(h.random.IntN(1e6)))})
	}
}

// clear makes room for a file, unless a link on its way leads nowhere.
func (h *history) clear(name string) bool {
	file := filepath.Join(h.dir, name)
	return os.MkdirAll(filepath.Dir(file), 0o755) == nil && os.RemoveAll(file) == nil
}

// changeKinds is what a random change is drawn from. A kind that is listed more often is drawn more often.
var changeKinds = []string{
	"edit", "edit", "edit", "edit through links", "edit through links", "mend", "mend",
	"delete", "rename", "move out", "mode", "link", "link folder", "force-push",
}

// change makes one random change, and says which. A change that finds nothing to act on does nothing.
func (h *history) change() string {
	names := slices.Sorted(maps.Keys(h.pool))
	name := names[h.random.IntN(len(names))]
	other := names[h.random.IntN(len(names))]
	file := filepath.Join(h.dir, name)
	away := fmt.Sprint("anderswo/größe-", h.random.IntN(1e6))
	moveAway := func(name string, link bool) {
		target, _ := filepath.Rel(path.Dir(name), away)
		info, err := os.Lstat(filepath.Join(h.dir, name))
		movable := err == nil && info.Mode()&os.ModeSymlink == 0 && name != "."
		if !movable || !h.clear(away) {
			return
		}

		err = os.Rename(filepath.Join(h.dir, name), filepath.Join(h.dir, away))
		if err == nil && link {
			must(h.t, os.Symlink(target, filepath.Join(h.dir, name)))
		}
	}

	what := changeKinds[h.random.IntN(len(changeKinds))]
	switch what {
	case "edit":
		h.write(name)
	case "edit through links":
		for _, name := range names {
			end, err := filepath.EvalSymlinks(filepath.Join(h.dir, name))
			if err == nil && strings.Contains(end, "anderswo") {
				text := strings.ReplaceAll(h.pool[name], "§", strconv.Itoa(h.random.IntN(1e6)))
				must(h.t, os.WriteFile(end, []byte(text), 0o644))
			}
		}
	case "mend":
		for _, name := range names {
			if _, err := os.Stat(filepath.Join(h.dir, name)); err != nil {
				h.write(name)
			}
		}
	case "delete":
		h.clear(name)
	case "rename":
		_ = os.Rename(file, filepath.Join(filepath.Dir(file), "ü-"+path.Base(other)))
	case "move out", "link":
		moveAway(name, what == "link")
	case "link folder":
		moveAway(path.Dir(name), true)
	case "mode":
		_ = os.Chmod(file, 0o755)
	case "force-push":
		commits := strings.Fields(runGit(h.t, h.dir, "rev-list", "HEAD"))
		if len(commits) > 3 {
			runGit(h.t, h.dir, "reset", "-q", "--hard", "HEAD~1")
		}
	}

	return what + " " + name
}

func outcomeOf(response *apiclient.ManifestResponse, err error) string {
	if err != nil {
		return "an error"
	}
	return fmt.Sprint(response.SourceType, response.Manifests)
}

// check commits, and holds `serve` and `affected` against a fresh render.
func (h *history) check(changes string) {
	h.t.Helper()
	revision := commit(h.t, h.dir, nil)
	now := map[string]string{}
	names := slices.Sorted(maps.Keys(h.sources))
	fresh := make([]string, len(names))
	cached := make([]string, len(names))
	var group errgroup.Group
	for server, into := range map[*reposerver.Server][]string{h.stock: fresh, h.served.Server: cached} {
		group.Go(func() error {
			for i, name := range names {
				q := reposerver.Request(name, h.sources[name])
				q.NoRevisionCache = true
				response, err := server.GenerateManifest(h.t.Context(), q)
				into[i] = outcomeOf(response, err)
				if err == nil && response.Revision != revision {
					return fmt.Errorf("%s is answered for %s, and not for %s", name, response.Revision, revision)
				}
			}
			return nil
		})
	}

	must(h.t, group.Wait())
	var reported receipt.Affected
	if h.before != "" {
		command(h.t, h.dir, "affected", "apps", "--offline", "--cache-dir", h.dir+"/.git/cache", "--base", h.before,
			"--head", revision, "-o", "json").withGit().
			run().
			decode(&reported)
	}

	for i, name := range names {
		now[name] = fresh[i]
		if h.before == "" && fresh[i] != cached[i] && fresh[i] != "an error" && cached[i] != "an error" {
			h.unsteady[name] = true
		}
		if h.unsteady[name] && (fresh[i] == "an error") == (cached[i] == "an error") {
			continue
		}
		if fresh[i] != cached[i] {
			h.t.Errorf("after %s, %s is\n%.2000s\nand fresh\n%.2000s", changes, name, cached[i], fresh[i])
		}
		if h.before != "" && fresh[i] != h.last[name] && !reported.Applications[i].Affected {
			h.t.Errorf("after %s, %s is not affected, and went from\n%.2000s\nto\n%.2000s", changes, name, h.last[name],
				fresh[i])
		}
	}

	h.last = now
	h.before = revision
}

func (h *history) start() {
	h.t.Helper()
	for _, name := range slices.Sorted(maps.Keys(h.pool)) {
		h.write(name)
	}
	h.check("the start")
}

// TestLong_RandomHistories takes more seeds from REHEARSE_SEEDS.
func TestLong_RandomHistories(t *testing.T) {
	chartFile := func(name string) string {
		return "apiVersion: v2\nname: " + name + "\nversion: 1.0.0\ndescription: '§'\n"
	}
	pool := files{
		"README.md": "§",
		"charts/app/Chart.yaml": chartFile(
			"app",
		) + "dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]\n",
		"charts/app/values.yaml":     "base: '§'",
		"charts/app/values-dev.yaml": "dev: '§'",
		"charts/app/templates/c.yaml": configMap("c",
			"values: {{ toJson .Values | quote }}, lib: {{ include \"lib\" . }}"),
		"charts/app/crds/c.yaml":             configMap("crd", "v: '§'"),
		"charts/app/.argocd-source-ref.yaml": "helm: {parameters: [{name: over, value: '§'}]}",
		"charts/lib/Chart.yaml":              chartFile("lib"),
		"charts/lib/templates/_l.tpl":        `{{ define "lib" }}"§"{{ end }}`,
		"charts/files/Chart.yaml":            chartFile("files"),
		"charts/files/templates/c.yaml":      configMap("c", `files: {{ (.Files.Glob "data/*").AsConfig | quote }}`),
		"charts/files/data/ä.txt":            "§",
		"values/a.yaml":                      "a: '§'",
		"values/naïve.yaml":                  "b: '§'",
		"values/many/1.yaml":                 "c: '§'",
		"base/kustomization.yaml": "resources: [c.yaml]\n" +
			"configMapGenerator: [{name: g, files: [key=data.txt], envs: [e.env]}]",
		"base/c.yaml":               configMap("c", "v: '§'"),
		"base/data.txt":             "§",
		"base/e.env":                "A=§",
		"overlay/kustomization.yml": "resources: [../base]\npatches: [{path: p.yaml}]\ntransformers: [t.yaml]",
		"overlay/p.yaml":            configMap("c", "p: '§'"),
		"overlay/t.yaml":            document("builtin", "PatchTransformer", "t", "path: sub/q.yaml"),
		"overlay/sub/q.yaml":        configMap("c", "q: '§'"),
		"part/kustomization.yaml":   "apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\nnameSuffix: -s§",
		"plain/a.yaml":              configMap("a", "v: '§'"),
		"plain/deep/ö.yml":          configMap("b", "v: '§'"),
		"plain/deep/skip.yaml":      configMap("skip", "v: '§'"),
		"jsonnet/main.jsonnet": "{apiVersion: 'v1', kind: 'ConfigMap', metadata: {name: 'j'}, " +
			"data: {l: import 'l.libsonnet'}}",
		"jsonnet/l.libsonnet": "'near §'",
		"vendor/l.libsonnet":  "'far §' + importstr '../README.md'",
	}

	seeds, _ := strconv.Atoi(os.Getenv("REHEARSE_SEEDS"))
	for seed := range cmp.Or(seeds, 1) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := newHistory(t, uint64(seed), pool, map[string]string{
				"helm": "{path: charts/app, helm: {valueFiles: [values-dev.yaml, ../../values/naïve.yaml, " +
					"'/values/many/*.yaml'], ignoreMissingValueFiles: true}}",
				"ref": "{path: charts/app, helm: {valueFiles: [$values/values/a.yaml], " +
					"fileParameters: [{name: f, path: ../../base/data.txt}]}}",
				"files":   "{path: charts/files}",
				"overlay": "{path: overlay, kustomize: {components: [../part], ignoreMissingComponents: true}}",
				"flat":    "{path: plain}",
				"deep":    "{path: plain, directory: {recurse: true, exclude: '*skip*'}}",
				"jsonnet": "{path: jsonnet, directory: {jsonnet: {libs: [vendor]}}}",
			})

			h.start()
			if slices.Contains(slices.Collect(maps.Values(h.last)), "an error") || h.served.count("bypass") > 0 {
				t.Fatalf("not every source renders through the cache at the start: %q", h.last)
			}

			for range 15 {
				h.check(h.change() + ", " + h.change() + ", " + h.change())
			}

			t.Logf("%d hits, %d misses, %d bypasses", h.served.count("hit"), h.served.count("miss"),
				h.served.count("bypass"))
			if h.served.count("hit") == 0 || len(h.unsteady) > 0 {
				t.Errorf("no answer came from the cache, or these differ from the start: %v", h.unsteady)
			}
		})
	}
}
