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

	ownregistry "github.com/rehearse/rehearse/internal/sys/oci"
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
	// AnyChart takes a chart that could not be installed as it is, and follows its links, for a caller that sees to
	// both.
	AnyChart bool
}

// userSettings are read once, before Load points Helm's cache elsewhere.
var userSettings = sync.OnceValue(cli.New)

// Load fetches the chart with the user's Helm credentials, and keeps downloads under scratch.
func Load(ctx context.Context, source Source, scratch string) (*Chart, error) {
	if _, err := os.Stat(source.Ref); source.Repo == "" && !strings.Contains(source.Ref, "://") {
		if err == nil {
			return userfile.Interruptible(
				ctx,
				func() (*Chart, error) { return open(source, source.Ref) },
			) // it may be a pipe
		}
		if strings.Count(source.Ref, "/") != 1 || filepath.IsAbs(source.Ref) || strings.HasPrefix(source.Ref, ".") ||
			strings.HasSuffix(source.Ref, ".tgz") {
			return nil, fmt.Errorf(
				"the chart %s does not exist. Give a folder, a .tgz, an oci:// reference, or a name with --repo",
				source.Ref,
			)
		}
	}

	location, err := userfile.Interruptible(ctx, func() (string, error) { return source.download(scratch) })
	if err != nil {
		return nil, fmt.Errorf(
			"cannot fetch the chart %s: %w. Check the name, --version and your credentials; a registry without TLS needs --plain-http",
			source.Ref,
			err,
		)
	}
	return open(source, location)
}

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
		// Helm would look for the login again, in a cached index of each repository that it knows, and fail without
		// one.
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

// storedRepositories are those of `helm repo add`.
func storedRepositories(settings *cli.EnvSettings) []*repo.Entry {
	stored, err := repo.LoadFile(settings.RepositoryConfig)
	if err != nil {
		return nil
	}
	return stored.Repositories
}

// RepositoryURL is the address that the user has given a name, or "".
func RepositoryURL(name string) string {
	for _, entry := range storedRepositories(userSettings()) {
		if entry.Name == name {
			return entry.URL
		}
	}
	return ""
}

// useStoredLogin gives a repository that is named by its URL the login which Helm uses only when it is named by its
// name.
func (s *Source) useStoredLogin(settings *cli.EnvSettings) {
	for _, entry := range storedRepositories(settings) {
		if s.Repo != "" && s.Username+s.Password == "" &&
			strings.TrimRight(entry.URL, "/") == strings.TrimRight(s.Repo, "/") {
			s.Username = entry.Username
			s.Password = entry.Password
			s.PassCredentials = s.PassCredentials || entry.PassCredentialsAll
			s.CAFile = cmp.Or(s.CAFile, entry.CAFile)
			s.CertFile = cmp.Or(s.CertFile, entry.CertFile)
			s.KeyFile = cmp.Or(s.KeyFile, entry.KeyFile)
			s.InsecureSkipTLSVerify = s.InsecureSkipTLSVerify || entry.InsecureSkipTLSVerify
		}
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
		registry.ClientOptEnableCache(true), registry.ClientOptWriter(io.Discard),
		registry.ClientOptCredentialsFile(settings.RegistryConfig), s.login(),
		registry.ClientOptHTTPClient(&http.Client{Transport: retry.NewTransport(ownregistry.Transport(security))}),
	}

	if s.PlainHTTP {
		options = append(options, registry.ClientOptPlainHTTP())
	}

	return registry.NewClient(options...)
}

// login offers --username and --password as Helm does: to the host that the user has named, unless they may be passed
// on.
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
