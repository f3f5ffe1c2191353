// Package flux delivers as Flux's helm-controller and kustomize-controller do. Those cannot be imported, so it calls
// the libraries that do their work, Helm among them, in their order and with their options.
package flux

import (
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
)

// identity is as whom a controller writes.
type identity struct {
	fieldManager string
	// account is the ServiceAccount that it impersonates, or empty.
	namespace, account string
}

func (id identity) give(config *rest.Config) {
	config.UserAgent = id.fieldManager
	if id.account != "" {
		config.Impersonate.UserName = "system:serviceaccount:" + id.namespace + ":" + id.account
	}

	// Helm takes its field manager from a global, which the legs of a run share.
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return renaming{next, id.fieldManager} })
}

// renaming replaces the field manager of each write.
type renaming struct {
	next         http.RoundTripper
	fieldManager string
}

func (r renaming) RoundTrip(request *http.Request) (*http.Response, error) {
	if query := request.URL.Query(); query.Has("fieldManager") {
		query.Set("fieldManager", r.fieldManager)
		request = request.Clone(request.Context())
		request.URL.RawQuery = query.Encode()
	}
	return r.next.RoundTrip(request)
}

// discardLogs keeps controller-runtime from printing a stack once it has gone 30 seconds without a logger.
var discardLogs = sync.OnceFunc(func() { log.SetLogger(logr.Discard()) })

// connect returns a client that has yet to learn which kinds there are.
func (id identity) connect(s *stage.Stage) (client.Client, error) {
	discardLogs()

	config := s.Installer().RESTConfig()
	id.give(config)
	return client.New(config, client.Options{})
}

// Conclude sets what Flux would say of a delivery: whether it has applied it, and whether it calls it ready.
func Conclude(record *delivery.Record, isReady bool) {
	state := record.Reconciler
	isApplied := record.RenderError == "" && len(record.Refusals) == 0

	switch {
	case !isApplied:
		state.Sync = delivery.OutOfSync
		state.Health = delivery.Degraded
	case isReady:
		state.Health = delivery.Healthy
	default:
		state.Health = delivery.Progressing
	}
}
