package argocd

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/argoproj/argo-cd/v3/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/embedded/controlplane"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// calls routes the parent's calls, which the package gitops/argo declares.
func (s *server) calls() *http.ServeMux {
	mux := child.NewMux()
	argo.ReadyCall.Serve(mux, child.When(s.ready))
	argo.DestinationCall.Serve(mux, s.addDestination)
	argo.ForgetCall.Serve(mux, s.forgetDestination)
	argo.RepositoryCall.Serve(mux, s.addRepository)
	argo.AssumeCall.Serve(mux, s.assume)
	argo.PreviewCall.Serve(mux, s.preview)
	argo.UseLocalCall.Serve(mux, s.point)
	argo.ProjectsCall.Serve(mux, s.setProjects)
	argo.HealthCall.Serve(mux, s.healthChecks)
	argo.RefreshCall.Serve(mux, s.refresh)
	argo.StepCall.Serve(mux, s.step)
	argo.ReleaseCall.Serve(mux, s.release)
	argo.RenderCall.Serve(mux, s.lastRender)
	argo.TreeCall.Serve(mux, s.resourceTree)
	return mux
}

// point cannot be served as s.repo.point, because the calls are routed before the repo-server exists.
func (s *server) point(ctx context.Context, to argo.LocalSources) (child.None, error) {
	s.compared.Delete(to.Name)
	return s.repo.point(ctx, to)
}

func (s *server) healthChecks(context.Context, child.None) (argo.HealthChecks, error) {
	return s.settings.GetResourceOverrides()
}

func (s *server) release(_ context.Context, app string) (child.None, error) {
	s.compared.Delete(app)
	s.passes.release(app)
	return child.None{}, nil
}

func (s *server) lastRender(_ context.Context, app string) (argo.Render, error) {
	return s.repo.lastRender(app), nil
}

func (s *server) resourceTree(_ context.Context, app string) (tree v1alpha1.ApplicationTree, err error) {
	err = ignoreCacheMiss(s.state.GetAppResourcesTree(app, &tree))
	return tree, err
}

func (s *server) addDestination(ctx context.Context, d argo.Destination) (child.None, error) {
	config, err := json.Marshal(v1alpha1.ClusterConfig{
		BearerToken:        d.Token,
		TLSClientConfig:    v1alpha1.TLSClientConfig{CAData: d.CA},
		DisableCompression: true,
	})
	if err != nil {
		return child.None{}, err
	}

	s.moreAPIVersions.Store(d.URL, d.APIVersions)

	data := map[string]string{"name": d.Name, "server": d.URL, "config": string(config)}
	return s.register(ctx, common.LabelValueSecretTypeCluster, data, func() bool {
		_, err := s.db.GetCluster(ctx, d.URL)
		return err == nil
	})
}

func (s *server) forgetDestination(ctx context.Context, server string) (child.None, error) {
	secrets := s.core.CoreV1().Secrets(argo.Namespace)
	list, err := secrets.List(ctx, metav1.ListOptions{})
	if err != nil {
		return child.None{}, err
	}

	for _, secret := range list.Items {
		if string(secret.Data["server"]) == server {
			err = errors.Join(err, secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}))
		}
	}

	waitErr := controlplane.Until(ctx, func() bool {
		_, err := s.db.GetCluster(ctx, server)
		return err != nil
	})
	return child.None{}, errors.Join(err, waitErr)
}

func (s *server) addRepository(ctx context.Context, r argo.Repository) (child.None, error) {
	data := map[string]string{
		"type":                 "oci",
		"url":                  r.URL,
		"username":             r.Username,
		"password":             r.Password,
		"insecureOCIForceHttp": "true",
	}
	return s.register(ctx, common.LabelValueSecretTypeRepository, data, func() bool {
		exists, _ := s.db.RepositoryExists(ctx, r.URL, "")
		return exists
	})
}

// register declares a cluster or a repository as users do, by a labelled Secret. It returns once seen is true.
func (s *server) register(
	ctx context.Context,
	secretType string,
	data map[string]string,
	seen func() bool,
) (child.None, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: secretType + "-",
			Labels:       map[string]string{common.LabelKeySecretType: secretType},
		},
		StringData: data,
	}
	if _, err := s.core.CoreV1().Secrets(argo.Namespace).Create(ctx, secret, metav1.CreateOptions{}); err != nil {
		return child.None{}, err
	}

	return child.None{}, controlplane.Until(ctx, seen)
}

// setProjects creates or replaces projects.
func (s *server) setProjects(ctx context.Context, projects []*v1alpha1.AppProject) (child.None, error) {
	s.compared.Clear()

	for _, project := range projects {
		if err := s.setProject(ctx, project); err != nil {
			return child.None{}, fmt.Errorf("the AppProject %s: %w", project.Name, err)
		}
	}
	return child.None{}, s.awaitProjects(ctx)
}

func (s *server) setProject(ctx context.Context, project *v1alpha1.AppProject) error {
	client := s.apps.ArgoprojV1alpha1().AppProjects(argo.Namespace)
	existing, err := client.Get(ctx, project.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		_, err = client.Create(ctx, project, metav1.CreateOptions{})
		return err
	}
	if err != nil {
		return err
	}

	project.ResourceVersion = existing.ResourceVersion
	_, err = client.Update(ctx, project, metav1.UpdateOptions{})
	return err
}

// awaitProjects returns once the controller's cache has every project as it is now. That cache is private, but it
// gets changes in order. So this creates and deletes a probe project, and waits for the controller to remove the
// probe's finalizer, which shows that all earlier changes have arrived.
func (s *server) awaitProjects(ctx context.Context) error {
	client := s.apps.ArgoprojV1alpha1().AppProjects(argo.Namespace)
	probe := &v1alpha1.AppProject{
		ObjectMeta: metav1.ObjectMeta{
			GenerateName: "rehearse-probe-",
			Finalizers:   []string{v1alpha1.ResourcesFinalizerName},
		},
	}
	probe, err := client.Create(ctx, probe, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	if err := client.Delete(ctx, probe.Name, metav1.DeleteOptions{}); err != nil {
		return err
	}

	return controlplane.Until(ctx, func() bool {
		_, err := client.Get(ctx, probe.Name, metav1.GetOptions{})
		return apierrors.IsNotFound(err)
	})
}

// step takes an Application's running sync one pass further.
func (s *server) step(ctx context.Context, name string) (argo.State, error) {
	defer s.repo.takeAsked(name)

	// Argo CD looks at a running sync again after five seconds, or at once when the Application changes.
	touch := func() error { return s.annotate(ctx, name, "rehearse.invalid/step", rand.Text()) }
	if err := s.passes.runOne(ctx, name, operationPass, touch); err != nil {
		return argo.State{}, err
	}

	app, err := s.application(ctx, name)
	return argo.State{App: app}, err
}

func (s *server) application(ctx context.Context, name string) (*v1alpha1.Application, error) {
	return s.apps.ArgoprojV1alpha1().Applications(argo.Namespace).Get(ctx, name, metav1.GetOptions{})
}

func (s *server) annotate(ctx context.Context, name, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
	applications := s.apps.ArgoprojV1alpha1().Applications(argo.Namespace)
	_, err := applications.Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

func (s *server) resources(app string) ([]argo.Resource, error) {
	var diffs []*v1alpha1.ResourceDiff
	if err := ignoreCacheMiss(s.state.GetAppManagedResources(app, &diffs)); err != nil {
		return nil, err
	}

	resources := make([]argo.Resource, len(diffs))
	for i, diff := range diffs {
		resources[i] = argo.Resource{
			Key:             keyOf(diff),
			ResourceVersion: diff.ResourceVersion,
		}

		existsLive := diff.ResourceVersion != ""
		hasBothSides := diff.NormalizedLiveState != "" && diff.PredictedLiveState != ""
		if diff.Modified && existsLive && hasBothSides {
			resources[i].Live = json.RawMessage(diff.NormalizedLiveState)
			resources[i].Wanted = json.RawMessage(diff.PredictedLiveState)
		}
	}
	return resources, nil
}

func keyOf(diff *v1alpha1.ResourceDiff) object.Key {
	return object.Key{Group: diff.Group, Kind: diff.Kind, Namespace: diff.Namespace, Name: diff.Name}
}

func ignoreCacheMiss(err error) error {
	if errors.Is(err, cacheutil.ErrCacheMiss) {
		return nil
	}
	return err
}
