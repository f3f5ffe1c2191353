package controlplane

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	extensionsclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset"
	extensionsinformers "k8s.io/apiextensions-apiserver/pkg/client/informers/externalversions"
	extensionslisters "k8s.io/apiextensions-apiserver/pkg/client/listers/apiextensions/v1"
	crdbuilder "k8s.io/apiextensions-apiserver/pkg/controller/openapi/builder"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	registrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-openapi/pkg/builder"
	"k8s.io/kube-openapi/pkg/common"
	"k8s.io/kube-openapi/pkg/handler"
	"k8s.io/kube-openapi/pkg/schemamutation"
	"k8s.io/kube-openapi/pkg/util"
	"k8s.io/kube-openapi/pkg/validation/spec"
)

// slimOpenAPI serves /openapi/v2 with the definitions of the expected kinds alone, without paths or prose.
// Argo CD fetches and parses that document again at every event of every CRD, and reads from it only the
// types of the objects that it diffs. The definitions come from the API server's own builders.
type slimOpenAPI struct {
	config *common.Config
	served func(schema.GroupVersion) bool
	crds   func() extensionslisters.CustomResourceDefinitionLister

	mu      sync.Mutex
	kinds   []schema.GroupKind
	builtin spec.Definitions
	// custom holds each CRD's definitions by an ID, which is the CRD's UID and generation.
	custom map[string]spec.Definitions
	// document is the last answer, and builtFrom holds the sorted IDs of the CRDs in it.
	document  []byte
	builtFrom []string
}

// useSlimOpenAPI replaces the OpenAPI endpoints with a slimOpenAPI. It must be called before start.
func (s *apiServer) useSlimOpenAPI(ctx context.Context) {
	s.generic.SkipOpenAPIInstallation = true

	// Only Argo CD asks for the document, so the CRDs are not watched until its first request.
	crds := sync.OnceValue(func() extensionslisters.CustomResourceDefinitionLister {
		client := extensionsclient.NewForConfigOrDie(s.generic.LoopbackClientConfig)
		factory := extensionsinformers.NewSharedInformerFactory(client, 0)
		lister := factory.Apiextensions().V1().CustomResourceDefinitions().Lister()
		factory.Start(ctx.Done())
		factory.WaitForCacheSyncWithContext(ctx)
		return lister
	})

	served := func(version schema.GroupVersion) bool {
		return s.generic.MergedResourceConfig.ResourceEnabled(version.WithResource("any")) ||
			version == apiextensionsv1.SchemeGroupVersion || version == registrationv1.SchemeGroupVersion
	}

	s.slim = &slimOpenAPI{
		config: s.generic.OpenAPIConfig,
		served: served,
		crds:   crds,
		custom: map[string]spec.Definitions{},
	}
}

func (s *slimOpenAPI) expect(kinds []schema.GroupKind) {
	s.mu.Lock()
	defer s.mu.Unlock()

	s.kinds = kinds
	s.builtin = nil
	s.document = nil
}

func (s *slimOpenAPI) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	document, err := s.current()
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}

	w.Header().Set("Content-Type", "application/com.github.proto-openapi.spec.v2.v1.0+protobuf")
	_, _ = w.Write(document) // a truncated answer fails in the client
}

// current returns the document, and builds it again only if the expected kinds or their CRDs have changed.
func (s *slimOpenAPI) current() (_ []byte, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	if s.builtin == nil {
		s.builtin, err = s.builtinDefinitions()
		if err != nil {
			return nil, err
		}
	}

	all := spec.Definitions{}
	ids := []string{}
	crds, _ := s.crds().List(labels.Everything())
	for _, crd := range crds {
		if !slices.Contains(s.kinds, schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}) {
			continue
		}

		id := fmt.Sprint(crd.UID, crd.Generation)
		if s.custom[id] == nil {
			s.custom[id], err = customDefinitions(crd)
			if err != nil {
				return nil, err
			}
		}

		ids = append(ids, id)
		maps.Copy(all, s.custom[id])
	}

	slices.Sort(ids)
	if s.document != nil && slices.Equal(ids, s.builtFrom) {
		return s.document, nil
	}

	maps.Copy(all, s.builtin)
	props := spec.SwaggerProps{Swagger: "2.0", Info: s.config.Info, Paths: &spec.Paths{}, Definitions: all}
	text, err := json.Marshal(&spec.Swagger{SwaggerProps: props})
	if err != nil {
		return nil, err
	}

	s.builtFrom = ids
	s.document, err = handler.ToProtoBinary(text)
	return s.document, err
}

func (s *slimOpenAPI) builtinDefinitions() (spec.Definitions, error) {
	var names []string
	for _, scheme := range builtinSchemes() {
		for kind := range scheme.AllKnownTypes() {
			if !slices.Contains(s.kinds, kind.GroupKind()) || !s.served(kind.GroupVersion()) {
				continue
			}

			example, err := scheme.New(kind)
			if err != nil {
				return nil, err
			}
			names = append(names, util.GetCanonicalTypeName(example))
		}
	}

	if len(names) == 0 {
		return spec.Definitions{}, nil
	}

	document, err := builder.BuildOpenAPIDefinitionsForResources(s.config, names...)
	if err != nil {
		return nil, err
	}
	return bareDefinitions(document), nil
}

func customDefinitions(crd *apiextensionsv1.CustomResourceDefinition) (spec.Definitions, error) {
	all := spec.Definitions{}
	for _, version := range crd.Spec.Versions {
		if !version.Served {
			continue
		}

		options := crdbuilder.Options{V2: true, IncludeSelectableFields: true}
		document, err := crdbuilder.BuildOpenAPIV2(crd, version.Name, options)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, bareDefinitions(document))
	}
	return all, nil
}

// bareDefinitions returns a document's definitions without descriptions and defaults. The API server does not
// publish defaults in v2 either.
func bareDefinitions(document *spec.Swagger) spec.Definitions {
	walker := schemamutation.Walker{
		RefCallback: schemamutation.RefCallbackNoop,
		SchemaCallback: func(s *spec.Schema) *spec.Schema {
			stripped := *s
			stripped.Description = ""
			stripped.Default = nil
			return &stripped
		},
	}

	onlyDefinitions := &spec.Swagger{SwaggerProps: spec.SwaggerProps{Definitions: document.Definitions}}
	return walker.WalkRoot(onlyDefinitions).Definitions
}
