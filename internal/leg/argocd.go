package leg

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// ArgoCD has Argo CD render the chart itself and map its hooks.
type ArgoCD struct {
	synced
	published *chart.Release
}

// NewArgoCD returns the installer of the argocd leg. name must be unique in the run.
func NewArgoCD(stage *Stage, gitOps GitOps, name string) *ArgoCD {
	return &ArgoCD{synced: synced{GitOps: gitOps, stage: stage, name: name}}
}

// Deliver points the Application at the release, or refreshes it hard if it points there already.
func (a *ArgoCD) Deliver(ctx context.Context, record *delivery.Record, input *Input) error {
	first := a.published == nil
	if a.published != input.Release {
		if err := a.point(ctx, input); err != nil {
			return err
		}
	}

	state, err := argo.RefreshCall.Do(ctx, a.Hub.Process, argo.Refresh{Name: a.name, Hard: !first})
	if err != nil {
		return err
	}
	if err := a.readRender(ctx, record, input); err != nil {
		return err
	}
	if record.RenderError != "" {
		return a.recordStatus(ctx, record, state, nil)
	}
	return a.sync(ctx, record, state)
}

// Remove deletes the Application.
func (a *ArgoCD) Remove(ctx context.Context, record *delivery.Record, _ *Input) error {
	return a.remove(ctx, record, a.name)
}

func (a *ArgoCD) point(ctx context.Context, input *Input) error {
	var files []oci.File
	for name, data := range input.Release.Chart.Files() {
		files = append(files, oci.File{Name: name, Data: data})
	}

	source, err := a.publish(ctx, a.name, files)
	if err != nil {
		return err
	}
	if source.Helm, err = helmSource(input); err != nil {
		return err
	}

	first := a.published == nil
	a.published = input.Release
	if !first {
		return a.Hub.Change(ctx, a.name, func(app *v1alpha1.Application) {
			app.Spec.Source = source
			metav1.SetMetaDataAnnotation(
				&app.ObjectMeta,
				v1alpha1.AnnotationKeyRefresh,
				string(v1alpha1.RefreshTypeHard),
			)
		})
	}

	if err := a.register(ctx); err != nil {
		return err
	}

	_, err = a.Hub.Applications.Create(
		ctx,
		application(a.name, source, a.stage.Access.URL, input.Release.Namespace, input.Application),
		metav1.CreateOptions{},
	)
	return err
}

func helmSource(input *Input) (*v1alpha1.ApplicationSourceHelm, error) {
	r := input.Release
	values, err := userfile.YAML(r.Values)
	source := &v1alpha1.ApplicationSourceHelm{
		ReleaseName:          r.Name,
		Values:               string(values),
		SkipCrds:             input.Application.SkipCRDs,
		SkipSchemaValidation: r.SkipSchemaValidation,
	}
	// To Helm a number from --set is an integer and one from a file is a float, and templates can tell.
	object.Walk(r.Values, func(path object.Path, value any) bool {
		if number, whole := value.(int64); whole {
			source.Parameters = append(
				source.Parameters,
				v1alpha1.HelmParameter{Name: chart.SetPath(path), Value: fmt.Sprint(number)},
			)
		}
		return true
	})
	return source, err
}

// helmError finds Helm's own message in the repo-server's, which starts with the whole command line.
var helmError = regexp.MustCompile(`(?s)Error: (.*?)(\s*Use --debug flag.*)?$`)

func (a *ArgoCD) readRender(ctx context.Context, record *delivery.Record, input *Input) error {
	render, err := argo.RenderCall.Do(ctx, a.Hub.Process, a.name)
	if err != nil {
		return err
	}

	record.Conditions = chart.Offline(render.APIVersions)
	record.RenderError, err = renderError(render)
	if err != nil || record.RenderError != "" {
		return err
	}

	// Argo CD does not say which template made an object. The pipeline's render does.
	pipeline, _ := input.Render(delivery.Install)
	origins := map[object.Key]manifest.Manifest{}
	for _, m := range pipeline {
		origins[m.Key()] = m
	}

	var manifests []manifest.Manifest
	for _, m := range Rendered(render) {
		origin, known := origins[m.Key()]
		m.File = origin.File
		if known && reflect.DeepEqual(origin.Object.Object, m.Object.Object) && !origin.InList {
			m.Text = origin.Text
		}
		manifests = append(manifests, m)
	}

	place(record, manifests, argoRole)
	return nil
}

// renderError is what is wrong with the source. The error is what is wrong with the embedded Argo CD.
func renderError(render argo.Render) (string, error) {
	if isOutage(render.Error) {
		return "", errors.New("the embedded Argo CD could not render: " + render.Error)
	}
	if match := helmError.FindStringSubmatch(render.Error); match != nil {
		return match[1], nil
	}
	return render.Error, nil
}

// Rendered is the objects of a render of Argo CD's, as their source has them.
func Rendered(render argo.Render) []manifest.Manifest {
	manifests := make([]manifest.Manifest, len(render.Manifests))
	for i, text := range render.Manifests {
		manifests[i].Object = untracked(decode([]byte(text)))
	}
	return manifests
}

// untracked removes the mark that the repo-server adds to what the chart rendered.
func untracked(o *object.Object) *object.Object {
	annotations := object.Map(o, "metadata", "annotations")
	for name := range annotations {
		if strings.HasSuffix(name, "argoproj.io/tracking-id") {
			delete(annotations, name)
			if len(annotations) == 0 {
				delete(object.Map(o, "metadata"), "annotations")
			}
		}
	}
	return o
}
