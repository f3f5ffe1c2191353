// Package git reads git repositories with the user's own git, and so with the user's credentials.
// It never changes a repository that it did not make.
package git

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Repo is a repository on disk.
type Repo struct {
	// Dir is the top of its working tree.
	Dir string
	// environment gives git a store for new objects, outside the repository.
	environment []string
}

// Enclosing returns the repository that holds a path, or nil.
func Enclosing(path string) *Repo {
	dir := Resolved(path)
	for {
		if _, err := os.Stat(filepath.Join(dir, ".git")); err == nil {
			return &Repo{Dir: dir}
		}
		if dir == filepath.Dir(dir) {
			return nil
		}
		dir = filepath.Dir(dir)
	}
}

// Rel is a path as the repository names it. It reports false for a path outside.
func (r *Repo) Rel(path string) (string, bool) {
	inside, err := filepath.Rel(r.Dir, Resolved(path))
	return inside, err == nil && filepath.IsLocal(inside)
}

// Shortest is the repository's folder from the working directory, if that is shorter than its whole path.
func (r *Repo) Shortest() string {
	relative, err := filepath.Rel(Resolved("."), r.Dir)
	if err == nil && len(relative) < len(r.Dir) {
		return relative
	}
	return r.Dir
}

// Resolved returns the absolute path with its links resolved. The last parts of the path need not exist, as they may
// belong to another revision.
func Resolved(path string) string {
	if !filepath.IsAbs(path) {
		// A leading .. counts from the folder itself, and not from the link by which a shell got there.
		here, _ := os.Getwd()
		here, _ = filepath.EvalSymlinks(here)
		path = filepath.Join(here, path)
	}

	resolved, err := filepath.EvalSymlinks(path)
	if err == nil {
		return resolved
	}

	path = filepath.Clean(path)
	if filepath.Dir(path) == path || !filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(Resolved(filepath.Dir(path)), filepath.Base(path))
}

func (r *Repo) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, "git", append([]string{"-c", "core.autocrlf=false"}, args...)...)
	command.Dir = r.Dir
	command.WaitDelay = time.Second

	for _, variable := range os.Environ() {
		// A git hook sets these for its own repository.
		name, _, _ := strings.Cut(variable, "=")
		if name != "GIT_DIR" && name != "GIT_WORK_TREE" && name != "GIT_INDEX_FILE" {
			command.Env = append(command.Env, variable)
		}
	}

	command.Env = append(command.Env, "GIT_TERMINAL_PROMPT=0", "GIT_OPTIONAL_LOCKS=0", "GIT_LITERAL_PATHSPECS=1",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=30")
	command.Env = append(command.Env, r.environment...)
	return command
}

func (r *Repo) run(ctx context.Context, args ...string) (string, error) {
	return output(r.command(ctx, args...))
}

func output(command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	out, err := command.Output()
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", errors.New("git is not on the PATH. Install it")
	case err != nil && stderr.Len() > 0:
		oneLine := strings.Join(strings.Fields(stderr.String()), " ")
		return "", errors.New("git: " + strings.TrimRight(oneLine, "."))
	}
	return string(out), err
}

// Remotes lists the URLs of every remote, as they are written and as git rewrites them.
func (r *Repo) Remotes(ctx context.Context) ([]string, error) {
	rewritten, err := r.run(ctx, "remote", "-v")
	written, _ := r.run(ctx, "config", "--get-regexp", `^remote\..*\.url$`) // it fails if there is none

	var urls []string
	for line := range strings.Lines(rewritten + written) {
		if fields := strings.Fields(line); len(fields) > 1 {
			urls = append(urls, fields[1])
		}
	}
	return urls, err
}

// Commit resolves a revision to a commit ID. If it cannot, the error says why.
func (r *Repo) Commit(ctx context.Context, revision string) (string, error) {
	id, err := r.run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	if err == nil {
		return strings.TrimSpace(id), nil
	}

	shallow, err := r.run(ctx, "rev-parse", "--is-shallow-repository")
	switch {
	case err != nil:
		return "", err
	case strings.TrimSpace(shallow) == "true":
		return "", fmt.Errorf("%s is a shallow clone that lacks the revision %s. "+
			"Fetch it, with `git fetch --unshallow` or fetch-depth: 0", r.Dir, revision)
	}
	return "", fmt.Errorf("%s has no revision %s. Check the name, or fetch it", r.Dir, revision)
}

// Tag returns the commit of a tag. It reports false if there is no such tag, or if a branch has the same name.
func (r *Repo) Tag(ctx context.Context, name string) (string, bool) {
	branches, _ := r.run(ctx, "for-each-ref", "--count=1", "refs/heads/"+name, "refs/remotes/*/"+name)
	if branches != "" {
		return "", false
	}

	ref := "refs/tags/" + strings.TrimPrefix(name, "refs/tags/")
	id, err := r.run(ctx, "rev-parse", "--verify", "--quiet", ref+"^{commit}")
	return strings.TrimSpace(id), err == nil
}

// ForkPoint is the commit at which HEAD left a branch.
func (r *Repo) ForkPoint(ctx context.Context, branch string) (string, error) {
	commit, err := r.Commit(ctx, branch)
	if err != nil {
		return "", err
	}

	base, err := r.run(ctx, "merge-base", commit, "HEAD")
	if err != nil {
		return "", fmt.Errorf("%s and HEAD share no commit in %s. "+
			"Fetch the history, with `git fetch --unshallow` or fetch-depth: 0", branch, r.Dir)
	}
	return strings.TrimSpace(base), nil
}
