package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/receipt"
)

const platformURL = "https://git.example/platform.git"

// application is an Argo CD Application whose name is also its folder and its destination namespace.
// edits are pairs of old and new text to replace in it.
func application(name string, wave int, edits ...string) string {
	return strings.NewReplacer(edits...).Replace(document("argoproj.io/v1alpha1", "Application",
		fmt.Sprintf(`%s, namespace: argocd, annotations: {argocd.argoproj.io/sync-wave: "%d"}`, name, wave),
		"spec:", "  project: default",
		fmt.Sprintf("  source: {repoURL: %s, path: %s}", platformURL, name),
		fmt.Sprintf("  destination: {server: https://kubernetes.default.svc, namespace: %s}", name),
		"  syncPolicy: {automated: {prune: true, selfHeal: true}, syncOptions: [CreateNamespace=true]}"))
}

// parent is an app of apps: it syncs the folder apps into the namespace argocd.
func parent(name string) string {
	return application(name, 0, "path: "+name, "path: apps", "namespace: "+name, "namespace: argocd")
}

// platformOf makes a folder of the files. Its default sources.yaml uses the folder in place of platformURL.
func platformOf(t *testing.T, content files) string {
	t.Helper()
	if content["sources.yaml"] == "" {
		content["sources.yaml"] = "sources: [{repoURL: " + platformURL + ", use: .}]\n"
	}
	return write(t, content)
}

// walked is a finished `rehearse walk` and its receipt.
type walked struct {
	result
	spec receipt.WalkSpec
}

// walk runs `rehearse walk` offline to a verdict.
func walk(t *testing.T, dir string, args ...string) walked {
	t.Helper()
	return walkCommand(t, dir, append([]string{"--offline", "--sources", "sources.yaml"}, args...)...).run().walked()
}

func walkCommand(t *testing.T, dir string, args ...string) *process {
	t.Helper()
	return command(t, dir, slices.Concat([]string{"walk", "-o", "json"}, args)...)
}

func (r result) walked() walked {
	r.t.Helper()
	var whole receipt.Walk
	r.decode(&whole)
	r.Result = whole.Spec.Result
	r.Findings = whole.Spec.Findings
	r.Assumptions = whole.Spec.Assumptions
	return walked{r.consistent(), whole.Spec}
}

// rows requires exactly these Applications in the receipt, each written as "name wave sync health result".
func (w walked) rows(want ...string) walked {
	w.t.Helper()
	var got []string
	for _, a := range w.spec.Applications {
		got = append(got, fmt.Sprint(a.Name, " ", a.Wave, " ", a.Sync, " ", a.Health, " ", a.Result))
	}

	if !slices.Equal(got, want) {
		w.t.Errorf("want the rows %q, got %q\n%s", want, got, w.describe())
	}
	return w
}

// refused requires exit code 2, and a message that holds the words.
func (r result) refused(words ...string) {
	r.t.Helper()
	if r.code != 2 {
		r.t.Errorf("exit code %d, want 2:\n%s%s", r.code, r.stdout, r.stderr)
	}
	contains(r.t, r.stderr, words...)
}

// withGit lets a run find git and the shell that git's helpers need.
func (p *process) withGit() *process {
	p.Env = append(p.Env, "PATH="+os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1")
	return p
}

func runGit(t *testing.T, dir string, args ...string) string {
	t.Helper()
	config := []string{"-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"}
	command := exec.CommandContext(t.Context(), "git", slices.Concat(config, args)...)
	command.Dir = dir
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1")

	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("git %v: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// repositoryOf makes a git repository of the files, whose origin is the platform's.
func repositoryOf(t *testing.T, content files) string {
	t.Helper()
	dir := write(t, content)
	runGit(t, dir, "init", "-q")
	runGit(t, dir, "remote", "add", "origin", "git@git.example:platform")
	commit(t, dir, nil)
	return dir
}

// save writes files into a folder. Empty content removes one.
func save(t *testing.T, dir string, content files) {
	t.Helper()
	for name, text := range content {
		path := filepath.Join(dir, name)
		must(t, os.RemoveAll(path))
		if text != "" {
			must(t, os.MkdirAll(filepath.Dir(path), 0o755))
			must(t, os.WriteFile(path, []byte(text), 0o644))
		}
	}
}

// commit saves the files, commits everything in the folder, and returns the revision.
func commit(t *testing.T, dir string, content files) string {
	t.Helper()
	save(t, dir, content)
	runGit(t, dir, "add", "-A")
	runGit(t, dir, "commit", "-q", "--allow-empty", "-m", "change")
	return runGit(t, dir, "rev-parse", "HEAD")
}

func widget(metadata string) string {
	return document("example.com/v1", "Widget", metadata, "spec: {size: 1}")
}
