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
	// These remember the handshake with the registry.
	puller, noPuller := remote.NewPuller(append(slices.Clip(options), remote.WithTransport(via))...)
	pusher, noPusher := remote.NewPusher(append(slices.Clip(options), remote.WithTransport(beforeFirstPush{via}))...)

	options = append(options, remote.WithTransport(via))
	return &repository{at, append(options, remote.Reuse(puller), remote.Reuse(pusher))}, errors.Join(noPuller, noPusher)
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

	// What the registry calls the manifest shows damage to one that was asked for by its tag.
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
	} else if err != nil {
		return nil, r.explain(err)
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, MaxUnpacked+1))
	if len(data) > MaxUnpacked {
		return nil, fmt.Errorf("the blob %s is larger than %d MiB", digest, MaxUnpacked>>20)
	} else if err != nil && !strings.Contains(err.Error(), "error verifying") {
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
	for i := 0; err == nil && i < len(listed.Manifests); i++ {
		// Another tool's, such as a signature, may be gone without harm to ours.
		if kind := listed.Manifests[i].ArtifactType; kind == "" || strings.Contains(kind, "vnd.rehearse.") {
			all = append(all, listed.Manifests[i].Digest.String())
		}
	}
	return all, err
}

func status(err error) int {
	if answer, is := errors.AsType[*transport.Error](err); is {
		return answer.StatusCode
	}
	return 0
}

func (r *repository) explain(err error) error {
	switch {
	case err == nil:
		return nil
	case IsRefusal(err):
		return fmt.Errorf(
			"the registry refuses access to %s: %w. Log in with `docker login %s`",
			r.Name(),
			err,
			r.RegistryStr(),
		)
	}
	return fmt.Errorf(
		"%s: %w. Check the address and that the registry runs; one without TLS needs --plain-http",
		r.Name(),
		err,
	)
}
