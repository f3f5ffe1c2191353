package serve

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/git"
	"github.com/go-playground/webhooks/v6/github"
	"github.com/go-playground/webhooks/v6/gitlab"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
)

// webhooks holds the webhook secret of each git host. A webhook from a host without a secret is refused.
type webhooks struct{ github, gitlab string }

// mostPayload is GitHub's own limit.
const maxPayload = 25 << 20

// handler calls pushed with the addresses of the repository that was pushed to. pushed must not block.
func (h webhooks) handler(pushed func(urls []string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, maxPayload)
		urls, err := h.parse(r)

		switch {
		case errors.Is(err, github.ErrEventNotFound), errors.Is(err, gitlab.ErrEventNotFound):
			fmt.Fprintln(w, "It is no push, so nothing is done.")
		case err != nil:
			http.Error(w, "The webhook is refused: "+err.Error(), http.StatusUnauthorized)
		default:
			pushed(urls)
			w.WriteHeader(http.StatusAccepted)
		}
	}
}

// parse verifies a webhook, and returns the addresses of the repository that it is about.
func (h webhooks) parse(r *http.Request) (urls []string, err error) {
	var payload any
	switch {
	case r.Header.Get("X-GitHub-Event") != "" && h.github != "":
		hook, _ := github.New(github.Options.Secret(h.github)) // that option never fails
		payload, err = hook.Parse(r, github.PushEvent)
	case r.Header.Get("X-Gitlab-Event") != "" && h.gitlab != "":
		hook, _ := gitlab.New(gitlab.Options.Secret(h.gitlab))
		payload, err = hook.Parse(r, gitlab.PushEvents, gitlab.TagEvents)
	default:
		err = fmt.Errorf("it is not from GitHub with %s set, nor from GitLab with %s set",
			GitHubVariable, GitLabVariable)
	}

	switch p := payload.(type) {
	case github.PushPayload:
		urls = []string{p.Repository.HTMLURL, p.Repository.CloneURL, p.Repository.SSHURL}
	case gitlab.PushEventPayload:
		urls = []string{p.Project.WebURL, p.Project.GitHTTPURL, p.Project.GitSSHURL}
	case gitlab.TagEventPayload:
		urls = []string{p.Project.WebURL, p.Project.GitHTTPURL, p.Project.GitSSHURL}
	}
	return urls, err
}

// recent holds the last request for each source. A webhook only picks among these requests, so it cannot make the
// server connect to any other address.
type recent struct {
	mu       sync.Mutex
	requests map[string]recentRequest
	// warming lets one push be worked on at a time.
	warming sync.Mutex
}

type recentRequest struct {
	request *apiclient.ManifestRequest
	at      time.Time
}

// forgetAfter is far longer than the interval at which Argo CD reconciles an Application.
const forgetAfter = time.Hour

// note remembers a request, unless it is for a fixed commit, which no push can change.
func (r *recent) note(q *apiclient.ManifestRequest) {
	if git.IsCommitSHA(q.Revision) {
		return
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests == nil {
		r.requests = map[string]recentRequest{}
	}

	key := fmt.Sprintf("%q", []string{q.AppName, q.Repo.Repo, q.ApplicationSource.Path, q.ApplicationSource.Chart})

	// Drop old requests whenever a new one would take the map to a multiple of a thousand.
	if _, known := r.requests[key]; !known && len(r.requests)%1000 == 999 {
		r.forget()
	}

	r.requests[key] = recentRequest{cloneRequest(q), time.Now()}
}

// forget drops the requests that are older than forgetAfter. The caller holds r.mu.
func (r *recent) forget() {
	maps.DeleteFunc(r.requests, func(_ string, a recentRequest) bool { return time.Since(a.at) > forgetAfter })
}

// reading returns copies of the requests whose render reads the repository with these addresses.
func (r *recent) reading(urls []string) (all []*apiclient.ManifestRequest) {
	isPushed := func(url string) bool {
		sameRepo := func(pushed string) bool { return fetch.Identity(pushed) == fetch.Identity(url) }
		return slices.ContainsFunc(urls, sameRepo)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget()

	for _, entry := range r.requests {
		q := entry.request
		reads := isPushed(q.Repo.Repo)
		for _, target := range q.RefSources {
			reads = reads || isPushed(target.Repo.Repo)
		}

		if reads && !isRefOnly(q) {
			all = append(all, cloneRequest(q))
		}
	}

	return all
}

// warm fetches a pushed repository in the background, and renders what the push has changed.
func (s *service) warm(urls []string) {
	go func() {
		s.recent.warming.Lock()
		defer s.recent.warming.Unlock()

		requests := s.recent.reading(urls)
		resolved := map[string]bool{}
		for _, q := range requests {
			// Only the first request for a repository has to ask it where its branches are now.
			repoKey := fmt.Sprint(q.Repo.Repo, len(q.RefSources) > 0)
			q.NoCache = false
			q.NoRevisionCache = !resolved[repoKey] || q.ApplicationSource.IsHelm()
			resolved[repoKey] = true

			if _, err := s.plan(s.ctx, q); err != nil {
				continue // the render cannot be cached
			}

			// An error is dropped here. Argo CD gets it when it asks for the same render.
			q.NoRevisionCache = false
			_, result, _ := s.generate(s.ctx, q)
			if result == miss {
				s.requestsTotal.WithLabelValues(string(miss)).Inc()
			}
		}

		s.log.Info("warmed", "sources", len(requests))
	}()
}
