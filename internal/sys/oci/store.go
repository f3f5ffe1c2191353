package oci

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Store is one repository: in a registry, or an OCI layout on disk.
type Store interface {
	// Push stores the blobs before the manifest, so that nothing ever points to missing content.
	Push(*Artifact) error
	// Tag points a tag to a manifest that is stored.
	Tag(manifest []byte, tag string) error
	Tags() ([]string, error)
	// Manifest takes a tag or a digest, and returns nil if there is no such thing.
	Manifest(reference string) ([]byte, error)
	Blob(digest string) ([]byte, error)
	// Referrers lists the digests of the artifacts whose subject has the given digest.
	Referrers(digest string) ([]string, error)
}

// Damage is content that is missing, or is not what its digest says.
type Damage struct{ Place, Problem string }

func (d Damage) Error() string { return d.Place + ": " + d.Problem }

// Ref names an artifact: oci://HOST/REPOSITORY or the folder of a layout, then :TAG or @DIGEST.
type Ref struct {
	Repository string
	// Version is a tag or a digest, and may be empty.
	Version string
	Layout  bool
}

var versioned = regexp.MustCompile(`^(.*?)(?:@(sha256:[0-9a-f]{64})|:([\w][\w.-]*))?$`)

// ParseRef parses a reference. Text without a scheme names a layout if it starts like a path, has no slash, or is an
// existing folder.
func ParseRef(text string) (Ref, error) {
	rest, isRemote := strings.CutPrefix(text, "oci://")
	rest, isLayout := strings.CutPrefix(rest, "oci-layout:")
	match := versioned.FindStringSubmatch(rest)
	if match == nil || match[1] == "" || strings.Contains(rest, "://") {
		return Ref{}, fmt.Errorf("%q names no artifact. Write oci://HOST/REPOSITORY, or a folder such as ./layout",
			text)
	}

	ref := Ref{Repository: strings.TrimRight(match[1], "/"), Version: match[2] + match[3]}
	ref.Layout = !isRemote && (isLayout || looksLikePath(rest) || userfile.IsDir(ref.Repository))
	if ref.Layout {
		return ref, nil
	}

	host, path, _ := strings.Cut(ref.Repository, "/")
	if path == "" || !isHost(host) {
		return ref, fmt.Errorf("%s needs a registry's host and a repository, as in oci://registry.example/team/shop",
			text)
	}
	return ref, nil
}

func looksLikePath(text string) bool {
	first, _, hasSlash := strings.Cut(text, "/")
	return strings.HasPrefix(text, ".") || !hasSlash || !isHost(first)
}

func isHost(text string) bool { return strings.ContainsAny(text, ".:") || text == "localhost" }

// At is the same repository at another version.
func (r Ref) At(version string) Ref {
	r.Version = version
	return r
}

func (r Ref) String() string {
	scheme := ""
	if !r.Layout {
		scheme = "oci://"
	}
	text := scheme + r.Repository
	if strings.HasPrefix(r.Version, "sha256:") {
		return text + "@" + r.Version
	}
	return strings.TrimSuffix(text+":"+r.Version, ":")
}

// Open reaches a ref's repository. It dials nothing yet.
func (a Access) Open(ctx context.Context, ref Ref) (Store, error) {
	if ref.Layout {
		return layout(ref.Repository), nil
	}
	repository, err := name.NewRepository(ref.Repository, a.Naming()...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", ref, err)
	}
	return newRepository(repository, wholeReferrers{Transport(nil)}, a.Options(ctx)...)
}

// Describe reads a manifest of one layer.
func Describe(manifest []byte) (*v1.Manifest, error) {
	described, err := v1.ParseManifest(bytes.NewReader(manifest))
	if err != nil {
		return nil, Damage{"the manifest " + Digest(manifest), err.Error()}
	}
	return described, nil
}

// checked returns data if it matches the digest, and a Damage error otherwise.
func checked(what, digest string, data []byte) ([]byte, error) {
	if Digest(data) != digest {
		return nil, Damage{"the " + what + " " + digest, "its content has the digest " + Digest(data)}
	}
	return data, nil
}

// Files unpacks the one layer of a stored artifact.
func Files(store Store, manifest []byte) ([]File, error) {
	described, err := Describe(manifest)
	if err != nil {
		return nil, err
	}
	if len(described.Layers) != 1 {
		return nil, fmt.Errorf("the artifact has %d layers, and must have one", len(described.Layers))
	}

	layer, err := store.Blob(described.Layers[0].Digest.String())
	if err != nil {
		return nil, err
	}
	return Unpack(bytes.NewReader(layer))
}
