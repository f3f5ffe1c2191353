package read

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

var (
	apiKind = schema.GroupKind{Group: "apiregistration.k8s.io", Kind: "APIService"}
	// uncached lists the kinds that only show other objects once more.
	uncached = []string{
		"Event.events.k8s.io",
		"IPAddress.networking.k8s.io",
		"ComponentStatus",
		"PodMetrics.metrics.k8s.io",
		"NodeMetrics.metrics.k8s.io",
	}
)

// Cache holds every object of a cluster, and keeps up with it by watches, as Argo CD's cache does.
type Cache struct {
	cluster *Cluster
	client  dynamic.Interface
	life    context.Context // the watches outlast the call that starts them
	// defined holds the kinds that a CRD has been seen to define.
	defined map[schema.GroupKind]bool
	// patience is how long discovery gets to agree with the CRDs, and givenUp holds the kinds on which it did not.
	patience time.Duration
	givenUp  map[schema.GroupKind]bool

	mu      sync.Mutex
	stores  map[schema.GroupKind]*kindStore
	written map[schema.GroupResource]bool
	// rediscover is true if what the cluster serves may have changed.
	rediscover bool
	moved      chan struct{}
	// expired holds the Jobs that their TTL has removed.
	expired map[object.Key]*object.Object
}

// kindStore holds the objects of one kind. It is stale once its watch has ended, and unread if the kind could not be
// listed.
type kindStore struct {
	objects       map[types.UID]*object.Object
	stop          context.CancelFunc
	stale, unread bool
}

// Cache reads nothing yet. Its watches end with ctx.
func (c *Cluster) Cache(ctx context.Context) *Cache {
	config := rest.CopyConfig(c.Config)
	config.Timeout = 0
	config.QPS = -1
	return &Cache{
		cluster:    c,
		client:     dynamic.NewForConfigOrDie(config),
		life:       ctx,
		rediscover: true,
		moved:      make(chan struct{}),
		patience:   30 * time.Second,
		givenUp:    map[schema.GroupKind]bool{},
		defined:    map[schema.GroupKind]bool{},
		stores:     map[schema.GroupKind]*kindStore{},
		written:    map[schema.GroupResource]bool{},
		expired:    map[object.Key]*object.Object{},
	}
}

// Written makes the next snapshot list a resource again, so that it holds a write whose event is still on its way.
func (c *Cache) Written(resource schema.GroupResource) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.written[resource] = true
	c.notify()
}

// Moved is closed at the next change.
func (c *Cache) Moved() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.moved
}

// notify wakes all that wait on Moved. The caller holds the lock.
func (c *Cache) notify() {
	close(c.moved)
	c.moved = make(chan struct{})
}

// Expired lists the finished Jobs that their TTL has removed, as they were last.
func (c *Cache) Expired() []*object.Object {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.expired))
}

// Snapshot returns the cluster as it is, once discovery agrees with the CRDs. It must not be called concurrently.
func (c *Cache) Snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	deadline := time.Now().Add(c.patience)

	for {
		if err := c.refresh(ctx); err != nil {
			return nil, c.cluster.readError(err)
		}

		c.mu.Lock()
		s := c.contents()
		lagging := c.lagging(s)
		c.rediscover = c.rediscover || len(lagging) > 0
		c.mu.Unlock()

		isNew := func(kind schema.GroupKind) bool { return !c.givenUp[kind] }
		if slices.ContainsFunc(lagging, isNew) && time.Now().Before(deadline) {
			time.Sleep(100 * time.Millisecond) // discovery has no watch
			continue
		}

		for _, kind := range lagging {
			c.givenUp[kind] = true
		}

		for kind := range c.givenUp {
			s.GaveUp = append(s.GaveUp, fmt.Sprintf("the cluster's discovery to agree with its CRDs on %s", kind))
		}

		slices.Sort(s.GaveUp)
		return s, nil
	}
}

// contents returns what the cache holds. The caller holds the lock.
func (c *Cache) contents() *snapshot.Snapshot {
	var objects []*object.Object
	unread := map[schema.GroupKind]bool{}
	for kind, store := range c.stores {
		objects = slices.AppendSeq(objects, maps.Values(store.objects))
		unread[kind] = store.unread
	}

	s := snapshot.New(c.cluster.Kinds, objects)
	s.Unread = unread
	return s
}

// lagging lists the kinds on which discovery lags behind: it lacks them although they have a CRD, or still has them
// although their CRD is gone.
func (c *Cache) lagging(s *snapshot.Snapshot) (kinds []schema.GroupKind) {
	hasCRD := map[schema.GroupKind]bool{}
	for _, crd := range s.List(CRDKind.Group, CRDKind.Kind) {
		kind := manifest.DefinedKind(crd)
		c.defined[kind] = true
		hasCRD[kind] = true

		if _, served := s.Kinds[kind]; !served && shouldBeServed(crd) {
			kinds = append(kinds, kind)
		}
	}

	for kind := range c.defined {
		if _, served := s.Kinds[kind]; served && !hasCRD[kind] {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func shouldBeServed(crd *object.Object) bool {
	return crd.GetDeletionTimestamp() == nil &&
		len(manifest.APIVersionsOf(crd)) > 0 &&
		object.ConditionOf(crd, "NamesAccepted").Status != "False"
}

// refresh repeats discovery if that is due, and lists each kind whose store may be out of date.
func (c *Cache) refresh(ctx context.Context) (err error) {
	c.mu.Lock()
	written := c.written
	rediscover := c.rediscover
	c.written = map[schema.GroupResource]bool{}
	c.rediscover = false
	c.mu.Unlock()

	// After a failure, the next call has the same work to do.
	defer func() {
		c.mu.Lock()
		if err != nil {
			maps.Copy(c.written, written)
			c.rediscover = true
		}
		c.mu.Unlock()
	}()

	crds := schema.GroupResource{Group: CRDKind.Group, Resource: "customresourcedefinitions"}
	rediscover = rediscover || written[crds]
	if rediscover {
		if err := c.cluster.Discover(ctx); err != nil {
			return err
		}
	}

	c.mu.Lock()
	c.dropUnserved()
	due := c.outdated(written, rediscover)
	c.mu.Unlock()

	reads, ctx := errgroup.WithContext(ctx)
	reads.SetLimit(8)
	for kind, info := range due {
		reads.Go(func() error { return c.listAndWatch(ctx, kind, info) })
	}
	return reads.Wait()
}

// dropUnserved forgets the kinds that the cluster no longer serves. The caller holds the lock.
func (c *Cache) dropUnserved() {
	for kind, store := range c.stores {
		if _, served := c.cluster.Kinds[kind]; !served {
			store.stop()
			delete(c.stores, kind)
		}
	}
}

// outdated returns the kinds that must be listed. The caller holds the lock.
func (c *Cache) outdated(written map[schema.GroupResource]bool, rediscovered bool) snapshot.Kinds {
	due := snapshot.Kinds{}
	for kind, info := range c.cluster.Kinds {
		if slices.Contains(uncached, kind.String()) {
			continue
		}

		store := c.stores[kind]
		wasWritten := written[schema.GroupResource{Group: kind.Group, Resource: info.Resource}]
		if store == nil || store.stale || (store.unread && rediscovered) || wasWritten {
			due[kind] = info
		}
	}
	return due
}

// listAndWatch replaces a kind's store by a new list, and watches the kind from that resource version on.
func (c *Cache) listAndWatch(ctx context.Context, kind schema.GroupKind, info snapshot.Kind) error {
	resource := c.client.Resource(kind.WithVersion(info.Versions[0]).GroupVersion().WithResource(info.Resource))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil && (!info.Custom || !affectsOnlyKind(info, err)) {
		return err
	}

	life, stop := context.WithCancel(c.life)
	store := &kindStore{objects: map[types.UID]*object.Object{}, stop: stop, unread: err != nil}
	if !store.unread {
		for i := range list.Items {
			store.objects[list.Items[i].GetUID()] = slim(&list.Items[i])
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()

	if old := c.stores[kind]; old != nil {
		old.stop()
	}

	c.stores[kind] = store
	if err == nil {
		go c.watchKind(life, store, kind, resource, list.GetResourceVersion())
	}
	return nil
}

// watchKind applies a kind's events to its store. If the watch ends by itself, it marks the store as stale.
func (c *Cache) watchKind(
	ctx context.Context, store *kindStore, kind schema.GroupKind, resource dynamic.ResourceInterface, from string,
) {
	events, err := resource.Watch(ctx, metav1.ListOptions{ResourceVersion: from})
	if err == nil {
		defer events.Stop()
		for event := range events.ResultChan() {
			if o, is := event.Object.(*object.Object); is && event.Type != watch.Error {
				c.applyEvent(store, kind, slim(o), event.Type == watch.Deleted)
			}
		}
	}

	if apierrors.IsMethodNotSupported(err) || ctx.Err() != nil {
		return
	}
	if err != nil {
		time.Sleep(time.Second) // it may fail again at once
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	store.stale = true
	c.notify()
}

func (c *Cache) applyEvent(store *kindStore, kind schema.GroupKind, o *object.Object, deleted bool) {
	c.mu.Lock()
	defer c.mu.Unlock()

	store.objects[o.GetUID()] = o
	if deleted {
		delete(store.objects, o.GetUID())
	}

	isJobWithTTL := kind.String() == "Job.batch" && object.Has(o, "spec", "ttlSecondsAfterFinished")
	if deleted && isJobWithTTL && hasEnded(o) {
		last := o.DeepCopy()
		last.SetDeletionTimestamp(nil)
		c.expired[object.KeyOf(o)] = last
	}

	c.rediscover = c.rediscover || kind == CRDKind || kind == apiKind
	c.notify()
}

// slim drops what is large and tells nothing: field owners, and the content of Helm's release records.
func slim(o *object.Object) *object.Object {
	o.SetManagedFields(nil)
	if IsReleaseRecord(o) {
		delete(o.Object, "data")
	}
	return o
}

// IsReleaseRecord reports whether an object is one in which Helm keeps a release.
func IsReleaseRecord(o *object.Object) bool {
	return o.GetKind() == "Secret" && object.String(o, "type") == "helm.sh/release.v1"
}
