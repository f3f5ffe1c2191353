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
	// writing is held for reading by each write, so that the proxy shuts only once all are in the inventory.
	writing sync.RWMutex
	isShut  bool
	// deleted holds the UIDs that an installer has deleted.
	deleted sync.Map
}

func openProxy(l *Session) (*proxy, child.Access, error) {
	config := rest.CopyConfig(l.cluster.Config)
	config.QPS = -1
	g := &proxy{session: l, token: rand.Text(), metadata: metadata.NewForConfigOrDie(config)}
	target, _, noServer := rest.DefaultServerUrlFor(config)
	usual, noTransport := rest.TransportFor(config)
	config.NextProtos = []string{"http/1.1"}
	upgrading, _ := rest.TransportFor(config) // it fails as the first does
	cert, key, noCert := selfsign.New("rehearse")
	pair, noPair := tls.X509KeyPair(cert, key)
	if err := errors.Join(noServer, noTransport, noCert, noPair); err != nil {
		return nil, child.Access{}, err
	}

	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, child.Access{}, err
	}

	silent := log.New(io.Discard, "", 0)
	g.forward = httputil.ReverseProxy{
		FlushInterval: -1,
		ErrorLog:      silent,
		ErrorHandler:  g.unreachable,
		Transport:     transports{usual, upgrading},
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(target)
			r.Out.Header.Del("Authorization")
		},
	}

	g.server = &http.Server{Handler: g, ErrorLog: silent, TLSConfig: &tls.Config{Certificates: []tls.Certificate{pair}}}
	go func() { _ = g.server.ServeTLS(listener, "", "") }() // it ends when the proxy is shut
	return g, child.Access{URL: "https://" + listener.Addr().String(), CA: cert, Token: g.token}, nil
}

// transports sends what `kubectl exec` and its kin ask over HTTP/1.1, which alone can change protocols.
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

	switch {
	case !refusal.IsOutageAnswer(response.StatusCode, string(body)):
	case response.StatusCode == http.StatusUnauthorized:
		return nil, errors.New("it no longer takes the credentials")
	default:
		body = markOutage(response)
	}

	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// markOutage returns a body by which the answer is known once an installer has made text of it. The code and
// Retry-After stay, so that the installer tries again as it would without the proxy.
func markOutage(response *http.Response) []byte {
	status := apierrors.NewGenericServerResponse(response.StatusCode, "", schema.GroupResource{}, "", "", 0, false).
		Status()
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

func (g *proxy) shut() {
	g.writing.Lock()
	defer g.writing.Unlock()
	g.isShut = true
	_ = g.server.Close() // it only ends connections
}

func (g *proxy) hasDeleted(o *object.Object) bool {
	_, has := g.deleted.Load(o.GetUID())
	return has
}

var (
	requests = request.RequestInfoFactory{
		APIPrefixes:          sets.NewString("api", "apis"),
		GrouplessAPIPrefixes: sets.NewString("api"),
	}
	// These groups and subresources answer a question or open a connection, and store nothing.
	askingGroups, askingSubresources = sets.New(
		"authentication.k8s.io",
		"authorization.k8s.io",
	), sets.New(
		"attach",
		"exec",
		"portforward",
		"proxy",
		"token",
	)
)

func (g *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	info, err := requests.NewRequestInfo(r)
	switch {
	case !child.HasBearerToken(r, g.token):
		answer(w, apierrors.NewUnauthorized("a token is needed"))
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		g.forward.ServeHTTP(w, r)
	case err != nil || !info.IsResourceRequest:
		answer(w, apierrors.NewMethodNotSupported(schema.GroupResource{}, r.Method))
	case askingGroups.Has(info.APIGroup) || askingSubresources.Has(info.Subresource) || (r.URL.Query().Get("dryRun") == metav1.DryRunAll && r.Method != http.MethodDelete):
		g.forward.ServeHTTP(w, r)
	default:
		g.writing.RLock()
		defer g.writing.RUnlock()
		if g.isShut {
			answer(w, apierrors.NewServiceUnavailable("the leg has ended"))
			return
		}

		// What the cluster has got must reach the inventory, even if the installer hangs up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), g.session.cluster.Config.Timeout)
		defer cancel()
		err := g.write(w, r.WithContext(ctx), info)
		if refusal, is := errors.AsType[*apierrors.StatusError](err); is {
			answer(w, refusal)
		} else if err != nil {
			g.lose(w, err)
		}
	}
}

func (g *proxy) unreachable(w http.ResponseWriter, r *http.Request, err error) {
	if !errors.Is(r.Context().Err(), context.Canceled) {
		g.lose(w, err)
	}
}

// lose ends the leg, as its installer would take the answer for a refusal.
func (g *proxy) lose(w http.ResponseWriter, err error) {
	g.session.fail(
		fmt.Errorf(
			"the context %s is lost: %w. Check the cluster and your login; the next run removes what this one has left",
			g.session.cluster.Name,
			err,
		),
	)
	answer(w, apierrors.NewServiceUnavailable(err.Error()))
}

func answer(w http.ResponseWriter, refusal *apierrors.StatusError) {
	status := refusal.Status()
	status.APIVersion = "v1"
	status.Kind = "Status"
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // the installer may have left
}
