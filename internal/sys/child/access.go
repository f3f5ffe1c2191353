package child

import (
	"context"
	"crypto/subtle"
	"net/http"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Access is the way to an API server on loopback.
type Access struct {
	URL, Token string
	CA         []byte
}

// Access reaches the child's API server with one of its tokens.
func (p *Process) Access(token string) Access {
	return Access{URL: p.URL, Token: token, CA: p.Credentials.Cert}
}

// RESTConfig has no rate limit.
func (a Access) RESTConfig() *rest.Config {
	return &rest.Config{
		Host:               a.URL,
		BearerToken:        a.Token,
		TLSClientConfig:    rest.TLSClientConfig{CAData: a.CA},
		QPS:                -1,
		DisableCompression: true,
		WarningHandler:     rest.NoWarnings{},
		UserAgent:          "rehearse",
	}
}

// HasBearerToken reports whether a request carries the bearer token.
func HasBearerToken(r *http.Request, token string) bool {
	header := r.Header.Get("Authorization")
	return subtle.ConstantTimeCompare([]byte(header), []byte("Bearer "+token)) == 1
}

// Kubeconfig has one context, called rehearse.
func (a Access) Kubeconfig(namespace string) clientcmdapi.Config {
	const name = "rehearse"
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: a.URL, CertificateAuthorityData: a.CA}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: a.Token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}
}

// Guard returns a context that ends if the child exits. Its cause is then the error from ExitError.
func (p *Process) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.exited:
			cancel(p.ExitError())
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
