package forge_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/sys/forge"
	"github.com/rehearse/rehearse/internal/sys/git"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func says(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q does not say %q", err, word)
		}
	}
}

// environment is a getenv of NAME=VALUE pairs, of which the last wins.
func environment(pairs ...string) func(string) string {
	values := map[string]string{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

// event writes a workflow's event, and returns the variable that names it.
func event(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "event.json")
	must(t, os.WriteFile(path, fmt.Appendf(nil, format, args...), 0o600))
	return "GITHUB_EVENT_PATH=" + path
}

// repo is a real repository.
type repo struct {
	t   *testing.T
	dir string
}

func newRepo(t *testing.T, script string) repo {
	t.Helper()
	r := repo{t, t.TempDir()}
	r.sh(script)
	return r
}

// sh runs a script in the repository. There `commit NAME` makes a commit with that tag.
func (r repo) sh(script string) string {
	r.t.Helper()
	const functions = `commit() { echo "$1" >"$1"; git add -A; git commit -qm "$1"; git tag "$1"; }` + "\n"

	command := exec.CommandContext(r.t.Context(), "sh", "-ec", functions+script)
	command.Dir = r.dir
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_GLOBAL=/dev/null", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_AUTHOR_NAME=test", "GIT_AUTHOR_EMAIL=test@example.invalid",
		"GIT_COMMITTER_NAME=test", "GIT_COMMITTER_EMAIL=test@example.invalid",
	}

	out, err := command.CombinedOutput()
	if err != nil {
		r.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func (r repo) id(revision string) string { return r.sh("git rev-parse " + revision) }

// hosted is a repository as a forge has it. The branch feature left main at m2, and was merged for a test with m3.
//
//	m1 - m2 - m3 - m4    main
//	      \     \
//	       \     merge   refs/pull/7/merge
//	        \   /
//	      f1 - f2        feature
func hosted(t *testing.T) repo {
	return newRepo(t, `git init -qb main; git config uploadpack.allowFilter true; commit m1; commit m2
		git checkout -qb feature; commit f1; commit f2
		git checkout -q main; commit m3
		git checkout -q --detach; git merge -q --no-edit feature; git update-ref refs/pull/7/merge HEAD
		git checkout -q main; commit m4`)
}

func (r repo) clone(flags string) repo {
	return newRepo(r.t, fmt.Sprintf("git clone -q --no-tags %s 'file://%s' .", flags, r.dir))
}

// checkout fetches one ref as a CI runner does. The depth 0 brings every branch too.
func (r repo) checkout(ref string, depth int) repo {
	what := fmt.Sprintf("--depth=%d origin", depth)
	if depth == 0 {
		what = "origin '+refs/heads/*:refs/remotes/origin/*'"
	}

	return newRepo(r.t, fmt.Sprintf(`git init -qb master; git remote add origin 'file://%s'
		git fetch -q --no-tags --refmap= %s +%s:refs/job; git checkout -q refs/job`, r.dir, what, ref))
}

func (r repo) find(env ...string) (forge.Base, error) {
	return forge.FindBase(r.t.Context(), &git.Repo{Dir: r.dir}, environment(env...))
}

func (r repo) hasBase(commit, name string, env ...string) {
	r.t.Helper()
	base, err := r.find(env...)
	must(r.t, err)

	if want := (forge.Base{Commit: commit, Name: name}); base != want {
		r.t.Errorf("the base is %v, want %v", base, want)
	}
}

// mend expects an error that says something, and runs the command in it.
func (r repo) mend(words string, env ...string) repo {
	r.t.Helper()
	_, err := r.find(env...)
	says(r.t, err, words, "`git fetch")

	r.sh(strings.Split(err.Error(), "`")[1])
	return r
}
