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
	// unmirrored kinds show other objects once more.
	unmirrored = []string{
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
	feeds   map[schema.GroupKind]*feed
	written map[schema.GroupResource]bool
	// rediscover is true if what the cluster serves may have changed.
	rediscover bool
	moved      chan struct{}
	// expired holds the Jobs that their TTL has removed.
	expired map[object.Key]*object.Object
}

// feed is one kind's objects. It is stale once its watch has ended.
type feed struct {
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
		feeds:      map[schema.GroupKind]*feed{},
		written:    map[schema.GroupResource]bool{},
		expired:    map[object.Key]*object.Object{},
	}
}

// Written makes the next snapshot read a resource anew, so that it holds a write whose event is still on its way.
func (m *Cache) Written(resource schema.GroupResource) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.written[resource] = true
	m.move()
}

// Moved is closed at the next change.
func (m *Cache) Moved() <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.moved
}

func (m *Cache) move() {
	close(m.moved)
	m.moved = make(chan struct{})
}

// Expired lists the finished Jobs that their TTL has removed, as they were last.
func (m *Cache) Expired() []*object.Object {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.expired))
}

// Snapshot is the cluster now, once discovery agrees with the CRDs. One caller at a time.
func (m *Cache) Snapshot(ctx context.Context) (*snapshot.Snapshot, error) {
	for deadline := time.Now().Add(m.patience); ; time.Sleep(100 * time.Millisecond) { // discovery has no watch
		if err := m.refresh(ctx); err != nil {
			return nil, m.cluster.readError(err)
		}

		m.mu.Lock()
		s := m.copy()
		lagging := m.lagging(s)
		m.rediscover = m.rediscover || len(lagging) > 0
		m.mu.Unlock()

		isNew := func(kind schema.GroupKind) bool { return !m.givenUp[kind] }
		if slices.ContainsFunc(lagging, isNew) && time.Now().Before(deadline) {
			continue
		}

		for _, kind := range lagging {
			m.givenUp[kind] = true
		}

		for kind := range m.givenUp {
			s.GaveUp = append(s.GaveUp, fmt.Sprintf("the cluster's discovery to agree with its CRDs on %s", kind))
		}

		slices.Sort(s.GaveUp)
		return s, nil
	}
}

func (m *Cache) copy() *snapshot.Snapshot {
	var objects []*object.Object
	unread := map[schema.GroupKind]bool{}
	for kind, f := range m.feeds {
		objects = slices.AppendSeq(objects, maps.Values(f.objects))
		unread[kind] = f.unread
	}
	s := snapshot.New(m.cluster.Kinds, objects)
	s.Unread = unread
	return s
}

// lagging lists the kinds that are served without a CRD, or not served with one.
func (m *Cache) lagging(s *snapshot.Snapshot) (kinds []schema.GroupKind) {
	due := map[schema.GroupKind]bool{}
	for _, crd := range s.List(CRDKind.Group, CRDKind.Kind) {
		kind := manifest.DefinedKind(crd)
		m.defined[kind] = true
		due[kind] = true
		if _, served := s.Kinds[kind]; !served && crd.GetDeletionTimestamp() == nil &&
			len(manifest.APIVersionsOf(crd)) > 0 &&
			object.ConditionOf(crd, "NamesAccepted").Status != "False" {
			kinds = append(kinds, kind)
		}
	}

	for kind := range m.defined {
		if _, served := s.Kinds[kind]; served && !due[kind] {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

func (m *Cache) refresh(ctx context.Context) (err error) {
	m.mu.Lock()
	written := m.written
	rediscover := m.rediscover
	m.written = map[schema.GroupResource]bool{}
	m.rediscover = false
	m.mu.Unlock()
	defer func() {
		m.mu.Lock()
		if err != nil {
			maps.Copy(m.written, written)
			m.rediscover = true
		}
		m.mu.Unlock()
	}()

	rediscover = rediscover ||
		written[schema.GroupResource{Group: CRDKind.Group, Resource: "customresourcedefinitions"}]
	if rediscover {
		if err := m.cluster.Discover(ctx); err != nil {
			return err
		}
	}

	reads, ctx := errgroup.WithContext(ctx)
	due := map[schema.GroupKind]snapshot.Kind{}
	m.mu.Lock()
	for kind, f := range m.feeds {
		if _, served := m.cluster.Kinds[kind]; !served {
			f.stop()
			delete(m.feeds, kind)
		}
	}

	for kind, info := range m.cluster.Kinds {
		f := m.feeds[kind]
		if !slices.Contains(unmirrored, kind.String()) &&
			(f == nil || f.stale || (f.unread && rediscover) || written[schema.GroupResource{Group: kind.Group, Resource: info.Resource}]) {
			due[kind] = info
		}
	}

	m.mu.Unlock()
	reads.SetLimit(8)
	for kind, info := range due {
		reads.Go(func() error { return m.follow(ctx, kind, info) })
	}

	return reads.Wait()
}

// follow lists a kind, and watches it from there.
func (m *Cache) follow(ctx context.Context, kind schema.GroupKind, info snapshot.Kind) error {
	resource := m.client.Resource(kind.WithVersion(info.Versions[0]).GroupVersion().WithResource(info.Resource))
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	list, err := resource.List(ctx, metav1.ListOptions{})
	if err != nil && (!info.Custom || !isOfKindAlone(info, err)) {
		return err
	}

	life, stop := context.WithCancel(m.life)
	f := &feed{objects: map[types.UID]*object.Object{}, stop: stop, unread: err != nil}
	for i := 0; err == nil && i < len(list.Items); i++ {
		f.objects[list.Items[i].GetUID()] = slim(&list.Items[i])
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	if old := m.feeds[kind]; old != nil {
		old.stop()
	}

	m.feeds[kind] = f
	if err == nil {
		go m.keepUp(life, f, kind, resource, list.GetResourceVersion())
	}
	return nil
}

func (m *Cache) keepUp(
	ctx context.Context,
	f *feed,
	kind schema.GroupKind,
	resource dynamic.ResourceInterface,
	from string,
) {
	events, err := resource.Watch(ctx, metav1.ListOptions{ResourceVersion: from})
	if err == nil {
		defer events.Stop()
		for event := range events.ResultChan() {
			if o, is := event.Object.(*object.Object); is && event.Type != watch.Error {
				m.note(f, kind, slim(o), event.Type == watch.Deleted)
			}
		}
	}

	if apierrors.IsMethodNotSupported(err) || ctx.Err() != nil {
		return
	}
	if err != nil {
		time.Sleep(time.Second) // it may fail again at once
	}

	m.mu.Lock()
	defer m.mu.Unlock()
	f.stale = true
	m.move()
}

func (m *Cache) note(f *feed, kind schema.GroupKind, o *object.Object, deleted bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	f.objects[o.GetUID()] = o
	if deleted {
		delete(f.objects, o.GetUID())
	}

	if deleted && hasEnded(o) && kind.String() == "Job.batch" && object.Has(o, "spec", "ttlSecondsAfterFinished") {
		last := o.DeepCopy()
		last.SetDeletionTimestamp(nil)
		m.expired[object.KeyOf(o)] = last
	}

	m.rediscover = m.rediscover || kind == CRDKind || kind == apiKind
	m.move()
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
