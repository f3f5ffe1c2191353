package suite

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// writeChart makes a chart without templates in a folder of its name, and returns that folder.
func writeChart(t *testing.T, parent, name, moreMetadata string) string {
	t.Helper()

	dir := filepath.Join(parent, name)
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}

	metadata := "apiVersion: v2\nversion: 1.0.0\nname: " + name + "\n" + moreMetadata
	if err := os.WriteFile(filepath.Join(dir, "Chart.yaml"), []byte(metadata), 0o600); err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestWhichJobsAreFound(t *testing.T) {
	dir := t.TempDir()
	found := func(request Request) ([]Job, error) {
		request.Paths = []string{dir}
		return (&suiteRun{Request: request}).findJobs(progress.NewBar(io.Discard, false))
	}

	if _, err := found(Request{}); err == nil {
		t.Error("a folder without charts is no error")
	}
	if _, err := found(Request{MayBeEmpty: true}); err != nil {
		t.Error(err)
	}

	writeChart(t, dir, "kept", "")
	writeChart(t, dir, "skipped", "")
	jobs, err := found(Request{Skip: func(job Job) bool { return job.Name == "skipped" }})
	if err != nil || len(jobs) != 1 || jobs[0].Name != "kept" {
		t.Errorf("got %v, %v", jobs, err)
	}
}

func TestAnOfflineSuiteFetchesNoDependency(t *testing.T) {
	const dependency = "dependencies: [{name: db, version: 1.0.0, repository: 'https://charts.invalid'}]\n"
	job := Job{Path: writeChart(t, t.TempDir(), "web", dependency)}
	r := &suiteRun{Request: Request{Fetch: fetch.Options{Offline: true}}}

	_, err := r.loadChart(t.Context(), job, t.TempDir())
	if err == nil || !strings.Contains(err.Error(), "offline") {
		t.Errorf("got %v", err)
	}
}
