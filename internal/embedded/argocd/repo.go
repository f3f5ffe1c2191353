package argocd

import (
	"context"
	"fmt"
	"net"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"
	repocache "github.com/argoproj/argo-cd/v3/reposerver/cache"
	"github.com/argoproj/argo-cd/v3/reposerver/metrics"
	"github.com/argoproj/argo-cd/v3/reposerver/repository"
	cacheutil "github.com/argoproj/argo-cd/v3/util/cache"
	"github.com/argoproj/argo-cd/v3/util/git"
	argoio "github.com/argoproj/argo-cd/v3/util/io"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/render"
)

const gigabyte = 1 << 30

// repoServer is Argo CD's repo-server, reached through memory, and a record of what it rendered.
type repoServer struct {
	apiclient.RepoServerServiceClient

	mu      sync.Mutex
	renders map[string]argo.Render
	// asked holds what the controller has asked for each Application in the pass at hand.
	asked map[string][]sourceRender
	// byPlan holds every version of the Applications whose sources lie on disk.
	byPlan map[string]*localApp
	// byName holds the version that each Application's name stands for now.
	byName   map[string]*localApp
	renderer render.Renderer

	apiVersionsFor apiVersionSource
}

// apiVersionSource returns the API versions to render with, in place of a request's own.
type apiVersionSource func(context.Context, *apiclient.ManifestRequest) ([]string, error)

func startRepoServer(apiVersionsFor apiVersionSource) (*repoServer, error) {
	if err := render.ProvideTools(); err != nil {
		return nil, err
	}

	cache := repocache.NewCache(cacheutil.NewCache(cacheutil.NewInMemoryCache(never)), never, never, 0)
	server, err := reposerver.NewServer(metrics.NewMetricsServer(), cache, nil, repository.RepoServerInitConstants{
		OCIMediaTypes:                     []string{"application/vnd.oci.image.layer.v1.tar+gzip"},
		MaxCombinedDirectoryManifestsSize: *resource.NewQuantity(gigabyte, resource.BinarySI),
		OCIManifestMaxExtractedSize:       gigabyte,
		HelmManifestMaxExtractedSize:      gigabyte,
		HelmRegistryMaxIndexSize:          gigabyte,
	}, git.NoopCredsStore{}, "", true)
	if err != nil {
		return nil, err
	}

	listener := bufconn.Listen(1 << 20)
	go func() {
		err := server.CreateGRPC().Serve(listener)
		panic(fmt.Sprintf("the repo-server stopped: %v", err))
	}()

	dial := func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }
	connection, err := grpc.NewClient(
		"passthrough:///repo-server",
		grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(dial),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(apiclient.MaxGRPCMessageSize)),
	)
	if err != nil {
		return nil, err
	}

	return &repoServer{
		RepoServerServiceClient: apiclient.NewRepoServerServiceClient(connection),
		renders:                 map[string]argo.Render{},
		asked:                   map[string][]sourceRender{},
		byPlan:                  map[string]*localApp{},
		byName:                  map[string]*localApp{},
		apiVersionsFor:          apiVersionsFor,
	}, nil
}

// NewRepoServerClient implements apiclient.Clientset.
func (r *repoServer) NewRepoServerClient() (argoio.Closer, apiclient.RepoServerServiceClient, error) {
	return argoio.NopCloser, r, nil
}

// generate renders from disk if the Application has been pointed there, and else asks the repo-server.
func (r *repoServer) generate(
	ctx context.Context,
	request *apiclient.ManifestRequest,
	options ...grpc.CallOption,
) (_ *apiclient.ManifestResponse, err error) {
	request = new(*request)
	if request.ApiVersions, err = r.apiVersionsFor(ctx, request); err != nil {
		return nil, err
	}

	r.mu.Lock()
	app := r.byName[request.AppName]
	r.mu.Unlock()
	if app != nil {
		return r.generateLocal(ctx, app, request)
	}

	hidden := *request
	hidden.HelmOptions = &v1alpha1.HelmOptions{} // no values file is fetched
	hidden.ApplicationSource = request.ApplicationSource.DeepCopy()
	if err := render.HideParameters(hidden.ApplicationSource); err != nil {
		return nil, err
	}

	response, err := r.RepoServerServiceClient.GenerateManifest(ctx, &hidden, options...)
	result := argo.Render{APIVersions: request.ApiVersions, Manifests: response.GetManifests()}
	if err != nil {
		result.Error = err.Error()
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.renders[request.AppName] = result
	return response, err
}

func (r *repoServer) lastRender(app string) argo.Render {
	r.mu.Lock()
	defer r.mu.Unlock()
	if local := r.byName[app]; local != nil {
		return local.lastRender()
	}
	return r.renders[app]
}
