package controlplane

import (
	"context"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/transport"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/controller-manager/pkg/clientbuilder"
	"k8s.io/controller-manager/pkg/informerfactory"
	"k8s.io/klog/v2"
	manager "k8s.io/kubernetes/cmd/kube-controller-manager/app"
	manageroptions "k8s.io/kubernetes/cmd/kube-controller-manager/app/options"
	"k8s.io/kubernetes/cmd/kube-controller-manager/names"
	"k8s.io/kubernetes/pkg/controller/garbagecollector"
	"k8s.io/kubernetes/pkg/controller/job"
	tokencontroller "k8s.io/kubernetes/pkg/controller/serviceaccount"
	"k8s.io/kubernetes/pkg/serviceaccount"
)

// The controllers for nodes, certificates and endpoints are left out: nothing here would give them input or read
// their output.
var (
	alwaysOn = []string{
		names.ServiceAccountController, names.RootCACertificatePublisherController, names.NamespaceController,
		names.DeploymentController, names.ReplicaSetController, names.StatefulSetController, names.DaemonSetController,
		names.JobController, names.ReplicationControllerController, names.DisruptionController,
		names.PersistentVolumeBinderController, names.PersistentVolumeClaimProtectionController,
		names.PersistentVolumeProtectionController, names.EphemeralVolumeController, names.ResourceClaimController,
		names.ClusterRoleAggregationController,
	}
	// clockDriven controllers would make a verdict depend on when it is taken.
	clockDriven = []string{names.CronJobController, names.TTLAfterFinishedController}
)

// newInformers returns informers that resync workloads every second, which caps their controllers' back-off after
// a pod is refused.
func newInformers(client kubernetes.Interface) informers.SharedInformerFactory {
	resync := informers.WithCustomResyncConfig(map[metav1.Object]time.Duration{
		&appsv1.ReplicaSet{}:            time.Second,
		&appsv1.StatefulSet{}:           time.Second,
		&appsv1.DaemonSet{}:             time.Second,
		&batchv1.Job{}:                  time.Second,
		&corev1.ReplicationController{}: time.Second,
	})
	return informers.NewSharedInformerFactoryWithOptions(client, 0, resync, informers.WithTransform(dropManagedFields))
}

func dropManagedFields(o any) (any, error) {
	if meta, ok := o.(metav1.Object); ok {
		meta.SetManagedFields(nil)
	}
	return o, nil
}

// controllers are kube-controller-manager's controllers, built by its own constructors.
type controllers struct {
	context  manager.ControllerContext
	config   *rest.Config
	metadata metadatainformer.SharedInformerFactory
	runs     []func(context.Context)

	garbageCollectorOnce, quotaOnce, autoscalerOnce sync.Once
}

func newControllers(ctx context.Context, server *apiServer, ca []byte, live bool) (*controllers, error) {
	job.SyncJobBatchPeriod = 0
	defaults, err := manageroptions.NewDefaultComponentConfig()
	if err != nil {
		return nil, err
	}

	defaults.SAController.RootCAFile = certFile
	// The volume binder recovers from a lost race only at its next resync. That must come before the run stops
	// waiting on a quiet cluster.
	defaults.PersistentVolumeBinderController.PVClaimBinderSyncPeriod.Duration = 5 * time.Second

	// The user agent names the field manager, which shows in conflicts.
	config := rest.CopyConfig(server.generic.LoopbackClientConfig)
	config.UserAgent = "kube-controller-manager"
	c := &controllers{
		config:   config,
		metadata: metadatainformer.NewSharedInformerFactory(metadata.NewForConfigOrDie(config), 0),
	}

	builder := clientbuilder.SimpleControllerClientBuilder{ClientConfig: config}
	discovery := memory.NewMemCacheClient(server.client.Discovery())
	c.context = manager.ControllerContext{
		ClientBuilder:                   sameClient{builder, config, kubernetes.NewForConfigOrDie(config)},
		InformerFactory:                 server.informers,
		ObjectOrMetadataInformerFactory: informerfactory.NewInformerFactory(server.informers, c.metadata),
		ComponentConfig:                 defaults,
		RESTMapper:                      restmapper.NewDeferredDiscoveryRESTMapper(discovery),
		InformersStarted:                make(chan struct{}),
		ResyncPeriod:                    func() time.Duration { return 0 },
	}

	close(c.context.InformersStarted)

	wanted := alwaysOn
	if live {
		wanted = append(wanted, clockDriven...)
	}

	descriptors := manager.NewControllerDescriptors()
	for _, name := range wanted {
		controller, err := descriptors[name].BuildController(ctx, c.context)
		if err != nil {
			return nil, fmt.Errorf("building %s: %w", name, err)
		}
		if controller != nil {
			c.runs = append(c.runs, controller.Run)
		}
	}

	return c, c.addTokenController(ctx, ca)
}

func (c *controllers) addTokenController(ctx context.Context, ca []byte) error {
	key, err := keyutil.PrivateKeyFromFile(keyFile)
	if err != nil {
		return err
	}

	generator, err := serviceaccount.JWTTokenGenerator(serviceaccount.LegacyIssuer, key)
	if err != nil {
		return err
	}

	core := c.context.InformerFactory.Core().V1()
	client := c.context.ClientBuilder.ClientOrDie("")
	options := tokencontroller.TokensControllerOptions{TokenGenerator: generator, RootCA: ca}
	tokens, err := tokencontroller.NewTokensController(
		klog.FromContext(ctx), core.ServiceAccounts(), core.Secrets(), client, options,
	)

	c.runs = append(c.runs, func(ctx context.Context) { tokens.Run(ctx, 2) })
	return err
}

func (c *controllers) run(ctx context.Context) {
	for _, run := range c.runs {
		go run(ctx)
	}
}

// startOnDemand starts a controller at the first write that gives it work. The garbage collector and the quota
// controller each watch every resource, and most deliveries need neither.
func (c *controllers) startOnDemand(
	ctx context.Context,
	verb string,
	resource schema.GroupResource,
	metrics simulatedMetrics,
	tracker *activityTracker,
) {
	switch {
	case resource.Resource == "resourcequotas":
		c.quotaOnce.Do(func() { c.startLate(ctx, names.ResourceQuotaController, c.context) })
	case resource.Resource == "horizontalpodautoscalers":
		c.autoscalerOnce.Do(func() { c.startAutoscaler(ctx, metrics, tracker) })
	case verb == "delete" && resource.Resource != "pods" && resource.Resource != "events":
		c.garbageCollectorOnce.Do(func() { c.startGarbageCollector(ctx) })
	}
}

func (c *controllers) startGarbageCollector(ctx context.Context) {
	controllerContext := c.context
	controllerContext.GraphBuilder = garbagecollector.NewDependencyGraphBuilder(
		ctx,
		metadata.NewForConfigOrDie(c.config),
		controllerContext.RESTMapper,
		garbagecollector.DefaultIgnoredResources(),
		controllerContext.ObjectOrMetadataInformerFactory,
		controllerContext.InformersStarted,
	)
	controllerContext.ComponentConfig.GarbageCollectorController.EnableGarbageCollector = true

	c.startLate(ctx, names.GarbageCollectorController, controllerContext)
}

// startLate adds a controller, and the informers that it asks for, to a cluster that already runs.
func (c *controllers) startLate(ctx context.Context, name string, controllerContext manager.ControllerContext) {
	controller, err := manager.NewControllerDescriptors()[name].BuildController(ctx, controllerContext)
	if err != nil {
		klog.Fatalf("building %s: %v", name, err)
	}

	controllerContext.ObjectOrMetadataInformerFactory.Start(ctx.Done())
	go controller.Run(ctx)
}

func (c *controllers) scaleClient(wrap transport.WrapperFunc) scale.ScalesGetter {
	config := rest.CopyConfig(c.config)
	config.Wrap(wrap)

	discovery := c.context.ClientBuilder.ClientOrDie("").Discovery()
	kinds := scale.NewDiscoveryScaleKindResolver(discovery)
	scales, err := scale.NewForConfig(config, c.context.RESTMapper, dynamic.LegacyAPIPathResolverFunc, kinds)
	if err != nil {
		klog.Fatalf("building the scale client: %v", err)
	}
	return scales
}

// sameClient gives every controller the same client.
type sameClient struct {
	clientbuilder.ControllerClientBuilder
	config *rest.Config
	client kubernetes.Interface
}

func (s sameClient) Config(string) (*rest.Config, error)         { return rest.CopyConfig(s.config), nil }
func (s sameClient) Client(string) (kubernetes.Interface, error) { return s.client, nil }
func (s sameClient) ClientOrDie(string) kubernetes.Interface     { return s.client }
