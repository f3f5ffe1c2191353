package oci

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// repository is a Store in a registry.
type repository struct {
	name.Repository
	options []remote.Option
}

func newRepository(at name.Repository, via http.RoundTripper, options ...remote.Option) (*repository, error) {
	// A puller and a pusher that are reused remember the handshake with the registry.
	pullOptions := append(slices.Clip(options), remote.WithTransport(via))
	puller, pullerErr := remote.NewPuller(pullOptions...)
	pushOptions := append(slices.Clip(options), remote.WithTransport(beforeFirstPush{via}))
	pusher, pusherErr := remote.NewPusher(pushOptions...)

	options = append(options, remote.WithTransport(via), remote.Reuse(puller), remote.Reuse(pusher))
	return &repository{at, options}, errors.Join(pullerErr, pusherErr)
}

type rawManifest []byte

func (m rawManifest) RawManifest() ([]byte, error)        { return m, nil }
func (m rawManifest) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }

func (r *repository) Push(a *Artifact) error {
	for _, blob := range [][]byte{a.Config, a.Layer} {
		if err := remote.WriteLayer(r.Repository, static.NewLayer(blob, types.OCILayer), r.options...); err != nil {
			return r.explain(err)
		}
	}

	if described, err := Describe(a.Manifest); err == nil && described.Subject != nil {
		if err := r.dropLostReferrers(described.Subject.Digest); err != nil {
			return err
		}
	}
	return r.explain(remote.Put(r.Digest(Digest(a.Manifest)), rawManifest(a.Manifest), r.options...))
}

func (r *repository) Tag(manifest []byte, tag string) error {
	return r.explain(remote.Put(r.Repository.Tag(tag), rawManifest(manifest), r.options...))
}

func (r *repository) Tags() ([]string, error) {
	tags, err := remote.List(r.Repository, r.options...)
	if status(err) == http.StatusNotFound {
		return nil, nil
	}
	return tags, r.explain(err)
}

func (r *repository) Manifest(reference string) ([]byte, error) {
	var at name.Reference = r.Repository.Tag(reference)
	if strings.HasPrefix(reference, "sha256:") {
		at = r.Digest(reference)
	}

	found, err := remote.Get(at, r.options...)
	switch {
	case status(err) == http.StatusNotFound:
		return nil, nil
	case err != nil && strings.Contains(err.Error(), "does not match requested digest"):
		return nil, Damage{"the manifest " + reference, err.Error()}
	case err != nil:
		return nil, r.explain(err)
	}

	// A manifest that is fetched by tag is not checked against a digest. If the registry lists it under another digest
	// than its content has, fetching it by that digest reveals the damage.
	if head, err := remote.Head(at, r.options...); err == nil && head.Digest != found.Digest {
		_, err := r.Manifest(head.Digest.String())
		return found.Manifest, err
	}
	return found.Manifest, nil
}

func (r *repository) Blob(digest string) ([]byte, error) {
	layer, err := remote.Layer(r.Digest(digest), r.options...)
	if err != nil {
		return nil, r.explain(err)
	}

	content, err := layer.Compressed()
	if status(err) == http.StatusNotFound {
		return nil, Damage{"the blob " + digest, "it is missing"}
	}
	if err != nil {
		return nil, r.explain(err)
	}
	defer content.Close()

	data, err := io.ReadAll(io.LimitReader(content, MaxUnpacked+1))
	if len(data) > MaxUnpacked {
		return nil, fmt.Errorf("the blob %s is larger than %d MiB", digest, MaxUnpacked>>20)
	}

	// A digest mismatch is left to checked, which reports it as Damage.
	if err != nil && !strings.Contains(err.Error(), "error verifying") {
		return nil, r.explain(err)
	}
	return checked("blob", digest, data)
}

func (r *repository) Referrers(digest string) (all []string, err error) {
	index, err := remote.Referrers(r.Digest(digest), r.options...)
	if err != nil {
		return nil, r.explain(err)
	}

	listed, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}

	for _, referrer := range listed.Manifests {
		// Another tool's artifact, such as a signature, is skipped: it may be gone without harm to ours.
		if kind := referrer.ArtifactType; kind == "" || strings.Contains(kind, "vnd.rehearse.") {
			all = append(all, referrer.Digest.String())
		}
	}
	return all, nil
}

// status returns the HTTP status code in a registry's error, or 0.
func status(err error) int {
	if answer, is := errors.AsType[*transport.Error](err); is {
		return answer.StatusCode
	}
	return 0
}

// explain adds the repository's name and a remedy to an error.
func (r *repository) explain(err error) error {
	if err == nil {
		return nil
	}

	if IsRefusal(err) {
		return fmt.Errorf("the registry refuses access to %s: %w. Log in with `docker login %s`",
			r.Name(), err, r.RegistryStr())
	}
	return fmt.Errorf("%s: %w. Check the address and that the registry runs; one without TLS needs --plain-http",
		r.Name(), err)
}
