// Package reposerver starts the stock repo-server and `rehearse serve`, for tests and benchmarks that compare them.
package reposerver

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	stock "github.com/argoproj/argo-cd/v3/reposerver"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	repocache "github.com/argoproj/argo-cd/v3/reposerver/cache"
	"github.com/argoproj/argo-cd/v3/reposerver/metrics"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	"github.com/argoproj/argo-cd/v3/util/git"
	tlsutil "github.com/argoproj/argo-cd/v3/util/tls"
	"github.com/sirupsen/logrus"
)

// Server is a repo-server on loopback, and a client of it.
type Server struct {
	apiclient.RepoServerServiceClient
	Address string
	Stop    func() error

	// HTTP and the log are only those of `rehearse serve`.
	HTTP string
	mu   sync.Mutex
	log  []string
}

// Clientset connects as Argo CD's controller does by default.
func (s *Server) Clientset() apiclient.Clientset {
	return apiclient.NewRepoServerClientset(s.Address, 0, tlsutil.Configuration{})
}

func (s *Server) connect() (err error) {
	_, s.RepoServerServiceClient, err = s.Clientset().NewRepoServerClient()
	return err
}

// Stock runs Argo CD's own repo-server in this process, with its cache in memory, and with the same Helm and
// Kustomize as the binary. It sets variables by setenv.
func Stock(binary, dir string, setenv func(name, value string)) (*Server, error) {
	logrus.SetOutput(io.Discard)
	binary, err := filepath.Abs(binary)
	const verifyWrapper = "#!/bin/sh\ngit verify-commit \"$1\" 2>&1; echo\n"
	err = errors.Join(
		err,
		os.Symlink(binary, filepath.Join(dir, "helm")),
		os.Symlink(binary, filepath.Join(dir, "kustomize")),
		os.WriteFile(filepath.Join(dir, "git-verify-wrapper.sh"), []byte(verifyWrapper), 0o700),
	)
	if err != nil {
		return nil, err
	}

	setenv("PATH", dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	setenv("REHEARSE_USER_ENVIRONMENT", "{}")
	setenv("ARGOCD_LOG_LEVEL", "error")
	temporary := os.TempDir()
	setenv("TMPDIR", dir)
	defer setenv("TMPDIR", temporary)

	// These durations are argocd-repo-server's defaults. Without the last one, it would not use its cache of refs.
	cache := repocache.NewCache(cacheutil.NewCache(cacheutil.NewInMemoryCache(time.Hour)), 24*time.Hour, 3*time.Minute,
		10*time.Second)
	server, err := stock.NewServer(metrics.NewMetricsServer(), cache, nil,
		repository.RepoServerInitConstants{ParallelismLimit: int64(2 * runtime.GOMAXPROCS(0))}, git.NoopCredsStore{},
		"", false)
	if err != nil {
		return nil, err
	}

	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}

	serving := server.CreateGRPC()
	go func() { _ = serving.Serve(listener) }() // calls fail if it does
	s := &Server{Address: listener.Addr().String(), Stop: func() error {
		serving.Stop()
		return exec.Command("chmod", "-R", "u+rwx", filepath.Join(dir, "_argocd-repo")).Run() // it locks its clones
	}}
	return s, s.connect()
}

var addresses = regexp.MustCompile(`msg=serving grpc=(\S+) http=(\S+)`)

// Serve starts a `rehearse serve` command on free ports.
func Serve(command *exec.Cmd) (*Server, error) {
	command.Args = append(command.Args, "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0")
	command.Stderr = nil
	stderr, err := command.StderrPipe()
	if err = errors.Join(err, command.Start()); err != nil {
		return nil, err
	}

	s := &Server{}
	lines := bufio.NewScanner(stderr)
	for s.Address == "" {
		if !lines.Scan() {
			return nil, fmt.Errorf("serve ended (%w): %s", command.Wait(), s.log)
		}
		if match := addresses.FindStringSubmatch(lines.Text()); match != nil {
			s.Address = match[1]
			s.HTTP = "http://" + match[2]
		}
		s.log = append(s.log, lines.Text())
	}

	go func() {
		for lines.Scan() {
			s.mu.Lock()
			s.log = append(s.log, lines.Text())
			s.mu.Unlock()
		}
	}()

	s.Stop = func() error { return errors.Join(command.Process.Signal(os.Interrupt), command.Wait()) }
	return s, s.connect()
}

// Logged returns the lines of the log that hold a text.
func (s *Server) Logged(text string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.log), func(line string) bool { return !strings.Contains(line, text) })
}

// Request is what the controller asks for an Application with one source. A value file may refer to $values,
// which is the same repository.
func Request(name string, source v1alpha1.ApplicationSource) *apiclient.ManifestRequest {
	q := &apiclient.ManifestRequest{
		Repo:               &v1alpha1.Repository{Repo: source.RepoURL},
		Revision:           "HEAD",
		AppName:            name,
		Namespace:          name,
		AppLabelKey:        "app.kubernetes.io/instance",
		TrackingMethod:     "annotation",
		ApplicationSource:  source.DeepCopy(),
		KubeVersion:        "1.37.0",
		ProjectName:        "default",
		ProjectSourceRepos: []string{"*"},
	}
	if source.Helm != nil && strings.Contains(strings.Join(source.Helm.ValueFiles, " "), "$values/") {
		q.HasMultipleSources = true
		q.RefSources = v1alpha1.RefTargetRevisionMapping{"$values": {Repo: *q.Repo, TargetRevision: "HEAD"}}
	}
	return q
}
