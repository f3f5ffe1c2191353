package oci

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const refName = "org.opencontainers.image.ref.name"

// layout is a Store in the folder of an OCI image layout. The existing libraries rewrite index.json in place, so a
// killed or a concurrent writer loses every tag. Here each file is replaced whole, under a lock.
type layout string

func (l layout) path(parts ...string) string {
	return filepath.Join(append([]string{string(l)}, parts...)...)
}

func (l layout) Push(a *Artifact) error {
	entries, _ := os.ReadDir(string(l))
	isBlobs := func(e fs.DirEntry) bool { return e.Name() == "blobs" }
	if len(entries) > 0 && !slices.ContainsFunc(entries, isBlobs) {
		return fmt.Errorf("%s holds other files, and is no OCI layout. Name a new folder", l)
	}

	if err := os.MkdirAll(l.path("blobs", "sha256"), 0o755); err != nil {
		return err
	}
	for _, blob := range [][]byte{a.Config, a.Layer, a.Manifest} {
		path := l.path("blobs", "sha256", strings.TrimPrefix(Digest(blob), "sha256:"))
		if err := userfile.WriteAtomic(path, blob, 0o644); err != nil {
			return err
		}
	}

	if err := userfile.WriteAtomic(l.path("oci-layout"), []byte(`{"imageLayoutVersion": "1.0.0"}`), 0o644); err != nil {
		return err
	}

	described, err := Describe(a.Manifest)
	if err != nil || described.Subject == nil {
		return err
	}

	// An artifact with a subject goes into the index without a tag, where Referrers finds it.
	return l.Tag(a.Manifest, "")
}

func (l layout) Tag(manifest []byte, tag string) error {
	unlock, err := userfile.Lock(string(l))
	if err != nil {
		return err
	}
	defer unlock()

	index, err := l.index()
	if err != nil {
		return err
	}

	entry := describe(types.OCIManifestSchema1, manifest)
	if tag != "" {
		entry.Annotations = map[string]string{refName: tag}
	}

	isReplaced := func(have v1.Descriptor) bool {
		return have.Annotations[refName] == tag && (tag != "" || have.Digest == entry.Digest)
	}
	index.Manifests = slices.DeleteFunc(index.Manifests, isReplaced)
	index.Manifests = append(index.Manifests, entry)

	text, err := json.MarshalIndent(index, "", "  ")
	if err != nil {
		return err
	}
	return userfile.WriteAtomic(l.path("index.json"), text, 0o644)
}

func (l layout) index() (*v1.IndexManifest, error) {
	text, err := os.ReadFile(l.path("index.json"))
	if errors.Is(err, fs.ErrNotExist) {
		return &v1.IndexManifest{SchemaVersion: 2, MediaType: types.OCIImageIndex}, nil
	}
	if err != nil {
		return nil, err
	}

	index, err := v1.ParseIndexManifest(bytes.NewReader(text))
	if err != nil {
		return nil, Damage{l.path("index.json"), err.Error()}
	}
	return index, nil
}

func (l layout) Tags() (tags []string, err error) {
	index, err := l.index()
	if err != nil {
		return nil, err
	}

	for _, entry := range index.Manifests {
		if tag := entry.Annotations[refName]; tag != "" {
			tags = append(tags, tag)
		}
	}
	return tags, nil
}

func (l layout) Manifest(reference string) ([]byte, error) {
	index, err := l.index()
	if err != nil {
		return nil, err
	}

	for _, entry := range index.Manifests {
		if entry.Annotations[refName] == reference || entry.Digest.String() == reference {
			return l.Blob(entry.Digest.String())
		}
	}
	return nil, nil
}

func (l layout) Blob(digest string) ([]byte, error) {
	hash, err := v1.NewHash(digest)
	if err != nil {
		return nil, err
	}

	path := l.path("blobs", hash.Algorithm, hash.Hex)
	info, err := os.Stat(path)
	if err != nil {
		return nil, Damage{path, "it is missing"}
	}
	if info.Size() > MaxUnpacked {
		return nil, fmt.Errorf("%s is larger than %d MiB", path, MaxUnpacked>>20)
	}

	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return checked("blob", digest, data)
}

func (l layout) Referrers(digest string) (all []string, err error) {
	index, err := l.index()
	if err != nil {
		return nil, err
	}

	for _, entry := range index.Manifests {
		if entry.Annotations[refName] != "" {
			continue
		}

		manifest, err := l.Blob(entry.Digest.String())
		if err != nil {
			return nil, err
		}

		described, err := Describe(manifest)
		if err == nil && described.Subject != nil && described.Subject.Digest.String() == digest {
			all = append(all, entry.Digest.String())
		}
	}
	return all, nil
}
