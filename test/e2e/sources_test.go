package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/static"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

const user, password = "someone", "open-sesame"

// guarded serves on loopback, behind the password.
func guarded(t *testing.T, handler http.Handler) (host string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if name, given, _ := r.BasicAuth(); name != user || given != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))

	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// gitServer serves the repositories under a folder by git's own server.
func gitServer(t *testing.T, root string) http.Handler {
	t.Helper()
	program, err := exec.LookPath("git")
	must(t, err)
	return &cgi.Handler{
		Path: program,
		Args: []string{"http-backend"},
		Env:  []string{"GIT_PROJECT_ROOT=" + root, "GIT_HTTP_EXPORT_ALL=1"},
	}
}

func dockerLogin(host string) string {
	return fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host,
		base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
}

func TestLong_PrivateSources(t *testing.T) {
	t.Parallel()
	chartFiles := []oci.File{{Name: "app/Chart.yaml", Data: []byte("{apiVersion: v2, name: app, version: 1.2.0}")},
		{Name: "app/templates/all.yaml", Data: []byte(configMap(`"{{ required "no values" .Values.name }}"`, ""))}}
	archive, err := oci.Archive(chartFiles)
	must(t, err)
	charts := guarded(t, http.FileServer(http.Dir(write(t, files{
		"app-1.2.0.tgz": string(archive),
		"index.yaml": "{apiVersion: v1, " +
			"entries: {app: [{apiVersion: v2, name: app, version: 1.2.0, urls: [app-1.2.0.tgz]}]} }",
	}))))

	images := guarded(t, ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	plain, err := oci.Archive([]oci.File{{Name: "deep/all.yaml", Data: []byte(configMap("plain", ""))}})
	must(t, err)
	for tag, layer := range map[string]v1.Layer{
		"/plain:v1":         static.NewLayer(plain, "application/vnd.oci.image.layer.v1.tar+gzip"),
		"/charts/app:1.2.0": static.NewLayer(archive, "application/vnd.cncf.helm.chart.content.v1.tar+gzip"),
	} {
		artifact, err := mutate.AppendLayers(empty.Image, layer)
		must(t, err)
		reference, err := name.ParseReference(images + tag)
		must(t, err)
		must(t, remote.Write(reference, artifact, remote.WithAuth(&authn.Basic{Username: user, Password: password})))
	}

	remoteDir := repositoryOf(t, files{
		"values/app.yaml":         "name: from-git",
		"base/kustomization.yaml": "resources: [all.yaml]",
		"base/all.yaml":           configMap("base", ""),
		"umbrella/Chart.yaml": "{apiVersion: v2, name: umbrella, version: 1.0.0, " +
			"dependencies: [{name: app, version: 1.x, repository: 'http://" + charts + "'}]}",
		"umbrella/values.yaml": "app: {name: nested}",
	})
	runGit(t, remoteDir, "tag", "v1.0.0")
	gitHost := guarded(t, gitServer(t, filepath.Dir(remoteDir)))
	gitURL := "http://" + gitHost + "/" + filepath.Base(remoteDir) + "/.git"
	from := func(name, source string) string {
		return application(name, 0, fmt.Sprintf("source: {repoURL: %s, path: %s}", platformURL, name), source)
	}
	dir := write(t, files{"apps.yaml": join(
		from("two",
			"sources: [{repoURL: 'http://"+charts+"', chart: app, targetRevision: 1.*, "+
				"helm: {valueFiles: [$values/values/app.yaml]} }, {repoURL: '"+gitURL+"', ref: values}]",
		),
		from("oci-chart",
			"source: {repoURL: '"+images+"/charts', chart: app, targetRevision: ^1.0.0, "+
				"helm: {valuesObject: {name: x} } }",
		),
		from("artifact", "source: {repoURL: 'oci://"+images+"/plain', path: deep, targetRevision: v1}"),
		from("prefixed",
			"source: {repoURL: '"+gitURL+"', path: base, targetRevision: v1.*, kustomize: {namePrefix: my-} }"),
		from("unprefixed", "source: {repoURL: '"+gitURL+"', path: base, targetRevision: main}"),
		from("umbrella", "source: {repoURL: '"+gitURL+"', path: umbrella}"),
	)})

	walkCommand(t, dir, "apps.yaml").withGit().
		run().
		refused("Application two", "Application oci-chart", "Application artifact", "Application prefixed",
			"credentials")

	p := walkCommand(t, dir, "apps.yaml", "--out", "out").withGit()
	save(t, p.home, files{
		".docker/config.json": dockerLogin(images),
		".config/helm/repositories.yaml": fmt.Sprintf(
			"repositories: [{name: mine, url: 'http://%s', username: %s, password: %s}]", charts, user, password,
		),
		".gitconfig":       "[credential]\nhelper = store\n",
		".git-credentials": fmt.Sprintf("http://%s:%s@%s\n", user, password, gitHost),
	})
	w := p.run().walked()
	w.is(finding.Pass)
	objects, err := os.ReadFile(filepath.Join(dir, "out", w.spec.Artifacts[0].Path))
	must(t, err)
	contains(t, string(objects), "name: from-git\n", "name: x\n", "name: plain\n", "name: my-base\n", "name: base\n",
		"name: nested\n")
	if strings.Contains(w.stdout+w.stderr, password) {
		t.Error("the password is shown")
	}
}

func TestOfflineDialsNothing(t *testing.T) {
	t.Parallel()
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	w := walk(t, platformOf(t, files{
		"apps.yaml": join(
			application("base", 0),
			application("schema", 0),
			application("values", 0, "path: values", "path: values, helm: {valueFiles: ['"+server.URL+"/v.yaml']}"),
		),
		"base/kustomization.yaml":   "resources: ['" + server.URL + "/all.yaml']",
		"values/templates/all.yaml": configMap("values", ""),
		"schema/templates/all.yaml": configMap("schema", ""),
		"schema/values.schema.json": `{"$ref": "` + server.URL + `/schema.json"}`,
	}), "apps.yaml")

	if w.Result == finding.Pass || requests.Load() > 0 {
		t.Errorf("%s after %d requests", w.Result, requests.Load())
	}
}
