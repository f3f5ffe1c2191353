package leg

import (
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rehearse/rehearse/internal/sys/child"
)

// helmAccess gives Helm a cluster without a kubeconfig file or a discovery cache on disk.
type helmAccess struct {
	config    *rest.Config
	loader    clientcmd.ClientConfig
	discovery discovery.CachedDiscoveryInterface
	mapper    meta.RESTMapper
}

func newHelmAccess(c child.Access, namespace string) *helmAccess {
	config := c.RESTConfig()
	config.UserAgent = "Helm"
	cached := memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(config))
	return &helmAccess{config: config, discovery: cached, mapper: restmapper.NewDeferredDiscoveryRESTMapper(cached),
		loader: clientcmd.NewDefaultClientConfig(c.Kubeconfig(namespace), &clientcmd.ConfigOverrides{})}
}

func (a *helmAccess) ToRESTConfig() (*rest.Config, error)           { return rest.CopyConfig(a.config), nil }
func (a *helmAccess) ToRESTMapper() (meta.RESTMapper, error)        { return a.mapper, nil }
func (a *helmAccess) ToRawKubeConfigLoader() clientcmd.ClientConfig { return a.loader }
func (a *helmAccess) ToDiscoveryClient() (discovery.CachedDiscoveryInterface, error) {
	return a.discovery, nil
}
