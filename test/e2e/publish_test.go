package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	ociregistry "github.com/google/go-containerregistry/pkg/registry"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func newRegistry() http.Handler {
	return ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)))
}

// serveRegistry calls before ahead of each request that writes, and drops the request if that says so.
func serveRegistry(t *testing.T, before func() (drop bool)) (ref string) {
	t.Helper()
	handler := newRegistry()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && r.Method != http.MethodHead && before() {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))

	t.Cleanup(server.Close)
	return "oci://" + server.Listener.Addr().String() + "/team/shop"
}

// coloured renders the shop once for each colour, into a folder of that name.
func coloured(t *testing.T, colours ...string) string {
	t.Helper()
	dir := shop(t)
	for _, colour := range colours {
		succeeds(t, dir, "render", "chart", "--set", "colour="+colour, "--out", colour)
	}
	return dir
}

// wholeHistory verifies the current revision and each numbered one, and returns them.
func wholeHistory(t *testing.T, dir, ref string) []publish.Revision {
	t.Helper()
	var history publish.History
	succeeds(t, dir, "history", ref, "-o", "json").decode(&history)
	succeeds(t, dir, "verify", ref)
	for _, revision := range history.Revisions {
		succeeds(t, dir, "verify", fmt.Sprint(ref, ":r", revision.Revision))
	}
	return history.Revisions
}

func TestPublishDiffAndRollBack(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue")
	var writes atomic.Int32
	for _, ref := range []string{serveRegistry(t, func() bool { return writes.Add(1) < 0 }), "./layout"} {
		succeeds(t, dir, "publish", "red", ref).exits(0, "revision 1", "default/db")
		before := writes.Load()
		succeeds(t, dir, "publish", "red", ref).exits(0, "unchanged")
		if writes.Load() != before {
			t.Error("unchanged content was pushed")
		}

		succeeds(t, dir, "publish", "blue", ref).exits(0, "revision 2")
		succeeds(t, dir, "diff", ref).exits(0, "ConfigMap default/settings", "data.colour", "red", "blue")
		succeeds(t, dir, "rollback", ref).exits(0, "revision 3")
		if all := wholeHistory(t, dir, ref); len(all) != 3 || all[2].Digest != all[0].Digest || !all[2].Current {
			t.Errorf("%s: %+v", ref, all)
		}

		command(t, dir, "rollback", ref, "9").run().refused("9")
	}
}

func TestLong_ArgoSyncsWhatIsPublishedBehindAPassword(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web"))
	host := guarded(t, newRegistry())
	ref := "oci://" + host + "/team/shop"
	succeeds(t, dir, "render", "chart", "--out", "out")
	command(t, dir, "publish", "out", ref).run().refused("login")
	loggedIn := func(p *process) result {
		save(t, p.home, files{".docker/config.json": dockerLogin(host)})
		return p.run()
	}
	loggedIn(command(t, dir, "publish", "out", ref, "--applications", "apps")).exits(0)
	loggedIn(walkCommand(t, dir, "apps/app-root.yaml", "--phases", "install")).walked().
		rows("app-root 0 Synced Healthy pass", "app 0 Synced Healthy pass")
}

func TestLong_KilledPublishLeavesEveryRevisionWhole(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue")
	for point, killed := int32(1), true; killed; point++ {
		var writes atomic.Int32
		var victim atomic.Pointer[os.Process]
		var armed atomic.Bool
		ref := serveRegistry(t, func() bool {
			if !armed.Load() || writes.Add(1) < point {
				return false
			}
			eventually(t, "the publish has started", func() bool { return victim.Load() != nil })
			_ = victim.Load().Kill() // it may be gone already
			return true
		})

		succeeds(t, dir, "publish", "red", ref)
		armed.Store(true)
		p := command(t, dir, "publish", "blue", ref)
		must(t, p.Start())
		victim.Store(p.Process)
		killed = p.finish().code != 0
		if !killed && point < 4 {
			t.Fatalf("a publish took only %d writes", point)
		}

		armed.Store(false)
		wholeHistory(t, dir, ref)
		succeeds(t, dir, "publish", "blue", ref).exits(0, "revision 2")
	}
}

func TestLong_RacingPublishesEachGetARevision(t *testing.T) {
	t.Parallel()
	colours := []string{"red", "blue", "green", "grey"}
	dir := coloured(t, colours...)
	for _, ref := range []string{serveRegistry(t, func() bool { return false }), "./layout"} {
		var racing []*process
		for _, colour := range colours {
			p := command(t, dir, "publish", colour, ref, "-o", "json")
			must(t, p.Start())
			racing = append(racing, p)
		}

		told := map[int]string{}
		for _, p := range racing {
			var outcome publish.Outcome
			p.finish().exits(0).decode(&outcome)
			told[outcome.Revision] = outcome.Digest
		}

		for _, revision := range wholeHistory(t, dir, ref) {
			if told[revision.Revision] == revision.Digest {
				delete(told, revision.Revision)
			}
		}

		if len(told) > 0 {
			t.Errorf("%s lacks the revisions that its publishers were told of: %v", ref, told)
		}
	}
}

func TestVerify(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue")
	rehearse(t, dir, "red", "--phases", "install", "--out", "result").is(finding.Pass)
	succeeds(t, dir, "verify", "result").exits(0, "not forgery")
	command(t, dir, "publish", "blue", "./layout", "--receipt", "result").run().refused("these bytes")
	succeeds(t, dir, "publish", "red", "./layout", "--receipt", "result")
	succeeds(t, dir, "verify", "./layout").exits(0, "its schema")

	for name, text := range contentOf(t, dir+"/result") {
		if name == "receipt.yaml" {
			continue
		}
		save(t, dir+"/result", files{name: "#" + text[1:]})
		command(t, dir, "verify", "result").run().exits(1, name)
		save(t, dir+"/result", files{name: text})
	}

	edit(t, dir+"/result/receipt.yaml", "\n  result: pass", "\n  result: watch")
	command(t, dir, "verify", "result").run().exits(1, "spec.result")

	edit(t, dir+"/blue/manifests/configmap-default-settings.yaml", "blue", "blux")
	command(t, dir, "verify", "blue").run().exits(1, "configmap-default-settings.yaml")
	command(t, dir, "publish", "blue", "./layout").run().refused("configmap-default-settings.yaml")

	edit(t, dir+"/red/index.yaml", "release: app", "release: apq")
	command(t, dir, "verify", "red").run().exits(1, "index.yaml")
	save(t, dir, files{"blue/manifests/configmap-default-settings.yaml": "a: ["})
	command(t, dir, "diff", "red", "blue").run().refused("configmap-default-settings.yaml")

	for name, text := range contentOf(t, dir+"/layout/blobs") {
		save(t, dir+"/layout/blobs", files{name: text[:len(text)-1] + "\x07"})
		command(t, dir, "verify", "./layout").run().exits(1, filepath.Base(name))
		save(t, dir+"/layout/blobs", files{name: text})
	}
}

func TestLong_RerunAndReport(t *testing.T) {
	t.Parallel()
	dir := shop(t)
	save(t, dir, files{"v.yaml": "colour: red"})
	rehearse(t, dir, "chart", "-f", "v.yaml", "--legs", "helm,apply", "--phases", "install", "--out", "result").
		is(finding.Pass)
	succeeds(t, dir, "verify", "result", "--rerun")
	save(t, dir, files{"v.yaml": "colour: blue"})
	command(t, dir, "verify", "result", "--rerun").run().exits(1, "v.yaml")

	parity := succeeds(t, dir, "report", "result", "--as", "confighub").
		exits(0, "kind: LiveHelmConfigHubParityReceipt", "simulated")
	save(t, dir, files{"parity.yaml": parity.stdout})
	succeeds(t, dir, "report", "parity.yaml").exits(0, "PASS")
}

func TestLong_ReceiptRecordsNoCredentialOfItsCommand(t *testing.T) {
	t.Parallel()
	r := rehearse(t, shop(t), "chart", "--set", "password=given-canary", "--legs", "apply", "--phases", "install")
	if strings.Contains(r.stdout, "given-canary") {
		t.Errorf("the receipt holds the password: %s", r.stdout)
	}
}

func TestLong_RepeatedCredentialIsNotPublished(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, secret("db", "password: canary-password"), configMap("c", "url: 'pg://u:canary-password@db'"))
	succeeds(t, dir, "render", "chart", "--out", "out")
	must(t, os.RemoveAll(dir+"/out/secrets")) // as in a clone
	command(t, dir, "publish", "out", "./layout").run().refused("ConfigMap default/c", "Secret default/db")
}
