package controlplane

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apiserver/pkg/admission"
	webhookinit "k8s.io/apiserver/pkg/admission/plugin/webhook/initializer"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/server/egressselector"
	"k8s.io/apiserver/pkg/util/webhook"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/embedded/simulate"
)

// backends takes the place of every server that the API server would call: admission and conversion
// webhooks, aggregated APIs, pods and kubelets. None is ever dialled.
type backends struct {
	// simulator is nil where nothing is simulated, and then no Service has an endpoint.
	simulator *simulate.Simulator
	// anyCA is used instead of a webhook's caBundle. That may hold a placeholder which a container would replace,
	// and which must not fail the call.
	anyCA []byte
	// called, if it is set, hears of each call of a webhook.
	called func()
}

var errNoContainer = errors.New("no container runs on rehearse's embedded cluster")

func neverDial(context.Context, string, string) (net.Conn, error) { return nil, errNoContainer }

func neverDialKubelet(egressselector.NetworkContext) (utilnet.DialFunc, error) { return neverDial, nil }

// noAddress is the aggregator's service resolver. It resolves nothing, so the aggregator has nothing to dial.
type noAddress struct{}

func (noAddress) ResolveEndpoint(string, string, int32) (*url.URL, error) { return nil, errNoContainer }

// decorate points the webhook admission plugins at the simulated backends.
func (b *backends) decorate(plugin admission.Interface, _ string) admission.Interface {
	if wants, ok := plugin.(webhookinit.WantsAuthenticationInfoResolverWrapper); ok {
		wants.SetAuthenticationInfoResolverWrapper(b.wrap)
	}
	if wants, ok := plugin.(webhookinit.WantsServiceResolver); ok {
		wants.SetServiceResolver(b)
	}
	return plugin
}

func (b *backends) wrap(webhook.AuthenticationInfoResolver) webhook.AuthenticationInfoResolver {
	return b
}

// ResolveEndpoint leaves the address as it is; the transport decides whether anything answers.
func (b *backends) ResolveEndpoint(namespace, name string, port int32) (*url.URL, error) {
	return webhook.NewDefaultServiceResolver().ResolveEndpoint(namespace, name, port)
}

// ClientConfigFor is called for a webhook that has a URL. A webhook outside the cluster is assumed to admit.
func (b *backends) ClientConfigFor(string) (*rest.Config, error) {
	return b.config(func() error { return nil }), nil
}

func (b *backends) ClientConfigForService(name, namespace string, port int) (*rest.Config, error) {
	return b.config(func() error {
		if b.simulator == nil {
			return errNoContainer
		}
		return b.simulator.Reach(namespace, name, int32(port))
	}), nil
}

func (b *backends) config(reach func() error) *rest.Config {
	standIn := simulate.Webhook{Reach: func() error {
		if b.called != nil {
			b.called()
		}
		return reach()
	}}

	return &rest.Config{
		TLSClientConfig: rest.TLSClientConfig{CAData: b.anyCA},
		Dial:            neverDial,
		WrapTransport:   func(http.RoundTripper) http.RoundTripper { return standIn },
	}
}

func (b *backends) serves(group, version string) bool {
	return b.simulator != nil && b.simulator.ServesAPI(group, version)
}

// serveDiscovery answers the discovery request of an available aggregated API with an empty list of resources.
func (b *backends) serveDiscovery(api http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		groupVersion, isAPI := strings.CutPrefix(r.URL.Path, "/apis/")
		group, version, _ := strings.Cut(groupVersion, "/")
		isDiscovery := isAPI && !strings.Contains(version, "/")
		if !isDiscovery || !b.serves(group, version) {
			api.ServeHTTP(w, r)
			return
		}

		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(metav1.APIResourceList{
			TypeMeta:     metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"},
			GroupVersion: groupVersion,
			APIResources: []metav1.APIResource{},
		})
	})
}

// freshDiscovery keeps an available aggregated API from being listed as stale because nothing answered.
type freshDiscovery struct {
	aggregated.ResourceManager
	backends *backends
}

func (f freshDiscovery) WithSource(source aggregated.Source) aggregated.ResourceManager {
	return freshDiscovery{f.ResourceManager.WithSource(source), f.backends}
}

func (f freshDiscovery) AddGroupVersion(group string, version discoveryv2.APIVersionDiscovery) {
	if f.backends.serves(group, version.Version) {
		version.Freshness = discoveryv2.DiscoveryFreshnessCurrent
	}
	f.ResourceManager.AddGroupVersion(group, version)
}
