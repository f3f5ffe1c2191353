// Package e2e tests rehearse by its front door: it runs the real binary on charts that the tests write.
package e2e

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/test/proctree"
)

// binary is the rehearse under test: $REHEARSE_BINARY, or else one that is built for this run.
var binary string

func TestMain(m *testing.M) { os.Exit(buildAndRun(m)) }

func buildAndRun(m *testing.M) int {
	binary = os.Getenv("REHEARSE_BINARY")
	if binary != "" {
		return m.Run()
	}

	dir, err := os.MkdirTemp("", "e2e-")
	if err != nil {
		return buildFailed(err)
	}
	defer os.RemoveAll(dir)

	binary = filepath.Join(dir, "rehearse")
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", binary, "../../cmd/rehearse")
	build.Stderr = os.Stderr
	// One test runs the binary as another user, who must be able to enter the folder.
	if err := errors.Join(os.Chmod(dir, 0o755), build.Run()); err != nil {
		return buildFailed(err)
	}
	return m.Run()
}

func buildFailed(err error) (exitCode int) {
	fmt.Fprintln(os.Stderr, "building rehearse:", err)
	return 1
}

// lacks skips a test because the machine does not have what it needs. In CI nothing may be skipped, so the test fails.
func lacks(t *testing.T, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("this machine lacks %s", what)
	}
	t.Skipf("this machine lacks %s", what)
}

// needs skips a test unless the program is on the PATH.
func needs(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		lacks(t, program)
	}
}

// files maps paths to contents.
type files map[string]string

// write makes a folder of the files. Each folder in it that has templates becomes a chart called app.
func write(t *testing.T, content files) string {
	t.Helper()
	dir := t.TempDir()
	put := func(name, text string) {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		must(t, os.WriteFile(path, []byte(text), 0o644))
	}

	for name, text := range content {
		put(name, text)
		root, _, isChart := strings.Cut(name, "/templates/")
		if isChart && content[root+"/Chart.yaml"] == "" {
			put(root+"/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
		}
	}
	return dir
}

// chartOf makes a folder with a chart, in ./chart, whose one template holds the documents.
func chartOf(t *testing.T, documents ...string) string {
	t.Helper()
	return write(t, files{"chart/templates/all.yaml": join(documents...)})
}

func join(documents ...string) string { return strings.Join(documents, "\n---\n") + "\n" }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// process is a run of rehearse with a home and a temporary folder of its own, and an empty PATH.
type process struct {
	*exec.Cmd
	t              *testing.T
	home, tmp      string
	stdout, stderr syncBuffer
}

// command prepares a run of rehearse in dir, and does not start it.
func command(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	p := &process{Cmd: exec.CommandContext(t.Context(), binary, args...), t: t, home: t.TempDir(), tmp: t.TempDir()}
	p.Dir = dir
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	p.Env = []string{"HOME=" + p.home, "TMPDIR=" + p.tmp, "PATH="}
	return p
}

// finish waits for the run to end, and fails the test if the run leaves a process or a temporary file behind.
func (p *process) finish() result {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState == nil {
		p.t.Fatal(err)
	}

	eventually(p.t, "every process and temporary file is gone", func() bool {
		left, _ := os.ReadDir(p.tmp)
		return len(left) == 0 && len(proctree.Under(p.tmp)) == 0
	})
	return result{t: p.t, code: p.ProcessState.ExitCode(), stdout: p.stdout.String(), stderr: p.stderr.String()}
}

func (p *process) run() result {
	p.t.Helper()
	must(p.t, p.Start())
	return p.finish()
}

// eventually waits up to two minutes for a condition to hold.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

// result is a finished run. Its ChartSpec is empty until a receipt has been decoded.
type result struct {
	t              *testing.T
	code           int
	stdout, stderr string
	receipt.ChartSpec
}

// rehearse runs `rehearse chart` to a verdict, and checks that the verdict is consistent.
func rehearse(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return command(t, dir, slices.Concat([]string{"chart", "-o", "json"}, args)...).run().verdict()
}

// verdict reads a chart's receipt from stdout, and checks that it is consistent.
func (r result) verdict() result {
	r.t.Helper()
	var whole receipt.Chart
	r.decode(&whole)
	r.ChartSpec = whole.Spec
	return r.consistent()
}

func (r result) decode(into any) {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(r.stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		r.t.Fatalf("exit code %d and no receipt (%v):\n%s", r.code, err, r.stderr)
	}
}

var exitCodeOf = map[finding.Result]int{finding.Pass: 0, finding.ResultBlocked: 1, finding.ResultWatch: 3}

// consistent checks what must hold of every verdict: the exit code fits, and each finding has a cause and a fix.
func (r result) consistent() result {
	r.t.Helper()
	if r.code != exitCodeOf[r.Result] {
		r.t.Errorf("the result is %s, and the exit code %d", r.Result, r.code)
	}

	for _, f := range r.Findings {
		if f.Rule == finding.NoCause.ID || f.Message == "" || f.Fix == "" {
			r.t.Errorf("a finding has no cause or no fix: %+v", f)
		}
	}
	return r
}

// serious returns the findings other than notes.
func (r result) serious() []finding.Finding {
	isNote := func(f finding.Finding) bool { return f.Severity == finding.Note }
	return slices.DeleteFunc(slices.Clone(r.Findings), isNote)
}

// is requires the result, and exactly these rules among the serious findings.
func (r result) is(want finding.Result, rules ...*finding.Rule) result {
	r.t.Helper()
	var got, wanted []finding.RuleID
	for _, f := range r.serious() {
		got = append(got, f.Rule)
	}

	for _, rule := range rules {
		wanted = append(wanted, rule.ID)
	}

	slices.Sort(got)
	slices.Sort(wanted)
	if r.Result != want || !slices.Equal(got, wanted) {
		r.t.Fatalf("want %s %v, got %s:\n%s", want, wanted, r.Result, r.describe())
	}
	return r
}

// finding returns the first finding of a rule whose message holds all the words.
func (r result) finding(rule *finding.Rule, words ...string) finding.Finding {
	r.t.Helper()
	for _, f := range r.Findings {
		isMissing := func(word string) bool { return !strings.Contains(f.Message, word) }
		if f.Rule == rule.ID && !slices.ContainsFunc(words, isMissing) {
			return f
		}
	}

	r.t.Fatalf("no %s finding holds %q:\n%s", rule.ID, words, r.describe())
	return finding.Finding{}
}

// assumes requires an assumption about the object.
func (r result) assumes(kind, name string) {
	r.t.Helper()
	isAboutObject := func(a delivery.Assumption) bool { return a.Object.Kind == kind && a.Object.Name == name }
	if !slices.ContainsFunc(r.Assumptions, isAboutObject) {
		r.t.Errorf("nothing is assumed of %s %s: %+v", kind, name, r.Assumptions)
	}
}

func (r result) describe() string {
	var text bytes.Buffer
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "  %s %s %s %v %+v: %s\n", f.Severity, f.Rule, f.Phase, f.Legs, f.Source, f.Message)
	}
	return text.String()
}

// pasted returns the arguments that apply the printed fixes of the findings.
func pasted(t *testing.T, findings ...finding.Finding) (args []string) {
	t.Helper()
	for _, f := range findings {
		if f.Paste == nil {
			t.Fatalf("%s has no fix to paste: %s", f.Rule, f.Fix)
		}
		args = append(args, f.Paste.Flags...)

		fileFlags := map[string]string{
			"--facts":       f.Paste.Facts,
			"--application": f.Paste.Application,
			"--argocd-cm":   f.Paste.ArgoCDSettings,
		}
		for flag, text := range fileFlags {
			if text != "" {
				args = append(args, flag, filepath.Join(write(t, files{"fix.yaml": text}), "fix.yaml"))
			}
		}
	}
	return args
}

func wantLegs(t *testing.T, f finding.Finding, legs ...delivery.Leg) {
	t.Helper()
	if !slices.Equal(f.Legs, legs) {
		t.Errorf("%s hits %v, want %v", f.Rule, f.Legs, legs)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// place is a finding's file and line, and its value in brackets.
func place(f finding.Finding) string {
	if f.Source == nil {
		return ""
	}

	text := f.Source.File
	if f.Source.Line > 0 {
		text += fmt.Sprintf(":%d", f.Source.Line)
	}
	if f.Source.Value != "" {
		text += " (" + f.Source.Value + ")"
	}
	return text
}
