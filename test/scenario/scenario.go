// Package scenario runs the rehearse binary on real charts, for the corpus check and the benchmark.
// Those charts are other people's and are not in this repository: Data is the folder that holds them.
package scenario

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/test/proctree"
)

// Data is a folder with corpus/ and scenarios/ in it.
type Data string

// Path is a file in the folder.
func (d Data) Path(parts ...string) string {
	path, _ := filepath.Abs(filepath.Join(append([]string{string(d)}, parts...)...))
	return path
}

// Chart is a chart's archive.
func (d Data) Chart(nameAndVersion string) string {
	return d.Path("corpus", "charts", nameAndVersion+".tgz")
}

// Check says what to do if the folder is not there.
func (d Data) Check() error {
	if _, err := os.Stat(d.Path("corpus", "index.tsv")); err != nil {
		return fmt.Errorf("%w. Set DATA to the folder that holds corpus/ and scenarios/ (see docs/testing.md)", err)
	}
	return nil
}

// Consul is the arguments for Consul with TLS, ACLs and three servers, on the given facts.
func (d Data) Consul(facts ...string) []string {
	args := []string{
		d.Chart("consul-2.0.0"),
		"-n",
		"consul",
		"-f",
		d.Path("scenarios", "consul", "values.yaml"),
		"--hooks",
		"none",
	}
	for _, layer := range facts {
		args = append(args, "--facts", layer)
	}
	return args
}

// ConsulSecrets is the facts file with the Secrets that Consul's values name.
func (d Data) ConsulSecrets() string { return d.Path("scenarios", "consul", "facts.yaml") }

// AICR is the arguments for walking NVIDIA's recipe of twelve Applications on kind, with further facts of its folder.
func (d Data) AICR(path string, facts ...string) []string {
	args := []string{
		d.Path("scenarios", "aicr", path),
		"--offline",
		"--sources",
		d.Path("scenarios", "aicr", "sources.yaml"),
		"--facts",
		"kind",
	}
	for _, layer := range facts {
		args = append(args, "--facts", d.Path("scenarios", "aicr", layer))
	}
	return args
}

// Outcome is one run of `rehearse chart`.
type Outcome struct {
	// Spec is nil if the run ended without a receipt, and Stderr then says why.
	Spec   *receipt.ChartSpec
	Stdout []byte
	Stderr string
	Took   time.Duration
	// FirstFinding is when the first finding was shown, or 0 if none was before the verdict.
	FirstFinding time.Duration
	// PeakPSS is in bytes, and 0 unless it was asked for.
	PeakPSS int64
}

// Run rehearses a chart from a cold start. Sampling memory slows the run by a few percent.
func Run(binary string, sampleMemory bool, args ...string) (Outcome, error) {
	return RunCommand(binary, sampleMemory, "chart", args...)
}

// RunCommand is Run for any command that prints a receipt. Spec then holds what that has in common with a chart's.
func RunCommand(binary string, sampleMemory bool, name string, args ...string) (Outcome, error) {
	tmp, err := os.MkdirTemp("", "scenario-")
	if err != nil {
		return Outcome{}, err
	}
	defer os.RemoveAll(tmp)

	var stdout bytes.Buffer
	var stderr progressLog
	command := exec.Command(binary, slices.Concat([]string{name, "-o", "json"}, args)...)
	command.Env = append(os.Environ(), "TMPDIR="+tmp)
	command.Stdout = &stdout
	command.Stderr = &stderr

	var outcome Outcome
	start := time.Now()
	if err := command.Start(); err != nil {
		return outcome, err
	}

	ended := make(chan struct{})
	go func() {
		_ = command.Wait() // a verdict other than pass is no error here
		close(ended)
	}()

	tick := time.Tick(200 * time.Millisecond)
	for running := true; running; {
		select {
		case <-ended:
			running = false
		case <-tick:
			if sampleMemory {
				outcome.PeakPSS = max(outcome.PeakPSS, proctree.PSS(proctree.Under(tmp)))
			}
		}
	}

	outcome.Took = time.Since(start)
	outcome.Stdout = stdout.Bytes()
	outcome.Stderr = stderr.text.String()
	if !stderr.firstFinding.IsZero() {
		outcome.FirstFinding = stderr.firstFinding.Sub(start)
	}

	var whole receipt.Chart
	if json.Unmarshal(stdout.Bytes(), &whole) == nil {
		outcome.Spec = &whole.Spec
	}

	return outcome, nil
}

// progressLog is a run's standard error.
type progressLog struct {
	text         bytes.Buffer
	firstFinding time.Time
}

var findingLine = regexp.MustCompile(`(?m)^(blocked|watch) +[a-z-]+: `)

func (l *progressLog) Write(lines []byte) (int, error) {
	if l.firstFinding.IsZero() && findingLine.Match(lines) {
		l.firstFinding = time.Now()
	}
	return l.text.Write(lines)
}
