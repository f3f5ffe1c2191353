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

// webhooks holds the secrets. A host without one is refused.
type webhooks struct{ github, gitlab string }

// mostPayload is GitHub's own limit.
const mostPayload = 25 << 20

// handler calls pushed with a repository's addresses. That does not block.
func (h webhooks) handler(pushed func(urls []string)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		r.Body = http.MaxBytesReader(w, r.Body, mostPayload)
		switch urls, err := h.parse(r); {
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
		err = fmt.Errorf(
			"it is not from GitHub with %s set, nor from GitLab with %s set",
			GitHubVariable,
			GitLabVariable,
		)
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

// recent holds each source's last request. A webhook only picks among these, so it cannot make us dial elsewhere.
type recent struct {
	mu       sync.Mutex
	requests map[string]asked
	// warming lets one push be worked on at a time.
	warming sync.Mutex
}

type asked struct {
	request *apiclient.ManifestRequest
	at      time.Time
}

// forgetAfter is far longer than Argo CD leaves an Application alone.
const forgetAfter = time.Hour

func (r *recent) note(q *apiclient.ManifestRequest) {
	if git.IsCommitSHA(q.Revision) {
		return
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.requests == nil {
		r.requests = map[string]asked{}
	}

	key := fmt.Sprintf("%q", []string{q.AppName, q.Repo.Repo, q.ApplicationSource.Path, q.ApplicationSource.Chart})
	if _, known := r.requests[key]; !known && len(r.requests)%1000 == 999 {
		r.forget()
	}

	r.requests[key] = asked{own(q), time.Now()}
}

func (r *recent) forget() {
	maps.DeleteFunc(r.requests, func(_ string, a asked) bool { return time.Since(a.at) > forgetAfter })
}

// reading lists the requests that read a repository.
func (r *recent) reading(urls []string) (all []*apiclient.ManifestRequest) {
	same := func(url string) bool {
		return slices.ContainsFunc(
			urls,
			func(pushed string) bool { return fetch.Identity(pushed) == fetch.Identity(url) },
		)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget()
	for _, a := range r.requests {
		reads := same(a.request.Repo.Repo)
		for _, target := range a.request.RefSources {
			reads = reads || same(target.Repo.Repo)
		}
		if wanted := a.request.ApplicationSource; reads &&
			(wanted.Path != "" || wanted.Chart != "" || !a.request.HasMultipleSources) {
			all = append(all, own(a.request))
		}
	}
	return all
}

// warm fetches a pushed repository, and renders what the push has changed.
func (s *service) warm(urls []string) {
	go func() {
		s.recent.warming.Lock()
		defer s.recent.warming.Unlock()
		requests := s.recent.reading(urls)
		resolved := map[string]bool{}
		for _, q := range requests {
			// The first to name a repository asks it where its branches are now.
			named := fmt.Sprint(q.Repo.Repo, len(q.RefSources) > 0)
			q.NoCache = false
			q.NoRevisionCache = !resolved[named] || q.ApplicationSource.IsHelm()
			resolved[named] = true
			if _, uncached := s.plan(s.ctx, q); uncached != nil {
				continue
			}

			q.NoRevisionCache = false
			if _, result, _ := s.generate(s.ctx, q); result == miss { // Argo CD is told of an error when it asks
				s.answers.WithLabelValues(string(miss)).Inc()
			}
		}

		s.log.Info("warmed", "sources", len(requests))
	}()
}
