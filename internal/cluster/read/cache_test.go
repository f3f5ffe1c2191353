package read

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
)

// laggingCluster has the CRD of widgets. Its discovery lists them only if served is true.
func laggingCluster(t *testing.T, served bool) *Cluster {
	t.Helper()
	group := func(name string) string {
		return fmt.Sprintf(`{"name": %q, "versions": [{"groupVersion": "%[1]s/v1", "version": "v1"}], `+
			`"preferredVersion": {"version": "v1"}}`, name)
	}
	resources := func(group, plural, kind string) string {
		return fmt.Sprintf(`{"groupVersion": "%s/v1", "resources": [{"name": %q, "kind": %q, "verbs": ["list"]}]}`,
			group, plural, kind)
	}

	groups := group(CRDKind.Group)
	if served {
		groups += "," + group("example.com")
	}

	const crdList = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinitionList", "items": [{
		"metadata": {"name": "widgets.example.com"},
		"spec": {"group": "example.com", "names": {"kind": "Widget"}, "versions": [{"name": "v1", "served": true}]}}]}`
	answers := map[string]string{
		"/api":                          `{"versions": []}`,
		"/apis":                         `{"groups": [` + groups + `]}`,
		"/apis/apiextensions.k8s.io/v1": resources(CRDKind.Group, "customresourcedefinitions", CRDKind.Kind),
		"/apis/example.com/v1":          resources("example.com", "widgets", "Widget"),
		"/apis/example.com/v1/widgets":  `{"apiVersion": "example.com/v1", "kind": "WidgetList", "items": []}`,
		"/apis/apiextensions.k8s.io/v1/customresourcedefinitions": crdList,
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Query().Has("watch") {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		fmt.Fprint(w, answers[r.URL.Path])
	}))

	t.Cleanup(server.Close)
	return &Cluster{Config: &rest.Config{Host: server.URL}}
}

func TestGivingUpOnDiscoveryShows(t *testing.T) {
	for _, served := range []bool{true, false} {
		cache := laggingCluster(t, served).Cache(t.Context())
		cache.patience = 0

		now, err := cache.Snapshot(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(fmt.Sprint(now.GaveUp), "Widget") == served {
			t.Errorf("where widgets are served (%t), it gave up on %q", served, now.GaveUp)
		}
	}
}
