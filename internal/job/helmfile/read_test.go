package helmfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
)

// read takes the documents through the steps that need no chart.
func read(t *testing.T, documents ...string) *job {
	t.Helper()

	text := ""
	for _, document := range documents {
		text += "---\nfilepath: helmfile.yaml\n" + document + "\n"
	}

	j := &job{Request: &Request{Output: &Output{Path: "-", Text: []byte(text)}}}
	if err := j.readReleases(t.Context()); err != nil {
		t.Fatal(err)
	}
	return j
}

func save(t *testing.T, path, text string) {
	t.Helper()

	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFindTellsHelmfilesOutputFromObjects(t *testing.T) {
	const built = "---\n#  Source: helmfile.yaml\n\nfilepath: helmfile.yaml\nreleases:\n- name: web\n"
	inUTF16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(built)

	for text, want := range map[string]bool{
		built:                                   true,
		"\ufeff" + built:                        true,
		strings.ReplaceAll(built, "\n", "\r\n"): true,
		inUTF16:                                 true,
		built + "---\nkind: Application\n":      false,
		"releases:\n- name: web\n":              false,
		"":                                      false,
	} {
		path := filepath.Join(t.TempDir(), "built.yaml")
		save(t, path, text)

		found := Find(path)
		if (found != nil) != want || (want && string(found.Text) != built) {
			t.Errorf("%q gives %+v", text, found)
		}
	}
}

func TestDamagedOutputIsRefusedWithoutItsValues(t *testing.T) {
	for text, want := range map[string]string{
		"filepath: a\nreleases: hunter2\n":             "line 2",
		"filepath: a\nreleases: [{chart: hunter2}]\n":  "without a name",
		"filepath: a\n---\nreleases: [{name: web}]\n":  "line 3 has no filepath",
		"filepath: a\nreleases: [{name: web\n":         "did not find",
		"filepath: a\nreleases: []\nrenderedvalues:\n": "no release to install",
	} {
		j := &job{Request: &Request{Output: &Output{Path: "-", Text: []byte(text)}}}

		message := fmt.Sprint(j.readReleases(t.Context()))
		if !strings.Contains(message, want) || strings.Contains(message, "hunter") {
			t.Errorf("%q gives %s", text, message)
		}
	}
}

func TestTheCommentLeadsToAnIncludedHelmfile(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "team/helmfile.yaml", "")
	save(t, "helmfile.yaml", "")
	whole, _ := filepath.Abs("team/helmfile.yaml")

	const document = "---\n#  Source: %s\n\nfilepath: helmfile.yaml\n"
	text := fmt.Sprintf(document+document, whole, "/on/another/machine/helmfile.yaml")

	states, err := (&Output{Path: "-", Text: []byte(text)}).states()
	if err != nil {
		t.Fatal(err)
	}
	if states[0].resolve("./web") != "team/web" || states[1].resolve("./web") != "web" {
		t.Errorf("the helmfiles are %s and %s", states[0].path, states[1].path)
	}
}

func TestWaves(t *testing.T) {
	for name, c := range map[string]struct{ documents, want []string }{
		"three forms of a need": {
			[]string{`
helmDefaults: {kubeContext: prod}
releases:
- {name: web, namespace: shop, needs: [db]}
- {name: db, namespace: shop, needs: [infra/operator]}
- {name: operator, namespace: infra, needs: ["arn:cluster/hub//crds"]}
- {name: crds, kubeContext: "arn:cluster/hub"}`},
			[]string{"crds 1", "operator 2", "db 3", "web 4"},
		},
		"a helmfile follows the one before": {
			[]string{"releases: [{name: b, needs: [a]}, {name: a}]", "releases: [{name: a, namespace: x}]"},
			[]string{"default/a 1", "b 2", "x/a 3"},
		},
		"switched off": {
			[]string{`
renderedvalues: {a: {enabled: false}, b: {c: {enabled: true}}}
releases:
- {name: a, condition: a.enabled}
- {name: b, condition: b.c.enabled, needs: [a, c]}
- {name: c, installed: false}`},
			[]string{"b 1"},
		},
		"an absent need": {
			[]string{"releases: [{name: a, namespace: x}, {name: b, needs: [a]}]"},
			[]string{"a 1", "b 1 not-rehearsed"},
		},
		"circles": {
			[]string{"releases: [{name: a, needs: [b]}, {name: b, needs: [a]}, {name: c, needs: [c]}, {name: d}]"},
			[]string{"b 1 wave-order", "c 1 wave-order", "d 1", "a 2 wave-order"},
		},
	} {
		var got []string
		for _, r := range read(t, c.documents...).releases {
			row := fmt.Sprint(r.label, " ", r.wave)
			for _, f := range r.found {
				row += " " + string(f.Rule)
			}
			got = append(got, row)
		}

		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWhatIsNotPlayedSaysWhy(t *testing.T) {
	for keys, want := range map[string]string{
		"values: [values.yaml]":                         "--embed-values",
		"secrets: [{password: ENC, sops: {}}]":          "not decrypted",
		"values: [{a: [{b: 'ref+vault://secret/a'}]}]":  "ref+",
		"set: [{name: a, value: 'ref+awsssm://a'}]":     "ref+",
		"hooks: [{events: [presync], command: echo}]":   "hooks",
		"strategicMergePatches: [{kind: Deployment}]":   "chartify",
		"postRenderer: ./patch":                         "post-renderer",
		"condition: absent.enabled":                     "absent.enabled",
		"hooks: [{events: [cleanup]}], values: [{}, ~]": "",
	} {
		r := read(t, "releases: [{name: web, "+keys+"}]").releases[0]
		if r.leftOut != (want != "") || !strings.Contains(fmt.Sprint(r.found), want) {
			t.Errorf("%s gives %+v", keys, r.found)
		}
	}
}

func TestValuesAreMergedAsHelmfileHasHelmDo(t *testing.T) {
	t.Chdir(t.TempDir())
	save(t, "motd.txt", "hello")

	r := read(t, `
releases:
- name: web
  values: [{image: {tag: "1.10", pull: Always}, replicas: 1}, {image: {pull: Never}}]
  set:
  - {name: replicas, value: "3"}
  - {name: hosts, values: [a, "b,c"]}
  - {name: motd, file: motd.txt}
  - {name: unset, value: ""}
  setString: [{name: port, value: "80"}, {name: json, value: "{a,b}"}]`).releases[0]

	values, _, err := r.values(t.Context(), t.TempDir())
	got, _ := json.Marshal(values)

	const want = `{"hosts":["a","b,c"],"image":{"pull":"Never","tag":"1.10"},` +
		`"json":"{a,b}","motd":"hello","port":"80","replicas":3}`
	if err != nil || string(got) != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAddresses(t *testing.T) {
	const repositories = "repositories: [{name: web, url: 'https://charts.example/'}, " +
		"{name: hub, url: hub.example/a, oci: true}]\n"

	for keys, want := range map[string]string{
		"chart: web/db, version: 1.2.3":             "https://charts.example db 1.2.3",
		"chart: web/db, devel: true":                "https://charts.example db >0.0.0-0",
		"chart: hub/b/db, version: ~1.2":            "hub.example/a/b db ~1.2",
		"chart: 'oci://hub.example:5000/db'":        "hub.example:5000 db *",
		"chart: 'oci://hub.example/db:1.2.3'":       "hub.example db 1.2.3",
		"chart: 'oci://hub.example/db:1@sha256:ab'": "hub.example db sha256:ab",
	} {
		got, err := read(t, repositories+"releases: [{name: db, "+keys+"}]").releases[0].address(nil)

		parts := strings.Fields(want)
		if err != nil || got != (fetch.Address{RepoURL: parts[0], Chart: parts[1], TargetRevision: parts[2]}) {
			t.Errorf("%s gives %v, %v", keys, got, err)
		}
	}
}
