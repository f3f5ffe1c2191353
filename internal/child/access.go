package child

import (
	"context"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// RESTConfig reaches the child's API server, with no rate limit.
func (p *Process) RESTConfig(token string) *rest.Config {
	return &rest.Config{
		Host: p.URL, BearerToken: token, TLSClientConfig: rest.TLSClientConfig{CAData: p.Credentials.Cert},
		QPS: -1, DisableCompression: true, WarningHandler: rest.NoWarnings{}, UserAgent: "rehearse",
	}
}

// Kubeconfig is the same access as a kubeconfig.
func (p *Process) Kubeconfig(token, namespace string) clientcmdapi.Config {
	return Kubeconfig(p.URL, p.Credentials.Cert, token, namespace)
}

// Kubeconfig has one context, called rehearse.
func Kubeconfig(server string, ca []byte, token, namespace string) clientcmdapi.Config {
	const name = "rehearse"
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}
}

// Guard returns a context that ends, with the child's death as its cause, if the child exits.
func (p *Process) Guard(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		select {
		case <-p.exited:
			cancel(p.Death())
		case <-ctx.Done():
		}
	}()
	return ctx, func() { cancel(nil) }
}
