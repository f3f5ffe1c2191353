package forgeserver

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"
)

// gitLab serves the notes of a merge request.
type gitLab struct{ *Server }

// GitLab starts a stand-in with one merge request into main, whose pipeline runs in a fork.
func GitLab(t testing.TB, options Options) *Server {
	t.Helper()
	s := gitLab{newServer(options)}

	notes := fmt.Sprintf("/api/v4/projects/%s/merge_requests/%d/notes", ProjectID, Number)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v4/user", s.user)
	mux.HandleFunc("GET "+notes, s.list)
	mux.HandleFunc("POST "+notes, s.write)
	mux.HandleFunc("PUT "+notes+"/{id}", s.write)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, http.StatusNotFound, "404 Not Found")
	})
	s.URL = s.listen(t, s.guard(mux)) + "/api/v4"

	s.env = map[string]string{
		"CI_API_V4_URL":                       s.URL,
		"CI_MERGE_REQUEST_IID":                strconv.Itoa(Number),
		"CI_MERGE_REQUEST_PROJECT_ID":         ProjectID,
		"CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main",
		"CI_PROJECT_ID":                       "43",
		"GITLAB_CI":                           "true",
		"GITLAB_TOKEN":                        Token,
	}
	return s.Server
}

func (s gitLab) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		hasToken := r.Header.Get("Private-Token") == Token || r.Header.Get("Authorization") == "Bearer "+Token

		switch {
		case !hasToken:
			refuse(w, http.StatusUnauthorized, "401 Unauthorized")
		case s.options.ReadOnly && r.Method != http.MethodGet:
			reply(w, http.StatusForbidden, fields{"error": "insufficient_scope"})
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func (s gitLab) user(w http.ResponseWriter, _ *http.Request) {
	reply(w, http.StatusOK, gitLabUser(s.options.As))
}

func (s gitLab) list(w http.ResponseWriter, r *http.Request) {
	var all []fields
	for _, c := range s.comments {
		all = append(all, gitLabNote(c))
	}
	if r.URL.Query().Get("sort") != "asc" {
		slices.Reverse(all)
	}

	page, next := paginate(w, r, all, 20)
	w.Header().Set("X-Next-Page", "")
	if next > 0 {
		w.Header().Set("X-Next-Page", strconv.Itoa(next))
	}
	reply(w, http.StatusOK, page)
}

func (s gitLab) write(w http.ResponseWriter, r *http.Request) {
	body, err := bodyIn(r)
	isJSON := err == nil && strings.HasPrefix(r.Header.Get("Content-Type"), "application/json")

	switch {
	case !isJSON || strings.TrimSpace(body) == "" || utf8.RuneCountInString(body) > 1_000_000:
		refuse(w, http.StatusBadRequest, "400 Bad request")
	case r.Method == http.MethodPost:
		reply(w, http.StatusCreated, gitLabNote(s.add(s.options.As, body)))
	default:
		edited, found := s.edit(r, body)
		if !found {
			refuse(w, http.StatusNotFound, "404 Not found")
			return
		}
		reply(w, http.StatusOK, gitLabNote(edited))
	}
}

func gitLabUser(u User) fields { return fields{"id": u.ID, "username": u.Name} }

func gitLabNote(c Comment) fields {
	return fields{"id": c.ID, "body": c.Body, "author": gitLabUser(c.Author), "system": false}
}
