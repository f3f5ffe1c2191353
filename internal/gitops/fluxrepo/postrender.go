package fluxrepo

import (
	"bytes"
	"encoding/json"
	"errors"

	helmv2 "github.com/fluxcd/helm-controller/api/v2"
	"sigs.k8s.io/kustomize/api/filters/annotations"
	"sigs.k8s.io/kustomize/api/filters/labels"
	"sigs.k8s.io/kustomize/api/provider"
	"sigs.k8s.io/kustomize/api/resmap"
	kustomizetypes "sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/kustomize/kyaml/kio"

	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/render/kustomize"
)

// PostRenderer changes Helm's render as a HelmRelease asks, and labels each object with that HelmRelease. It reads the
// render as Kustomize does, and so refuses a key or an object that is there twice.
type PostRenderer struct{ *helmv2.HelmRelease }

// IsUsers reports whether it does more than to label.
func (p PostRenderer) IsUsers() bool {
	return len(p.Spec.PostRenderers) > 0 || p.Spec.CommonMetadata != nil
}

// OriginLabels are those by which Flux marks what a HelmRelease has delivered.
func (p PostRenderer) OriginLabels() map[string]string {
	return map[string]string{toolkit.HelmGroup + "/name": p.Name, toolkit.HelmGroup + "/namespace": p.Namespace}
}

// Run is Helm's call.
func (p PostRenderer) Run(rendered *bytes.Buffer) (_ *bytes.Buffer, err error) {
	text := rendered.Bytes()
	for _, each := range p.Spec.PostRenderers {
		if each.Kustomize == nil {
			continue
		}
		if text, err = patched(text, each.Kustomize); err != nil {
			return nil, err
		}
	}

	objects, err := resmap.NewFactory(provider.NewDefaultDepProvider().GetResourceFactory()).NewResMapFromBytes(text)
	if err != nil {
		return nil, err
	}

	for _, filter := range p.metadataFilters() {
		if err := objects.ApplyFilter(filter); err != nil {
			return nil, err
		}
	}

	text, err = objects.AsYaml()
	return bytes.NewBuffer(text), err
}

func (p PostRenderer) metadataFilters() (filters []kio.Filter) {
	at := func(path string) kustomizetypes.FsSlice {
		return kustomizetypes.FsSlice{{Path: path, CreateIfNotPresent: true}}
	}

	if common := p.Spec.CommonMetadata; common != nil {
		filters = append(filters,
			labels.Filter{Labels: common.Labels, FsSlice: at("metadata/labels")},
			annotations.Filter{Annotations: common.Annotations, FsSlice: at("metadata/annotations")},
		)
	}
	return append(filters, labels.Filter{Labels: p.OriginLabels(), FsSlice: at("metadata/labels")})
}

// patched builds a kustomization of the render. Flux spells patches and images as Kustomize does.
func patched(rendered []byte, changes *helmv2.Kustomize) ([]byte, error) {
	const renderFile = "helm-output.yaml"

	kustomization, err := json.Marshal(struct {
		*helmv2.Kustomize
		Resources []string `json:"resources"`
	}{changes, []string{renderFile}})

	files := filesys.MakeFsInMemory()
	err = errors.Join(err, files.WriteFile(renderFile, rendered), files.WriteFile(kustomize.Names[0], kustomization))
	if err != nil {
		return nil, err
	}
	return kustomize.Build(files, ".", true)
}
