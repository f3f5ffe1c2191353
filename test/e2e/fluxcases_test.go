package e2e

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"text/template"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/tools/txtar"
	helmregistry "helm.sh/helm/v4/pkg/registry"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Each file in testdata/flux is a repository with one cluster, which starts from the folder cluster/. Its head has:
//
//	result:   what a walk must give, and by which rules
//	says:     a text that the findings must have
//	unready:  the units that Flux never calls ready
//	flags:    a controller, and the flags that the repository gives it
//	loses:    a namespace that Flux deletes, where a walk only warns of that
//	status:   what `rehearse status` gives, where only a walk passes
//
// Some folders are no part of the first commit:
//
//	next/       the second commit, which makes the case an upgrade
//	published/  the chart app, in the Helm repository $CHARTS and in the registry $REGISTRY
//	artifact/   the files of $REGISTRY/manifests:1.0.0
//
// Between <% and %> stand the builders of fluxBuilders.

type fluxCase struct {
	name, loses    string
	result, status finding.Result
	rules          []*rules.Rule
	unready, says  []string
	first, next    files
	chart, shipped files
	flags          map[string][]string
}

const ownSource = "sourceRef: {kind: GitRepository, name: flux-system}"

// fluxObject is one of Flux's objects in flux-system. A field that is given replaces a default.
func fluxObject(apiVersion, kind, name string, defaults []string, given ...string) string {
	isGiven := func(field string) bool {
		key, _, _ := strings.Cut(field, ":")
		return slices.ContainsFunc(given, func(other string) bool { return strings.HasPrefix(other, key+":") })
	}

	spec := append(slices.DeleteFunc(slices.Clone(defaults), isGiven), given...)
	return document(apiVersion, kind, name+", namespace: flux-system", "spec: { "+fields(spec)+" }")
}

// The short times are for the real controllers.
func fluxKustomization(name, path string, given ...string) string {
	defaults := []string{
		"interval: 10m",
		"retryInterval: 2s",
		"timeout: 30s",
		"prune: true",
		ownSource,
		"path: " + path,
	}
	return fluxObject("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, defaults, given...)
}

func fluxRelease(name string, given ...string) string {
	return fluxObject("helm.toolkit.fluxcd.io/v2", "HelmRelease", name, []string{"interval: 10m"}, given...)
}

func fluxReleaseOf(name, chart string, given ...string) string {
	return fluxRelease(name, append(given, "chart: {spec: {chart: "+chart+", "+ownSource+"} }")...)
}

func fluxSource(kind, name, spec string) string {
	return fluxObject("source.toolkit.fluxcd.io/v1", kind, name, []string{"interval: 2s"}, spec)
}

// bootstrapOf is what `flux bootstrap` writes for a folder.
func bootstrapOf(dir, url string) string {
	return join(
		fluxSource("GitRepository", "flux-system", "url: '"+url+"', ref: {branch: main}"),
		fluxKustomization("flux-system", dir),
	)
}

var fluxBuilders = template.FuncMap{
	"ks": fluxKustomization, "hr": fluxReleaseOf, "release": fluxRelease, "source": fluxSource,
	"document": document, "workload": workload, "deployment": deployment, "job": job, "autoscaler": autoscaler,
	"configMap": configMap, "secret": secret, "crd": crd, "widget": widget, "account": account,
	"namespace": func(name string) string { return document("v1", "Namespace", name) },
	"needy":     func(metadata, secret string) string { return deployment(metadata, mountsSecret(secret)...) },
	"needyJob":  func(metadata, secret string) string { return job(metadata, "", mountsSecret(secret)...) },
}

// expand runs the builders in a file. Each makes a document.
func expand(t *testing.T, text []byte) string {
	t.Helper()
	documents := strings.ReplaceAll(string(text), "%>\n<%", "%>\n---\n<%")

	parsed, err := template.New("").Delims("<%", "%>").Funcs(fluxBuilders).Parse(documents)
	must(t, err)

	var expanded strings.Builder
	must(t, parsed.Execute(&expanded, nil))
	return expanded.String()
}

func fluxCases(t *testing.T) (all []fluxCase) {
	t.Helper()
	names, err := filepath.Glob("testdata/flux/*.txtar")
	must(t, err)

	for _, file := range names {
		archive, err := txtar.ParseFile(file)
		must(t, err)

		c := fluxCase{name: strings.TrimSuffix(filepath.Base(file), ".txtar"), flags: map[string][]string{}}
		c.readHead(t, string(archive.Comment))
		c.readFiles(t, archive.Files)
		all = append(all, c)
	}
	return all
}

func (c *fluxCase) readHead(t *testing.T, head string) {
	t.Helper()

	for line := range strings.Lines(head) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ": "); key {
		case "unready":
			c.unready = strings.Fields(value)
		case "flags":
			words := strings.Fields(value)
			c.flags[words[0]] = words[1:]
		case "loses":
			c.loses = value
		case "status":
			c.status = finding.Result(value)
		case "says":
			c.says = append(c.says, value)
		case "result":
			words := strings.Fields(value)
			c.result = finding.Result(words[0])

			for _, id := range words[1:] {
				rule, err := rules.Lookup(id)
				must(t, err)
				c.rules = append(c.rules, rule)
			}
		}
	}
}

func (c *fluxCase) readFiles(t *testing.T, all []txtar.File) {
	t.Helper()
	c.first, c.next, c.chart, c.shipped = files{}, files{}, files{}, files{}
	folders := map[string]files{"next": c.next, "published": c.chart, "artifact": c.shipped}

	for _, file := range all {
		if top, rest, _ := strings.Cut(file.Name, "/"); folders[top] != nil {
			folders[top][rest] = expand(t, file.Data)
		} else {
			c.first[file.Name] = expand(t, file.Data)
		}
	}
}

// fluxRepository is a case's repository, with a server for each of its sources.
type fluxRepository struct {
	dir, gitURL string
	addresses   *strings.Replacer
}

func serveOn(t *testing.T, handler http.Handler) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// serve makes the first commit.
func (c fluxCase) serve(t *testing.T) fluxRepository {
	t.Helper()
	s := fluxRepository{dir: repositoryOf(t, c.first)}
	s.gitURL = serveOn(t, gitServer(t, filepath.Dir(s.dir))) + "/" + filepath.Base(s.dir) + "/.git"

	registry := strings.TrimPrefix(serveOn(t, newRegistry()), "http://")
	charts := t.TempDir()
	s.addresses = strings.NewReplacer(
		"$CHARTS", serveOn(t, http.FileServer(http.Dir(charts))),
		"$REGISTRY", "oci://"+registry,
	)

	if len(c.chart) > 0 {
		publishChart(t, c.chart, charts, registry)
	}
	if len(c.shipped) > 0 {
		layer := static.NewLayer(archiveOf(t, c.shipped), "application/vnd.cncf.flux.content.v1.tar+gzip")
		artifact, err := mutate.AppendLayers(mutate.MediaType(empty.Image, types.OCIManifestSchema1), layer)
		must(t, err)

		reference, err := name.ParseReference(registry + "/manifests:1.0.0")
		must(t, err)
		must(t, remote.Write(reference, artifact))
	}

	first := maps.Clone(c.first)
	first["cluster/flux-system/gotk-sync.yaml"] = bootstrapOf("./cluster", s.gitURL)
	s.commit(t, first)
	return s
}

func (s fluxRepository) commit(t *testing.T, content files) string {
	t.Helper()
	addressed := files{}
	for name, text := range content {
		addressed[name] = s.addresses.Replace(text)
	}
	return commit(t, s.dir, addressed)
}

func archiveOf(t *testing.T, content files) []byte {
	t.Helper()
	var all []oci.File
	for _, name := range slices.Sorted(maps.Keys(content)) {
		all = append(all, oci.File{Name: name, Data: []byte(content[name])})
	}

	archive, err := oci.Archive(all)
	must(t, err)
	return archive
}

func publishChart(t *testing.T, content files, repository, registry string) {
	t.Helper()
	const metadata = "apiVersion: v2, name: app, version: 1.0.0"

	whole := maps.Clone(content)
	whole["app/Chart.yaml"] = "{" + metadata + "}"
	archive := archiveOf(t, whole)

	save(t, repository, files{
		"app-1.0.0.tgz": string(archive),
		"index.yaml":    "{apiVersion: v1, entries: {app: [{" + metadata + ", urls: [app-1.0.0.tgz]}]} }",
	})

	logins := helmregistry.ClientOptCredentialsFile(filepath.Join(t.TempDir(), "logins.json"))
	pusher, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(), logins)
	must(t, err)
	_, err = pusher.Push(archive, path.Join(registry, "app:1.0.0"))
	must(t, err)
}

// fluxWalk is rehearse's word on a case: its receipt, the folder of that, and the phase that the case is about.
type fluxWalk struct {
	walked
	out   string
	phase delivery.Phase
}

// walk rehearses the last commit.
func (c fluxCase) walk(t *testing.T, s fluxRepository) fluxWalk {
	t.Helper()
	w := fluxWalk{out: t.TempDir(), phase: delivery.Install}

	args := []string{"--out", w.out}
	if len(c.next) > 0 {
		w.phase = delivery.Upgrade
		args = append(args, "--changed-since", "HEAD~1")
	}

	w.walked = walkCommand(t, s.dir, args...).withGit().run().walked()
	return w
}

// unready names the units that are not Synced and Healthy after the phase.
func (w fluxWalk) unready() (names []string) {
	for _, row := range w.spec.Applications {
		isReady := func(p receipt.PhaseResult) bool {
			return p.Phase == w.phase && p.Sync == delivery.Synced && p.Health == delivery.Healthy
		}
		if !slices.ContainsFunc(row.Phases, isReady) {
			names = append(names, row.Name)
		}
	}
	return slices.Sorted(slices.Values(names))
}

func TestFluxCases(t *testing.T) {
	t.Parallel()
	needs(t, "git")

	for _, c := range fluxCases(t) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := c.serve(t)
			if len(c.next) > 0 {
				s.commit(t, c.next)
			}

			w := c.walk(t, s)
			w.is(c.result, c.rules...)

			if want := slices.Sorted(slices.Values(c.unready)); !slices.Equal(w.unready(), want) {
				t.Errorf("want %v not ready, got %v", want, w.unready())
			}

			var said strings.Builder
			for _, f := range w.serious() {
				fmt.Fprintln(&said, f.Message, f.Fix)
			}
			contains(t, said.String(), c.says...)

			if verified := command(t, w.out, "verify", ".").run(); verified.code != 0 {
				t.Errorf("the receipt does not verify:\n%s%s", verified.stdout, verified.stderr)
			}
		})
	}
}
