package oci

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"path"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Limits on what one archive may unpack to.
const (
	MaxUnpacked = 256 << 20
	MaxFiles    = 50000
)

// Unpack reads the files of a .tar or .tgz. It refuses a name that leads out of the archive, a link, and more than the
// limits.
func Unpack(archive io.Reader) ([]File, error) {
	buffered := bufio.NewReader(archive)
	archive = buffered
	if start, _ := buffered.Peek(2); string(start) == "\x1f\x8b" {
		unzipped, err := gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
		archive = unzipped
	}

	var files []File
	reader := tar.NewReader(archive)
	room := int64(MaxUnpacked)
	for entries := 0; ; entries++ {
		header, err := reader.Next()
		switch {
		case errors.Is(err, io.EOF):
			_, err := io.Copy(io.Discard, io.LimitReader(archive, 1<<20)) // checksums are verified at the very end
			return files, err
		case err != nil:
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		case !filepath.IsLocal(header.Name):
			return nil, fmt.Errorf("the archive's entry %q escapes its folder", header.Name)
		case header.Size > room || entries >= MaxFiles:
			return nil, fmt.Errorf("the archive unpacks to more than %d MiB or %d files", MaxUnpacked>>20, MaxFiles)
		case header.Typeflag == tar.TypeDir || header.Typeflag == tar.TypeXGlobalHeader:
			continue
		case header.Typeflag != tar.TypeReg:
			return nil, fmt.Errorf("the archive's entry %q is a link or a device, which could lead out of its folder",
				header.Name)
		}

		data, err := io.ReadAll(reader)
		if err != nil {
			return nil, fmt.Errorf("the archive is damaged: %w", err)
		}

		room -= header.Size
		files = append(files, File{Name: path.Clean(header.Name), Data: data})
	}
}

// LayerFiles unpacks one layer of an artifact.
func LayerFiles(artifact v1.Image, digest v1.Hash) ([]File, error) {
	layer, err := artifact.LayerByDigest(digest)
	if err != nil {
		return nil, err
	}

	content, err := layer.Compressed()
	if err != nil {
		return nil, err
	}
	defer content.Close()

	packed, err := io.ReadAll(io.LimitReader(content, MaxUnpacked))
	if err != nil {
		return nil, err
	}
	if sum, _, _ := v1.SHA256(bytes.NewReader(packed)); sum != digest {
		return nil, fmt.Errorf("the layer %s does not have that digest, or is larger than %d MiB",
			digest, MaxUnpacked>>20)
	}
	return Unpack(bytes.NewReader(packed))
}
