package facts

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rehearse/rehearse/internal/model/object"
)

func file(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "facts.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func load(t *testing.T, names ...string) Facts {
	t.Helper()
	merged, _, err := Load(names)
	if err != nil {
		t.Fatal(err)
	}
	return merged
}

func TestLayersGoKeyByKeyAndAListReplacesAList(t *testing.T) {
	first := file(t, "namespaces: [a, b]\nmetrics: false\nmanifests: [crds]")
	got := load(t, first, "kind", file(t, "namespaces: [c]\nloadBalancer: true\nstorageClasses: []"))

	replaced := slices.Equal(got.Namespaces, []string{"c"}) && len(got.StorageClasses) == 0 && *got.LoadBalancer
	kept := !*got.Metrics && len(got.IngressClasses) == 0
	if !replaced || !kept || got.Manifests[0] != filepath.Join(filepath.Dir(first), "crds") {
		t.Errorf("%s", got.YAML())
	}
	if alone := load(t, first); alone.Nodes[0].count() != 3 || alone.IngressClasses[0] != "standard" {
		t.Errorf("a file alone is not laid over default:\n%s", alone.YAML())
	}
}

func TestBuiltinNodes(t *testing.T) {
	for name, want := range map[string][3]int{"default": {3, 3, 0}, "kind": {1, 1, 0}, "kind-three-node": {4, 3, 1}} {
		set := load(t, name)
		nodes := 0
		zones := map[string]bool{}
		tainted := 0
		for _, o := range set.Objects("v1.37.0") {
			if o.GetKind() == "Node" {
				nodes++
				zones[o.GetLabels()["topology.kubernetes.io/zone"]] = true
				tainted += len(object.List(o, "spec", "taints"))
			}
		}

		if got := [3]int{nodes, len(zones), tainted}; got != want {
			t.Errorf("%s has %v nodes, zones and taints, want %v", name, got, want)
		}
	}
}

func TestAFileMeansTheSameHoweverItIsSaved(t *testing.T) {
	clean := "apiVersion: rehearse/v1\nkind: Facts\nnamespaces: [a]\n" +
		"nodes:\n- {labels: {gpu: \"true\"}, allocatable: {cpu: \"16\"}}\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	want := load(t, file(t, clean))
	for name, text := range map[string]string{
		"CRLF": strings.ReplaceAll(clean, "\n", "\r\n"), "BOM": "\ufeff" + clean, "UTF-16": utf16,
		"empty documents": "---\n# für später\n---\n" + clean + "---\n", "unquoted": strings.ReplaceAll(clean, `"`, ""),
		"two documents": "namespaces: [a]\n---\nnodes: [{labels: {gpu: true}, allocatable: {cpu: 16}}]",
		"JSON":          `{"namespaces": ["a"], "nodes": [{"labels": {"gpu": "true"}, "allocatable": {"cpu": "16"}}]}`,
		"anchors":       "namespaces: [a]\nnodes: [{<<: &x {labels: {gpu: true}}, allocatable: {cpu: 16}}]",
	} {
		if got := load(t, file(t, text)); !reflect.DeepEqual(got, want) {
			t.Errorf("%s:\n%s", name, got.YAML())
		}
	}
}

func TestMistakesNameTheLineAndTheRemedy(t *testing.T) {
	for text, want := range map[string]string{
		"nodes:\n- count: 1\n  lables: {}":       `facts.yaml:3: unknown key "lables". Did you mean "labels"?`,
		"namespaces: one":                        "facts.yaml:1: found text. Write a list there",
		"metrics: true\nmetrics: false":          "facts.yaml:2:",
		"nodes: [{taints: [{key: a}]}]":          "NoSchedule",
		"nodes: [{count: 100000}]":               "more than 500",
		"secrets: [{name: s}]":                   "secrets[0].namespace",
		"charts: [{namespace: a}]":               "charts[0] names no chart",
		"# nothing":                              "is empty",
		"\xff\xfa":                               "UTF-8",
		"storageClasses: [{name: Not_A_Name}]\n": "storageClasses[0].name",
	} {
		if _, _, err := Load([]string{file(t, text)}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestAddingKeepsWhatIsThere(t *testing.T) {
	have := load(t, file(t, "secrets: [{namespace: n, name: s, keys: [a]}]"))
	layer := have.Adding(
		Facts{StorageClasses: []StorageClass{{Name: "gp3"}}},
		Facts{Secrets: []Secret{{Namespace: "n", Name: "s", Keys: []string{"b"}}}},
	)
	got := load(t, file(t, layer.YAML()))

	keepsClass := len(got.StorageClasses) == 2 && got.StorageClasses[0].Default
	mergesKeys := slices.Equal(got.Secrets[0].Keys, []string{"a", "b"})
	if !keepsClass || !mergesKeys || layer.Nodes != nil {
		t.Errorf("%s", layer.YAML())
	}
}
