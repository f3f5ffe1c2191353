package render

import (
	"context"
	"errors"
	"fmt"

	enginecache "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/cache"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	"github.com/argoproj/argo-cd/v3/util/argo"
	kubeutil "github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"k8s.io/client-go/rest"
)

// Request is what the application controller would ask the repo-server for an Application, short of the
// source and of what the cluster serves.
func Request(from *settings.SettingsManager, app *v1alpha1.Application) (*apiclient.ManifestRequest, error) {
	q := &apiclient.ManifestRequest{
		AppName:            app.Name,
		Namespace:          app.Spec.Destination.Namespace,
		ProjectName:        app.Spec.GetProject(),
		ProjectSourceRepos: []string{"*"},
		HasMultipleSources: app.Spec.HasMultipleSources(),
	}
	var failed [6]error
	q.AppLabelKey, failed[0] = from.GetAppInstanceLabelKey()
	q.TrackingMethod, failed[1] = from.GetTrackingMethod()
	q.InstallationID, failed[2] = from.GetInstallationID()
	q.EnabledSourceTypes, failed[3] = from.GetEnabledSourceTypes()
	q.KustomizeOptions, failed[4] = from.GetKustomizeSettings()
	q.HelmOptions, failed[5] = from.GetHelmSettings()
	if err := errors.Join(failed[:]...); err != nil {
		return nil, fmt.Errorf("Argo CD's settings: %w", err) //nolint:staticcheck // a name
	}
	return q, nil
}

// ownKustomize points every version at the one kustomize that there is here.
func ownKustomize(options *v1alpha1.KustomizeOptions) *v1alpha1.KustomizeOptions {
	if options == nil {
		return nil
	}
	own := &v1alpha1.KustomizeOptions{BuildOptions: options.BuildOptions}
	for _, version := range options.Versions {
		version.Path = "kustomize"
		own.Versions = append(own.Versions, version)
	}
	return own
}

// Refs names the sources that value files may refer to.
func Refs(ctx context.Context, sources v1alpha1.ApplicationSources) (v1alpha1.RefTargetRevisionMapping, error) {
	return argo.GetRefSources(ctx, sources, "", func(_ context.Context, url, _ string) (*v1alpha1.Repository, error) {
		return &v1alpha1.Repository{Repo: url}, nil
	}, nil)
}

// Capabilities asks a cluster for its version and its API versions, as Argo CD's cache does.
func Capabilities(config *rest.Config) (version string, apiVersions []string, err error) {
	kubectl := kubeutil.NewKubectl()
	if version, err = kubectl.GetServerVersion(config); err != nil {
		return "", nil, err
	}
	resources, err := kubectl.GetAPIResources(config, false, enginecache.NewNoopSettings())
	return version, argo.APIResourcesToStrings(resources, true), err
}
