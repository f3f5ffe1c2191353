package controlplane

import (
	"context"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/restmapper"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kube-openapi/pkg/builder3"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/spec3"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
)

// Admission policies need the resources and schemas of custom kinds. This file takes both from the CRDs themselves,
// because discovery and /openapi/v3 lag behind the CRDs.

// crdList returns the established CRDs.
type crdList func() ([]apiextensionsv1.CustomResourceDefinition, error)

// storedCRDs returns a crdList that reads the CRDs once, at its first call.
func (s *apiServer) storedCRDs(ctx context.Context) crdList {
	return sync.OnceValues(func() ([]apiextensionsv1.CustomResourceDefinition, error) {
		client := extensionsclient.NewForConfigOrDie(s.generic.LoopbackClientConfig)
		list, err := client.ApiextensionsV1().CustomResourceDefinitions().List(ctx, metav1.ListOptions{})
		if err != nil {
			return nil, err
		}

		return slices.DeleteFunc(list.Items, func(crd apiextensionsv1.CustomResourceDefinition) bool {
			return !apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established)
		}), nil
	})
}

// paramMapper finds the resource of a policy's paramKind.
type paramMapper struct {
	meta.RESTMapper
	crds crdList
	// missed is true once a kind was not found.
	missed atomic.Bool
}

func newParamMapper(client discovery.DiscoveryInterface, crds crdList) *paramMapper {
	return &paramMapper{
		RESTMapper: restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(client)),
		crds:       crds,
	}
}

func (m *paramMapper) RESTMapping(kind schema.GroupKind, versions ...string) (*meta.RESTMapping, error) {
	mapping, notFound := m.RESTMapper.RESTMapping(kind, versions...)
	if notFound == nil {
		return mapping, nil
	}

	crds, err := m.crds()
	if err != nil {
		return nil, err
	}

	for _, crd := range crds {
		definesKind := crd.Spec.Group == kind.Group && crd.Spec.Names.Kind == kind.Kind
		if !definesKind || !apihelpers.HasServedCRDVersion(&crd, versions[0]) {
			continue
		}

		mapping = &meta.RESTMapping{GroupVersionKind: kind.WithVersion(versions[0]), Scope: meta.RESTScopeRoot}
		mapping.Resource = mapping.GroupVersionKind.GroupVersion().WithResource(crd.Spec.Names.Plural)
		if crd.Spec.Scope == apiextensionsv1.NamespaceScoped {
			mapping.Scope = meta.RESTScopeNamespace
		}
		return mapping, nil
	}

	m.missed.Store(true)
	return nil, notFound
}

// withSchemas returns a client whose OpenAPI v3 documents are built when a mutating policy asks for one.
func (s *apiServer) withSchemas(crds crdList) kubernetes.Interface {
	onDemand := schemas{s.generic.OpenAPIV3Config, crds}
	return schemaClient{s.client, schemaDiscovery{s.client.Discovery(), onDemand}}
}

type schemaClient struct {
	kubernetes.Interface
	discovery schemaDiscovery
}

func (c schemaClient) Discovery() discovery.DiscoveryInterfaces { return c.discovery }

type schemaDiscovery struct {
	discovery.DiscoveryInterfaces
	schemas schemas
}

func (d schemaDiscovery) OpenAPIV3() openapi.Client { return d.schemas }

// schemas is an openapi.Client that builds its documents instead of fetching them.
type schemas struct {
	config *common.OpenAPIV3Config
	crds   crdList
}

func (s schemas) Paths() (map[string]openapi.GroupVersion, error) {
	crds, err := s.crds()
	if err != nil {
		return nil, err
	}

	paths := map[string]openapi.GroupVersion{}
	add := func(version schema.GroupVersion) {
		paths[path.Join("apis", version.String())] = schemaDocument{s, version}
	}

	for _, scheme := range builtinSchemes() {
		for _, version := range scheme.PrioritizedVersionsAllGroups() {
			add(version)
		}
	}

	for _, crd := range crds {
		for _, version := range crd.Spec.Versions {
			add(schema.GroupVersion{Group: crd.Spec.Group, Version: version.Name})
		}
	}
	return paths, nil
}

func builtinSchemes() []*runtime.Scheme {
	return []*runtime.Scheme{legacyscheme.Scheme, extensions.Scheme, aggregatorscheme.Scheme}
}

// schemaDocument builds the schemas of one API version.
type schemaDocument struct {
	schemas
	version schema.GroupVersion
}

func (d schemaDocument) ServerRelativeURL() string { return d.version.String() }

func (d schemaDocument) Schema(string) ([]byte, error) {
	all, err := d.builtin()
	if err != nil {
		return nil, err
	}

	crds, err := d.crds()
	if err != nil {
		return nil, err
	}

	for _, crd := range crds {
		if crd.Spec.Group != d.version.Group || !apihelpers.HasServedCRDVersion(&crd, d.version.Version) {
			continue
		}

		custom, err := crdbuilder.BuildOpenAPIV3(&crd, d.version.Version, crdbuilder.Options{})
		if err != nil {
			return nil, err
		}
		maps.Copy(all, custom.Components.Schemas)
	}

	return json.Marshal(&spec3.OpenAPI{Components: &spec3.Components{Schemas: all}})
}

func (d schemaDocument) builtin() (map[string]*spec.Schema, error) {
	var names []string
	for _, scheme := range builtinSchemes() {
		for kind := range scheme.KnownTypes(d.version) {
			example, err := scheme.New(d.version.WithKind(kind))
			if err != nil {
				return nil, err
			}

			name := util.GetCanonicalTypeName(example)
			if _, isDefined := d.config.Definitions[name]; isDefined {
				names = append(names, name)
			}
		}
	}

	if len(names) == 0 {
		return map[string]*spec.Schema{}, nil
	}
	return builder3.BuildOpenAPIDefinitionsForResources(d.config, names...)
}
