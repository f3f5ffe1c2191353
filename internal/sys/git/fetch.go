package git

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// Clone checks one revision of a remote repository out into dir, without its history, and returns the commit.
// pick may turn the revision, such as a range of versions, into one of the repository's tags.
func Clone(ctx context.Context, url, revision, dir string, pick func(tags []string) (string, error)) (string, error) {
	r := &Repo{Dir: dir}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}

	for _, args := range [][]string{{"init", "--quiet", "--template="}, {"remote", "add", "--", "origin", url}} {
		if _, err := r.run(ctx, args...); err != nil {
			return "", err
		}
	}

	if pick != nil {
		tags, err := r.remoteTags(ctx)
		if err == nil {
			revision, err = pick(tags)
		}
		if err != nil {
			return "", err
		}
	}

	commit, err := r.fetch(ctx, revision)
	if err != nil {
		return "", err
	}
	if _, err := r.run(ctx, "checkout", "--quiet", "--detach", commit); err != nil {
		return "", err
	}

	if _, err := os.Stat(filepath.Join(dir, ".gitmodules")); err == nil {
		if _, err := r.run(ctx, "submodule", "update", "--quiet", "--init", "--recursive"); err != nil {
			return "", err
		}
	}

	return commit, os.RemoveAll(filepath.Join(dir, ".git"))
}

func (r *Repo) fetch(ctx context.Context, revision string) (string, error) {
	_, err := r.run(ctx, "fetch", "--quiet", "--depth=1", "--end-of-options", "origin", revision)
	if err == nil {
		return r.Commit(ctx, "FETCH_HEAD")
	}

	// Not every server makes a shallow copy or hands out a commit by its ID, and none by a short ID.
	if _, whole := r.run(ctx, "fetch", "--quiet", "--tags", "origin"); whole != nil {
		return "", err
	}
	if _, again := r.run(ctx, "fetch", "--quiet", "--end-of-options", "origin", revision); again == nil {
		revision = "FETCH_HEAD"
	}
	if commit, unknown := r.Commit(ctx, revision); unknown == nil {
		return commit, nil
	}
	return "", err
}

func (r *Repo) remoteTags(ctx context.Context) (tags []string, err error) {
	listed, err := r.run(ctx, "ls-remote", "--tags", "--refs", "origin")
	for line := range strings.Lines(listed) {
		if _, tag, found := strings.Cut(strings.TrimSpace(line), "\trefs/tags/"); found {
			tags = append(tags, tag)
		}
	}
	return tags, err
}
