package walk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/util/glob"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// inHub is the Application as the embedded Argo CD gets it. Its sources stay as they are, for its project to judge.
func (a *app) inHub() *v1alpha1.Application {
	own := a.DeepCopy()
	app := &v1alpha1.Application{
		TypeMeta: own.TypeMeta,
		Spec:     own.Spec,
		ObjectMeta: metav1.ObjectMeta{
			Name:        a.name,
			Namespace:   argo.Namespace,
			Labels:      own.Labels,
			Annotations: own.Annotations,
		},
	}
	app.Finalizers = slices.DeleteFunc(
		own.Finalizers,
		func(name string) bool { return !strings.HasPrefix(name, v1alpha1.ResourcesFinalizerName) },
	)
	delete(app.Annotations, common.AnnotationKeyAppSkipReconcile)
	delete(app.Annotations, v1alpha1.AnnotationKeyManifestGeneratePaths)
	app.Spec.Destination = v1alpha1.ApplicationDestination{
		Server:    a.at.stage.Installer().URL,
		Namespace: own.Spec.Destination.Namespace,
	}
	// The walk retries in Argo CD's place, at once instead of after its back-off.
	app.Spec.SyncPolicy = cmp.Or(app.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
	app.Spec.SyncPolicy.Retry = &v1alpha1.RetryStrategy{}
	return app
}

// projectsInHub are a plan's projects with each server pattern turned into the stand-ins that it matches.
// A project that is used although the input has none at all permits everything.
func (w *world) projectsInHub(p *plan) (all []*v1alpha1.AppProject) {
	for _, given := range p.Projects {
		project := &v1alpha1.AppProject{
			ObjectMeta: metav1.ObjectMeta{Name: given.Name, Labels: given.Labels},
			Spec:       *given.Spec.DeepCopy(),
		}
		spec := &project.Spec
		for i := range spec.Destinations {
			spec.Destinations[i].Server = w.standIns(spec.Destinations[i].Server)
		}

		for i := range spec.DestinationServiceAccounts {
			spec.DestinationServiceAccounts[i].Server = w.standIns(spec.DestinationServiceAccounts[i].Server)
		}

		spec.SyncWindows = nil
		spec.SignatureKeys = nil
		spec.SourceIntegrity = nil
		spec.PermitOnlyProjectScopedClusters = false //nolint:staticcheck // old projects have the keys
		all = append(all, project)
	}

	for _, a := range p.apps {
		name := a.Spec.GetProject()
		if len(p.Projects) == 0 &&
			!slices.ContainsFunc(all, func(have *v1alpha1.AppProject) bool { return have.Name == name }) {
			all = append(all, argo.OpenProject(name))
		}
	}
	return all
}

func (w *world) standIns(pattern string) string {
	positive := strings.TrimPrefix(pattern, "!")
	if positive == "" || positive == "*" {
		return pattern
	}

	matching := []string{"none"}
	for _, d := range w.destinations {
		if glob.Match(positive, d.Server) {
			matching = append(matching, d.stage.Installer().URL)
		}
	}
	return strings.TrimSuffix(pattern, positive) + "{" + strings.Join(matching, ",") + "}"
}
