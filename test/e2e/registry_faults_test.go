package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	ociregistry "github.com/google/go-containerregistry/pkg/registry"
)

// pages answers a list one item at a time.
func pages(w http.ResponseWriter, r *http.Request, registry http.Handler) {
	key := "manifests"
	if strings.HasSuffix(r.URL.Path, "/tags/list") {
		key = "tags"
	} else if !strings.Contains(r.URL.Path, "/referrers/") {
		registry.ServeHTTP(w, r)
		return
	}

	whole := httptest.NewRecorder()
	registry.ServeHTTP(whole, httptest.NewRequest(r.Method, r.URL.Path, nil))
	var list map[string]any
	_ = json.Unmarshal(whole.Body.Bytes(), &list)
	items, _ := list[key].([]any)
	slices.SortFunc(items, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
	page, _ := strconv.Atoi(r.URL.Query().Get("page"))
	if len(items) > 0 {
		list[key] = items[page : page+1]
	}
	if page+1 < len(items) {
		w.Header().Set("Link", fmt.Sprintf(`<%s?page=%d>; rel="next"`, r.URL.Path, page+1))
	}

	w.Header().Set("Content-Type", whole.Header().Get("Content-Type")+"; charset=utf-8")
	w.WriteHeader(whole.Code)
	_ = json.NewEncoder(w).Encode(list)
}

func TestLong_RegistryThatMisbehaves(t *testing.T) {
	t.Parallel()
	registry := ociregistry.New(ociregistry.Logger(log.New(io.Discard, "", 0)), ociregistry.WithReferrersSupport(true))
	var hiccups atomic.Int64
	// Each server has the same content, and a fault of its own.
	serve := func(fault string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			code, _ := strconv.Atoi(fault)
			switch {
			case r.URL.Path == "/v2/" || fault == "pages":
				pages(w, r, registry)
			case fault == "hiccup" && hiccups.Add(1)%4 != 1:
				registry.ServeHTTP(w, r)
			case fault == "hiccup":
				w.WriteHeader(http.StatusServiceUnavailable)
			case code > 0:
				w.WriteHeader(code)
			case fault == "stalls in a body":
				w.Header().Set("Content-Length", "100")
				_ = http.NewResponseController(w).Flush()
				fallthrough
			default:
				<-r.Context().Done()
			}
		}))

		t.Cleanup(server.Close)
		return server.Listener.Addr().String() + "/team/shop"
	}

	dir := chartOf(t, configMap("c", "a: '{{ .Values.a }}'"), deployment("web"))
	paged := "oci://" + serve("pages")
	for _, value := range []string{"1", "2", "3"} {
		succeeds(t, dir, "render", "chart", "--set", "a="+value, "--out", "rendered")
		succeeds(t, dir, "publish", "rendered", paged).exits(0, "revision "+value)
	}

	for _, phases := range []string{"install", "resync"} {
		succeeds(t, dir, "chart", "rendered", "--legs", "apply", "--phases", phases, "--out", "result")
		succeeds(t, dir, "publish", "rendered", paged, "--receipt", "result")
	}

	if checked := succeeds(t, dir, "verify", paged).stdout; strings.Count(checked, "its schema") != 2 {
		t.Errorf("two receipts are attached:\n%s", checked)
	}

	succeeds(t, dir, "history", "oci://"+serve("hiccup")).exits(0, "3 (current)")

	var runs sync.WaitGroup
	var all []*process
	for _, fault := range []string{"401", "429", "500", "stalls", "stalls in a body"} {
		ref := serve(fault)
		for _, args := range [][]string{
			{"publish", "rendered", "oci://" + ref},
			{"verify", "oci://" + ref},
			{"chart", "oci://" + ref, "--version", "1.0.0", "--plain-http"},
		} {
			p := command(t, dir, args...)
			must(t, p.Start())
			all = append(all, p)
			runs.Go(func() { _ = p.Wait() }) // finish reads how it ended
		}
	}

	runs.Wait()
	for _, p := range all {
		p.finish().refused("team/shop")
	}

	if history := succeeds(t, dir, "history", paged).stdout; strings.Count(history, "sha256:") != 3 {
		t.Errorf("the history has changed:\n%s", history)
	}
}
