package oci

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// File is one file of an artifact.
type File struct {
	Name string
	Data []byte
}

// Archive is a .tgz of the files. The same files give the same bytes.
func Archive(files []File) ([]byte, error) {
	var buffer bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&buffer, gzip.BestSpeed)
	writer := tar.NewWriter(zipper)

	for _, file := range files {
		header := &tar.Header{Name: file.Name, Mode: 0o644, Size: int64(len(file.Data))}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Data); err != nil {
			return nil, err
		}
	}

	err := errors.Join(writer.Close(), zipper.Close())
	return buffer.Bytes(), err
}

// Artifact is an OCI artifact with a config, whose media type says what it is, and one layer of files.
type Artifact struct {
	Manifest, Config, Layer []byte
}

// filesType is the config media type of an artifact that is nothing but its files. An image's config type is not
// used, because that would need a platform.
const filesType = "application/vnd.rehearse.files.v1+json"

// Content is what goes into an artifact.
type Content struct {
	// Type and Config are filesType and an empty object unless given.
	Type   string
	Config []byte
	Files  []File
	// Subject is the manifest of the artifact that this one is about.
	Subject []byte
}

// Pack makes the artifact. It holds no time, so the same content gives the same digest.
func (c Content) Pack() (*Artifact, error) {
	layer, err := Archive(c.Files)
	if err != nil {
		return nil, err
	}

	if c.Type == "" {
		c.Type = filesType
		c.Config = []byte("{}")
	}

	described := v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        describe(types.MediaType(c.Type), c.Config),
		Layers:        []v1.Descriptor{describe(types.OCILayer, layer)},
	}
	if c.Subject != nil {
		described.Subject = new(describe(types.OCIManifestSchema1, c.Subject))
	}

	manifest, err := json.Marshal(described)
	return &Artifact{Manifest: manifest, Config: c.Config, Layer: layer}, err
}

// Digest names a blob or a manifest.
func Digest(data []byte) string { return fmt.Sprintf("sha256:%x", sha256.Sum256(data)) }

func describe(kind types.MediaType, data []byte) v1.Descriptor {
	digest, _ := v1.NewHash(Digest(data))
	return v1.Descriptor{MediaType: kind, Digest: digest, Size: int64(len(data))}
}
