// Package oci packs and unpacks OCI artifacts, keeps them in registries and layouts, and runs a registry
// on loopback for the length of a run. It does not know what the files in an artifact mean.
package oci

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	ociregistry "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// Tag is the one tag that each repository has.
const Tag = "current"

// Registry keeps its content in memory, behind a password that other local users cannot know.
type Registry struct {
	Host               string
	Username, Password string
	server             *http.Server
}

// Start listens on a free loopback port.
func Start() (*Registry, error) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("cannot start the embedded registry: %w", err)
	}

	r := &Registry{Host: listener.Addr().String(), Username: "rehearse", Password: rand.Text()}
	silent := log.New(io.Discard, "", 0)
	r.server = &http.Server{
		Handler:           r.guard(ociregistry.New(ociregistry.Logger(silent))),
		ErrorLog:          silent,
		ReadHeaderTimeout: time.Minute,
	}

	go func() { _ = r.server.Serve(listener) }() // Serve returns when Close is called
	return r, nil
}

func (r *Registry) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_, password, _ := request.BasicAuth()
		if subtle.ConstantTimeCompare([]byte(password), []byte(r.Password)) != 1 {
			w.Header().Set("WWW-Authenticate", `Basic realm="rehearse"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, request)
	})
}

// URL is a repository as Argo CD names it.
func (r *Registry) URL(repository string) string { return "oci://" + r.Host + "/" + repository }

// Push moves the repository's tag to the artifact.
func (r *Registry) Push(ctx context.Context, repository string, artifact *Artifact) error {
	at, err := name.NewRepository(r.Host+"/"+repository, name.Insecure)
	if err != nil {
		return err
	}

	if err := r.pushAndTag(ctx, at, artifact); err != nil {
		return fmt.Errorf("pushing to the embedded registry: %w", err)
	}
	return nil
}

func (r *Registry) pushAndTag(ctx context.Context, at name.Repository, artifact *Artifact) error {
	transport := &http.Transport{}
	defer transport.CloseIdleConnections()

	login := &authn.Basic{Username: r.Username, Password: r.Password}
	store, err := newRepository(at, transport, remote.WithContext(ctx), remote.WithAuth(login))
	if err != nil {
		return err
	}

	if err := store.Push(artifact); err != nil {
		return err
	}
	return store.Tag(artifact.Manifest, Tag)
}

// Close frees the port.
func (r *Registry) Close() error { return r.server.Close() }
