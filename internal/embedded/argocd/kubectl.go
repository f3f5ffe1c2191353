package argocd

import (
	"context"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
)

// leanKubectl applies without kubectl's client-side validator. For each object that validator parses an
// OpenAPI document, only to learn that the server validates fields itself, and then checks nothing.
type leanKubectl struct{ kube.Kubectl }

func (k leanKubectl) ManageResources(config *rest.Config) (kube.ResourceOperations, func(), error) {
	operations, cleanup, err := k.Kubectl.ManageResources(config)
	return leanOperations{operations}, cleanup, err
}

type leanOperations struct{ kube.ResourceOperations }

func (o leanOperations) ApplyResource(
	ctx context.Context,
	obj *unstructured.Unstructured,
	dryRun cmdutil.DryRunStrategy,
	force, _, serverSide bool,
	manager string,
) (string, error) {
	return o.ResourceOperations.ApplyResource(ctx, obj, dryRun, force, false, serverSide, manager)
}
