// Package simulate does what nodes and a cloud would do for a cluster: it is the kubelet, the volume
// provisioner, the load balancer, the ingress controller and whatever answers behind a Service.
// It is strict: nothing becomes ready that would not on a real cluster. It sees only the Kubernetes API.
package simulate

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	aggregator "k8s.io/kube-aggregator/pkg/client/clientset_generated/clientset"
	aggregatorinformers "k8s.io/kube-aggregator/pkg/client/informers/externalversions"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
)

// Account names a ServiceAccount.
type Account struct{ Namespace, Name string }

// RuleSource returns what an account may do in a namespace, its cluster-wide rules first.
type RuleSource func(ctx context.Context, account Account, namespace string) []rbacv1.PolicyRule

// World is everything around one control plane.
type World struct {
	client     kubernetes.Interface
	informers  informers.SharedInformerFactory
	aggregator aggregator.Interface
	apis       aggregatorinformers.SharedInformerFactory
	rules      RuleSource

	pods, claims, services, ingresses, apiServices *loop

	// A real pod takes seconds to start, so none starts here while an installer is still writing.
	// A live cluster has no installer to wait for.
	live     bool
	starting atomic.Bool
	// surroundings is nil during set-up, when everything is served.
	surroundings atomic.Pointer[surroundings]
	addresses    atomic.Uint32

	mu      sync.Mutex
	started map[string]*startedPod
}

type surroundings struct {
	embedded.Cloud
	provisioners, ingressClasses map[string]bool
}

// NewWorld registers with the informers, which the caller starts.
func NewWorld(
	loopback *rest.Config,
	factory informers.SharedInformerFactory,
	rules RuleSource,
	live bool,
) (*World, error) {
	config := rest.CopyConfig(loopback)
	config.UserAgent = "rehearse-simulation"
	w := &World{client: kubernetes.NewForConfigOrDie(config), aggregator: aggregator.NewForConfigOrDie(config),
		informers: factory, rules: rules, live: live, started: map[string]*startedPod{}}
	w.apis = aggregatorinformers.NewSharedInformerFactory(w.aggregator, 0)
	w.starting.Store(live)

	core := factory.Core().V1()
	w.pods = newLoop(core.Pods().Informer(), w.syncPod)
	w.claims = newLoop(core.PersistentVolumeClaims().Informer(), w.provision)
	w.services = newLoop(core.Services().Informer(), w.balance)
	w.ingresses = newLoop(factory.Networking().V1().Ingresses().Informer(), w.route)
	w.apiServices = newLoop(w.apis.Apiregistration().V1().APIServices().Informer(), w.probeAPI)

	wakePods := func() {
		if w.starting.Load() {
			w.pods.wakeAll()
		}
	}

	for informer, wake := range map[cache.SharedIndexInformer]func(){
		core.Secrets().Informer():                             wakePods,
		core.PersistentVolumeClaims().Informer():              wakePods,
		core.Nodes().Informer():                               wakePods,
		core.ConfigMaps().Informer():                          wakePods,
		factory.Storage().V1().CSIDrivers().Informer():        wakePods,
		core.Pods().Informer():                                w.wakeRemoteAPIs,
		core.Services().Informer():                            w.wakeRemoteAPIs,
		factory.Storage().V1().StorageClasses().Informer():    w.claims.wakeAll,
		factory.Networking().V1().IngressClasses().Informer(): w.ingresses.wakeAll,
	} {
		if err := onChange(informer, func(any) { wake() }); err != nil {
			return nil, err
		}
	}

	for _, l := range w.loops() {
		if err := onChange(l.informer, l.wake); err != nil {
			return nil, err
		}
	}

	return w, nil
}

func (w *World) loops() []*loop {
	return []*loop{w.pods, w.claims, w.services, w.ingresses, w.apiServices}
}

// Run starts the simulation and returns.
func (w *World) Run(ctx context.Context) {
	w.apis.Start(ctx.Done())
	for _, l := range w.loops() {
		go l.run(ctx)
	}
}

// Seal ends the set-up: the classes that exist now are the ones that something serves.
func (w *World) Seal(cloud embedded.Cloud) {
	sealed := &surroundings{Cloud: cloud, provisioners: map[string]bool{}, ingressClasses: map[string]bool{}}
	storageClasses, _ := w.informers.Storage().V1().StorageClasses().Lister().List(labels.Everything())
	for _, class := range storageClasses {
		sealed.provisioners[class.Provisioner] = true
	}

	ingressClasses, _ := w.informers.Networking().V1().IngressClasses().Lister().List(labels.Everything())
	for _, class := range ingressClasses {
		sealed.ingressClasses[class.Name] = true
	}

	w.surroundings.Store(sealed)
}

// StartPods lets pods start, and reports whether they were held.
func (w *World) StartPods() bool {
	held := !w.starting.Swap(true)
	if held {
		w.pods.wakeAll()
	}
	return held
}

// HoldPods keeps further pods from starting.
func (w *World) HoldPods() { w.starting.Store(w.live) }

// nextAddress returns an unused loopback address, so that nothing that follows it can leave the machine.
func (w *World) nextAddress() string {
	n := w.addresses.Add(1)
	return fmt.Sprintf("127.%d.%d.%d", 128+n/62500%64, n/250%250, 1+n%250)
}

// loop calls sync for each object of one kind that changes.
type loop struct {
	informer cache.SharedIndexInformer
	queue    workqueue.TypedRateLimitingInterface[string]
	sync     func(context.Context, any) error
}

func newLoop[T any](informer cache.SharedIndexInformer, sync func(context.Context, T) error) *loop {
	return &loop{
		informer: informer,
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Millisecond, time.Second),
		),
		sync: func(ctx context.Context, o any) error { return sync(ctx, o.(T)) },
	}
}

func (l *loop) wake(o any) {
	if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(o); err == nil {
		l.queue.Add(key)
	}
}

func (l *loop) wakeAll() {
	for _, key := range l.informer.GetStore().ListKeys() {
		l.queue.Add(key)
	}
}

func (l *loop) run(ctx context.Context) {
	for {
		key, _ := l.queue.Get()
		if o, exists, _ := l.informer.GetStore().GetByKey(key); exists {
			// After a conflict the newer object's own event is on its way.
			if err := l.sync(ctx, o); err != nil && !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				klog.ErrorS(err, "simulation failed", "object", key)
				l.queue.AddRateLimited(key)
			}
		}
		l.queue.Done(key)
	}
}

func onChange(informer cache.SharedIndexInformer, handle func(any)) error {
	_, err := informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, o any) { handle(o) }, DeleteFunc: handle,
	}, 0)
	return err
}
