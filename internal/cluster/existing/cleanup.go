package existing

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

const (
	// politeness is how long controllers get to let go of an object, before that is done in their place.
	politeness   = 30 * time.Second
	cleanUpLimit = 5 * time.Minute
)

// cleanUp deletes what is ours until a look at every kind shows none of it.
func (l *Session) cleanUp(ctx context.Context) (leftovers []object.Ref, _ error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.cluster
	start := time.Now()
	asked := map[types.UID]time.Time{}
	var refused error
	for first := true; ; first = false {
		moved := c.cache.Moved()
		s, err := c.cache.Snapshot(ctx)
		if err != nil {
			return nil, l.notClean(err)
		}
		if first && !c.lease.read().Until.IsZero() {
			l.spare(s)
		}

		l.recognize(s)
		if first {
			l.spareDefinitions(s)
		}

		left := l.remaining(s)
		if len(left) == 0 {
			return l.leftovers(s), l.emptyInventory(ctx, s)
		}
		if time.Since(start) > cleanUpLimit {
			return nil, l.notClean(errors.Join(stuck(left), refused))
		}

		for _, o := range nextToGo(s, left, time.Since(start)) {
			if _, known := asked[o.GetUID()]; !known {
				asked[o.GetUID()] = time.Now()
			}
			if err := l.remove(
				ctx,
				s,
				o,
				time.Since(asked[o.GetUID()]),
				len(left),
			); err != nil && !apierrors.IsNotFound(err) &&
				!apierrors.IsConflict(err) {
				refused = err
			}
		}

		select {
		case <-moved:
			time.Sleep(pollInterval)
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (l *Session) notClean(err error) error {
	return cluster.NotCleanError{Cause: fmt.Errorf(
		"the context %s is not clean: %w. The next run goes on removing what the Lease %s lists",
		l.cluster.Name, err, leaseKey)}
}

func stuck(left []*object.Object) error {
	var names []string
	for _, o := range left[:min(len(left), 10)] {
		names = append(
			names,
			strings.TrimSuffix(
				fmt.Sprintf("%s, held by %s", object.KeyOf(o), strings.Join(o.GetFinalizers(), " and ")),
				", held by ",
			),
		)
	}
	return fmt.Errorf("%d objects do not go away: %s", len(left), strings.Join(names, "; "))
}

// remaining lists what is ours, namespaces first so that nothing is made anew in them.
func (l *Session) remaining(s *snapshot.Snapshot) (left []*object.Object) {
	for _, key := range s.Keys() {
		if o := s.Get(key); l.ours[o.GetUID()] && key.IsNamespace() {
			left = slices.Insert(left, 0, o)
		} else if l.ours[o.GetUID()] {
			left = append(left, o)
		}
	}
	return left
}

// nextToGo lets custom resources go while their operators run, and then what would refuse requests without its pods.
func nextToGo(s *snapshot.Snapshot, left []*object.Object, spent time.Duration) []*object.Object {
	for turn, isDue := range []func(*object.Object) bool{
		func(o *object.Object) bool {
			return s.Kinds[object.KeyOf(o).GroupKind()].Custom && len(o.GetFinalizers()) > 0
		},
		func(o *object.Object) bool {
			return o.GroupVersionKind().Group == "admissionregistration.k8s.io" || o.GetKind() == "APIService"
		},
	} {
		due := slices.DeleteFunc(slices.Clone(left), func(o *object.Object) bool { return !isDue(o) })
		if len(due) > 0 && spent < time.Duration(turn+1)*politeness {
			return due
		}
	}
	return left
}

// remove takes one object a step toward its end. waited is how long its controllers have had.
func (l *Session) remove(
	ctx context.Context,
	s *snapshot.Snapshot,
	o *object.Object,
	waited time.Duration,
	left int,
) error {
	key := object.KeyOf(o)
	overdue := waited > politeness
	resource := o.GroupVersionKind().GroupVersion().WithResource(s.Kinds[key.GroupKind()].Resource)
	client := l.cluster.client.Resource(resource).Namespace(key.Namespace)
	options := metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(o.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}
	if key.Is("", "Pod") {
		// Nothing in it is worth a graceful end, and its kubelet may be gone.
		options.GracePeriodSeconds = new(int64(1))
		if overdue {
			options.GracePeriodSeconds = new(int64)
		}
	}

	grace := o.GetDeletionGracePeriodSeconds()
	switch {
	case !overdue && goesByItself(s, o):
		return nil
	case o.GetDeletionTimestamp() == nil || (options.GracePeriodSeconds != nil && grace != nil && *grace > *options.GracePeriodSeconds):
		defer l.cluster.cache.Written(schema.GroupResource{Group: resource.Group, Resource: resource.Resource})
		return client.Delete(ctx, key.Name, options)
	case key.IsNamespace() && overdue && left <= len(l.ourNamespaces(s)) && len(o.GetFinalizers()) == 0:
		// Its controller stops at any aggregated API that is down, although the namespace is empty.
		empty := o.DeepCopy()
		empty.Object["spec"] = map[string]any{}
		_, err := client.Update(ctx, empty, metav1.UpdateOptions{}, "finalize")
		return err
	}

	return l.letGo(
		ctx,
		client,
		o,
		waited > cleanUpLimit-politeness ||
			(overdue && s.Has(holderOf(s, key)) && l.ours[s.Get(holderOf(s, key)).GetUID()]),
	)
}

func (l *Session) ourNamespaces(s *snapshot.Snapshot) []*object.Object {
	return slices.DeleteFunc(
		slices.Clone(s.List("", "Namespace")),
		func(o *object.Object) bool { return !l.ours[o.GetUID()] },
	)
}

// goesByItself is true of what a namespace takes along, and of a volume whose provisioner has a disk to delete first.
func goesByItself(s *snapshot.Snapshot, o *object.Object) bool {
	if o.GetKind() == "PersistentVolume" {
		return isProvisioned(o) && object.String(o, "spec", "persistentVolumeReclaimPolicy") == "Delete"
	}
	namespace := s.Get(object.Core("Namespace", "", o.GetNamespace()))
	return snapshot.IsAutomatic(o) && namespace != nil && namespace.GetDeletionTimestamp() != nil
}

// letGo takes off the finalizers of our Argo CD, which has left, and with force all but Kubernetes' own. Another's may
// stand for something in a cloud, so force comes soon only for a resource whose operator we have brought and removed.
func (l *Session) letGo(ctx context.Context, client dynamic.ResourceInterface, o *object.Object, force bool) error {
	kept := slices.DeleteFunc(slices.Clone(o.GetFinalizers()), func(name string) bool {
		forced := force && !cluster.IsKubernetesFinalizer(name)
		if forced {
			l.cluster.say(
				fmt.Sprintf("Taking the finalizer %s off %s: nothing has let go of it.", name, object.KeyOf(o)),
			)
		}
		return forced || cluster.IsArgoCDFinalizer(name)
	})

	if len(kept) == len(o.GetFinalizers()) {
		return nil
	}

	list, _ := json.Marshal(kept) // they are strings
	_, err := client.Patch(
		ctx,
		o.GetName(),
		types.MergePatchType,
		fmt.Appendf(nil, `{"metadata": {"uid": %q, "finalizers": %s}}`, o.GetUID(), list),
		metav1.PatchOptions{},
	)
	return err
}

func (l *Session) leftovers(s *snapshot.Snapshot) (all []object.Ref) {
	for _, o := range l.newcomers(s) {
		if l.before != nil && o.GetKind() != "Lease" && l.mayBeOurs(s, o) {
			all = append(all, object.RefOf(o))
		}
	}
	return all
}

// emptyInventory empties it, unless it lists a kind that could not be looked at.
func (l *Session) emptyInventory(ctx context.Context, s *snapshot.Snapshot) error {
	for kind, unread := range s.Unread {
		resource := addressIn(s, object.Key{Group: kind.Group, Kind: kind.Kind}).Resource
		if unread &&
			slices.ContainsFunc(l.cluster.lease.read().Entries, func(e entry) bool { return e.Resource == resource }) {
			return l.notClean(fmt.Errorf("%s cannot be listed", resource))
		}
	}
	return l.cluster.lease.write(ctx, func(book *inventory) { *book = inventory{} })
}
