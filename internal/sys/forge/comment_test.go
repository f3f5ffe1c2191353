package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rehearse/rehearse/internal/sys/forge"
	"github.com/rehearse/rehearse/test/forgeserver"
)

// platform is a stand-in, and the variables that name it.
type platform struct {
	start      func(testing.TB, forgeserver.Options) *forgeserver.Server
	url, token string
	longest    int
	permission string
}

func onEachPlatform(t *testing.T, test func(*testing.T, platform)) {
	t.Run("GitHub", func(t *testing.T) {
		test(t, platform{forgeserver.GitHub, "GITHUB_API_URL", "GITHUB_TOKEN", 65_536, "pull-requests: write"})
	})
	t.Run("GitLab", func(t *testing.T) {
		test(t, platform{forgeserver.GitLab, "CI_API_V4_URL", "GITLAB_TOKEN", 1_000_000, "scope api"})
	})
}

func comment(t *testing.T, server *forgeserver.Server, key, text string, overrides ...string) error {
	return forge.Comment(t.Context(), environment(append(server.Env(), overrides...)...), key, text)
}

func TestOneCommentForEachKeyIsKeptUpToDate(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, p platform) {
		server := p.start(t, forgeserver.Options{})
		for i := range 230 {
			server.Add(forgeserver.Alice, fmt.Sprint("remark ", i))
		}

		must(t, comment(t, server, "prod --> eu", "other"))
		must(t, comment(t, server, "prod", "blocked"))
		must(t, comment(t, server, "prod", "pass\r\n"))
		must(t, comment(t, server, "prod", "pass\r\n"))

		ours := server.Comments()[230:]
		if len(ours) != 2 || ours[0].Edits != 0 || strings.Count(ours[0].Body, "-->") != 1 {
			t.Fatalf("the comments are %+v", ours)
		}
		if ours[1].Edits != 1 || ours[1].Body != "<!-- rehearse:prod -->\n\npass" {
			t.Errorf("the comment is %+v", ours[1])
		}
	})
}

func TestCommentsThatQuoteTheMarkerStay(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, p platform) {
		for _, self := range []forgeserver.User{forgeserver.Workflow, forgeserver.Alice} {
			server := p.start(t, forgeserver.Options{As: self})
			server.Add(forgeserver.Bob, "<!-- rehearse:prod -->\n\npasted")
			server.Add(self, "> <!-- rehearse:prod -->\n\nWhy?")

			must(t, comment(t, server, "prod", "blocked"))
			must(t, comment(t, server, "prod", "pass"))

			all := server.Comments()
			if len(all) != 3 || all[0].Edits+all[1].Edits != 0 || all[2].Edits != 1 {
				t.Errorf("as %s the comments are %+v", self.Name, all)
			}
		}
	})
}

func TestLongCommentIsCutAndSaysSo(t *testing.T) {
	onEachPlatform(t, func(t *testing.T, p platform) {
		server := p.start(t, forgeserver.Options{})
		room := p.longest - len("<!-- rehearse:k -->\n\n")

		for _, excess := range []int{0, 1} {
			must(t, comment(t, server, "k", strings.Repeat("é", room+excess)))

			body := server.Comments()[0].Body
			saysCut := strings.Contains(body, "cut off")
			if saysCut != (excess > 0) || utf8.RuneCountInString(body) != p.longest {
				t.Errorf("with %d too many, the comment starts %.120q", excess, body)
			}
		}
	})
}

func TestGitLabGetsNoQuickAction(t *testing.T) {
	server := forgeserver.GitLab(t, forgeserver.Options{})
	must(t, comment(t, server, "k", "/close\ntext\n\r/merge"))

	if body := server.Comments()[0].Body; strings.Contains(body, "\n/") {
		t.Errorf("the note is %q", body)
	}
}

func TestFailuresNameTheRemedyAndNotTheToken(t *testing.T) {
	answering := func(status int, header ...string) string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if len(header) > 0 {
				w.Header().Set(header[0], header[1])
			}
			w.WriteHeader(status)
			fmt.Fprintf(w, "<html>\n%v\n</html>", r.Header)
		}))
		t.Cleanup(server.Close)
		return server.URL
	}

	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("a redirect was followed")
	}))
	defer elsewhere.Close()

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		panic(http.ErrAbortHandler)
	}))
	defer hangsUp.Close()

	onEachPlatform(t, func(t *testing.T, p platform) {
		server := p.start(t, forgeserver.Options{ReadOnly: true})
		at := p.url + "="

		for _, c := range []struct{ override, want string }{
			{"", p.permission},
			{p.token + "=", p.token + " is not set"},
			{p.token + "=old-" + forgeserver.Token, "has expired"},
			{at, p.url + " holds no URL"},
			{at + hangsUp.URL, "can reach"},
			{at + answering(http.StatusOK), "can reach"},
			{at + answering(http.StatusNotFound), p.permission},
			{at + answering(http.StatusBadGateway), "502 Bad Gateway. Run the job again"},
			{at + answering(http.StatusForbidden, "Retry-After", "60"), "rate limit"},
			{at + answering(http.StatusTemporaryRedirect, "Location", elsewhere.URL), "Redirects"},
		} {
			err := comment(t, server, "k", "text", c.override)
			says(t, err, c.want)

			if strings.Contains(err.Error(), forgeserver.Token) || strings.Contains(err.Error(), "\n") {
				t.Errorf("the error is %q", err)
			}
		}
	})
}

func TestRunWithoutARequest(t *testing.T) {
	for _, env := range [][]string{
		nil,
		{"GITHUB_ACTIONS=true", event(t, `{"ref": "refs/heads/main"}`)},
		{"GITLAB_CI=true", "CI_PROJECT_ID=1"},
	} {
		if err := forge.Comment(t.Context(), environment(env...), "k", "text"); !errors.Is(err, forge.ErrNoRequest) {
			t.Errorf("%v: %v", env, err)
		}
	}
}
