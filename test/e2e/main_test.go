// Package e2e tests rehearse by its front door: it runs the real binary on charts that the tests write.
package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
