package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

// has requires that a ref holds the same as a render.
func has(t *testing.T, dir, ref, render string) {
	t.Helper()
	succeeds(t, dir, "diff", ref, render).exits(0, "nothing changed")
}

func TestEachTagGoesByItsOwnHistory(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue", "green")
	for _, ref := range []string{serveRegistry(t, func() bool { return false }), "./layout"} {
		prod := ref + ":prod"
		staging := ref + ":staging"
		succeeds(t, dir, "publish", "red", prod)
		succeeds(t, dir, "publish", "green", staging)
		command(t, dir, "rollback", staging).run().refused("no earlier revision")

		succeeds(t, dir, "publish", "blue", prod)
		if changes := succeeds(t, dir, "diff", prod).exits(0, "red", "blue").
			stdout; strings.Contains(changes, "green") {
			t.Errorf("prod is compared with staging:\n%s", changes)
		}

		succeeds(t, dir, "rollback", prod)
		has(t, dir, prod, "red")
		has(t, dir, staging, "green")

		command(t, dir, "rollback", prod, "2").run().refused("never had", "--any-revision")
		succeeds(t, dir, "rollback", prod, "2", "--any-revision")
		has(t, dir, prod, "green")
	}
}

func TestLong_RollbackPassesOverAnInterruptedPublish(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue", "green")
	for point, isCut := int32(1), true; isCut; point++ {
		var left atomic.Int32
		left.Store(1000)
		ref := serveRegistry(t, func() bool { return left.Add(-1) <= 0 })
		succeeds(t, dir, "publish", "red", ref)

		left.Store(point)
		isCut = command(t, dir, "publish", "green", ref).run().code != 0
		left.Store(1000)

		before := "red"
		if strings.Contains(succeeds(t, dir, "diff", ref, "green").stdout, "nothing changed") {
			before = "green"
		}

		succeeds(t, dir, "publish", "blue", ref)
		succeeds(t, dir, "rollback", ref)
		has(t, dir, ref, before)
	}
}

func TestLong_RacingReceiptsAreAllKept(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red")
	ref := serveRegistry(t, func() bool { return false })
	succeeds(t, dir, "publish", "red", ref)

	var racing []*process
	for _, phases := range []string{"install", "resync", "uninstall"} {
		succeeds(t, dir, "chart", "red", "--legs", "apply", "--phases", phases, "--out", phases)
		racing = append(racing, command(t, dir, "publish", "red", ref, "--receipt", phases))
	}

	for _, p := range racing {
		must(t, p.Start())
	}

	for _, p := range racing {
		p.finish().exits(0)
	}

	if checked := succeeds(t, dir, "verify", ref).stdout; strings.Count(checked, "its schema") != 3 {
		t.Errorf("three receipts are attached:\n%s", checked)
	}
}

func TestLong_HistorySurvivesGarbageCollection(t *testing.T) {
	t.Parallel()
	needs(t, "docker-registry")
	address := freeAddress(t)
	data := t.TempDir()
	dir := coloured(t, "red", "blue")
	ref := "oci://" + address + "/team/shop"
	save(t, dir, files{
		"registry.yaml": fmt.Sprintf("{version: 0.1, storage: {filesystem: {rootdirectory: %q}}, http: {addr: %q}}",
			data, address),
	})

	registry := exec.CommandContext(t.Context(), "docker-registry", "serve", dir+"/registry.yaml")
	must(t, registry.Start())
	t.Cleanup(func() { _ = registry.Wait() }) // it is killed
	awaitListener(t, address)

	succeeds(t, dir, "chart", "red", "--legs", "apply", "--phases", "install", "--out", "result")
	succeeds(t, dir, "publish", "red", ref, "--receipt", "result")
	succeeds(t, dir, "publish", "blue", ref)
	outside(t, dir, "docker-registry", "garbage-collect", "--delete-untagged", "registry.yaml")

	succeeds(t, dir, "rollback", ref)
	succeeds(t, dir, "verify", ref).exits(0, "its schema")
	if all := wholeHistory(t, dir, ref); len(all) != 3 {
		t.Errorf("the history is %+v", all)
	}
}

func freeAddress(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	return listener.Addr().String()
}

func awaitListener(t *testing.T, address string) {
	t.Helper()
	eventually(t, "something listens on "+address, func() bool {
		connection, err := net.Dial("tcp4", address)
		return err == nil && connection.Close() == nil
	})
}

func TestLong_PublishingAgainRepairsOrFails(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red")
	succeeds(t, dir, "publish", "red", "./whole")
	blobs, err := filepath.Glob(dir + "/whole/blobs/sha256/*")
	must(t, err)

	for i, blob := range blobs {
		for j, damage := range []func(string) error{os.Remove, func(path string) error {
			return os.WriteFile(path,
				[]byte("x"), 0o644)
		}} {
			ref := fmt.Sprintf("./layout-%d-%d", i, j)
			must(t, os.CopyFS(filepath.Join(dir, ref), os.DirFS(dir+"/whole")))
			must(t, damage(filepath.Join(dir, ref, "blobs/sha256", filepath.Base(blob))))
			if command(t, dir, "verify", ref).run().code == 0 {
				t.Errorf("%s verifies", ref)
			}

			succeeds(t, dir, "publish", "red", ref)
			succeeds(t, dir, "verify", ref)
		}
	}
}

func TestFirstPublishWhereANewRepositoryAnswers401(t *testing.T) {
	t.Parallel()
	var exists atomic.Bool
	handler := newRegistry()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isRead := r.Method == http.MethodGet || r.Method == http.MethodHead
		if isRead && r.URL.Path != "/v2/" && !exists.Load() {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		exists.CompareAndSwap(false, !isRead)
		handler.ServeHTTP(w, r)
	}))
	defer server.Close()

	dir := coloured(t, "red")
	ref := "oci://" + server.Listener.Addr().String() + "/team/shop"
	succeeds(t, dir, "publish", "red", ref, "--applications", "apps").exits(0, "revision 1")

	// An image's config would need an architecture, a system and a root file system.
	for _, tag := range []string{"latest", "latest-application"} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/v2/team/shop/manifests/"+tag, nil))
		var manifest struct{ Config struct{ MediaType string } }
		must(t, json.Unmarshal(answer.Body.Bytes(), &manifest))
		if !strings.HasPrefix(manifest.Config.MediaType, "application/vnd.rehearse.") {
			t.Errorf("the config of %s is a %s", tag, manifest.Config.MediaType)
		}
	}
}

// forgetHistory makes a layout what the first release left, which noted no tag's history.
func forgetHistory(t *testing.T, layout string) {
	t.Helper()
	var index map[string]any
	must(t, json.Unmarshal([]byte(contentOf(t, layout)["index.json"]), &index))
	index["manifests"] = slices.DeleteFunc(index["manifests"].([]any), func(entry any) bool {
		return strings.Contains(fmt.Sprint(entry), ":had-r") || strings.Contains(fmt.Sprint(entry), ":tracked-from-r")
	})

	text, err := json.Marshal(index)
	must(t, err)
	save(t, layout, files{"index.json": string(text)})
}

func TestRollbackWhereNoHistoryWasKept(t *testing.T) {
	t.Parallel()
	dir := coloured(t, "red", "blue", "green")
	for _, step := range []string{
		"red ./one",
		"blue ./one",
		"red ./two:prod",
		"green ./two:staging",
		"blue ./two:prod",
	} {
		succeeds(t, dir, append([]string{"publish"}, strings.Fields(step)...)...)
	}

	forgetHistory(t, dir+"/one")
	forgetHistory(t, dir+"/two")

	succeeds(t, dir, "rollback", "./one").exits(0, "older release")
	has(t, dir, "./one", "red")

	command(t, dir, "rollback", "./two:prod").run().refused("Name the revision")
	succeeds(t, dir, "rollback", "./two:prod", "1")
	has(t, dir, "./two:prod", "red")
}
