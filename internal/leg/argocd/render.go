package argocd

import (
	"context"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// helmError finds Helm's own message in the repo-server's, which starts with the whole command line.
var helmError = regexp.MustCompile(`(?s)Error: (.*?)(\s*Use --debug flag.*)?$`)

// readRender puts what Argo CD has rendered, or why it could not, into the record.
func (d *driver) readRender(ctx context.Context) error {
	if d.place != nil {
		render, err := argo.RenderCall.Do(ctx, d.hub.Process, d.name)
		if err != nil {
			return err
		}
		if refusal.IsOutageText(render.Error) {
			return errors.New("the embedded Argo CD could not render: " + render.Error)
		}

		d.record.Conditions = chart.Offline(render.APIVersions)
		d.record.RenderError = render.Error
		if match := helmError.FindStringSubmatch(render.Error); match != nil {
			d.record.RenderError = match[1]
		}

		if d.record.RenderError != "" {
			return nil
		}
		d.place(render)
	}

	markExcluded(d.record, d.state.App)
	return nil
}

// markExcluded marks the objects that Argo CD's settings keep from it.
func markExcluded(record *delivery.Record, app *v1alpha1.Application) {
	if len(app.Status.Resources) == 0 {
		return
	}

	managed := map[object.Key]bool{}
	for _, r := range app.Status.Resources {
		managed[object.Key{Kind: r.Kind, Name: r.Name}] = true
	}

	for i, item := range record.Items {
		isManaged := managed[object.Key{Kind: item.Key().Kind, Name: item.Key().Name}]

		if item.Role == delivery.Ordinary && !isManaged && !slices.Contains(record.Staged, item.Ref()) {
			record.Items[i].Role = delivery.Ignored
		}
	}
}

func roleOf(m manifest.Manifest) delivery.Role {
	_, isHook := m.ArgoPhases()

	switch {
	case !isHook:
		return delivery.Ordinary
	case m.SyncedByArgo():
		return delivery.Hook
	}
	return delivery.Idle
}

// Rendered is the objects of a render of Argo CD's, as their source has them.
func Rendered(render argo.Render) []manifest.Manifest {
	manifests := make([]manifest.Manifest, len(render.Manifests))
	for i, text := range render.Manifests {
		manifests[i].Object = decode([]byte(text))
		untrack(manifests[i].Object)
	}
	return manifests
}

// untrack removes the mark that the repo-server adds to what the chart rendered.
func untrack(o *object.Object) {
	annotations := object.Map(o, "metadata", "annotations")

	for name := range annotations {
		if !strings.HasSuffix(name, "argoproj.io/tracking-id") {
			continue
		}

		delete(annotations, name)
		if len(annotations) == 0 {
			delete(object.Map(o, "metadata"), "annotations")
		}
	}
}

// decode is nil for anything but a JSON object.
func decode(data json.RawMessage) *object.Object {
	var fields map[string]any
	if utiljson.Unmarshal(data, &fields) != nil || fields == nil {
		return nil
	}
	return &object.Object{Object: fields}
}
