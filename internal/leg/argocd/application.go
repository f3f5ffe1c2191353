package argocd

import (
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Source is where an Application gets its objects.
type Source = v1alpha1.ApplicationSource

// Destination is where an Application puts them.
type Destination = v1alpha1.ApplicationDestination

const serverSideApply = "ServerSideApply=true"

func newApplication(name string, source *Source, to Destination, options argo.AppOptions) *v1alpha1.Application {
	annotations := map[string]string{v1alpha1.AnnotationKeyRefresh: string(v1alpha1.RefreshTypeNormal)}
	if options.CompareOptions != "" {
		annotations[argo.CompareOptionsAnnotation] = options.CompareOptions
	}

	return &v1alpha1.Application{
		TypeMeta: metav1.TypeMeta{APIVersion: "argoproj.io/v1alpha1", Kind: "Application"},
		ObjectMeta: metav1.ObjectMeta{
			Name:        name,
			Namespace:   argo.Namespace,
			Finalizers:  []string{v1alpha1.ResourcesFinalizerName},
			Annotations: annotations,
		},
		Spec: v1alpha1.ApplicationSpec{
			Project:           "default",
			Source:            source,
			Destination:       to,
			IgnoreDifferences: options.IgnoreDifferences,
			SyncPolicy: &v1alpha1.SyncPolicy{
				Automated: &v1alpha1.SyncPolicyAutomated{
					Prune:    &options.Prune,
					SelfHeal: &options.SelfHeal,
				},
				SyncOptions:              options.SyncOptions,
				ManagedNamespaceMetadata: options.NamespaceMetadata,
				// The driver retries in Argo CD's place, at once instead of after its back-off.
				Retry: &v1alpha1.RetryStrategy{},
			},
		},
	}
}

// Child is the Application that syncs a published render. Of the user's options it takes those that describe the chart.
func Child(name string, source *Source, server, namespace string, user argo.AppOptions) *v1alpha1.Application {
	options := argo.DefaultAppOptions()
	options.IgnoreDifferences = user.IgnoreDifferences
	options.SyncOptions = append(options.SyncOptions, serverSideApply)

	if respect := "RespectIgnoreDifferences=true"; slices.Contains(user.SyncOptions, respect) {
		options.SyncOptions = append(options.SyncOptions, respect)
	}
	return newApplication(name, source, Destination{Server: server, Namespace: namespace}, options)
}

// Root is the Application that creates a child.
func Root(name string, source *Source) *v1alpha1.Application {
	home := Destination{Server: v1alpha1.KubernetesInternalAPIServerAddr, Namespace: argo.Namespace}
	return newApplication(name, source, home, argo.AppOptions{Prune: true})
}

// Portable is an Application as a file for a real Argo CD, which refreshes and retries by itself.
func Portable(app *v1alpha1.Application) ([]byte, error) {
	app.Annotations = nil
	app.Spec.SyncPolicy.Retry = nil
	return userfile.YAML(withoutStatus(app).Object)
}

func withoutStatus(app *v1alpha1.Application) *object.Object {
	o := object.From(app)
	delete(o.Object, "status")
	return o
}
