package forgeserver

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

const notForApps = "Resource not accessible by integration"

// gitHub serves the comments of a pull request.
type gitHub struct{ *Server }

// GitHub starts a stand-in with one pull request into main. The API is under /api/v3, as on GitHub Enterprise Server.
func GitHub(t testing.TB, options Options) *Server {
	t.Helper()
	s := gitHub{newServer(options)}

	const issues = "/api/v3/repos/" + Repository + "/issues"
	thread := fmt.Sprintf("%s/%d/comments", issues, Number)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/v3/user", s.user)
	mux.HandleFunc("GET "+thread, s.list)
	mux.HandleFunc("POST "+thread, s.write)
	mux.HandleFunc("PATCH "+issues+"/comments/{id}", s.write)
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, "Not Found") })
	s.URL = s.listen(t, s.guard(mux)) + "/api/v3"

	eventFile := filepath.Join(t.TempDir(), "event.json")
	event := fmt.Sprintf(`{"number": %[1]d, "pull_request": {"number": %[1]d, "base": {"ref": "main"}}}`, Number)
	if err := os.WriteFile(eventFile, []byte(event), 0o600); err != nil {
		t.Fatal(err)
	}

	s.env = map[string]string{
		"GITHUB_ACTIONS":    "true",
		"GITHUB_API_URL":    s.URL,
		"GITHUB_BASE_REF":   "main",
		"GITHUB_EVENT_NAME": "pull_request",
		"GITHUB_EVENT_PATH": eventFile,
		"GITHUB_REPOSITORY": Repository,
		"GITHUB_TOKEN":      Token,
	}
	return s.Server
}

func (s gitHub) guard(next http.Handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		authorization := r.Header.Get("Authorization")

		switch {
		case r.UserAgent() == "":
			refuse(w, http.StatusForbidden, "Please make sure your request has a User-Agent header")
		case authorization != "Bearer "+Token && authorization != "token "+Token:
			refuse(w, http.StatusUnauthorized, "Bad credentials")
		case s.options.ReadOnly && r.Method != http.MethodGet:
			refuse(w, http.StatusForbidden, notForApps)
		default:
			next.ServeHTTP(w, r)
		}
	}
}

func (s gitHub) user(w http.ResponseWriter, _ *http.Request) {
	if s.options.As.Bot {
		refuse(w, http.StatusForbidden, notForApps)
		return
	}
	reply(w, http.StatusOK, gitHubUser(s.options.As))
}

func (s gitHub) list(w http.ResponseWriter, r *http.Request) {
	var all []fields
	for _, c := range s.comments {
		all = append(all, gitHubComment(c))
	}

	page, _ := paginate(w, r, all, 30)
	reply(w, http.StatusOK, page)
}

func (s gitHub) write(w http.ResponseWriter, r *http.Request) {
	body, err := bodyIn(r)

	switch {
	case err != nil:
		refuse(w, http.StatusBadRequest, "Problems parsing JSON")
	case strings.TrimSpace(body) == "" || utf8.RuneCountInString(body) > 65_536:
		refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
	case r.Method == http.MethodPost:
		reply(w, http.StatusCreated, gitHubComment(s.add(s.options.As, body)))
	default:
		edited, found := s.edit(r, body)
		if !found {
			refuse(w, http.StatusNotFound, "Not Found")
			return
		}
		reply(w, http.StatusOK, gitHubComment(edited))
	}
}

func gitHubUser(u User) fields {
	kind := "User"
	if u.Bot {
		kind = "Bot"
	}
	return fields{"id": u.ID, "login": u.Name, "type": kind}
}

func gitHubComment(c Comment) fields {
	return fields{"id": c.ID, "body": c.Body, "user": gitHubUser(c.Author)}
}
