// Package observe reads a cluster into snapshots. It writes nothing, but for dry runs.
package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/rehearse/rehearse/internal/cluster/embedded"
	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// Resources that a new cluster holds although no request wrote them, and those that tell us nothing.
var (
	seeded = []string{
		"clusterroles.rbac.authorization.k8s.io",
		"clusterrolebindings.rbac.authorization.k8s.io",
		"roles.rbac.authorization.k8s.io",
		"priorityclasses.scheduling.k8s.io",
	}
	ignored = []string{"ipaddresses.networking.k8s.io", "controllerrevisions.apps"}
)

var crdKind = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}

// Observer reads one cluster, and reads again only the resources that were written since.
type Observer struct {
	cluster *embedded.Cluster
	typed   kubernetes.Interface
	client  dynamic.Interface
	checks  argo.HealthChecks

	kinds    snapshot.Kinds
	lists    map[schema.GroupKind][]*object.Object
	seen     embedded.Activity
	latest   *snapshot.Snapshot
	awaiting map[version]bool
}

type version struct {
	uid             types.UID
	resourceVersion string
}

// New returns an observer that has read nothing yet.
func New(c *embedded.Cluster) *Observer {
	return &Observer{
		cluster:  c,
		typed:    kubernetes.NewForConfigOrDie(c.Observer().RESTConfig()),
		client:   dynamic.NewForConfigOrDie(c.Observer().RESTConfig()),
		lists:    map[schema.GroupKind][]*object.Object{},
		awaiting: map[version]bool{},
	}
}

// UseChecks gives the health checks that Argo CD has beside its own.
func (o *Observer) UseChecks(checks argo.HealthChecks) { o.checks = checks }

// Progress is the cluster's count of writes at the last snapshot.
func (o *Observer) Progress() int64 { return o.seen.Progress }

// Take waits until the cluster is quiet and reads it. If it moved meanwhile, Take reads on, so that
// a snapshot is one moment.
func (o *Observer) Take(ctx context.Context, wait embedded.Wait) (*snapshot.Snapshot, error) {
	activity, err := o.cluster.Settle(ctx, wait)
	for err == nil && (o.latest == nil || activity.Progress != o.seen.Progress || activity.GaveUp != o.seen.GaveUp) {
		if err = o.read(ctx, activity); err != nil {
			return nil, fmt.Errorf("reading the cluster: %w", o.cluster.Explain(ctx, err))
		}
		activity, err = o.cluster.Settle(ctx, embedded.Wait{})
	}
	return o.latest, err
}

func (o *Observer) read(ctx context.Context, activity embedded.Activity) error {
	changed := func(resource string) bool {
		return activity.Writes[resource] != o.seen.Writes[resource] ||
			(o.latest == nil && slices.Contains(seeded, resource))
	}
	if o.kinds == nil || changed("customresourcedefinitions.apiextensions.k8s.io") {
		if err := o.discover(ctx); err != nil {
			return err
		}
	}

	var mu sync.Mutex
	reads, readCtx := errgroup.WithContext(ctx)
	for kind, info := range o.kinds {
		resource := schema.GroupResource{Group: kind.Group, Resource: info.Resource}.String()
		if kind == crdKind || !changed(resource) || slices.Contains(ignored, resource) {
			continue
		}

		reads.Go(func() error {
			list, err := o.list(readCtx, kind, info)
			mu.Lock()
			defer mu.Unlock()
			o.lists[kind] = list
			return err
		})
	}

	if err := reads.Wait(); err != nil {
		return err
	}

	maps.DeleteFunc(
		o.lists,
		func(kind schema.GroupKind, _ []*object.Object) bool { _, served := o.kinds[kind]; return !served },
	)

	s := snapshot.New(o.kinds, slices.Concat(slices.Collect(maps.Values(o.lists))...))
	if activity.GaveUp {
		s.GaveUp = []string{"the control plane to finish its work"}
	}

	o.markAwaiting(s)
	if err := AskForPods(ctx, o.typed, s); err != nil {
		return err
	}

	actors, err := o.cluster.Actors(ctx)
	s.Actors, o.latest, o.seen = actors, s, activity
	return err
}

func (o *Observer) list(ctx context.Context, kind schema.GroupKind, info snapshot.Kind) ([]*object.Object, error) {
	list, err := o.client.Resource(schema.GroupVersionResource{Group: kind.Group, Version: info.Versions[0], Resource: info.Resource}).
		List(ctx, Relevant(kind))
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

// Relevant leaves out Helm's release records, which are large and no part of any release.
func Relevant(kind schema.GroupKind) metav1.ListOptions {
	if kind.String() == "Secret" {
		return metav1.ListOptions{FieldSelector: "type!=helm.sh/release.v1"}
	}
	return metav1.ListOptions{}
}

func (o *Observer) markAwaiting(s *snapshot.Snapshot) {
	for kind, info := range o.kinds {
		if !info.Custom {
			continue
		}

		for _, resource := range o.lists[kind] {
			id := version{resource.GetUID(), resource.GetResourceVersion()}
			if _, known := o.awaiting[id]; !known {
				o.awaiting[id] = !object.Has(resource, "metadata", "annotations", assume.HealthyMark) &&
					(snapshot.HelmWaitsFor(resource) != "" || argo.Unhealthy(resource, o.checks) != "")
			}
			if o.awaiting[id] {
				s.AwaitsOperator[object.KeyOf(resource)] = true
			}
		}
	}
}
