package forge

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/google/go-github/v88/github"
)

var gitHub = platform{
	name:          "GitHub",
	urlVariable:   "GITHUB_API_URL",
	tokenVariable: "GITHUB_TOKEN",
	tokenRemedy:   "Set it to ${{ github.token }} in the step's env",
	permissionRemedy: "Give the job `permissions: pull-requests: write`. " +
		"On a pull request from a fork the token can only read, so see the job's summary",
}

// gitHubComments is the conversation of a pull request.
type gitHubComments struct {
	client      *github.Client
	owner, repo string
	number      int
}

func (j gitHubJob) thread() (*thread, error) {
	if j.unreadable != nil {
		return nil, j.unreadable
	}

	number := j.event.PullRequest.Number
	if number == 0 {
		return nil, ErrNoRequest
	}

	owner, repo, _ := strings.Cut(j.getenv("GITHUB_REPOSITORY"), "/")
	if owner == "" || repo == "" {
		return nil, errors.New("cannot comment: GITHUB_REPOSITORY names no repository. Set it to OWNER/NAME")
	}

	api, err := gitHub.endpoint(j.getenv)
	if err != nil {
		return nil, err
	}

	client, err := github.NewClient(
		github.WithHTTPClient(httpClient()),
		github.WithURLs(&api.url, &api.url),
		github.WithAuthToken(api.token),
		github.WithUserAgent("rehearse"),
		github.WithDisableRateLimitCheck(),
	)
	if err != nil {
		return nil, api.explain(err)
	}

	comments := gitHubComments{client: client, owner: owner, repo: repo, number: number}
	return &thread{comments: comments, api: api, longest: 65_536}, nil
}

func (g gitHubComments) own(ctx context.Context) (all []comment, _ error) {
	isOwn, err := g.authorTest(ctx)
	if err != nil {
		return nil, err
	}

	options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: 1, PerPage: 100}}
	for {
		page, response, err := g.client.Issues.ListComments(ctx, g.owner, g.repo, g.number, options)
		if err != nil {
			return nil, gitHubError(response, err)
		}

		for _, c := range page {
			if isOwn(c.GetUser()) {
				all = append(all, comment{id: c.GetID(), body: c.GetBody()})
			}
		}

		if response.NextPage <= options.Page {
			return all, nil
		}
		options.Page = response.NextPage
	}
}

// authorTest returns the test of whether a comment's author is the token's account.
func (g gitHubComments) authorTest(ctx context.Context) (func(*github.User) bool, error) {
	self, response, err := g.client.Users.Get(ctx, "")
	err = gitHubError(response, err)

	// An app's token, as a workflow's own is, may not ask who it is. It writes as a bot.
	if errors.Is(err, refusal{status: http.StatusForbidden}) {
		return func(author *github.User) bool { return author.GetType() == "Bot" }, nil
	}
	return func(author *github.User) bool { return author.GetID() == self.GetID() }, err
}

func (g gitHubComments) create(ctx context.Context, body string) error {
	_, response, err := g.client.Issues.CreateComment(ctx, g.owner, g.repo, g.number, &github.IssueComment{Body: &body})
	return gitHubError(response, err)
}

func (g gitHubComments) edit(ctx context.Context, id int64, body string) error {
	_, response, err := g.client.Issues.EditComment(ctx, g.owner, g.repo, id, &github.IssueComment{Body: &body})
	return gitHubError(response, err)
}

func gitHubError(response *github.Response, err error) error {
	if response == nil {
		return err
	}
	return refusalIn(response.Response, err)
}
