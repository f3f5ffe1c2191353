package existing

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
	"github.com/rehearse/rehearse/internal/sys/child"
	"github.com/rehearse/rehearse/internal/sys/selfsign"
)

// proxy stands between installers and the cluster, on loopback and with a token of its own. So the user's
// credentials never leave this process.
type proxy struct {
	session  *Session
	token    string
	server   *http.Server
	forward  httputil.ReverseProxy
	metadata metadata.Interface
	// writing is held for reading by each write, so that the proxy closes only once all are in the inventory.
	writing sync.RWMutex
	closed  bool
	// deleted holds the UIDs that an installer has deleted.
	deleted  sync.Map
	warnings read.WarningLog
}

func openProxy(session *Session) (*proxy, child.Access, error) {
	config := rest.CopyConfig(session.cluster.Config)
	config.QPS = -1
	p := &proxy{session: session, token: rand.Text(), metadata: metadata.NewForConfigOrDie(config)}

	target, _, serverErr := rest.DefaultServerUrlFor(config)
	usual, transportErr := rest.TransportFor(config)
	config.NextProtos = []string{"http/1.1"}
	upgrading, _ := rest.TransportFor(config) // it fails only if the first call does

	cert, key, certErr := selfsign.New("rehearse")
	pair, pairErr := tls.X509KeyPair(cert, key)
	if err := errors.Join(serverErr, transportErr, certErr, pairErr); err != nil {
		return nil, child.Access{}, err
	}

	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, child.Access{}, err
	}

	silent := log.New(io.Discard, "", 0)
	p.forward = httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  p.unreachable,
		Transport:     transports{usual, upgrading},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
	}

	p.server = &http.Server{Handler: p, ErrorLog: silent, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	go func() { _ = p.server.ServeTLS(listener, "", "") }() // it ends when the proxy is closed
	return p, child.Access{URL: "https://" + listener.Addr().String(), CA: cert, Token: p.token}, nil
}

// transports sends upgrade requests, such as those of `kubectl exec`, over HTTP/1.1, which alone can switch protocols.
// It also tells an outage of the cluster from a refusal.
type transports struct{ usual, upgrading http.RoundTripper }

func (t transports) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Header.Get("Upgrade") != "" {
		return t.upgrading.RoundTrip(r)
	}

	response, err := t.usual.RoundTrip(r)
	if err != nil || !refusal.IsOutageAnswer(response.StatusCode, "") {
		return response, err
	}

	body, err := io.ReadAll(io.LimitReader(response.Body, largestBody))
	if err = errors.Join(err, response.Body.Close()); err != nil {
		return nil, err
	}

	if refusal.IsOutageAnswer(response.StatusCode, string(body)) {
		if response.StatusCode == http.StatusUnauthorized {
			return nil, errors.New("it no longer takes the credentials")
		}
		body = markOutage(response)
	}

	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// markOutage returns a body by which the outage can still be recognized after an installer has turned it into text.
// The status code and Retry-After stay, so that the installer retries as it would without the proxy.
func markOutage(response *http.Response) []byte {
	generic := apierrors.NewGenericServerResponse(response.StatusCode, "", schema.GroupResource{}, "", "", 0, false)
	status := generic.Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	status.Message = fmt.Sprintf("%s: it answers %s", refusal.UnavailableWords, response.Status)
	body, _ := json.Marshal(status) // it is plain data

	response.ContentLength = int64(len(body))
	response.Header.Del("Content-Length")
	response.Header.Del("Content-Encoding")
	response.Header.Set("Content-Type", "application/json")
	return body
}

func (p *proxy) close() {
	p.writing.Lock()
	defer p.writing.Unlock()
	p.closed = true
	_ = p.server.Close() // it only ends connections
}

func (p *proxy) hasDeleted(o *object.Object) bool {
	_, has := p.deleted.Load(o.GetUID())
	return has
}

var (
	requests = request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	}
	// These groups and subresources answer a question or open a connection, and store nothing.
	readOnlyGroups       = sets.New("authentication.k8s.io", "authorization.k8s.io")
	readOnlySubresources = sets.New("attach", "exec", "portforward", "proxy", "token")
)

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, err := requests.NewRequestInfo(r)
	switch {
	case !child.HasBearerToken(r, p.token):
		writeStatus(w, apierrors.NewUnauthorized("a token is needed"))
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		p.forward.ServeHTTP(w, r)
	case err != nil || !info.IsResourceRequest:
		writeStatus(w, apierrors.NewMethodNotSupported(schema.GroupResource{}, r.Method))
	case storesNothing(r, info):
		p.forward.ServeHTTP(w, r)
	default:
		p.serveWrite(w, r, info)
	}
}

// storesNothing reports whether a request leaves the cluster unchanged although its method is that of a write.
func storesNothing(r *http.Request, info *request.RequestInfo) bool {
	isDryRun := r.URL.Query().Get("dryRun") == metav1.DryRunAll && r.Method != http.MethodDelete
	return readOnlyGroups.Has(info.APIGroup) || readOnlySubresources.Has(info.Subresource) || isDryRun
}

// serveWrite handles a request that would change the cluster.
func (p *proxy) serveWrite(w http.ResponseWriter, r *http.Request, info *request.RequestInfo) {
	p.writing.RLock()
	defer p.writing.RUnlock()

	if p.closed {
		writeStatus(w, apierrors.NewServiceUnavailable("the leg has ended"))
		return
	}

	// A write that has reached the cluster must reach the inventory, even if the installer hangs up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), p.session.cluster.Config.Timeout)
	defer cancel()

	err := p.write(w, r.WithContext(ctx), info)
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		writeStatus(w, status)
	} else if err != nil {
		p.failSession(w, err)
	}
}

func (p *proxy) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if !errors.Is(r.Context().Err(), context.Canceled) {
		p.failSession(w, err)
	}
}

// failSession ends the leg. Otherwise its installer would take the error response for a refusal of the chart.
func (p *proxy) failSession(w http.ResponseWriter, err error) {
	p.session.fail(fmt.Errorf("the context %s is lost: %w. "+
		"Check the cluster and your login; the next run removes what this one has left", p.session.cluster.Name, err))
	writeStatus(w, apierrors.NewServiceUnavailable(err.Error()))
}

func writeStatus(w http.ResponseWriter, refusal *apierrors.StatusError) {
	status := refusal.Status()
	status.APIVersion = "v1"
	status.Kind = "Status"

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the installer may have left
}
