package embedded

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
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/child"
)

var (
	// seeded are the resources that a new cluster holds although no request wrote them.
	seeded = []string{
		"clusterroles.rbac.authorization.k8s.io", "clusterrolebindings.rbac.authorization.k8s.io",
		"roles.rbac.authorization.k8s.io", "priorityclasses.scheduling.k8s.io",
	}
	// ignored are those that tell us nothing.
	ignored = []string{"ipaddresses.networking.k8s.io", "controllerrevisions.apps"}
)

// reader takes snapshots. For each it reads again only the resources that were written since the last.
type reader struct {
	process *child.Process
	typed   kubernetes.Interface
	untyped dynamic.Interface
	names   metadata.Interface
	checks  argo.HealthChecks

	kinds  snapshot.Kinds
	lists  map[schema.GroupKind][]*object.Object
	seen   Activity
	latest *snapshot.Snapshot
	// awaitsOperator caches the health checks, which run Lua.
	awaitsOperator map[objectVersion]bool
}

type objectVersion struct {
	uid             types.UID
	resourceVersion string
}

func newReader(process *child.Process, access child.Access) *reader {
	return &reader{
		process:        process,
		typed:          kubernetes.NewForConfigOrDie(access.RESTConfig()),
		untyped:        dynamic.NewForConfigOrDie(access.RESTConfig()),
		names:          metadata.NewForConfigOrDie(access.RESTConfig()),
		lists:          map[schema.GroupKind][]*object.Object{},
		awaitsOperator: map[objectVersion]bool{},
	}
}

// UseChecks gives the health checks that Argo CD has beside its own.
func (r *reader) UseChecks(checks argo.HealthChecks) { r.checks = checks }

// Progress is the cluster's count of writes at the last snapshot.
func (r *reader) Progress() int64 { return r.seen.Progress }

// Now is the cluster once it is quiet.
func (r *reader) Now(ctx context.Context) (*snapshot.Snapshot, error) { return r.take(ctx, Settle{}) }

// Next is the cluster once it is quiet again after a write.
func (r *reader) Next(ctx context.Context, patience time.Duration) (*snapshot.Snapshot, error) {
	return r.take(ctx, Settle{Patience: patience, After: r.Progress()})
}

// take waits until the cluster is quiet, and reads it. If the cluster moved meanwhile it reads on, so that a snapshot
// is one moment.
func (r *reader) take(ctx context.Context, settle Settle) (*snapshot.Snapshot, error) {
	for {
		activity, err := SettleCall.Do(ctx, r.process, settle)
		isCurrent := r.latest != nil && activity.Progress == r.seen.Progress && activity.GaveUp == r.seen.GaveUp
		if err != nil || isCurrent {
			return r.latest, err
		}

		if err := r.read(ctx, activity); err != nil {
			return nil, fmt.Errorf("reading the cluster: %w", r.process.Explain(ctx, err))
		}
		settle = Settle{}
	}
}

func (r *reader) read(ctx context.Context, activity Activity) error {
	if err := r.listChanged(ctx, activity); err != nil {
		return err
	}

	s := snapshot.New(r.kinds, slices.Concat(slices.Collect(maps.Values(r.lists))...))
	if activity.GaveUp {
		s.GaveUp = []string{"the control plane to finish its work"}
	}

	r.markAwaiting(s)
	if err := read.AskForPods(ctx, r.typed, s); err != nil {
		return err
	}

	warnings, err := WarningsCall.Do(ctx, r.process, child.None{})
	if err != nil {
		return err
	}
	read.AddWarnings(s, warnings)

	actors, err := ActorsCall.Do(ctx, r.process, child.None{})
	s.Actors = actors
	r.latest = s
	r.seen = activity
	return err
}

func (r *reader) listChanged(ctx context.Context, activity Activity) error {
	hasChanged := func(resource string) bool {
		isUnread := r.latest == nil && slices.Contains(seeded, resource)
		return isUnread || activity.Writes[resource] != r.seen.Writes[resource]
	}

	if r.kinds == nil || hasChanged("customresourcedefinitions.apiextensions.k8s.io") {
		if err := r.discover(ctx); err != nil {
			return err
		}
	}

	var mu sync.Mutex
	reads, ctx := errgroup.WithContext(ctx)
	for kind, info := range r.kinds {
		resource := schema.GroupResource{Group: kind.Group, Resource: info.Resource}.String()
		if kind == read.CRDKind || !hasChanged(resource) || slices.Contains(ignored, resource) {
			continue
		}

		reads.Go(func() error {
			list, err := r.list(ctx, kind, info)

			mu.Lock()
			defer mu.Unlock()
			r.lists[kind] = list
			return err
		})
	}
	if err := reads.Wait(); err != nil {
		return err
	}

	for kind := range r.lists {
		if _, served := r.kinds[kind]; !served {
			delete(r.lists, kind)
		}
	}
	return nil
}

// discover reads the kinds that the cluster serves, and its CRDs.
func (r *reader) discover(ctx context.Context) error {
	kinds, err := read.Served(r.typed.Discovery())
	if err != nil {
		return err
	}

	r.lists[read.CRDKind], err = r.listCRDs(ctx, kinds[read.CRDKind])
	if err != nil {
		return err
	}

	for _, crd := range r.lists[read.CRDKind] {
		kind := manifest.DefinedKind(crd)
		info, served := kinds[kind]
		if !served {
			continue
		}

		// The stored version can be read without a conversion webhook.
		for _, stored := range object.List(crd, "status", "storedVersions") {
			name, _ := stored.(string)
			info.Prefer(name)
		}
		info.Custom = true
		kinds[kind] = info
	}

	r.kinds = kinds
	return nil
}

// listCRDs reads only those whole that have changed. One may be a megabyte.
func (r *reader) listCRDs(ctx context.Context, info snapshot.Kind) ([]*object.Object, error) {
	resource := schema.GroupVersionResource{
		Group:    read.CRDKind.Group,
		Version:  info.Versions[0],
		Resource: info.Resource,
	}

	known := map[objectVersion]*object.Object{}
	for _, crd := range r.lists[read.CRDKind] {
		known[objectVersion{crd.GetUID(), crd.GetResourceVersion()}] = crd
	}

	list, err := r.names.Resource(resource).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}

	var crds []*object.Object
	for _, listed := range list.Items {
		crd := known[objectVersion{listed.UID, listed.ResourceVersion}]
		if crd == nil {
			crd, err = r.untyped.Resource(resource).Get(ctx, listed.Name, metav1.GetOptions{})
		}

		switch {
		case crd != nil:
			crds = append(crds, crd)
		case !apierrors.IsNotFound(err):
			return nil, err
		}
	}
	return crds, nil
}

func (r *reader) list(ctx context.Context, kind schema.GroupKind, info snapshot.Kind) ([]*object.Object, error) {
	resource := schema.GroupVersionResource{Group: kind.Group, Version: info.Versions[0], Resource: info.Resource}

	list, err := r.untyped.Resource(resource).List(ctx, read.Relevant(kind))
	if err != nil {
		if info.Custom && ctx.Err() == nil {
			return nil, nil // its conversion webhook is down; the objects then show as missing, never as ready
		}
		return nil, err
	}

	objects := make([]*object.Object, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// markAwaiting marks the custom resources that are not healthy until an operator reports on them.
func (r *reader) markAwaiting(s *snapshot.Snapshot) {
	for kind, info := range r.kinds {
		if !info.Custom {
			continue
		}

		for _, o := range r.lists[kind] {
			if r.awaits(o) {
				s.AwaitsOperator[object.KeyOf(o)] = true
			}
		}
	}
}

func (r *reader) awaits(o *object.Object) bool {
	if o.GetDeletionTimestamp() != nil && slices.Equal(o.GetFinalizers(), []string{metav1.FinalizerDeleteDependents}) {
		return false // it waits for the garbage collector
	}

	version := objectVersion{o.GetUID(), o.GetResourceVersion()}

	awaits, known := r.awaitsOperator[version]
	if !known {
		isAssumed := object.Has(o, "metadata", "annotations", assume.HealthyMark)
		awaits = !isAssumed && (snapshot.HelmWaitsFor(o) != "" || argo.Unhealthy(o, r.checks) != "")
		r.awaitsOperator[version] = awaits
	}
	return awaits
}
