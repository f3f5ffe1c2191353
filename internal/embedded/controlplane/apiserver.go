// Package controlplane assembles the real etcd, kube-apiserver, controllers and scheduler inside one child
// process. It knows nothing of charts or legs, and it is the only package that imports k8s.io/kubernetes.
package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	extensions "k8s.io/apiextensions-apiserver/pkg/apiserver"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	apiopenapi "k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/filters"
	serverstorage "k8s.io/apiserver/pkg/server/storage"
	"k8s.io/apiserver/pkg/util/openapi"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	aggregatorscheme "k8s.io/kube-aggregator/pkg/apiserver/scheme"
	"k8s.io/kubernetes/cmd/kube-apiserver/app"
	"k8s.io/kubernetes/cmd/kube-apiserver/app/options"
	"k8s.io/kubernetes/pkg/api/legacyscheme"
	"k8s.io/kubernetes/pkg/controlplane"
	planeserver "k8s.io/kubernetes/pkg/controlplane/apiserver"
	generatedopenapi "k8s.io/kubernetes/pkg/generated/openapi"
	"k8s.io/kubernetes/pkg/kubeapiserver"

	"github.com/rehearse/rehearse/internal/sys/child"
)

// apiServer is a kube-apiserver that is configured but not yet running.
type apiServer struct {
	store     *store
	options   options.CompletedOptions
	generic   *genericserver.Config
	storage   *serverstorage.DefaultStorageFactory
	transport *inProcess
	client    kubernetes.Interface
	// informers are shared by admission, the controllers and the simulator.
	informers informers.SharedInformerFactory
	// slim replaces the OpenAPI endpoints, which cost more to build than the rest of the server. It is nil on a
	// live cluster, because people's tools need the whole documents.
	slim *slimOpenAPI
}

func newAPIServer(ctx context.Context, self *child.Self, kubeVersion string, flags ...string) (*apiServer, error) {
	version, err := utilversion.ParseSemantic(kubeVersion)
	if err != nil {
		return nil, err
	}

	s := &apiServer{transport: &inProcess{serving: make(chan struct{})}}
	s.options, err = serverOptions(ctx, self, version, flags)
	if err != nil {
		return nil, err
	}

	s.store, err = startEtcd()
	if err != nil {
		return nil, err
	}

	if err := s.configure(ctx); err != nil {
		return nil, err
	}

	s.generic.EffectiveVersion = reportedVersion{s.generic.EffectiveVersion, version}
	return s, nil
}

// configure applies the options as kube-apiserver does, but with an in-process loopback client
// and one shared connection to etcd.
func (s *apiServer) configure(ctx context.Context) error {
	o := s.options
	c := genericserver.NewConfig(legacyscheme.Codecs)
	s.generic = c

	c.LoopbackClientConfig = loopbackConfig(s.transport)
	s.client = kubernetes.NewForConfigOrDie(c.LoopbackClientConfig)
	s.informers = newInformers(s.client)

	c.MergedResourceConfig = controlplane.DefaultAPIResourceConfigSource()
	err := errors.Join(
		o.GenericServerRunOptions.ApplyTo(c),
		o.SecureServing.SecureServingOptions.ApplyTo(&c.SecureServing),
		o.Features.ApplyTo(c, s.client, s.informers),
		o.APIEnablement.ApplyTo(c, c.MergedResourceConfig, legacyscheme.Scheme),
	)
	if err != nil {
		return err
	}

	configureOpenAPI(c)
	c.AggregatedDiscoveryGroupManager = aggregated.NewResourceManager("apis")

	streams := filters.BasicLongRunningRequestCheck(
		sets.NewString("watch", "proxy"),
		sets.NewString("attach", "exec", "proxy", "log", "portforward"),
	)
	c.LongRunningFunc = func(r *http.Request, info *request.RequestInfo) bool { return isCall(r) || streams(r, info) }

	layout := kubeapiserver.NewStorageFactoryConfigEffectiveVersion(c.EffectiveVersion)
	layout.APIResourceConfig = c.MergedResourceConfig
	layout.DefaultResourceEncoding.SetEffectiveVersion(c.EffectiveVersion)
	s.storage, err = layout.Complete(o.Etcd).New()
	if err != nil {
		return err
	}

	storageErr := o.Etcd.ApplyWithStorageFactoryTo(s.storage, c)
	authenticationErr := o.Authentication.ApplyTo(
		ctx, &c.Authentication, c.SecureServing, nil, c.OpenAPIConfig, c.OpenAPIV3Config,
		s.client, s.informers, c.APIServerID,
	)
	if err := errors.Join(storageErr, authenticationErr); err != nil {
		return err
	}

	c.RESTOptionsGetter = s.store.direct(c.RESTOptionsGetter)
	c.DisabledPostStartHooks.Insert(seededHooks...)
	c.Authorization.Authorizer, c.RuleResolver, _, err = planeserver.BuildAuthorizer(
		ctx, o.CompletedOptions, nil, c.APIServerID, s.informers,
	)
	return err
}

func loopbackConfig(transport *inProcess) *rest.Config {
	return &rest.Config{
		Host:               "http://in-process",
		Transport:          transport,
		BearerToken:        rand.Text(),
		QPS:                -1,
		DisableCompression: true,
		ContentConfig:      rest.ContentConfig{ContentType: runtime.ContentTypeProtobuf},
		WarningHandler:     rest.NoWarnings{},
	}
}

func configureOpenAPI(c *genericserver.Config) {
	definitions := openapi.GetOpenAPIDefinitionsWithoutDisabledFeatures(generatedopenapi.GetOpenAPIDefinitions)
	namer := apiopenapi.NewDefinitionNamer(legacyscheme.Scheme, extensions.Scheme, aggregatorscheme.Scheme)
	c.OpenAPIConfig = genericserver.DefaultOpenAPIConfig(definitions, namer)
	c.OpenAPIV3Config = genericserver.DefaultOpenAPIV3Config(definitions, namer)
	c.OpenAPIConfig.Info.Title = "Kubernetes"
	c.OpenAPIV3Config.Info.Title = "Kubernetes"
}

// start runs the server. Every request passes through filter once it is authenticated and authorized.
// The process exits if the server ever stops.
func (s *apiServer) start(
	ctx context.Context,
	backends *backends,
	filter func(http.Handler) http.Handler,
	more ...admission.Decorator,
) error {
	// These decorators replace the one stock decorator, which keeps metrics that nobody would read.
	decorators := admission.Decorators{admission.DecoratorFunc(backends.decorate)}
	s.options.Admission.GenericAdmission.Decorators = append(decorators, more...)
	s.generic.AggregatedDiscoveryGroupManager = freshDiscovery{s.generic.AggregatedDiscoveryGroupManager, backends}

	config, err := s.chainConfig(backends, filter)
	if err != nil {
		return err
	}

	completed, err := config.Complete()
	if err != nil {
		return err
	}

	chain, err := app.CreateServerChain(completed)
	if err != nil {
		return err
	}

	var serve func(context.Context) error
	if s.slim != nil {
		// The aggregator's own PrepareRun is skipped, because it would build the whole OpenAPI documents.
		chain.GenericAPIServer.Handler.NonGoRestfulMux.Handle("/openapi/v2", s.slim)
		serve = chain.GenericAPIServer.PrepareRun().RunWithContext
	} else {
		prepared, err := chain.PrepareRun()
		if err != nil {
			return err
		}
		serve = prepared.Run
	}

	s.transport.handler = chain.GenericAPIServer.Handler
	close(s.transport.serving)

	go func() {
		err := serve(ctx)
		panic(fmt.Sprintf("the API server stopped: %v", err))
	}()
	return nil
}

// chainConfig configures the three servers that make up kube-apiserver: those for the built-in APIs, for CRDs and
// for aggregated APIs. All three share one etcd client, and none dials out.
func (s *apiServer) chainConfig(backends *backends, filter func(http.Handler) http.Handler) (*app.Config, error) {
	config := &app.Config{Options: s.options}
	kube, _, initializers, err := app.CreateKubeAPIServerConfig(s.options, s.generic, s.informers, s.storage)
	if err != nil {
		return nil, err
	}

	config.KubeAPIs = kube
	kube.ControlPlane.ProxyTransport.DialContext = neverDial
	kube.KubeletClientConfig.Lookup = neverDialKubelet

	const serverCount = 1
	config.ApiExtensions, err = planeserver.CreateAPIExtensionsConfig(
		*s.generic, s.informers, initializers, s.options.CompletedOptions, serverCount, backends, backends.wrap,
	)
	if err != nil {
		return nil, err
	}

	config.Aggregator, err = planeserver.CreateAggregatorConfig(
		*s.generic, s.options.CompletedOptions, s.informers,
		noAddress{}, kube.ControlPlane.ProxyTransport, nil, initializers,
	)
	if err != nil {
		return nil, err
	}

	crds := config.ApiExtensions
	crds.GenericConfig.RESTOptionsGetter = s.store.direct(crds.GenericConfig.RESTOptionsGetter)
	crds.ExtraConfig.CRDRESTOptionsGetter = s.store.direct(crds.ExtraConfig.CRDRESTOptionsGetter)

	aggregator := config.Aggregator
	aggregator.GenericConfig.RESTOptionsGetter = s.store.direct(aggregator.GenericConfig.RESTOptionsGetter)
	aggregator.ExtraConfig.DisableRemoteAvailableConditionController = true
	aggregator.GenericConfig.BuildHandlerChainFunc = func(api http.Handler, c *genericserver.Config) http.Handler {
		return genericserver.DefaultBuildHandlerChain(filter(backends.serveDiscovery(api)), c)
	}

	return config, nil
}

func (s *apiServer) awaitReady(ctx context.Context) error {
	return Until(ctx, func() bool {
		return s.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error() == nil
	})
}

// Until polls until done is true. It is for conditions that cannot be watched, such as the start of a component.
func Until(ctx context.Context, done func() bool) error {
	condition := func(context.Context) (bool, error) { return done(), nil }
	return wait.PollUntilContextCancel(ctx, 5*time.Millisecond, true, condition)
}

func isCall(r *http.Request) bool { return strings.HasPrefix(r.URL.Path, child.CallPrefix) }

// withCalls hands the parent's calls to mux, and all else to the API server.
func withCalls(mux *http.ServeMux, api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCall(r) {
			mux.ServeHTTP(w, r)
			return
		}
		api.ServeHTTP(w, r)
	})
}
