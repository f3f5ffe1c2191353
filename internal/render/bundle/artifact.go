package bundle

import (
	"errors"
	"fmt"
	"path"

	"github.com/rehearse/rehearse/internal/sys/oci"
)

// ArtifactType is the media type of a published render's config, which is its index.
const ArtifactType = "application/vnd.rehearse.render.v1+json"

// Artifact packs the render, without its Secrets, as an OCI artifact. The layer holds nothing but the objects' files,
// at its top level, which is where Argo CD and Flux look for them.
func (b *Bundle) Artifact() (*oci.Artifact, error) {
	config, err := b.marshalWithDigest()
	if err != nil {
		return nil, err
	}

	content := oci.Content{Type: ArtifactType, Config: config}
	for _, m := range b.Manifests {
		if !m.Key().IsSecret() {
			content.Files = append(content.Files, oci.File{Name: path.Base(m.File), Data: []byte(m.Text)})
		}
	}
	return content.Pack()
}

// IndexOf reads the index of a published render. place names the artifact in messages.
func IndexOf(store oci.Store, place string, stored []byte) (*Index, error) {
	described, err := oci.Describe(stored)
	if err != nil {
		return nil, err
	}
	if described.Config.MediaType != ArtifactType || len(described.Layers) != 1 {
		return nil, fmt.Errorf("%s is no render that `rehearse publish` made", place)
	}

	config, err := store.Blob(described.Config.Digest.String())
	if err != nil {
		return nil, err
	}
	return parseIndex(place+" (its index)", config)
}

// Pull reads a published render, and checks every digest.
func Pull(store oci.Store, place string, stored []byte) (*Bundle, error) {
	index, err := IndexOf(store, place, stored)
	if err != nil {
		return nil, err
	}

	files, err := oci.Files(store, stored)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", place, err)
	}

	texts := map[string]string{}
	for _, file := range files {
		texts[ManifestsDir+"/"+file.Name] = string(file.Data)
	}

	b, damage := assemble(place, index, texts, "")
	return b, errors.Join(damage...)
}
