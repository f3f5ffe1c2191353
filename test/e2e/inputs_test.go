package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	helmregistry "helm.sh/helm/v4/pkg/registry"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

func TestBadInputIsRefusedBeforeAnyCluster(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/all.yaml": configMap("c", "a: b"),
		"needy/templates/all.yaml": `{{ required "give a token" .Values.token }}`,
		"parent/Chart.yaml": "apiVersion: v2\nname: p\nversion: 1.0.0\n" +
			"dependencies: [{name: absent, version: 1.0.0}]",
		"broken.yaml":               "a: [",
		"typo.yaml":                 "apiVersion: rehearse/v1\nkind: Facts\nstorageClases: []",
		"other.yaml":                "kind: Pod\napiVersion: v1",
		"cpu.yaml":                  "nodes: [{allocatable: {cpu: lots}}]",
		"gone.yaml":                 "manifests: [nowhere]",
		"not.tgz":                   "text",
		"app.yaml":                  "spec:\n  syncPolicy:\n    syncOption: []",
		"waivers.yaml":              "waivers: [{rule: missing-secrets, reason: x}]",
		"linked/templates/all.yaml": "",
	})

	must(t, os.Symlink(filepath.Join(dir, "broken.yaml"), filepath.Join(dir, "linked", "outside")))
	for args, words := range map[string][]string{
		"":                               {"one chart"},
		"./absent":                       {"./absent does not exist"},
		"not.tgz":                        {"not.tgz", "helm package"},
		"parent":                         {"absent", "helm dependency build parent"},
		"needy":                          {"give a token", "templates/all.yaml:1"},
		"linked":                         {"linked/outside", "outside the chart"},
		"chart --leg helm":               {"Did you mean --legs"},
		"chart --legs helm,argo":         {"--legs", "argocd"},
		"chart --phases upgrade":         {"--from"},
		"chart --kube-version 1.20":      {"1.34 to 1.37"},
		"chart -n Not_Valid":             {"Not_Valid"},
		"chart --release Not_Valid":      {"--release"},
		"chart --set a":                  {"--set a.b=c"},
		"chart -f absent.yaml":           {"absent.yaml does not exist"},
		"chart -f broken.yaml":           {"broken.yaml", "line 1"},
		"chart --facts kinf":             {`Did you mean "kind"`},
		"chart --facts typo.yaml":        {"typo.yaml:3", `Did you mean "storageClasses"`},
		"chart --facts other.yaml":       {"other.yaml", "kind: Facts"},
		"chart --facts cpu.yaml":         {"cpu.yaml", "allocatable.cpu", "64Gi"},
		"chart --facts gone.yaml":        {"nowhere", "relative to the Facts file"},
		"chart --sync-option Serverside": {"--sync-option"},
		"chart --application app.yaml":   {"app.yaml:3", `Did you mean "syncOptions"`},
		"chart --config waivers.yaml":    {"waivers.yaml", `Did you mean "missing-secret"`},
		"chart --out not.tgz":            {"--out not.tgz"},
	} {
		r := command(t, dir, append([]string{"chart"}, strings.Fields(args)...)...).run()
		if r.code != 2 || r.stdout != "" || strings.Contains(r.stderr, "start cluster") {
			t.Errorf("%q: exit code %d\n%s%s", args, r.code, r.stdout, r.stderr)
		}
		contains(t, r.stderr, words...)
	}
}

func TestChartThatNoLegCanRender(t *testing.T) {
	t.Parallel()
	r := command(t,
		chartOf(t, `{{ if not (lookup "v1" "Namespace" "" "absent") }}{{ fail "create it first" }}{{ end }}`), "chart",
		"chart").run()
	contains(t, r.stderr, "create it first")
	if r.code != 2 {
		t.Errorf("exit code %d", r.code)
	}
}

func TestLong_FactsBringReleasesAndManifests(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"site/base/templates/all.yaml": join(secret("shared", "k: {{ .Values.v }}"), deployment("base")),
		"site/base/crds/w.yaml":        crd("example.com", "Widget"),
		"site/values.yaml":             "v: given",
		"site/more.yaml":               configMap("settings, namespace: shop", "a: b"),
		"site/facts.yaml": "namespaces: [shop]\nmanifests: [more.yaml]\n" +
			"charts: [{chart: base, release: base, namespace: shop, values: [values.yaml]}]",
		"site/nodes.yaml": "nodes: [{count: 2, labels: {fast: true}}]\n" +
			"secrets: [{namespace: shop, name: tls, keys: [tls.crt]}]",
		"site/bad.yaml": "manifests: [more.yaml]",
		"chart/templates/all.yaml": join(
			document("example.com/v1", "Widget", "w"),
			deployment("a", readsKey("shared", "k"), `nodeSelector: {fast: "true"}`),
			deployment("b", append(mounts("configMap: {name: settings}"), readsKey("tls", "tls.crt"))...),
		),
		"clash/templates/all.yaml": configMap("settings", "a: c"),
	})

	r := rehearse(t, dir, "chart", "-n", "shop", "--facts", "site/facts.yaml", "--facts", "site/nodes.yaml").
		is(finding.Pass)
	if len(r.Inputs.FactsCharts) != 1 || len(r.Inputs.Facts) != 3 {
		t.Errorf("%+v", r.Inputs)
	}

	rehearse(t, dir, "clash", "-n", "shop", "--facts", "site/facts.yaml", "--legs", "helm").
		is(finding.ResultBlocked, rules.AlreadyExists)
	refused := command(t, dir, "chart", "chart", "--facts", "site/bad.yaml", "--legs", "helm").run()
	contains(t, refused.stderr, "more.yaml", `namespaces "shop" not found`)
	if refused.code != 2 {
		t.Errorf("exit code %d", refused.code)
	}
}

func TestLong_ChartsFromArchiveRegistryAndRepository(t *testing.T) {
	t.Parallel()
	archive, err := oci.Archive([]oci.File{
		{Name: "app/Chart.yaml", Data: []byte("apiVersion: v2\nname: app\nversion: 1.2.3\n")},
		{Name: "app/templates/all.yaml", Data: []byte(deployment("web"))},
	})
	must(t, err)
	mux := http.NewServeMux()
	mux.Handle("/v2/", ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0))))
	mux.HandleFunc("/app.tgz", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(archive) })
	mux.HandleFunc("/index.yaml", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "apiVersion: v1\nentries: {app: [{apiVersion: v2, name: app, version: 1.2.3, urls: [app.tgz]}]}")
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user != "me" || password != "sesame" {
			w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	pusher, err := helmregistry.NewClient(helmregistry.ClientOptPlainHTTP(),
		helmregistry.ClientOptBasicAuthForHost(host, "me", "sesame"),
		helmregistry.ClientOptCredentialsFile(filepath.Join(t.TempDir(), "none.json")))
	must(t, err)
	_, err = pusher.Push(archive, host+"/charts/app:1.2.3")
	must(t, err)

	dir := write(t, files{
		"app.tgz": string(archive),
		"login.json": fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host,
			base64.StdEncoding.EncodeToString([]byte("me:sesame"))),
	})
	oci := []string{"oci://" + host + "/charts/app", "--plain-http", "--version", "1.x"}
	for name, source := range map[string][]string{
		"archive": {"app.tgz"}, "registry": oci, "repository": {
			"app",
			"--repo",
			server.URL,
			"--username",
			"me",
			"--password",
			"sesame",
		},
	} {
		p := command(t, dir,
			append([]string{"chart", "-o", "json", "--legs", "argocd", "--phases", "install"}, source...)...)
		p.Env = append(p.Env, "HELM_REGISTRY_CONFIG="+filepath.Join(dir, "login.json"))

		got := p.run().verdict().is(finding.Pass).Inputs.Chart
		if got.Version != "1.2.3" || got.SHA256 != fmt.Sprintf("%x", sha256.Sum256(archive)) {
			t.Errorf("%s: %+v", name, got)
		}
		if written, _ := os.ReadDir(p.home); len(written) > 0 {
			t.Errorf("%s: the home folder got %v", name, written)
		}
	}

	denied := command(t, dir, append([]string{"chart"}, oci...)...).run()
	contains(t, denied.stderr, "credentials")
	if denied.code != 2 {
		t.Errorf("exit code %d without a login", denied.code)
	}
}
