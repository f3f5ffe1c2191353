package controlplane

import (
	"context"
	"net/http"

	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/child"
)

// StartHub runs an API server with no controllers and no nodes, as a home for Argo CD's own objects.
// It serves calls beside the API, and returns the configuration of an in-process client.
func StartHub(ctx context.Context, self *child.Self, calls *http.ServeMux) (*rest.Config, error) {
	server, err := newAPIServer(ctx, self, buildinfo.Kubernetes())
	if err != nil {
		return nil, err
	}

	server.useSlimOpenAPI(ctx)
	filter := func(api http.Handler) http.Handler { return withCalls(calls, api) }
	if err := server.start(ctx, &backends{}, filter); err != nil {
		return nil, err
	}

	return rest.CopyConfig(server.generic.LoopbackClientConfig), server.awaitReady(ctx)
}
