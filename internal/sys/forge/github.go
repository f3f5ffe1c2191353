package forge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

// gitHubJob is a job of GitHub Actions.
type gitHubJob struct {
	getenv func(string) string
	event  gitHubEvent
	// unreadable says why the event is empty although the job names its file.
	unreadable error
}

// gitHubEvent is what we read of the event that started a workflow.
type gitHubEvent struct {
	Ref, Before string

	Repository struct {
		DefaultBranch string `json:"default_branch"`
	}
	PullRequest struct {
		Number     int
		Base, Head struct{ Ref, SHA string }
	} `json:"pull_request"`
	MergeGroup struct {
		BaseSHA string `json:"base_sha"`
	} `json:"merge_group"`
}

func newGitHubJob(getenv func(string) string) gitHubJob {
	j := gitHubJob{getenv: getenv}
	path := getenv("GITHUB_EVENT_PATH")
	if path == "" {
		return j
	}

	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, &j.event)
	}
	if err != nil {
		j.unreadable = fmt.Errorf("cannot read the workflow's event: %w. Make GITHUB_EVENT_PATH name its file", err)
	}
	return j
}

func (j gitHubJob) subject() subject {
	request := j.event.PullRequest
	return subject{
		path:      j.getenv("GITHUB_REPOSITORY"),
		commits:   commitIDs(j.getenv("GITHUB_SHA"), request.Head.SHA, request.Base.SHA),
		fullClone: "fetch-depth: 0 on actions/checkout",
	}
}

func (j gitHubJob) target(ctx context.Context, c checkout) (*target, error) {
	event := j.event
	baseBranch := cmp.Or(j.getenv("GITHUB_BASE_REF"), event.PullRequest.Base.Ref)
	defaultBranch := event.Repository.DefaultBranch
	isOnDefault := strings.TrimPrefix(event.Ref, "refs/heads/") == defaultBranch

	switch {
	case baseBranch != "":
		return j.pullRequestTarget(ctx, c, baseBranch)
	case j.unreadable != nil:
		return nil, j.unreadable
	case isCommitID(event.MergeGroup.BaseSHA):
		return exactCommit(event.MergeGroup.BaseSHA), nil
	case isOnDefault && isCommitID(event.Before):
		return exactCommit(event.Before), nil
	case defaultBranch != "":
		return remoteBranch(ciRemote, defaultBranch), nil
	}
	return nil, nil
}

func (j gitHubJob) pullRequestTarget(ctx context.Context, c checkout, branch string) (*target, error) {
	request := j.event.PullRequest

	// Going on would check the base branch's last commit, and pass that off as the pull request's result.
	if j.getenv("GITHUB_EVENT_NAME") == "pull_request_target" && c.head == j.getenv("GITHUB_SHA") {
		return nil, errors.New("pull_request_target has checked out the base, and not the pull request. " +
			"Run the workflow on pull_request")
	}

	parents, err := c.Parents(ctx, c.head)
	if err != nil {
		return nil, err
	}

	// GitHub's merge commit may be made on a later commit of the branch than the event names.
	t := remoteBranch(ciRemote, branch)
	if len(parents) == 2 && parents[1] == request.Head.SHA {
		t.revisions = append(t.revisions, parents[0])
	}
	t.revisions = append(t.revisions, commitIDs(request.Base.SHA)...)
	return t, nil
}
