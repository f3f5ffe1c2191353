package registry

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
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
		if err := writer.WriteHeader(&tar.Header{Name: file.Name, Mode: 0o644, Size: int64(len(file.Data))}); err != nil {
			return nil, err
		}
		if _, err := writer.Write(file.Data); err != nil {
			return nil, err
		}
	}
	err := errors.Join(writer.Close(), zipper.Close())
	return buffer.Bytes(), err
}

// Artifact is an OCI artifact whose one layer holds the files.
func Artifact(files []File) (v1.Image, error) {
	archive, err := Archive(files)
	if err != nil {
		return nil, err
	}
	base := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	return mutate.AppendLayers(base, static.NewLayer(archive, types.OCILayer))
}
