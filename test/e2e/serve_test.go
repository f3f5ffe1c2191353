package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/test/reposerver"
)

const hookSecret = "hook-secret"

// served is a `rehearse serve` that ends with the test.
type served struct {
	*reposerver.Server
	t *testing.T
	// told is how many of its renders the test has asked about.
	told int
}

func serve(t *testing.T, variables []string, args ...string) *served {
	t.Helper()
	tmp, err := os.MkdirTemp("", "s") // a socket's path must be short
	must(t, err)
	command := exec.Command(binary, append([]string{"serve"}, args...)...)
	command.Env = append(variables, "HOME="+t.TempDir(), "TMPDIR="+tmp, "PATH="+os.Getenv("PATH"),
		"REHEARSE_GITHUB_SECRET="+hookSecret, "REHEARSE_GITLAB_SECRET="+hookSecret)
	server, err := reposerver.Serve(command)
	must(t, err)
	t.Cleanup(func() {
		must(t, server.Stop())
		must(t, os.Remove(tmp)) // it must be empty
	})
	return &served{Server: server, t: t}
}

func (s *served) call(method, path, body string, header ...string) (int, string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), method, s.HTTP+path, strings.NewReader(body))
	must(s.t, err)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}

	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s *served) count(result string) (n int) {
	s.t.Helper()
	_, text := s.call("GET", "/metrics", "")
	_, figure, _ := strings.Cut(text, `rehearse_manifest_requests_total{result="`+result+`"} `)
	_, err := fmt.Sscan(figure, &n)
	must(s.t, err)
	return n
}

// rendered requires that exactly these Applications were rendered since it was last called.
func (s *served) rendered(want ...string) {
	s.t.Helper()
	eventually(s.t, "the log has caught up", func() bool { return len(s.Logged("msg=rendered")) >= s.count("miss") })
	var got []string
	for _, line := range s.Logged("msg=rendered")[s.told:] {
		got = append(got, regexp.MustCompile(`application=(\S+)`).FindStringSubmatch(line)[1])
	}

	s.told += len(got)
	if !slices.Equal(slices.Sorted(slices.Values(got)), want) || s.count("bypass") > 0 {
		s.t.Errorf("want %v rendered, got %v, and %q", want, got, s.Logged("not cached"))
	}
}

// push sends GitHub's webhook, and returns the status.
func (s *served) push(url, secret string) int {
	s.t.Helper()
	body := fmt.Sprintf(`{"ref": "refs/heads/main", "repository": {"clone_url": %q}}`, url)
	signer := hmac.New(sha256.New, []byte(secret))
	signer.Write([]byte(body))
	status, _ := s.call("POST", "/api/webhook", body, "X-GitHub-Event", "push", "X-Hub-Signature-256",
		fmt.Sprintf("sha256=%x", signer.Sum(nil)))
	return status
}

func (s *served) ask(q *apiclient.ManifestRequest) *apiclient.ManifestResponse {
	s.t.Helper()
	q.NoRevisionCache = true
	response, err := s.GenerateManifest(s.t.Context(), q)
	must(s.t, err)
	return response
}

func plainRequest(url string) *apiclient.ManifestRequest {
	return reposerver.Request("plain", v1alpha1.ApplicationSource{RepoURL: url, Path: "plain"})
}

func TestServeTakesWebhooksOnlyWithTheirSecret(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	s := serve(t, nil)
	s.ask(plainRequest("file://" + dir))
	s.rendered("plain")
	commit(t, dir, files{"plain/c.yaml": configMap("c", "a: c")})
	gitLab := func(token string) int {
		status, _ := s.call("POST", "/api/webhook",
			fmt.Sprintf(`{"object_kind": "push", "project": {"git_http_url": "file://%s"}}`, dir), "X-Gitlab-Event",
			"Push Hook", "X-Gitlab-Token", token)
		return status
	}
	unsigned, _ := s.call("POST", "/api/webhook", "{}")
	healthy, _ := s.call("GET", "/healthz", "")
	if got := []int{
		s.push("file://"+dir, "wrong"),
		gitLab("wrong"),
		unsigned,
		healthy,
		gitLab(hookSecret),
	}; !slices.Equal(got, []int{401, 401, 401, 200, 202}) {
		t.Errorf("the statuses are %v", got)
	}

	eventually(t, "the push is warmed", func() bool { return len(s.Logged("msg=warmed")) == 1 })
	s.rendered("plain")
}

func TestServeAsksForCredentialsAtEachNewCommit(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	s := serve(t, nil)
	url := "http://" + guarded(t, gitServer(t, filepath.Dir(dir))) + "/" + filepath.Base(dir)
	q := plainRequest(url)
	q.Repo.Username = user
	q.Repo.Password = password
	s.ask(q)
	s.rendered("plain")
	stranger := plainRequest(url)
	stranger.Revision = commit(t, dir, files{"README.md": "other"})
	if _, err := s.GenerateManifest(t.Context(), stranger); err == nil {
		t.Error("a request without credentials got the cached render")
	}
	if got := s.ask(q).Revision; got != stranger.Revision || s.count("hit") != 1 {
		t.Errorf("the answer is for %s, after %d hits", got, s.count("hit"))
	}
}

func TestServeChecksEachCommitsSignature(t *testing.T) {
	t.Parallel()
	ring, err := os.MkdirTemp("", "g")
	must(t, err)
	gpg := func(args ...string) string {
		out, err := exec.Command("gpg", append([]string{"--homedir", ring, "--batch"}, args...)...).Output()
		must(t, err)
		return string(out)
	}

	needs(t, "gpg")
	t.Cleanup(func() {
		_ = exec.Command("gpgconf", "--homedir", ring, "--kill", "all").Run()
		_ = os.RemoveAll(ring)
	})
	gpg("--passphrase", "", "--quick-generate-key", "test@example.invalid", "ed25519", "sign")
	id := regexp.MustCompile(`(?m)^pub:(?:[^:]*:){3}(\w+)`).FindStringSubmatch(gpg("--with-colons", "--list-keys"))[1]
	tools := write(t,
		files{"keys/" + id: gpg("--armor", "--export"), "gpg": "#!/bin/sh\nexec gpg --homedir " + ring + ` "$@"`})
	must(t, os.Chmod(tools+"/gpg", 0o700))

	dir := repositoryOf(t, monorepo())
	s := serve(t, []string{"ARGOCD_GPG_DATA_PATH=" + tools + "/keys"})
	q := plainRequest("file://" + dir)
	q.SourceIntegrity = &v1alpha1.SourceIntegrity{
		Git: &v1alpha1.SourceIntegrityGit{Policies: []*v1alpha1.SourceIntegrityGitPolicy{
			{
				Repos: []v1alpha1.SourceIntegrityGitPolicyRepo{
					{URL: "*"},
				},
				GPG: &v1alpha1.SourceIntegrityGitPolicyGPG{
					Mode: v1alpha1.SourceIntegrityGitPolicyGPGModeHead,
					Keys: []string{id},
				},
			},
		}},
	}
	for _, sign := range []string{"--gpg-sign=" + id, "--no-gpg-sign", "--gpg-sign=" + id} {
		runGit(t, dir, "-c", "gpg.program="+tools+"/gpg", "commit", "-q", "--allow-empty", "-m", "change", sign)
		if checked := s.ask(q).SourceIntegrityResult; checked == nil || checked.IsValid() != (sign != "--no-gpg-sign") {
			t.Errorf("after %s the check says %+v", sign, checked)
		}
	}

	s.rendered("plain")
}

// startRedis returns a Redis that asks for the password, and its address.
func startRedis(t *testing.T) (*exec.Cmd, string) {
	t.Helper()
	needs(t, "redis-server")
	address := freeAddress(t)
	redis := exec.CommandContext(t.Context(), "redis-server", "--bind", "127.0.0.1",
		"--port", strings.Split(address, ":")[1], "--save", "", "--requirepass", password)
	redis.Dir = t.TempDir()
	must(t, redis.Start())
	awaitListener(t, address)
	return redis, address
}

func TestReplicasShareThroughRedis(t *testing.T) {
	t.Parallel()
	redis, address := startRedis(t)
	dir := repositoryOf(t, monorepo())
	login := []string{"REDIS_PASSWORD=" + password}
	first := serve(t, login, "--redis", address)
	second := serve(t, login, "--redis", address)
	q := plainRequest("file://" + dir)
	if !slices.Equal(first.ask(q).Manifests, second.ask(q).Manifests) {
		t.Error("the replicas disagree")
	}

	first.rendered("plain")
	second.rendered()

	must(t, redis.Process.Kill())
	_ = redis.Wait() // it was killed
	commit(t, dir, files{"plain/c.yaml": configMap("c", "a: after")})
	contains(t, second.ask(q).Manifests[0], "after")
	second.rendered("plain")
}

func TestLong_OverlayPassesARehearsal(t *testing.T) {
	t.Parallel()
	content := files{"app.yaml": application("serve", 0, "namespace: serve", "namespace: argocd")}
	for name, text := range contentOf(t, "../../deploy/serve") {
		content["serve/"+name] = text
	}
	walk(t, platformOf(t, content), "app.yaml").rows("serve 0 Synced Healthy pass")
}

func TestServeTrustsNeitherAnnotationsNorTheCacheByCommit(t *testing.T) {
	t.Parallel()
	dir := repositoryOf(t, monorepo())
	s := serve(t, nil)
	q := reposerver.Request("prod", v1alpha1.ApplicationSource{RepoURL: "file://" + dir, Path: "prod"})
	before := s.ask(q).Revision
	commit(t, dir, files{"base/c.yaml": configMap("c", "a: after")})
	update, err := s.UpdateRevisionForPaths(t.Context(), &apiclient.UpdateRevisionForPathsRequest{
		Repo:            q.Repo,
		Revision:        "HEAD",
		SyncedRevision:  before,
		Paths:           []string{"prod"},
		NoRevisionCache: true,
	})
	must(t, err)
	if !update.Changes {
		t.Error("a narrow annotation hid the change")
	}

	contains(t, s.ask(q).Manifests[0], "after")
	q.KustomizeOptions = &v1alpha1.KustomizeOptions{BuildOptions: "--enable-managedby-label"}
	contains(t, s.ask(q).Manifests[0], "managed-by")
}

func TestServeOnLoopbackRefusesOtherUsers(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 || runtime.GOOS != "linux" {
		lacks(t, "Linux and root, who alone can be another user")
	}

	s := serve(t, nil)
	client := exec.Command("bash", "-c", `exec 3<>"/dev/tcp/$0" && read -rt 60 <&3`,
		strings.Replace(s.Address, ":", "/", 1))
	client.Dir = "/"
	client.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	if err := client.Run(); client.ProcessState.ExitCode() != 1 {
		t.Errorf("the connection was not closed: %v", err)
	}

	eventually(t, "the refusal is logged", func() bool { return len(s.Logged("refused another user")) == 1 })
}
