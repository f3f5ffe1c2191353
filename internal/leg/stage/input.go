package stage

import (
	"context"
	"sync"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Options are the user's choices of how the legs deliver.
type Options struct {
	// Hooks and APIVersions are for the pipeline's render.
	Hooks       manifest.HookPolicy
	APIVersions []string
	// ServerSide is Helm's --server-side.
	ServerSide bool
	// ClientSide has an artifact synced without ServerSideApply.
	ClientSide  bool
	Application argo.AppOptions
	HelmRelease fluxrepo.Options
}

// Input is a release, and the renders of it that legs share.
type Input struct {
	Release *chart.Release
	Options
	// Artifact, if there is one, is synced to the byte in place of the pipeline's render.
	Artifact *oci.Artifact

	first, again func() ([]manifest.Manifest, error)
	// given holds every string among the user's values.
	given map[string]bool
}

// NewInput renders nothing yet.
func NewInput(ctx context.Context, release *chart.Release, options Options) *Input {
	render := func(again bool) func() ([]manifest.Manifest, error) {
		return sync.OnceValues(func() ([]manifest.Manifest, error) {
			return release.Template(ctx, options.APIVersions, experiment.Again(again))
		})
	}

	given := map[string]bool{}
	object.Walk(release.Values, func(_ object.Path, value any) bool {
		if text, isString := value.(string); isString {
			given[text] = true
		}
		return true
	})

	return &Input{Release: release, Options: options, first: render(false), again: render(true), given: given}
}

// UseObjects puts objects in the place of the pipeline's renders.
func (i *Input) UseObjects(objects []manifest.Manifest) {
	i.first = func() ([]manifest.Manifest, error) { return objects, nil }
	i.again = i.first
}

// Render is the chart as a pipeline renders it, without a cluster. The resync phase gets a new render.
func (i *Input) Render(phase delivery.Phase) ([]manifest.Manifest, error) {
	if phase == delivery.Resync {
		return i.again()
	}
	return i.first()
}

// Given reports whether the user's values spell out a name.
func (i *Input) Given(name string) bool { return i.given[name] }

// RenderInto records the pipeline's render, and reports whether there is one. role is asked about each object that
// the render keeps.
func (i *Input) RenderInto(
	ctx context.Context, record *delivery.Record, role func(manifest.Manifest) delivery.Role,
) (rendered bool, _ error) {
	record.Conditions = chart.Offline(i.APIVersions)

	manifests, err := i.Render(record.Phase)
	if err != nil {
		record.RenderError = err.Error()
		return false, context.Cause(ctx)
	}

	record.Place(manifests, func(m manifest.Manifest) delivery.Role {
		if !i.Hooks.Keeps(m) {
			return delivery.Dropped
		}
		return role(m)
	})
	return true, nil
}
