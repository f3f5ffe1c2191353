package e2e

import (
	"bytes"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"
)

// outside runs another project's program, which must succeed.
func outside(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	needs(t, program)
	command := exec.CommandContext(t.Context(), program, args...)
	var stderr bytes.Buffer
	command.Dir = dir
	command.Stderr = &stderr
	out, err := command.Output()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s%s", program, args, err, out, &stderr)
	}
	return string(out)
}

// fetched is the path of a schema from `make tools`.
func fetched(t *testing.T, name string) string {
	t.Helper()
	path, _ := filepath.Abs("../../bin/schemas/" + name)
	if _, err := os.Stat(path); err != nil {
		lacks(t, name+", which `make tools` fetches")
	}
	return path
}

func TestReportsSuitTheirReaders(t *testing.T) {
	t.Parallel()
	dir := write(t, catalogue())
	command(t, dir, "suite", "--out", "results", "--phases", "install").run()
	set := platformOf(t, needy(1, 2))
	walk(t, set, "apps", "--out", filepath.Join(dir, "walk"), "--phases", "install")
	for _, as := range []string{"junit", "sarif", "html"} {
		save(t, dir, files{"report." + as: succeeds(t, dir, "report", "results", "walk", "--as", as).stdout})
	}

	t.Run("JUnit", func(t *testing.T) {
		outside(t, dir, "xmllint", "--noout", "--nonet", "--schema", fetched(t, "junit.xsd"), "report.junit")
	})
	t.Run("SARIF", func(t *testing.T) { must(t, fits(t, fetched(t, "sarif.json"), contentOf(t, dir)["report.sarif"])) })
	t.Run("HTML", func(t *testing.T) {
		browse := func(args ...string) string {
			args = append(args, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
				"--disable-background-networking", "--disable-component-update", "--disable-sync",
				"--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir="+t.TempDir(), "file://"+dir+"/report.html")
			if os.Geteuid() == 0 {
				args = append(args, "--no-sandbox")
			}
			return outside(t, dir, "chromium", args...)
		}

		page := browse("--dump-dom")
		contains(t, page, "&lt;script&gt;alert(1)", "<b>Wave 2</b>", "missing-secret")
		if strings.Contains(page, "<script") {
			t.Error("a chart's text has become an element")
		}

		for scheme, bright := range map[string]bool{"0": false, "1": true} {
			browse("--screenshot=shot.png", "--blink-settings=preferredColorScheme="+scheme)
			shot, err := png.Decode(strings.NewReader(contentOf(t, dir)["shot.png"]))
			must(t, err)
			if red, _, _, _ := shot.At(2, 2).RGBA(); (red > 0x8000) != bright {
				t.Errorf("in the colour scheme %s the page's red is %x", scheme, red)
			}
		}
	})
}

func fits(t *testing.T, schemaFile, text string) error {
	t.Helper()
	schema, err := jsonschema.NewCompiler().Compile(schemaFile)
	must(t, err)
	var plain any
	must(t, yaml.Unmarshal([]byte(text), &plain))
	return schema.Validate(plain)
}

func TestSchemasOfUsersFiles(t *testing.T) {
	t.Parallel()
	for kind, good := range map[string]string{
		"facts": "{apiVersion: rehearse/v1, kind: Facts, nodes: [{count: 2, labels: {gpu: true}, " +
			"allocatable: {cpu: 4} }], secrets: [{namespace: a, name: b, keys: [k]}]}",
		"config": "{waivers: [{rule: missing-secret, reason: staged, object: {name: db} }], legs: [helm], " +
			"charts: {web: {namespace: shop} } }",
		"package":  "{name: shop, chart: {ref: ./chart, sha256: abc}, bases: [{name: prod, hooks: none}]}",
		"sources":  "{sources: [{repoURL: x, use: ., chart: name}]}",
		"clusters": "{clusters: [{name: prod, labels: {env: prod} }]}",
	} {
		schema := "../../docs/schemas/" + kind + ".json"
		must(t, fits(t, schema, good))
		if fits(t, schema, strings.NewReplacer("name:", "namex:", "use:", "uses:").Replace(good)) == nil {
			t.Errorf("%s takes a misspelt key", schema)
		}
	}
}

func TestWorkflowsPassActionlint(t *testing.T) {
	t.Parallel()
	own := contentOf(t, "../../deploy/ci")
	action, err := os.ReadFile("../../action.yml")
	must(t, err)
	// In a repository, actionlint also holds a workflow against the action that it uses.
	dir := repositoryOf(t, files{
		"action.yml":                    string(action),
		".github/workflows/long.yaml":   contentOf(t, "../../.github/workflows")["long.yaml"],
		".github/workflows/matrix.yaml": own["github-matrix.yaml"],
		".github/workflows/action.yaml": strings.ReplaceAll(own["github-action.yaml"],
			"rehearse/rehearse@main", "./"),
	})
	outside(t, dir, "actionlint")
}

func TestActionFailsOnBlocked(t *testing.T) {
	t.Parallel()
	script, _ := filepath.Abs("../../deploy/action/run.sh")
	dir := write(t, files{
		"my chart/templates/all.yaml": join(
			deployment("web", mountsSecret("{{ .Values.secret }}")...),
			secret("there", "k: v"),
			`{{ if .Values.odd }}`+"\n"+service("web", "nothing")+"\n{{ end }}",
		),
	})
	for _, c := range []struct {
		set, failOn, result string
		code                int
	}{
		{"secret=there", "blocked", "pass", 0},
		{"secret=gone", "blocked", "blocked", 1},
		{"secret=there,odd=1", "blocked", "watch", 0},
		{"secret=there,odd=1", "watch", "watch", 3},
		{"secret", "blocked", "error", 2},
	} {
		p := command(t, dir)
		out := t.TempDir()
		p.Path = script
		p.Args = []string{script}
		p.Env = append(p.Env, "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"), "COMMAND=chart",
			"ARGS='my chart' --legs apply --phases install\n--set "+c.set, "FAIL_ON="+c.failOn, "OUT=out",
			"GITHUB_OUTPUT="+out+"/output", "GITHUB_STEP_SUMMARY="+out+"/summary")
		p.run().exits(c.code)

		written := contentOf(t, out)
		hasSummary := strings.Contains(written["summary"], "rehearse: "+c.result)
		wantSummary := c.code != 2
		if written["output"] != "result="+c.result+"\n" || hasSummary != wantSummary {
			t.Errorf("%+v: %v", c, written)
		}
	}
}
