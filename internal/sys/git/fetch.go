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
		if err != nil {
			return "", err
		}

		revision, err = pick(tags)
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

	// Not every server supports a shallow fetch or a fetch by commit ID, and none accepts a short ID. So try a full
	// fetch. If that does not help either, the first error is the one to report.
	if _, fullErr := r.run(ctx, "fetch", "--quiet", "--tags", "origin"); fullErr != nil {
		return "", err
	}
	if _, retryErr := r.run(ctx, "fetch", "--quiet", "--end-of-options", "origin", revision); retryErr == nil {
		revision = "FETCH_HEAD"
	}

	if commit, resolveErr := r.Commit(ctx, revision); resolveErr == nil {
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
