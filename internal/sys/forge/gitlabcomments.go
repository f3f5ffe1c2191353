package forge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strconv"

	gitlab "gitlab.com/gitlab-org/api/client-go"
)

var gitLab = platform{
	name:          "GitLab",
	urlVariable:   "CI_API_V4_URL",
	tokenVariable: "GITLAB_TOKEN",
	tokenRemedy: "Put an access token with the scope api in a CI/CD variable of that name, masked and not protected. " +
		"CI_JOB_TOKEN cannot comment",
	permissionRemedy: "Give GITLAB_TOKEN the scope api, and the role Reporter in the merge request's project",
}

// gitLabComments is the notes of a merge request.
type gitLabComments struct {
	client  *gitlab.Client
	project string
	number  int64
}

func (j gitLabJob) thread() (*thread, error) {
	iid := j.getenv("CI_MERGE_REQUEST_IID")
	if iid == "" {
		return nil, ErrNoRequest
	}

	// A fork's pipeline runs in another project than the merge request's.
	project := cmp.Or(j.getenv("CI_MERGE_REQUEST_PROJECT_ID"), j.getenv("CI_PROJECT_ID"))
	number, err := strconv.ParseInt(iid, 10, 64)
	if err != nil || project == "" {
		return nil, errors.New("cannot comment: CI_MERGE_REQUEST_PROJECT_ID and CI_MERGE_REQUEST_IID name no " +
			"merge request. Pass them on as GitLab sets them")
	}

	api, err := gitLab.endpoint(j.getenv)
	if err != nil {
		return nil, err
	}

	client, err := gitlab.NewClient(api.token,
		gitlab.WithURLWarningLogger(slog.New(slog.DiscardHandler)),
		gitlab.WithHTTPClient(httpClient()),
		gitlab.WithBaseURL(api.url),
		gitlab.WithUserAgent("rehearse"),
		gitlab.WithoutRetries(), // a note may have been made although its answer was lost
	)
	if err != nil {
		return nil, api.explain(err)
	}

	comments := gitLabComments{client: client, project: project, number: number}
	return &thread{comments: comments, api: api, longest: 1_000_000, escape: withoutQuickActions}, nil
}

var slashAtLineStart = regexp.MustCompile(`(?m)^/`)

// withoutQuickActions indents lines such as "/merge", which GitLab would run. A report quotes a chart's own text.
func withoutQuickActions(text string) string { return slashAtLineStart.ReplaceAllString(text, " /") }

func (g gitLabComments) own(ctx context.Context) (all []comment, _ error) {
	within := gitlab.WithContext(ctx)
	self, response, err := g.client.Users.CurrentUser(within)
	if err != nil {
		return nil, gitLabError(response, err)
	}

	options := &gitlab.ListMergeRequestNotesOptions{
		ListOptions: gitlab.ListOptions{Page: 1, PerPage: 100},
		Sort:        new("asc"),
	}
	for {
		page, response, err := g.client.Notes.ListMergeRequestNotes(g.project, g.number, options, within)
		if err != nil {
			return nil, gitLabError(response, err)
		}

		for _, note := range page {
			if note != nil && self != nil && note.Author.ID == self.ID && !note.System {
				all = append(all, comment{id: note.ID, body: note.Body})
			}
		}

		if response.NextPage <= options.Page {
			return all, nil
		}
		options.Page = response.NextPage
	}
}

func (g gitLabComments) create(ctx context.Context, body string) error {
	note := &gitlab.CreateMergeRequestNoteOptions{Body: &body}
	_, response, err := g.client.Notes.CreateMergeRequestNote(g.project, g.number, note, gitlab.WithContext(ctx))
	return gitLabError(response, err)
}

func (g gitLabComments) edit(ctx context.Context, id int64, body string) error {
	note := &gitlab.UpdateMergeRequestNoteOptions{Body: &body}
	_, response, err := g.client.Notes.UpdateMergeRequestNote(g.project, g.number, id, note, gitlab.WithContext(ctx))
	return gitLabError(response, err)
}

func gitLabError(response *gitlab.Response, err error) error {
	if response == nil {
		return err
	}
	return refusalIn(response.Response, err)
}
