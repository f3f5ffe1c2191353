package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/test/reposerver"
)

func requestFor(name, dir, path string) *apiclient.ManifestRequest {
	return reposerver.Request(name, v1alpha1.ApplicationSource{RepoURL: "file://" + dir, Path: path})
}

// askIdly asks as the controller does without a refresh.
func (s *served) askIdly(q *apiclient.ManifestRequest) *apiclient.ManifestResponse {
	s.t.Helper()
	response, err := s.GenerateManifest(s.t.Context(), q)
	must(s.t, err)
	return response
}

func TestReplicasAgreeAfterARefresh(t *testing.T) {
	t.Parallel()
	_, address := startRedis(t)
	login := []string{"REDIS_PASSWORD=" + password}
	first := serve(t, login, "--redis", address)
	second := serve(t, login, "--redis", address)
	dir := repositoryOf(t, files{"web/templates/a.yaml": secret("s", "a: {{ randAlpha 12 }}")})
	request := func() *apiclient.ManifestRequest { return requestFor("web", dir, "web") }

	first.askIdly(request())
	before := second.askIdly(request()).Manifests

	hard := request()
	hard.NoCache = true
	refreshed := first.ask(hard).Manifests
	if got := second.askIdly(request()).Manifests; slices.Equal(before, refreshed) || !slices.Equal(got, refreshed) {
		t.Errorf("before a hard refresh: %s\nafter it: %s\nat the other replica: %s", before, refreshed, got)
	}

	newer := commit(t, dir, files{"README.md": "other"})
	first.ask(request())
	if got := second.askIdly(request()); got.Revision != newer || !slices.Equal(got.Manifests, refreshed) {
		t.Errorf("after %s the other replica answers for %s: %s", newer, got.Revision, got.Manifests)
	}
}

func TestServeCachesRefs(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	s := serve(t, nil)
	first := s.askIdly(plainRequest("file://" + dir)).Revision
	newer := commit(t, dir, files{"README.md": "other"})

	must(t, os.Rename(dir, dir+"-away"))
	cached := s.askIdly(plainRequest("file://" + dir)).Revision
	must(t, os.Rename(dir+"-away", dir))

	if refreshed := s.ask(plainRequest("file://" + dir)).Revision; cached != first || refreshed != newer {
		t.Errorf("without a refresh it answers for %s, and with one for %s", cached, refreshed)
	}
}

func TestServeKeepsANeighboursOverrideOut(t *testing.T) {
	t.Parallel()
	s := serve(t, nil)
	dir := repositoryOf(t, files{
		"k/kustomization.yaml":          "resources: [web.yaml]",
		"k/web.yaml":                    deployment("web"),
		"k/.argocd-source-staging.yaml": `kustomize: {images: ["example.invalid/web:untested"]}`,
	})

	for round := range 4 {
		revision := commit(t, dir, files{"k/web.yaml": deployment("web") + fmt.Sprint("\n# ", round)})
		var requests sync.WaitGroup
		for i, name := range []string{"staging", "prod", "qa", "prod"} {
			q := requestFor(name, dir, "k")
			q.Revision = revision
			if name == "qa" {
				q.ApplicationSource.Kustomize = &v1alpha1.ApplicationSourceKustomize{
					Images: v1alpha1.KustomizeImages{"example.invalid/web:untested"},
				}
			}

			requests.Go(func() {
				response, err := s.GenerateManifest(t.Context(), q)
				if err != nil || strings.Contains(response.Manifests[0], "untested") == (name == "prod") {
					t.Errorf("round %d, request %d: %s gets %v (%v)", round, i, name, response, err)
				}
			})
		}

		requests.Wait()
	}
}

func TestServeFetchesNoSchema(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		calls.Add(1)
		fmt.Fprint(w, "{}")
	}))
	defer web.Close()

	dir := repositoryOf(t, files{
		"web/templates/a.yaml":   configMap("c", ""),
		"web/values.schema.json": `{"$ref": "` + web.URL + `/a.json"}`,
	})
	_, err := serve(t, nil).GenerateManifest(t.Context(), requestFor("web", dir, "web"))
	if err == nil || calls.Load() > 0 {
		t.Errorf("after %d calls: %v", calls.Load(), err)
	}
}

func TestServeTakesStockSettings(t *testing.T) {
	t.Parallel()
	archive, err := oci.Archive([]oci.File{
		{Name: "c/Chart.yaml", Data: []byte("{apiVersion: v2, name: c, version: 1.0.0}")},
		{Name: "c/templates/a.yaml", Data: []byte(configMap("c", ""))},
	})
	must(t, err)
	chartRepository := write(t, files{
		"c.tgz":      string(archive),
		"index.yaml": "{apiVersion: v1, entries: {c: [{apiVersion: v2, name: c, version: 1.0.0, urls: [c.tgz]}]}}",
	})
	web := httptest.NewServer(http.FileServer(http.Dir(chartRepository)))
	defer web.Close()

	for _, lifted := range []bool{false, true} {
		s := serve(t, []string{"ARGOCD_REPO_SERVER_HELM_MANIFEST_MAX_EXTRACTED_SIZE=100",
			fmt.Sprint("ARGOCD_REPO_SERVER_DISABLE_HELM_MANIFEST_MAX_EXTRACTED_SIZE=", lifted)})
		q := reposerver.Request("c", v1alpha1.ApplicationSource{RepoURL: web.URL, Chart: "c", TargetRevision: "1.0.0"})
		q.Revision = "1.0.0"
		q.Repo.Type = "helm"

		if _, err := s.GenerateManifest(t.Context(), q); (err == nil) != lifted {
			t.Errorf("with the limit lifted (%t): %v", lifted, err)
		}
	}
}

func TestKeysCountWhatARenderReads(t *testing.T) {
	t.Parallel()
	const reads = `{{ .Files.Get "motd.txt" }}`
	chart := func(value string) string { return configMap("c", "a: {{ "+value+" | quote }}") }

	for name, c := range map[string]struct {
		content files
		helm    v1alpha1.ApplicationSourceHelm
		changed string
	}{
		"value files joined by a comma": {
			content: files{"c/templates/a.yaml": chart(".Values.a"), "c/base.yaml": "a: base"},
			helm:    v1alpha1.ApplicationSourceHelm{ValueFiles: []string{"base.yaml,prod.yaml"}},
			changed: "c/prod.yaml",
		},
		"a template in a parameter": {
			content: files{"c/templates/a.yaml": chart("tpl .Values.a .")},
			helm: v1alpha1.ApplicationSourceHelm{
				Parameters: []v1alpha1.HelmParameter{{Name: "a", Value: `\{\{ .Files.Get "motd.txt" \}\}`}},
			},
			changed: "c/motd.txt",
		},
		"a template in Chart.yaml": {
			content: files{
				"c/templates/a.yaml": chart("tpl .Chart.Description ."),
				"c/Chart.yaml":       "{apiVersion: v2, name: c, version: 1.0.0, description: '" + reads + "'}",
			},
			changed: "c/motd.txt",
		},
	} {
		t.Run(name, func(t *testing.T) {
			c.content[c.changed] = "a: before"
			dir := repositoryOf(t, c.content)
			s := serve(t, nil)
			q := requestFor("c", dir, "c")
			q.ApplicationSource.Helm = &c.helm

			contains(t, s.ask(q).Manifests[0], "before")
			commit(t, dir, files{c.changed: "a: after"})
			contains(t, s.ask(q).Manifests[0], "after")
		})
	}

	t.Run("a remote base with a space", func(t *testing.T) {
		generates := func(value string) files {
			return files{"k/kustomization.yaml": "configMapGenerator: [{name: c, literals: [a=" + value + "]}]"}
		}
		base := t.TempDir() + "/my base"
		must(t, os.Rename(repositoryOf(t, generates("before")), base))
		dir := repositoryOf(t, files{"k/kustomization.yaml": "resources: ['file://" + base + "//k?ref=HEAD']"})
		s := serve(t, nil)

		contains(t, s.ask(requestFor("k", dir, "k")).Manifests[0], "before")
		commit(t, base, generates("after"))
		commit(t, dir, files{"README.md": "other"})
		contains(t, s.ask(requestFor("k", dir, "k")).Manifests[0], "after")
	})
}
