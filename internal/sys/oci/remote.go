package oci

import (
	"context"
	"os"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Access is how other people's registries are reached: with Helm's logins, and else Docker's.
type Access struct {
	// HelmLogins is the file that `helm registry login` writes.
	HelmLogins string
	// PlainHTTP allows any registry to answer without TLS. A registry on loopback may always do so.
	PlainHTTP bool
}

// Naming returns the options for parsing a reference.
func (a Access) Naming() []name.Option {
	if a.PlainHTTP {
		return []name.Option{name.Insecure}
	}
	return nil
}

// Options returns the options for a request to a registry.
func (a Access) Options(ctx context.Context) []remote.Option {
	keychain := authn.NewMultiKeychain(loginFile(a.HelmLogins), authn.DefaultKeychain)
	return []remote.Option{
		remote.WithContext(ctx),
		remote.WithAuthFromKeychain(keychain),
		remote.WithTransport(wholeReferrers{Transport(nil)}),
	}
}

// loginFile is a keychain in Docker's format.
type loginFile string

func (path loginFile) Resolve(resource authn.Resource) (authn.Authenticator, error) {
	file, err := os.Open(string(path))
	if err != nil {
		return authn.Anonymous, nil // the user has never logged in
	}
	defer file.Close()

	logins, err := config.LoadFromReader(file)
	if err != nil {
		return nil, err
	}

	login, err := logins.GetAuthConfig(resource.RegistryStr())
	if err != nil || login.Password+login.IdentityToken == "" {
		return authn.Anonymous, err
	}

	auth := authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken}
	return authn.FromConfig(auth), nil
}
