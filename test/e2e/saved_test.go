package e2e

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// savings are the ways in which people's editors and tools write the same file.
func savings(t *testing.T) map[string]func(string) string {
	t.Helper()
	utf16 := func(order unicode.Endianness) func(string) string {
		return func(text string) string {
			encoded, err := unicode.UTF16(order, unicode.UseBOM).
				NewEncoder().
				String(strings.ReplaceAll(text, "\n", "\r\n"))
			must(t, err)
			return encoded
		}
	}

	return map[string]func(string) string{
		"CRLF and a byte-order mark": func(text string) string {
			return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
		},
		"UTF-16LE": utf16(unicode.LittleEndian),
		"UTF-16BE": utf16(unicode.BigEndian),
		"empty documents": func(text string) string {
			return "# Größe ☕\n---\n---\n# nothing\n--- # this one\n" + text + "\n...\n---\n"
		},
		"anchors": func(text string) string {
			// The first map in a file gets an anchor, and is merged into the place where it stood.
			return regexp.MustCompile(`(?m)^([\w -]+: )(\{[^{}\n]*\})$`).
				ReplaceAllString(text, "$1{<<: [&anchor $2, *anchor]}")
		},
		"JSON": func(text string) string {
			converted, err := yaml.YAMLToJSON([]byte(text))
			must(t, err)
			return strings.ReplaceAll(string(converted), `,"`, ",\n\t\"")
		},
	}
}

func TestLong_FilesMeanTheSameHoweverTheyAreSaved(t *testing.T) {
	t.Parallel()
	// Each file changes the outcome, so none can go unread.
	clean := files{
		"wërte.yml": "web: {secret: täken, name: db}\n",
		"facts.yml": "apiVersion: rehearse/v1\nkind: Facts\ningressClasses: []\n" +
			"secrets: [{namespace: shop, name: db, keys: [k]}]\nmanifests: [there.yml]\nnodes:\n" +
			"  - labels: {pool: a}\n",
		"there.yml": "kind: List\napiVersion: v1\nitems:\n  - apiVersion: v1\n    kind: ConfigMap\n" +
			"    metadata: {name: there, namespace: shop}\n",
		"waivers.yml": "waivers:\n  - rule: no-ingress-address\n    reason: größe\n    object: {kind: Ingress}\n",
		"options.yml": "spec:\n  syncPolicy: {syncOptions: [CreateNamespace=true, ServerSideApply=true]}\n",
		"package.yaml": "name: shop\nchart: {ref: chärt, sha256: DIGEST}\n" +
			"bases: [{name: prod, namespace: shop, values: [wërte.yml], facts: [facts.yml]}]\n",
		"apps/one.yml": application("one", 1, "path: one", "path: plain") + "\n",
		"apps/list.yml": "apiVersion: v1\nkind: List\nitems:\n  - " + strings.ReplaceAll(
			application("two", 2, "path: two", "path: plain"), "\n", "\n    ",
		) + "\n",
		"sources.yml": "sources:\n  - {repoURL: " + platformURL + ", use: .}\n",
		"clusters.yml": "clusters:\n  - name: in-cluster\n    server: https://kubernetes.default.svc\n" +
			"    labels: {env: prod}\n",
	}

	fixed := files{
		"plain/all.yaml": configMap("c", "a: b"),
		"chärt/templates/all.yaml": join(
			configMap("c", "a: {{ .Values.web.secret }}"),
			service("web", "web"),
			ingress("web", "web", ""),
			deployment("web",
				append(mounts("configMap: {name: there}"), readsKey("{{ .Values.web.name }}", "k"),
					"nodeSelector: {pool: a}")...,
			),
		),
	}
	rendered := succeeds(t, write(t, fixed), "render", "chärt", "--set", "web.name=db", "--out", "r", "-o", "json")
	digest := regexp.MustCompile(`"sha256": "(\w+)"`).FindStringSubmatch(rendered.stdout)[1]
	clean["package.yaml"] = strings.Replace(clean["package.yaml"], "DIGEST", digest, 1)

	outcome := func(t *testing.T, saved func(string) string) string {
		t.Helper()
		content := files{}
		for name, text := range clean {
			content["mein ördner/"+name] = saved(text)
		}

		for name, text := range maps.All(fixed) {
			content["mein ördner/"+name] = text
		}

		dir := write(t, content) + "/mein ördner"
		r := rehearse(t, dir, ".", "--legs", "argocd", "--phases", "install", "--config", "waivers.yml",
			"--application", "options.yml").is(finding.Pass, rules.NoIngressAddress)
		w := walkCommand(t, dir, "apps", "--offline", "--sources", "sources.yml", "--clusters", "clusters.yml",
			"--phases", "install").run().walked()

		var apps []string
		for _, app := range w.spec.Applications {
			apps = append(apps, fmt.Sprint(app.Name, app.Wave, app.Result))
		}
		return fmt.Sprint(r.Inputs.ValuesSHA256, r.Inputs.SyncOptions, r.Legs["argocd"].ManifestSHA256,
			r.serious()[0].Waived, apps)
	}

	want := outcome(t, func(text string) string { return text })
	contains(t, want, "ServerSideApply", "größe", "one1pass", "two2pass")
	for name, saved := range savings(t) {
		t.Run(name, func(t *testing.T) {
			if got := outcome(t, saved); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestMisspeltKeysGetTheirLineAndTheRightName(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/a.yaml": configMap("c", ""),
		"apps.yaml":              application("one", 0),
		"waivers.yaml":           "waivers:\n  - rule: no-cause\n    reasn: x\n",
		"sources.yaml":           "sources:\n  - repoUrl: x\n",
		"clusters.yaml":          "clusters:\n  - name: a\n    lables: {}\n",
		"p/package.yaml":         "name: p\nchart: {ref: ../chart}\nbasis: []\n",
		"typo.yaml":              application("one", 0, "destination:", "destinationn:"),
	})
	for args, words := range map[string][]string{
		"chart chart --config waivers.yaml":       {"waivers.yaml:3", `"reason"`},
		"chart p":                                 {"package.yaml:3", `"bases"`},
		"walk apps.yaml --sources sources.yaml":   {"sources.yaml:2", `"repoURL"`},
		"walk apps.yaml --clusters clusters.yaml": {"clusters.yaml:3", `"labels"`},
		"walk typo.yaml --offline":                {"typo.yaml:7", `"destination"`},
	} {
		command(t, dir, strings.Fields(args)...).run().refused(words...)
	}
}

// Stock Helm is the judge of what values mean.
func TestLong_ValuesMeanWhatTheyMeanToHelm(t *testing.T) {
	t.Parallel()
	dir := write(t, files{
		"chart/templates/a.yaml": configMap("c",
			`all: {{ printf "%#v" .Values | sha256sum }}, json: {{ toJson .Values | b64enc }}`),
		"chart/values.yaml": "gone: {a: 1}\nkept: {a: 1, b: 2}\nlist: [1, 2]",
		"a.yaml": "gone: null\nkept: {b: null, c: 010}\nbig: 12345678901234567890\n" +
			"words: [yes, No, ~, 1e3, 0x1f, 1_000, '1.10', 2001-01-01]\nbase: &b {x: 1}\nmore: {<<: *b, y: 2}\n---\n" +
			"second: {y: y}\nkept: {d: 4}",
		"b.json":   `{"list": [3], "text": "\u00e4"}`,
		"file.txt": "line\r\n",
	})

	flags := []string{
		"-f",
		"a.yaml",
		"-f",
		"b.json",
		"--set",
		`n=007,m=7,list[1]=x,dot\.ted={a,b},nothing=null`,
		"--set-string",
		"s=1",
		"--set-json",
		`j={"a":1.0}`,
		"--set-file",
		"f=file.txt",
		"--set-literal",
		"l=a,b",
	}
	digests := regexp.MustCompile(`all: "?(\w+)`)
	byHelm := outside(t, dir, "helm", append([]string{"template", "app", "chart"}, flags...)...)
	want := digests.FindStringSubmatch(byHelm)[1]
	succeeds(t, dir, append([]string{"render", "chart", "--out", "rendered"}, flags...)...)
	contains(t, fmt.Sprint(contentOf(t, dir+"/rendered")), want)
	rehearse(t, dir, append([]string{"chart", "--phases", "install"}, flags...)...).is(finding.Pass)
}
