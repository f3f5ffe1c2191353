package chart

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/cli"
	"helm.sh/helm/v4/pkg/registry"
	"helm.sh/helm/v4/pkg/repo/v1"
	"oras.land/oras-go/v2/registry/remote/retry"

	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Source names a chart as `helm install` does: a folder, a .tgz, oci://…, a URL, repo/name, or a name in Repo.
type Source struct {
	Ref, Version, Repo        string
	Username, Password        string
	CAFile, CertFile, KeyFile string
	InsecureSkipTLSVerify     bool
	PlainHTTP                 bool
	PassCredentials           bool
	Devel                     bool
	// AnyChart accepts a library chart, a chart with missing dependencies, and links that lead out of the chart. It is
	// for a caller that deals with those itself.
	AnyChart bool
}

// userSettings are read once, before Load points Helm's cache elsewhere.
var userSettings = sync.OnceValue(cli.New)

// Load fetches the chart with the user's Helm credentials, and keeps downloads under scratch.
func Load(ctx context.Context, source Source, scratch string) (*Chart, error) {
	mayBeLocal := source.Repo == "" && !strings.Contains(source.Ref, "://")
	if mayBeLocal {
		if _, err := os.Stat(source.Ref); err == nil {
			// The path may be a pipe, on which a read can block forever.
			return userfile.Interruptible(ctx, func() (*Chart, error) { return open(source, source.Ref) })
		}
		if looksLikePath(source.Ref) {
			return nil, fmt.Errorf("the chart %s does not exist. "+
				"Give a folder, a .tgz, an oci:// reference, or a name with --repo", source.Ref)
		}
	}

	location, err := userfile.Interruptible(ctx, func() (string, error) { return source.download(scratch) })
	if err != nil {
		return nil, fmt.Errorf("cannot fetch the chart %s: %w. "+
			"Check the name, --version and your credentials; a registry without TLS needs --plain-http",
			source.Ref, err)
	}
	return open(source, location)
}

// looksLikePath reports whether a reference cannot be Helm's repo/name.
func looksLikePath(ref string) bool {
	return strings.Count(ref, "/") != 1 || filepath.IsAbs(ref) || strings.HasPrefix(ref, ".") ||
		strings.HasSuffix(ref, ".tgz")
}

// download fetches the chart into scratch, and returns its path.
func (s Source) download(scratch string) (string, error) {
	settings := cli.New()
	settings.RepositoryCache = userSettings().RepositoryCache
	settings.ContentCache = filepath.Join(scratch, "content")
	if _, err := os.Stat(settings.RepositoryCache); err != nil {
		settings.RepositoryCache = filepath.Join(scratch, "repository")
	}

	// Helm puts the index of a --repo in its cache home, and offers no other way to move it.
	if err := os.Setenv("HELM_CACHE_HOME", scratch); err != nil {
		return "", err
	}

	s.useStoredLogin(settings)
	if s.Repo != "" {
		// Hide the user's repositories. Helm would look for the login again in the cached index of each of them, and
		// would fail if an index is not cached.
		settings.RepositoryConfig = filepath.Join(scratch, "no-repositories.yaml")
	}

	client, err := s.registryClient(settings)
	if err != nil {
		return "", err
	}

	install := action.NewInstall(action.NewConfiguration())
	install.ChartPathOptions = action.ChartPathOptions{
		RepoURL:               s.Repo,
		Version:               s.Version,
		Username:              s.Username,
		Password:              s.Password,
		PassCredentialsAll:    s.PassCredentials,
		CaFile:                s.CAFile,
		CertFile:              s.CertFile,
		KeyFile:               s.KeyFile,
		InsecureSkipTLSVerify: s.InsecureSkipTLSVerify,
		PlainHTTP:             s.PlainHTTP,
	}
	if s.Devel {
		install.Version = cmp.Or(s.Version, ">0.0.0-0")
	}

	install.SetRegistryClient(client)
	return install.LocateChart(s.Ref, settings)
}

// Logins is the file in which Helm keeps the user's logins to registries.
func Logins() string { return userSettings().RegistryConfig }

// storedRepositories lists the repositories that the user has added with `helm repo add`.
func storedRepositories(settings *cli.EnvSettings) []*repo.Entry {
	stored, err := repo.LoadFile(settings.RepositoryConfig)
	if err != nil {
		return nil
	}
	return stored.Repositories
}

// RepositoryURL returns the URL of the repository that the user has added under a name, or "".
func RepositoryURL(name string) string {
	for _, entry := range storedRepositories(userSettings()) {
		if entry.Name == name {
			return entry.URL
		}
	}
	return ""
}

// useStoredLogin applies the stored login of a repository that is given by its URL. Helm itself uses that login only
// when the repository is given by its name.
func (s *Source) useStoredLogin(settings *cli.EnvSettings) {
	for _, entry := range storedRepositories(settings) {
		isSameRepo := s.Repo != "" && strings.TrimRight(entry.URL, "/") == strings.TrimRight(s.Repo, "/")
		hasLogin := s.Username != "" || s.Password != ""
		if !isSameRepo || hasLogin {
			continue
		}

		s.Username = entry.Username
		s.Password = entry.Password
		s.PassCredentials = s.PassCredentials || entry.PassCredentialsAll
		s.CAFile = cmp.Or(s.CAFile, entry.CAFile)
		s.CertFile = cmp.Or(s.CertFile, entry.CertFile)
		s.KeyFile = cmp.Or(s.KeyFile, entry.KeyFile)
		s.InsecureSkipTLSVerify = s.InsecureSkipTLSVerify || entry.InsecureSkipTLSVerify
	}
}

func (s Source) registryClient(settings *cli.EnvSettings) (*registry.Client, error) {
	security := &tls.Config{InsecureSkipVerify: s.InsecureSkipTLSVerify} //nolint:gosec // the user's flag
	if s.CAFile != "" {
		authority, err := os.ReadFile(s.CAFile)
		if err != nil {
			return nil, err
		}
		security.RootCAs = x509.NewCertPool()
		security.RootCAs.AppendCertsFromPEM(authority)
	}

	if s.CertFile != "" {
		pair, err := tls.LoadX509KeyPair(s.CertFile, s.KeyFile)
		if err != nil {
			return nil, err
		}
		security.Certificates = []tls.Certificate{pair}
	}

	options := []registry.ClientOption{
		registry.ClientOptEnableCache(true),
		registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(settings.RegistryConfig),
		s.login(),
		registry.ClientOptHTTPClient(&http.Client{Transport: retry.NewTransport(oci.Transport(security))}),
	}

	if s.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}

	return registry.NewClient(options...)
}

// login offers --username and --password as Helm does: only to the host that the user has named, or to every host
// with --pass-credentials.
func (s Source) login() registry.ClientOption {
	if s.PassCredentials {
		return registry.ClientOptBasicAuthAllHosts(s.Username, s.Password)
	}

	var host string
	if named, err := url.Parse(cmp.Or(s.Repo, s.Ref)); err == nil {
		host = named.Host
	}
	return registry.ClientOptBasicAuthForHost(host, s.Username, s.Password)
}
