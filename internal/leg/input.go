package leg

import (
	"context"
	"sync"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/experiment"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// Options are the user's choices of how the legs deliver.
type Options struct {
	// Hooks and APIVersions are for the render of apply and oci.
	Hooks       manifest.HookPolicy
	APIVersions []string
	// ServerSide is Helm's --server-side.
	ServerSide bool
	// ClientSide has the oci leg sync without ServerSideApply.
	ClientSide  bool
	Application Application
}

// Input is a release, and the renders of it that legs share.
type Input struct {
	Release *chart.Release
	Options
	// Artifact, if there is one, is what the oci leg syncs, to the byte.
	Artifact *oci.Artifact

	first, again func() ([]manifest.Manifest, error)
	given        map[string]bool
}

// NewInput renders nothing yet.
func NewInput(ctx context.Context, release *chart.Release, options Options) *Input {
	render := func(again bool) func() ([]manifest.Manifest, error) {
		return sync.OnceValues(func() ([]manifest.Manifest, error) {
			return release.Template(ctx, options.APIVersions, experiment.Again(again))
		})
	}

	input := &Input{
		Release: release,
		Options: options,
		first:   render(false),
		again:   render(true),
		given:   map[string]bool{},
	}
	object.Walk(release.Values, func(_ object.Path, value any) bool {
		if text, ok := value.(string); ok {
			input.given[text] = true
		}
		return true
	})
	return input
}

// Fix puts objects in the place of the pipeline's renders.
func (i *Input) Fix(objects []manifest.Manifest) {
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

// renderInto records the pipeline's render, and reports whether there is one.
func (i *Input) renderInto(
	ctx context.Context,
	record *delivery.Record,
	role func(manifest.Manifest) delivery.Role,
) (bool, error) {
	record.Conditions = chart.Offline(i.APIVersions)
	manifests, err := i.Render(record.Phase)
	if err != nil {
		record.RenderError = err.Error()
		return false, context.Cause(ctx)
	}

	place(record, manifests, func(m manifest.Manifest) delivery.Role {
		if !i.Hooks.Keeps(m) {
			return delivery.Dropped
		}
		return role(m)
	})
	return true, nil
}
