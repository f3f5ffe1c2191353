package argocd

import (
	"context"
	"fmt"
	"reflect"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Chart is the installer of the argocd leg. Argo CD renders the chart itself, and maps its hooks.
type Chart struct {
	driver    driver
	publisher publisher
	published *chart.Release
}

// NewChart returns an installer that has delivered nothing yet. name must be unique in the run.
func NewChart(s *stage.Stage, services *Services, name string) *Chart {
	return &Chart{driver: driver{hub: services.Hub, stage: s, name: name}, publisher: publisher{Services: services}}
}

// Deliver points the Application at the release, or refreshes it hard if it points there already.
func (c *Chart) Deliver(ctx context.Context, record *delivery.Record, input *stage.Input) error {
	exists := c.published != nil
	if c.published != input.Release {
		if err := c.point(ctx, input, exists); err != nil {
			return err
		}
		c.published = input.Release
	}

	c.driver.place = func(render argo.Render) { record.Place(withTemplates(Rendered(render), input), roleOf) }
	return c.driver.deliver(ctx, record, exists)
}

// Remove deletes the Application.
func (c *Chart) Remove(ctx context.Context, record *delivery.Record, _ *stage.Input) error {
	return c.driver.remove(ctx, record, c.driver.name)
}

// point publishes the release's chart, and makes that the Application's source.
func (c *Chart) point(ctx context.Context, input *stage.Input, exists bool) error {
	d := &c.driver

	var files []oci.File
	for name, data := range input.Release.Chart.Files() {
		files = append(files, oci.File{Name: name, Data: data})
	}

	source, err := c.publisher.publish(ctx, d.name, files)
	if err != nil {
		return err
	}
	if source.Helm, err = helmSettings(input); err != nil {
		return err
	}

	if exists {
		return d.hub.Change(ctx, d.name, func(app *v1alpha1.Application) {
			app.Spec.Source = source
			metav1.SetMetaDataAnnotation(
				&app.ObjectMeta,
				v1alpha1.AnnotationKeyRefresh,
				string(v1alpha1.RefreshTypeHard),
			)
		})
	}

	if err := c.publisher.addDestination(ctx, d.name, d.stage); err != nil {
		return err
	}

	to := Destination{Server: d.stage.Installer().URL, Namespace: input.Release.Namespace}
	_, err = d.hub.Applications.Create(
		ctx,
		newApplication(d.name, source, to, input.Application),
		metav1.CreateOptions{},
	)
	return err
}

func helmSettings(input *stage.Input) (*v1alpha1.ApplicationSourceHelm, error) {
	r := input.Release
	values, err := userfile.YAML(r.Values)
	if err != nil {
		return nil, err
	}

	settings := &v1alpha1.ApplicationSourceHelm{
		ReleaseName:          r.Name,
		Values:               string(values),
		SkipCrds:             input.Application.SkipCRDs,
		SkipSchemaValidation: r.SkipSchemaValidation,
	}

	// To Helm a number from --set is an integer and one from a file is a float, and templates can tell.
	object.Walk(r.Values, func(path object.Path, value any) bool {
		if number, isInteger := value.(int64); isInteger {
			parameter := v1alpha1.HelmParameter{Name: chart.SetPath(path), Value: fmt.Sprint(number)}
			settings.Parameters = append(settings.Parameters, parameter)
		}
		return true
	})
	return settings, nil
}

// withTemplates adds to each object which template made it. Argo CD does not say, but the pipeline's render does.
func withTemplates(manifests []manifest.Manifest, input *stage.Input) []manifest.Manifest {
	inPipeline, _ := input.Render(delivery.Install) // without it no template is named

	origins := map[object.Key]manifest.Manifest{}
	for _, m := range inPipeline {
		origins[m.Key()] = m
	}

	for i, m := range manifests {
		origin, known := origins[m.Key()]
		manifests[i].File = origin.File

		if known && !origin.InList && reflect.DeepEqual(origin.Object.Object, m.Object.Object) {
			manifests[i].Text = origin.Text
		}
	}
	return manifests
}
