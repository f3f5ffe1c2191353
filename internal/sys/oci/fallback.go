package oci

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

type rawIndex []byte

func (m rawIndex) RawManifest() ([]byte, error)        { return m, nil }
func (m rawIndex) MediaType() (types.MediaType, error) { return types.OCIImageIndex, nil }

// dropLostReferrers repairs the index that lists a subject's referrers in a registry without a referrers API. Such a
// registry's garbage collection removes referrers that have no tag. The registry then refuses each new version of
// the index that still names a removed one.
func (r *repository) dropLostReferrers(subject v1.Hash) error {
	tag := subject.Algorithm + "-" + subject.Hex
	text, err := r.Manifest(tag)
	if err != nil || text == nil {
		return err
	}

	index, err := v1.ParseIndexManifest(bytes.NewReader(text))
	if err != nil {
		return Damage{"the tag " + tag, err.Error()}
	}

	kept := []v1.Descriptor{}
	for _, listed := range index.Manifests {
		if _, err := remote.Head(r.Digest(listed.Digest.String()), r.options...); status(err) != http.StatusNotFound {
			kept = append(kept, listed)
		}
	}

	if len(kept) == len(index.Manifests) {
		return nil
	}

	index.Manifests = kept
	text, err = json.Marshal(index)
	if err != nil {
		return err
	}

	return r.explain(remote.Put(r.Repository.Tag(tag), rawIndex(text), r.options...))
}

// beforeFirstPush is a transport for pushes. Some registries refuse to say what a repository holds until it exists,
// so a refused HEAD request is treated as "not found". If access really is denied, the upload is refused too.
type beforeFirstPush struct{ next http.RoundTripper }

func (t beforeFirstPush) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	asksForContent := strings.Contains(request.URL.Path, "/blobs/") || strings.Contains(request.URL.Path, "/manifests/")
	if err == nil && request.Method == http.MethodHead && asksForContent && isRefusal(response.StatusCode) {
		response.StatusCode = http.StatusNotFound
	}
	return response, err
}

func isRefusal(code int) bool { return code == http.StatusUnauthorized || code == http.StatusForbidden }

// IsRefusal reports whether a registry has denied access.
func IsRefusal(err error) bool { return isRefusal(status(err)) }
