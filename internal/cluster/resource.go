package cluster

import (
	"context"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// ResourceFor is the client for an object's kind, in its version and its namespace.
func ResourceFor(client dynamic.Interface, kinds snapshot.Kinds, o *object.Object) dynamic.ResourceInterface {
	kind := o.GroupVersionKind()
	resource := kind.GroupVersion().WithResource(kinds[kind.GroupKind()].Resource)
	return client.Resource(resource).Namespace(o.GetNamespace())
}

// Delete deletes an object as kubectl does. One that is gone already is no error.
func Delete(ctx context.Context, client dynamic.Interface, kinds snapshot.Kinds, o *object.Object) error {
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}

	err := ResourceFor(client, kinds, o).Delete(ctx, o.GetName(), options)
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// IsKubernetesFinalizer reports whether a finalizer is named as those of Kubernetes' own controllers are.
func IsKubernetesFinalizer(name string) bool {
	return strings.Contains(name, "kubernetes.io/") || strings.HasSuffix(name, ".k8s.io")
}

// IsArgoCDFinalizer reports whether a finalizer is one of Argo CD's.
func IsArgoCDFinalizer(name string) bool { return strings.Contains(name, "argocd.argoproj.io") }
