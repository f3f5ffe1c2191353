package e2e

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

func TestReceiptAndArtifacts(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, deployment("web", mountsSecret("gone")...))
	r := command(t, dir, "chart", "chart", "-o", "yaml", "--out", "out").run()
	stored, err := os.ReadFile(filepath.Join(dir, "out", "receipt.yaml"))
	must(t, err)
	if r.code != 1 || r.stdout != string(stored) {
		t.Fatalf("exit code %d, and stdout is not the stored receipt:\n%s", r.code, r.stdout)
	}

	matchesSchema(t, "chart-receipt.json", filepath.Join(dir, "out", "receipt.yaml"))
	var typed receipt.Chart
	must(t, yaml.UnmarshalStrict(stored, &typed))

	spec := typed.Spec
	contents := map[string]string{}
	for _, artifact := range spec.Artifacts {
		content, err := os.ReadFile(filepath.Join(dir, "out", artifact.Path))
		must(t, err)
		if fmt.Sprintf("%x", sha256.Sum256(content)) != artifact.SHA256 {
			t.Errorf("%s has another digest", artifact.Path)
		}
		contents[fmt.Sprint(artifact.Leg, " ", artifact.Phase, " ", artifact.Kind)] = string(content)
	}

	contains(t, contents["helm install objects"], "kind: Deployment", "kind: Pod", "ContainerCreating")
	contains(t, contents["apply install events"], "FailedMount", `secret "gone" not found`)
	contains(t, contents["oci install argocd-status"], "health: Progressing")
	contains(t, contents["argocd install argocd-tree"], "kind: ReplicaSet")
	contains(t, fmt.Sprint(spec.Versions, spec.NotCovered, spec.OperationTimings, spec.Legs), "v1.37.", "v4.", "v3.",
		"no container ran", "start cluster", "sha256:")

	command(t, dir, "chart", "chart", "--legs", "helm", "--out", "out").run()
	if left, _ := os.ReadDir(filepath.Join(dir, "out", "artifacts")); len(left) != 3 {
		t.Errorf("a second run leaves %v", left)
	}
}

func TestSecretValuesAppearNowhere(t *testing.T) {
	t.Parallel()
	const canary, other = "canary-7f3a9c11", "other-5d2e8b40"
	dir := write(t, files{
		"facts.yaml": "manifests: [there.yaml]",
		"there.yaml": secret("there", "k: "+other),
		"chart/templates/all.yaml": join(
			secret("plain",
				"a: {{ .Values.x }}, b: 'url://{{ .Values.x }}@host', c: GENERATED{{ randAlphaNum 12 }}"),
			secret("differs", `a: {{ .Values.x }}{{ .Capabilities.APIVersions.Has "v1/Pod" }}`),
			document("v1", "Secret", "quoted", "stringData: {a: [{{ .Values.x }}]}"),
			deployment("web", "container.env: [{name: A, value: {{ .Values.x }} }]"),
			configMap("labelled, labels: {a: '{{ .Values.x }} !'}", ""),
			configMap("copied", `a: {{ dig "data" "k" "none" (lookup "v1" "Secret" "default" "there") }}`),
		),
	})

	r := command(t, dir, "chart", "chart", "--set", "x="+canary, "--facts", "facts.yaml", "--out", "out").run()
	contains(t, r.stdout, "labelled", "quoted", "differs", "copied", "(secret)")
	all := r.stdout + r.stderr
	must(t, filepath.WalkDir(filepath.Join(dir, "out"), func(path string, entry fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		all += string(content)
		return err
	}))

	for _, value := range []string{canary, other, "GENERATED"} {
		for _, form := range []string{value, base64.StdEncoding.EncodeToString([]byte(value[:9]))} {
			if at := strings.Index(all, form); at >= 0 {
				t.Errorf("%s shows in: %s", form, all[max(0, at-200):at+len(form)])
			}
		}
	}
}

func TestLong_DigestsDoNotGiveAShortSecretAway(t *testing.T) {
	t.Parallel()
	dir := chartOf(t, secret("pin", "pin: {{ .Values.pin | quote }}"), configMap("c", "size: {{ .Values.size }}"))
	digests := func(values string) string {
		r := rehearse(t, dir, "chart", "--legs", "apply", "--phases", "install", "--set", values)
		return r.Inputs.ValuesSHA256 + " " + r.Legs["apply"].ManifestSHA256
	}

	a := digests("pin=12,size=s")
	b := digests("pin=34,size=s")
	c := digests("pin=12,size=m")
	if a != b || a[:64] == c[:64] || a[65:] == c[65:] {
		t.Errorf("digests:\n%s\n%s\n%s", a, b, c)
	}
}

var seconds = regexp.MustCompile(`\d+\.\ds`)

// The README shows this very output.
func TestReadmeShowsRealOutput(t *testing.T) {
	t.Parallel()
	readme, err := os.ReadFile("../../README.md")
	must(t, err)
	r := command(t, "../..", "chart", "examples/shop").run()
	squeeze := func(text string) string { return strings.Join(strings.Fields(seconds.ReplaceAllString(text, "")), " ") }
	if r.code != 1 || !strings.Contains(squeeze(string(readme)), squeeze(r.stdout)) ||
		strings.Contains(r.stdout+r.stderr, "\x1b") {
		t.Errorf("exit code %d, and the README does not show:\n%s", r.code, r.stdout)
	}
	rehearse(t, "../..", "examples/shop", "-f", "examples/shop-fixed.yaml").is(finding.Pass)
}

func TestSmallCommands(t *testing.T) {
	t.Parallel()
	for args, words := range map[string][]string{
		"version":                      {"Kubernetes v1.37.", "Helm       v4.", "Argo CD    v3."},
		"completion bash":              {"__start_rehearse"},
		"__complete chart x --legs h":  {"helm"},
		"chart --help":                 {"Examples:", "--facts"},
		"explain":                      {"missing-secret", "Drift"},
		"explain annotation-too-large": {"ServerSideApply=true"},
	} {
		r := command(t, ".", strings.Fields(args)...).run()
		contains(t, r.stdout, words...)
		if r.code != 0 {
			t.Errorf("%s: exit code %d", args, r.code)
		}
	}

	for _, args := range []string{"explain nothing-like-it", "chrat"} {
		if r := command(t, ".", strings.Fields(args)...).run(); r.code != 2 {
			t.Errorf("%s: exit code %d", args, r.code)
		}
	}
}

func matchesSchema(t *testing.T, name, file string) {
	t.Helper()
	text, err := os.ReadFile(file)
	must(t, err)
	must(t, fits(t, "../../docs/schemas/"+name, string(text)))
}
