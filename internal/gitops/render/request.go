package render

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	enginecache "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/cache"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	argoutil "github.com/argoproj/argo-cd/v3/util/argo"
	kubeutil "github.com/argoproj/argo-cd/v3/util/kube"
	"github.com/argoproj/argo-cd/v3/util/settings"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// Request is what the application controller would ask the repo-server for an Application, without the
// source and without what the cluster serves.
func Request(manager *settings.SettingsManager, app *v1alpha1.Application) (*apiclient.ManifestRequest, error) {
	request := &apiclient.ManifestRequest{
		AppName:            app.Name,
		Namespace:          app.Spec.Destination.Namespace,
		ProjectName:        app.Spec.GetProject(),
		ProjectSourceRepos: []string{"*"},
		HasMultipleSources: app.Spec.HasMultipleSources(),
	}

	var failed [6]error
	request.AppLabelKey, failed[0] = manager.GetAppInstanceLabelKey()
	request.TrackingMethod, failed[1] = manager.GetTrackingMethod()
	request.InstallationID, failed[2] = manager.GetInstallationID()
	request.EnabledSourceTypes, failed[3] = manager.GetEnabledSourceTypes()
	request.KustomizeOptions, failed[4] = manager.GetKustomizeSettings()
	request.HelmOptions, failed[5] = manager.GetHelmSettings()
	if err := errors.Join(failed[:]...); err != nil {
		return nil, fmt.Errorf("Argo CD's settings: %w", err) //nolint:staticcheck // a name
	}
	return request, nil
}

// kustomizeOptions are the options of one render. Every version of Kustomize is the one that is built into this binary.
func kustomizeOptions(q *apiclient.ManifestRequest, own argo.Local) *v1alpha1.KustomizeOptions {
	if settings := q.ApplicationSource.Kustomize; settings != nil && settings.Version == argo.ByHand {
		return &v1alpha1.KustomizeOptions{
			BuildOptions: "--enable-helm --load-restrictor LoadRestrictionsNone",
			Versions:     []v1alpha1.KustomizeVersion{{Name: argo.ByHand, Path: "kustomize"}},
		}
	}

	options := q.KustomizeOptions
	if options == nil {
		return nil
	}

	builtin := &v1alpha1.KustomizeOptions{BuildOptions: permitted(options.BuildOptions, own.MayExec)}
	for _, version := range options.Versions {
		version.Path = "kustomize"
		version.BuildOptions = permitted(version.BuildOptions, own.MayExec)
		builtin.Versions = append(builtin.Versions, version)
	}
	return builtin
}

// harmlessOption matches the options of `kustomize build` that neither run a program nor write a file.
var harmlessOption = regexp.MustCompile(`--enable-(helm|managedby-label)(=\S+)?|` +
	`--(load[-_]restrictor|reorder|helm-kube-version|helm-api-versions)[= ]+\S+`)

// permitted drops the options by which a repository could have a program of its own run, unless the user allows that.
func permitted(options string, mayExec bool) string {
	if mayExec {
		return options
	}
	return strings.Join(harmlessOption.FindAllString(options, -1), " ")
}

// Refs names the sources that value files may refer to.
func Refs(ctx context.Context, sources v1alpha1.ApplicationSources) (v1alpha1.RefTargetRevisionMapping, error) {
	repositoryOf := func(_ context.Context, url, _ string) (*v1alpha1.Repository, error) {
		return &v1alpha1.Repository{Repo: url}, nil
	}
	return argoutil.GetRefSources(ctx, sources, "", repositoryOf, nil)
}

// Capabilities asks a cluster for its version and its API versions, as Argo CD's cache does.
func Capabilities(config *rest.Config) (version string, apiVersions []string, err error) {
	kubectl := kubeutil.NewKubectl()
	version, err = kubectl.GetServerVersion(config)
	if err != nil {
		return "", nil, err
	}

	resources, err := kubectl.GetAPIResources(config, false, enginecache.NewNoopSettings())
	return version, argoutil.APIResourcesToStrings(resources, true), err
}
