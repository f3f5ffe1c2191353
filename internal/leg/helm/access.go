package helm

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/sys/child"
)

// restClientGetter gives Helm a cluster without a kubeconfig file or a discovery cache on disk.
type restClientGetter struct {
	config    *rest.Config
	loader    clientcmd.ClientConfig
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func newRESTClientGetter(c child.Access, namespace string) *restClientGetter {
	config := c.RESTConfig()
	config.UserAgent = "Helm"
	cached := memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(config))
	return &restClientGetter{
		config:    config,
		discovery: cached,
		mapper:    restmapper.NewDeferredDiscoveryRESTMapper(cached),
		loader:    clientcmd.NewDefaultClientConfig(c.Kubeconfig(namespace), &clientcmd.ConfigOverrides{}),
	}
}

func (a *restClientGetter) ToRESTConfig() (*rest.Config, error) {
	return rest.CopyConfig(a.config), nil
}
func (a *restClientGetter) ToRESTMapper() (meta.RESTMapper, error)        { return a.mapper, nil }
func (a *restClientGetter) ToRawKubeConfigLoader() clientcmd.ClientConfig { return a.loader }
func (a *restClientGetter) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}
