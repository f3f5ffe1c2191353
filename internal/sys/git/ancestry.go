package git

import (
	"context"
	"errors"
	"os/exec"
	"strings"
)

// IsShallow reports whether the clone lacks the older part of its history.
func (r *Repo) IsShallow(ctx context.Context) (bool, error) {
	answer, err := r.run(ctx, "rev-parse", "--is-shallow-repository")
	return strings.TrimSpace(answer) == "true", err
}

// IsClean reports whether `git add -A` would find nothing to commit.
func (r *Repo) IsClean(ctx context.Context) (bool, error) {
	changes, err := r.run(ctx, "status", "--porcelain", "--untracked-files=normal")
	return changes == "", err
}

// LookUp resolves a revision to a commit ID. It reports false if the repository has no such commit.
func (r *Repo) LookUp(ctx context.Context, revision string) (string, bool) {
	id, err := r.localOnly().run(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", revision+"^{commit}")
	return strings.TrimSpace(id), err == nil
}

// localOnly keeps a partial clone from fetching an object that it is asked about. Older gits know only the second way.
func (r *Repo) localOnly() *Repo {
	offline := []string{"GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none"}
	return &Repo{Dir: r.Dir, environment: append(offline, r.environment...)}
}

// MergeBase is the latest commit that two commits share, or "" if the clone has none.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	id, err := r.run(ctx, "merge-base", "--end-of-options", a, b)

	exit, exited := errors.AsType[*exec.ExitError](err)
	if exited && exit.ExitCode() == 1 {
		return "", nil
	}
	return strings.TrimSpace(id), err
}

// Parents lists the parents that a commit names, even those that a shallow clone lacks.
func (r *Repo) Parents(ctx context.Context, commit string) (parents []string, err error) {
	text, err := r.run(ctx, "cat-file", "commit", commit)
	header, _, _ := strings.Cut(text, "\n\n")

	for line := range strings.Lines(header) {
		if parent, found := strings.CutPrefix(line, "parent "); found {
			parents = append(parents, strings.TrimSpace(parent))
		}
	}
	return parents, err
}

// RemoteNames lists the remotes by name.
func (r *Repo) RemoteNames(ctx context.Context) ([]string, error) {
	names, err := r.run(ctx, "remote")
	return strings.Fields(names), err
}

// RemoteHead is a remote's default branch, as the clone last saw it. It reports false if the clone does not know it.
func (r *Repo) RemoteHead(ctx context.Context, remote string) (branch string, known bool) {
	prefix := "refs/remotes/" + remote + "/"
	ref, _ := r.run(ctx, "symbolic-ref", "--quiet", prefix+"HEAD") // it fails if there is none
	return strings.CutPrefix(strings.TrimSpace(ref), prefix)
}
