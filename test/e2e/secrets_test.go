package e2e

import (
	"bytes"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/test/proctree"
)

// noCanary fails if a text holds the word "Canary" or the PIN, as it is or anywhere inside base64.
func noCanary(t *testing.T, where, text string) {
	t.Helper()
	texts := []string{text}
	for _, word := range regexp.MustCompile(`[A-Za-z0-9+/]{8,}`).FindAllString(text, -1) {
		for skip := range 4 {
			decoded, _ := base64.RawStdEncoding.DecodeString(word[skip : skip+(len(word)-skip)/4*4])
			texts = append(texts, string(decoded))
		}
	}

	for _, each := range texts {
		if at := regexp.MustCompile(`Canary|48,?151,?623`).FindStringIndex(each); at != nil {
			t.Errorf("%s shows a secret: %s", where, each[max(0, at[0]-150):min(len(each), at[1]+20)])
			return
		}
	}
}

const canaryValues = `{password: "Amp&Canary'123", clientSecret: Canary-client, api-key: Canary-api, ` +
	`pinToken: 48151623, url: "postgres://u:Canary-url@db/x", plain: Canary-plain}`

func TestLong_CanariesInEveryOutput(t *testing.T) {
	t.Parallel()
	repeats := configMap("repeats",
		`a: {{ toJson .Values | quote }}, b: {{ printf "admin1:%s" .Values.password | b64enc }}, `+
			`c: {{ .Values.dbPassword }}, d: {{ dig "data" "k" "" (lookup "v1" "Secret" "default" "there") | quote }}`)
	dir := write(t, files{
		"values.yaml":       canaryValues,
		"facts.yaml":        "manifests: [there.yaml]",
		"there.yaml":        secret("there", "k: Canary-of-the-facts"),
		"chart/values.yaml": "dbPassword: Canary-default",
		"chart/templates/all.yaml": join(
			secret("own", "a: {{ .Values.plain }}, token: Canary{{ randAlphaNum 12 }}"),
			"{{ if .Values.repeat }}\n"+repeats+"\n---\n"+configMap(
				`refused, labels: {a: {{ .Values.password | quote }} }`,
				"",
			)+"\n{{ end }}",
			deployment("web", readsKey("own", "a")),
		),
		"strict/templates/a.yaml":   "",
		"strict/values.schema.json": `{"additionalProperties": {"pattern": "^$", "maximum": 5}}`,
	})
	check := func(code int, args ...string) {
		r := command(t, dir, args...).run().exits(code)
		noCanary(t, fmt.Sprint(args), r.stdout+r.stderr)
	}
	check(1, "chart", "chart", "-f", "values.yaml", "--set", "repeat=true,other.api-key=Canary-flag",
		"--facts", "facts.yaml", "--out", "out")
	for _, as := range []string{"text", "json", "markdown", "junit", "sarif", "html", "confighub"} {
		check(0, "report", "out", "--as", as)
	}

	noCanary(t, "the stored run", fmt.Sprint(contentOf(t, dir+"/out")))
	check(2, "chart", "strict", "-f", "values.yaml")

	check(0, "render", "chart", "-f", "values.yaml", "--out", "clean", "-o", "json")
	check(0, "publish", "clean", "./layout")
	for name, blob := range contentOf(t, dir+"/layout") {
		if unpacked, err := oci.Unpack(bytes.NewReader([]byte(blob))); err == nil {
			blob = fmt.Sprintf("%s", unpacked)
		}
		noCanary(t, name, blob)
	}

	check(0, "render", "chart", "-f", "values.yaml", "--set", "repeat=true", "--out", "exposed")
	check(2, "publish", "exposed", "./layout")
	check(0, "render", "chart", "-f", "values.yaml", "--set", "repeat=true,password=Canary-newer", "--out", "newer")
	check(0, "diff", "exposed", "newer")
}

func TestCanariesInASet(t *testing.T) {
	t.Parallel()
	helm := "path: web, helm: {valueFiles: [prod.yaml], parameters: [{name: db.password, value: 'Comma,Canary'}, " +
		"{name: other, value: Canary-other}]}"
	dir := repositoryOf(t, files{
		"apps/all.yaml": application("web", 0, "path: web", helm),
		"web/prod.yaml": "password: Canary-old",
		"web/templates/all.yaml": join(
			secret("s", "a: {{ .Values.other }}"),
			configMap("c",
				"a: {{ .Values.password }}, b: '{{ .Values.db.password }}', c: '{{ len .Values.db.password }}'"),
		),
	})
	for _, change := range []files{
		{"web/prod.yaml": "password: Canary-new"},
		{"web/templates/fails.yaml": `{{ fail (printf "bad: %s" .Values.password) }}`},
	} {
		save(t, dir, change)
		r := command(t, dir, "affected", "--base", "HEAD", "--diff", "-o", "markdown").withGit().run()
		contains(t, r.stdout, "(secret)")
		noCanary(t, "affected", r.stdout+r.stderr)
		r = walkCommand(t, dir, "apps", "--phases", "install", "--out", "out").withGit().run()
		stored := fmt.Sprint(contentOf(t, dir+"/out"))
		noCanary(t, "walk", r.stdout+r.stderr+stored)
		if r.code == 0 {
			contains(t, stored, `c: "12"`)
		}
	}
}

// listeners returns the local addresses, as /proc spells them, on which some processes take TCP connections.
func listeners(processes []proctree.Process) (addresses []string) {
	tables := contentsOf("/proc/net/tcp", "/proc/net/tcp6")
	for _, process := range processes {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", process.PID))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			for line := range strings.Lines(tables) {
				fields := strings.Fields(line)
				listens := len(fields) > 9 && fields[3] == "0A" // the TCP state LISTEN
				if listens && target == "socket:["+fields[9]+"]" {
					addresses = append(addresses, fields[1])
				}
			}
		}
	}
	return addresses
}

func contentsOf(paths ...string) (text string) {
	for _, path := range paths {
		content, _ := os.ReadFile(path)
		text += string(content)
	}
	return text
}

func TestAnotherLocalUserGetsNothing(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		lacks(t, "/proc")
	}

	p := command(t, chartOf(t, secret("s", "pin: '{{ .Values.pin }}'")), "chart", "chart", "--legs", "argocd",
		"--set", "pin=48151623", "--exec", "echo >started; while ! test -e go-on; do /bin/sleep 0.1; done")
	home := files{
		".kube/config":                   "apiVersion: v1\nkind: Config\n",
		".config/helm/repositories.yaml": "repositories: []\n",
	}
	save(t, p.home, home)
	must(t, p.Start())
	others := func() []proctree.Process {
		// Until it has become its own program, a child shows what the user has typed.
		return slices.DeleteFunc(proctree.Under(p.tmp), func(c proctree.Process) bool {
			return c.PID == p.Process.Pid || strings.Contains(fmt.Sprint(c), " --exec ")
		})
	}

	eventually(t, "the leg has delivered", func() bool {
		noCanary(t, "a command line", fmt.Sprint(others()))
		return contentOf(t, p.Dir)["started"] != ""
	})
	addresses := listeners(append(others(), proctree.Process{PID: p.Process.Pid}))
	if len(addresses) < 3 {
		t.Errorf("only these listeners were found: %v", addresses)
	}

	stranger := http.Client{
		Timeout:   time.Minute,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}},
	} //nolint:gosec // a stranger checks nothing
	for _, address := range addresses {
		var port int
		if _, err := fmt.Sscanf(address, "0100007F:%X", &port); err != nil {
			t.Errorf("%s is not on loopback", address)
			continue
		}

		for _, url := range []string{
			"https://%s/api/v1/secrets",
			"https://%s/rehearse/render",
			"http://%s/v2/_catalog",
			"http://%s/v2/argocd/manifests/latest",
			"http://%s/metrics",
		} {
			if response, err := stranger.Get(fmt.Sprintf(url, fmt.Sprint("127.0.0.1:", port))); err == nil {
				body, _ := io.ReadAll(response.Body)
				closeErr := response.Body.Close()
				if closeErr == nil && response.StatusCode < http.StatusBadRequest {
					t.Errorf("%s answers: %.200s", response.Request.URL, body)
				}
			}
		}
	}

	entries, err := os.ReadDir(p.tmp)
	must(t, err)
	for _, entry := range entries {
		if info, err := entry.Info(); err != nil || info.Mode().Perm()&0o077 != 0 {
			t.Errorf("others may open %s", entry.Name())
		}
	}

	save(t, p.Dir, files{"go-on": "now"})
	p.finish().exits(0)
	if !maps.Equal(contentOf(t, p.home), home) {
		t.Errorf("the home folder holds %v", contentOf(t, p.home))
	}
}

func TestChartReachesNothingOutside(t *testing.T) {
	t.Parallel()
	var calls atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
	defer server.Close()
	dir := write(t, files{
		"outside.json":         `{"not": {}}`,
		"private":              "Canary-outside",
		"sources.yaml":         "sources: [{repoURL: " + platformURL + ", use: set}]",
		"apps.yaml":            application("web", 0),
		"lib/Chart.yaml":       "{apiVersion: v2, name: lib, version: 1.0.0}",
		"lib/templates/a.yaml": configMap("c", `a: {{ .Files.Get "f" }}`),
		"app/Chart.yaml": "{apiVersion: v2, name: app, version: 1.0.0, " +
			"dependencies: [{name: lib, version: 1.0.0, repository: 'file://../lib'}]}",
	})
	save(t, dir, files{
		"set/web/Chart.yaml":          "{apiVersion: v2, name: web, version: 1.0.0}",
		"set/web/values.yaml":         "a: text",
		"set/web/.argocd-source.yaml": "helm: {skipSchemaValidation: false}",
		"set/web/templates/a.yaml": configMap("c",
			`a: "{{ if getHostByName "localhost" }}{{ fail "a name was looked up" }}{{ end }}"`),
		"set/web/values.schema.json": fmt.Sprintf(
			`{"default": 1e999, "allOf": [{"$ref": "%s/a.json"}, {"$ref": "file://%s/outside.json"}], `+
				`"properties": {"a": {"oneOf": [{"$ref": "%[1]s/b.json"}, {"type": "string"}]}}}`,
			server.URL, dir,
		),
	})
	command(t, dir, "chart", "set/web").run().refused(server.URL)
	walk(t, dir, "apps.yaml", "--phases", "install").is(finding.ResultBlocked, rules.RenderFails)

	must(t, os.Remove(dir+"/set/web/values.schema.json"))
	rehearse(t, dir, "set/web", "--phases", "install").is(finding.Pass)
	save(t, dir, files{"set/web/.argocd-source.yaml": "helm: {valueFiles: ['" + server.URL + "/v.yaml']}"})
	rehearse(t, dir, "set/web", "--phases", "install", "--legs", "helm,argocd").
		is(finding.ResultBlocked, rules.RenderFails)
	if calls.Load() > 0 {
		t.Errorf("the chart has made us dial %d times", calls.Load())
	}

	must(t, os.Symlink(filepath.Join(dir, "private"), filepath.Join(dir, "lib", "f")))
	command(t, dir, "suite", "app", "--legs", "apply").run().refused("leads out")
}
