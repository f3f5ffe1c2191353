package argocd

import (
	"context"
	"crypto/sha256"
	"sync"

	"github.com/argoproj/argo-cd/gitops-engine/v3/pkg/utils/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/util/openapi"
)

// leanKubectl applies without kubectl's client-side validator. For each object that validator parses an
// OpenAPI document, only to learn that the server validates fields itself, and then checks nothing.
type leanKubectl struct {
	kube.Kubectl
	// schemas holds the last parsedSchema of each cluster.
	schemas sync.Map
}

// parsedSchema is a cluster's OpenAPI document.
type parsedSchema struct {
	digest    [sha256.Size]byte
	resources openapi.Resources
	parser    *managedfields.GvkParser
}

// LoadOpenAPISchema parses a document only if it differs from the last. Argo CD asks at every event of every CRD.
func (k *leanKubectl) LoadOpenAPISchema(config *rest.Config) (openapi.Resources, *managedfields.GvkParser, error) {
	digest, err := digestOfSchema(config)
	if err != nil {
		return nil, nil, err
	}

	if stored, known := k.schemas.Load(config.Host); known && stored.(parsedSchema).digest == digest {
		return stored.(parsedSchema).resources, stored.(parsedSchema).parser, nil
	}

	resources, parser, err := k.Kubectl.LoadOpenAPISchema(config)

	// A document that has changed meanwhile is not the one with that digest.
	k.schemas.Delete(config.Host)
	if after, _ := digestOfSchema(config); err == nil && after == digest {
		k.schemas.Store(config.Host, parsedSchema{digest, resources, parser})
	}
	return resources, parser, err
}

func digestOfSchema(config *rest.Config) (digest [sha256.Size]byte, _ error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return digest, err
	}

	const protobuf = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf"
	request := client.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", protobuf)
	document, err := request.DoRaw(context.Background())
	return sha256.Sum256(document), err
}

func (k *leanKubectl) ManageResources(config *rest.Config) (kube.ResourceOperations, func(), error) {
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
