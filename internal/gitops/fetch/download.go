package fetch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/util/versions"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

const chartLayer = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"

// LayerTypes are the media types of the OCI layers that Argo CD reads by default.
var LayerTypes = []string{
	chartLayer,
	"application/vnd.oci.image.layer.v1.tar",
	"application/vnd.oci.image.layer.v1.tar+gzip",
}

// download writes a remote source into c. It tells the kinds of source apart as Argo CD does.
func (f *Fetcher) download(ctx context.Context, address Address, c *Copy) error {
	repository, isArtifact := strings.CutPrefix(address.RepoURL, "oci://")
	isChartInRegistry := address.Chart != "" && !strings.Contains(address.RepoURL, "://")

	switch {
	case isArtifact:
		return f.pull(ctx, repository, address, c)
	case isChartInRegistry:
		c.Whole = true
		return f.pull(ctx, strings.TrimRight(repository, "/")+"/"+address.Chart, address, c)
	case address.Chart != "":
		return f.downloadChart(ctx, address, c)
	default:
		return clone(ctx, address, c)
	}
}

// downloadChart writes a chart from a Helm repository into c.
func (f *Fetcher) downloadChart(ctx context.Context, address Address, c *Copy) error {
	source := chart.Source{Ref: address.Chart, Repo: address.RepoURL, Version: address.TargetRevision, AnyChart: true}
	loaded, err := chart.Load(ctx, source, f.scratch)
	if err != nil {
		// The outer error gives advice about flags, which does not apply to an Application's source.
		return cmp.Or(errors.Unwrap(err), err)
	}

	c.Whole = true
	c.Revision = loaded.Version
	return writeFiles(c.Root, loaded.Files())
}

// clone writes a revision of a git repository into c. A range of versions means the highest tag in that range.
func clone(ctx context.Context, address Address, c *Copy) (err error) {
	var pickTag func([]string) (string, error)
	if versions.IsConstraint(address.TargetRevision) {
		pickTag = func(tags []string) (string, error) {
			if tag, err := versions.MaxVersion(address.TargetRevision, tags, ""); err == nil {
				return tag, nil
			}
			return address.TargetRevision, nil // a branch's name may look like a range
		}
	}

	c.Revision, err = git.Clone(ctx, address.RepoURL, cmp.Or(address.TargetRevision, "HEAD"), c.Root, pickTag)
	return err
}

func (f *Fetcher) unpackChart(ctx context.Context, path string, c *Copy) error {
	loaded, err := chart.Load(ctx, chart.Source{Ref: path, AnyChart: true}, f.scratch)
	if err != nil {
		return err
	}

	c.Whole = true
	return writeFiles(c.Root, loaded.Files())
}

// pull writes the files of an OCI artifact into c.
func (f *Fetcher) pull(ctx context.Context, from string, address Address, c *Copy) error {
	access := oci.Access{HelmLogins: chart.Logins(), PlainHTTP: f.PlainHTTP}
	repository, err := name.NewRepository(strings.TrimRight(from, "/"), access.Naming()...)
	if err != nil {
		return err
	}

	reference, err := resolveTag(repository, cmp.Or(address.TargetRevision, "latest"), access.Options(ctx))
	if err != nil {
		return err
	}

	artifact, err := remote.Image(reference, access.Options(ctx)...)
	if err != nil {
		return err
	}

	digest, err := artifact.Digest()
	if err != nil {
		return err
	}
	c.Revision = digest.String()

	files, err := contentOf(artifact, address.Layer)
	if err != nil {
		return err
	}

	return writeFiles(c.Root, func(yield func(string, []byte) bool) {
		for _, file := range files {
			if !yield(file.Name, file.Data) {
				return
			}
		}
	})
}

func resolveTag(repository name.Repository, revision string, options []remote.Option) (name.Reference, error) {
	if strings.HasPrefix(revision, "sha256:") {
		return repository.Digest(revision), nil
	}

	if versions.IsConstraint(revision) {
		tags, err := remote.List(repository, options...)
		if err != nil {
			return nil, err
		}

		for i := range tags {
			tags[i] = strings.ReplaceAll(tags[i], "_", "+") // a tag may not hold a plus, so Helm writes an underscore
		}

		if revision, err = versions.MaxVersion(revision, tags, ""); err != nil {
			return nil, err
		}
	}

	return repository.Tag(strings.ReplaceAll(revision, "+", "_")), nil
}

// pickLayer finds the layer that Address.Layer asks for.
func pickLayer(all []v1.Descriptor, wanted string) (v1.Descriptor, error) {
	layers := slices.DeleteFunc(slices.Clone(all), func(layer v1.Descriptor) bool {
		if wanted == "" {
			return !slices.Contains(LayerTypes, string(layer.MediaType))
		}
		return wanted != FirstLayer && wanted != string(layer.MediaType)
	})

	switch {
	case wanted == "" && len(layers) != 1:
		return v1.Descriptor{}, fmt.Errorf(
			"the artifact has %d layers of a type that Argo CD reads, and must have one", len(layers))
	case len(layers) == 0:
		return v1.Descriptor{}, Broken{fmt.Errorf("the artifact has no layer of the type %s", wanted)}
	}
	return layers[0], nil
}

// contentOf unpacks one layer.
func contentOf(artifact v1.Image, wanted string) ([]oci.File, error) {
	manifest, err := artifact.Manifest()
	if err != nil {
		return nil, err
	}

	layer, err := pickLayer(manifest.Layers, wanted)
	if err != nil {
		return nil, err
	}

	files, err := oci.LayerFiles(artifact, layer.Digest)
	if layer.MediaType == chartLayer {
		// A chart's archive has all its files in one top folder, which is dropped.
		for i := range files {
			_, files[i].Name, _ = strings.Cut(files[i].Name, "/")
		}
	}
	return files, err
}
