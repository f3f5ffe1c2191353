package forge

import (
	"context"
	"slices"
)

// gitLabJob is a job of GitLab CI.
type gitLabJob struct{ getenv func(string) string }

func (j gitLabJob) subject() subject {
	return subject{
		path:      j.getenv("CI_PROJECT_PATH"),
		commits:   commitIDs(j.getenv("CI_COMMIT_SHA")),
		fullClone: `GIT_DEPTH: "0" in the job's variables`,
	}
}

func (j gitLabJob) target(context.Context, checkout) (*target, error) {
	targetBranch := j.getenv("CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
	defaultBranch := j.getenv("CI_DEFAULT_BRANCH")
	before := j.getenv("CI_COMMIT_BEFORE_SHA")

	switch {
	case targetBranch != "":
		return j.mergeRequestTarget(targetBranch), nil
	case defaultBranch == "":
		return nil, nil
	case j.getenv("CI_COMMIT_BRANCH") == defaultBranch && isCommitID(before):
		return exactCommit(before), nil
	}
	return remoteBranch(ciRemote, defaultBranch), nil
}

// mergeRequestTarget trusts the variables more than the branch, which may be a fork's or left from an earlier job.
func (j gitLabJob) mergeRequestTarget(branch string) *target {
	// Only a merged-results pipeline has the first. Its HEAD holds the target's own commits since the diff's base.
	commits := commitIDs(j.getenv("CI_MERGE_REQUEST_TARGET_BRANCH_SHA"))
	if len(commits) == 0 {
		commits = commitIDs(j.getenv("CI_MERGE_REQUEST_DIFF_BASE_SHA"))
	}

	t := remoteBranch(ciRemote, branch)
	t.revisions = slices.Concat(commits, t.revisions)
	return t
}
