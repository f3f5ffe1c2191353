// Package forgeserver stands in, on loopback, for the part of GitHub's and GitLab's REST APIs that holds the comments
// of one pull or merge request. It is written from their documentation, and refuses what that does not allow.
package forgeserver

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
)

// What the server knows.
const (
	Token      = "stand-in-token"
	Repository = "acme/shop"
	ProjectID  = "42"
	Number     = 7
)

// User is an account.
type User struct {
	ID   int64
	Name string
	Bot  bool
}

// The accounts.
var (
	// Workflow is the account of a job's own token.
	Workflow = User{ID: 1, Name: "github-actions[bot]", Bot: true}
	Alice    = User{ID: 2, Name: "alice"}
	Bob      = User{ID: 3, Name: "bob"}
)

// Comment is a comment on the request.
type Comment struct {
	ID     int64
	Author User
	Body   string
	// Edits counts the writes since the one that made it.
	Edits int
}

// Options say what Token is.
type Options struct {
	// As is its account. The default is Workflow.
	As User
	// ReadOnly makes it like a workflow's token on a pull request from a fork.
	ReadOnly bool
}

// Server is a running stand-in. It ends with its test.
type Server struct {
	// URL is that of the API, as a job's environment has it.
	URL string

	options Options
	// env is what the platform tells a job for the request.
	env map[string]string

	mu       sync.Mutex
	comments []Comment
}

func newServer(options Options) *Server {
	if options.As == (User{}) {
		options.As = Workflow
	}
	return &Server{options: options}
}

// listen serves one request at a time, and returns the server's address.
func (s *Server) listen(t testing.TB, handle http.HandlerFunc) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()

		handle(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

// Env lists, as NAME=VALUE, the variables that a job for the request needs to comment.
func (s *Server) Env() (all []string) {
	for name, value := range s.env {
		all = append(all, name+"="+value)
	}
	slices.Sort(all)
	return all
}

// Add writes a comment as somebody.
func (s *Server) Add(author User, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.add(author, body)
}

// Comments lists the request's comments, the oldest first.
func (s *Server) Comments() []Comment {
	s.mu.Lock()
	defer s.mu.Unlock()

	return slices.Clone(s.comments)
}

func (s *Server) add(author User, body string) Comment {
	// Real IDs have outgrown 32 bits.
	c := Comment{ID: 1<<32 + int64(len(s.comments)), Author: author, Body: body}
	s.comments = append(s.comments, c)
	return c
}

// edit changes the comment that a request's path names, whoever wrote it, as both platforms let a maintainer do.
func (s *Server) edit(r *http.Request, body string) (Comment, bool) {
	for i := range s.comments {
		c := &s.comments[i]
		if fmt.Sprint(c.ID) == r.PathValue("id") {
			c.Body = body
			c.Edits++
			return *c, true
		}
	}
	return Comment{}, false
}

// fields is a JSON object.
type fields = map[string]any

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

func refuse(w http.ResponseWriter, status int, message string) {
	reply(w, status, fields{"message": message})
}

// bodyIn returns the text of the comment that a request sends.
func bodyIn(r *http.Request) (string, error) {
	var sent struct{ Body string }
	err := json.NewDecoder(r.Body).Decode(&sent)
	return sent.Body, err
}

// paginate returns the page that a request asks for, and the number of the next or 0. It sets the Link header.
func paginate(w http.ResponseWriter, r *http.Request, all []fields, usualSize int) (_ []fields, next int) {
	query := r.URL.Query()
	number := func(name string, usual int) int {
		if n, _ := strconv.Atoi(query.Get(name)); n > 0 {
			return n
		}
		return usual
	}

	size := min(number("per_page", usualSize), 100)
	page := number("page", 1)
	from := min((page-1)*size, len(all))
	to := min(from+size, len(all))

	if to < len(all) {
		next = page + 1
		query.Set("page", strconv.Itoa(next))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.Path, query.Encode()))
	}
	return append([]fields{}, all[from:to]...), next
}
