package simulate

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
)

// controller calls sync for each object of one kind that changes.
type controller struct {
	informer cache.SharedIndexInformer
	queue    workqueue.TypedRateLimitingInterface[string]
	sync     func(context.Context, any) error
}

func newController[T any](informer cache.SharedIndexInformer, sync func(context.Context, T) error) *controller {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[string](time.Millisecond, time.Second)
	return &controller{
		informer: informer,
		queue:    workqueue.NewTypedRateLimitingQueue(backoff),
		sync:     func(ctx context.Context, o any) error { return sync(ctx, o.(T)) },
	}
}

func (c *controller) enqueue(o any) {
	if key, err := cache.DeletionHandlingMetaNamespaceKeyFunc(o); err == nil {
		c.queue.Add(key)
	}
}

func (c *controller) enqueueAll() {
	for _, key := range c.informer.GetStore().ListKeys() {
		c.queue.Add(key)
	}
}

func (c *controller) run(ctx context.Context) {
	for {
		key, _ := c.queue.Get()
		c.reconcile(ctx, key)
		c.queue.Done(key)
	}
}

func (c *controller) reconcile(ctx context.Context, key string) {
	o, exists, _ := c.informer.GetStore().GetByKey(key)
	if !exists {
		return
	}

	// A conflict needs no retry, because the event for the newer object is on its way.
	err := c.sync(ctx, o)
	if err == nil || apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return
	}

	klog.ErrorS(err, "simulation failed", "object", key)
	c.queue.AddRateLimited(key)
}

// onChange calls handle for each object that is added, updated or deleted. It asks for no resyncs.
func onChange(informer cache.SharedIndexInformer, handle func(any)) error {
	_, err := informer.AddEventHandlerWithResyncPeriod(cache.ResourceEventHandlerFuncs{
		AddFunc: handle, UpdateFunc: func(_, o any) { handle(o) }, DeleteFunc: handle,
	}, 0)
	return err
}
