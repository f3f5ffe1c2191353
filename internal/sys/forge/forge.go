// Package forge knows what GitHub Actions and GitLab CI tell a job: which commit a change is to be compared with, and
// which pull or merge request to comment on. It knows nothing of charts or findings, and never changes a repository.
package forge

import (
	"context"
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// job is a run on a CI platform.
type job interface {
	// subject says which repository the job is for.
	subject() subject
	// target says what the job's change is to be compared with. It is nil if the job does not tell.
	target(ctx context.Context, c checkout) (*target, error)
	// thread opens the comments of the job's pull or merge request.
	thread() (*thread, error)
}

// currentJob returns nil outside CI.
func currentJob(getenv func(string) string) job {
	switch {
	case getenv("GITHUB_ACTIONS") == "true" || getenv("GITHUB_EVENT_PATH") != "":
		return newGitHubJob(getenv)
	case getenv("GITLAB_CI") == "true" || getenv("CI_API_V4_URL") != "":
		return gitLabJob{getenv}
	}
	return nil
}

// subject is the repository that a job is for.
type subject struct {
	// path is such as "acme/shop".
	path string
	// commits are those that the job names.
	commits []string
	// fullClone is the setting that makes the platform clone the whole history.
	fullClone string
}

// is reports whether a repository is the job's own. It is taken to be if the job names nothing to tell by.
func (s subject) is(ctx context.Context, repo *git.Repo) bool {
	for _, commit := range s.commits {
		if _, found := repo.LookUp(ctx, commit); found {
			return true
		}
	}

	if s.path == "" {
		return len(s.commits) == 0
	}

	path := strings.ToLower(s.path)
	urls, _ := repo.Remotes(ctx) // a repository that git cannot read has failed before
	for _, url := range urls {
		url = strings.TrimSuffix(strings.TrimRight(strings.ToLower(url), "/"), ".git")
		if strings.HasSuffix(url, "/"+path) || strings.HasSuffix(url, ":"+path) {
			return true
		}
	}
	return false
}

var commitID = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// isCommitID is false for the ID of zeros, by which both platforms say that there is no such commit.
func isCommitID(text string) bool {
	return commitID.MatchString(text) && strings.Trim(text, "0") != ""
}

// commitIDs keeps those of the texts that are commit IDs.
func commitIDs(texts ...string) (ids []string) {
	for _, text := range texts {
		if isCommitID(text) {
			ids = append(ids, text)
		}
	}
	return ids
}
