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
	// gracePeriod is how long controllers get to release an object, before the clean-up does so in their place.
	gracePeriod  = 30 * time.Second
	cleanUpLimit = 5 * time.Minute
)

// cleanUp deletes what is ours, in rounds, until a snapshot of every kind shows none of it.
func (s *Session) cleanUp(ctx context.Context) (leftovers []object.Ref, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()

	c := s.cluster
	start := time.Now()
	firstTried := map[types.UID]time.Time{}
	var refused error

	for first := true; ; first = false {
		moved := c.cache.Moved()
		snap, err := c.cache.Snapshot(ctx)
		if err != nil {
			return nil, s.notClean(err)
		}

		if first && !c.lease.read().Until.IsZero() {
			s.spareReused(snap)
		}

		s.recognize(snap)
		if first {
			s.spareUsedCRDs(snap)
		}

		left := s.remaining(snap)
		if len(left) == 0 {
			return s.leftovers(snap), s.emptyInventory(ctx, snap)
		}
		if time.Since(start) > cleanUpLimit {
			return nil, s.notClean(errors.Join(stuckError(left), refused))
		}

		for _, o := range nextToDelete(snap, left, time.Since(start)) {
			if _, known := firstTried[o.GetUID()]; !known {
				firstTried[o.GetUID()] = time.Now()
			}

			err := s.remove(ctx, snap, o, time.Since(firstTried[o.GetUID()]), len(left))
			if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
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

func (s *Session) notClean(err error) error {
	return cluster.NotCleanError{Cause: fmt.Errorf(
		"the context %s is not clean: %w. The next run goes on removing what the Lease %s lists",
		s.cluster.Name, err, leaseKey)}
}

// stuckError names the first ten objects that do not go away, with their finalizers.
func stuckError(left []*object.Object) error {
	var names []string
	for _, o := range left[:min(len(left), 10)] {
		name := fmt.Sprintf("%s, held by %s", object.KeyOf(o), strings.Join(o.GetFinalizers(), " and "))
		names = append(names, strings.TrimSuffix(name, ", held by "))
	}
	return fmt.Errorf("%d objects do not go away: %s", len(left), strings.Join(names, "; "))
}

// remaining lists what is ours, namespaces first so that nothing is made anew in them.
func (s *Session) remaining(snap *snapshot.Snapshot) (left []*object.Object) {
	for _, key := range snap.Keys() {
		o := snap.Get(key)
		if !s.ours[o.GetUID()] {
			continue
		}

		if key.IsNamespace() {
			left = slices.Insert(left, 0, o)
		} else {
			left = append(left, o)
		}
	}
	return left
}

// nextToDelete picks the objects of this round. Custom resources with finalizers go first, while their operators still
// run. Admission configurations and APIServices go second, because they would refuse requests once their pods are
// gone. Each of the two groups gets one grace period, and then everything is deleted.
func nextToDelete(snap *snapshot.Snapshot, left []*object.Object, spent time.Duration) []*object.Object {
	needsOperator := func(o *object.Object) bool {
		return snap.Kinds[object.KeyOf(o).GroupKind()].Custom && len(o.GetFinalizers()) > 0
	}
	interceptsRequests := func(o *object.Object) bool {
		return o.GroupVersionKind().Group == "admissionregistration.k8s.io" || o.GetKind() == "APIService"
	}

	for turn, isDue := range []func(*object.Object) bool{needsOperator, interceptsRequests} {
		due := slices.DeleteFunc(slices.Clone(left), func(o *object.Object) bool { return !isDue(o) })
		if len(due) > 0 && spent < time.Duration(turn+1)*gracePeriod {
			return due
		}
	}
	return left
}

// remove takes the next step in deleting one object: it sends the delete request, finalizes a namespace, or removes
// finalizers. waited is how long the object's controllers have had, and left is how many of our objects remain.
func (s *Session) remove(
	ctx context.Context, snap *snapshot.Snapshot, o *object.Object, waited time.Duration, left int,
) error {
	key := object.KeyOf(o)
	overdue := waited > gracePeriod
	resource := o.GroupVersionKind().GroupVersion().WithResource(snap.Kinds[key.GroupKind()].Resource)
	client := s.cluster.client.Resource(resource).Namespace(key.Namespace)

	options := deleteOptions(o, overdue)
	grace := o.GetDeletionGracePeriodSeconds()
	shortensGrace := options.GracePeriodSeconds != nil && grace != nil && *grace > *options.GracePeriodSeconds

	switch {
	case !overdue && isDeletedByCluster(snap, o):
		return nil
	case o.GetDeletionTimestamp() == nil || shortensGrace:
		defer s.cluster.cache.Written(schema.GroupResource{Group: resource.Group, Resource: resource.Resource})
		return client.Delete(ctx, key.Name, options)
	case key.IsNamespace() && overdue && left <= len(s.ourNamespaces(snap)) && len(o.GetFinalizers()) == 0:
		// The namespace controller stops at any aggregated API that is down, although the namespace is empty.
		empty := o.DeepCopy()
		empty.Object["spec"] = map[string]any{}
		_, err := client.Update(ctx, empty, metav1.UpdateOptions{}, "finalize")
		return err
	}

	// Another controller's finalizer may stand for something in a cloud. So it is removed early only from a custom
	// resource whose operator we have installed and removed, and otherwise only just before the clean-up gives up.
	isLastChance := waited > cleanUpLimit-gracePeriod
	force := isLastChance || (overdue && s.isOurs(snap, crdOf(snap, key)))
	return s.removeFinalizers(ctx, client, o, force)
}

// deleteOptions makes sure that only this very object is deleted, and not a later one of the same name.
func deleteOptions(o *object.Object, overdue bool) metav1.DeleteOptions {
	options := metav1.DeleteOptions{
		Preconditions:     metav1.NewUIDPreconditions(string(o.GetUID())),
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}

	if object.KeyOf(o).Is("", "Pod") {
		// Nothing in the pod is worth a graceful shutdown, and its kubelet may be gone.
		options.GracePeriodSeconds = new(int64(1))
		if overdue {
			options.GracePeriodSeconds = new(int64(0))
		}
	}
	return options
}

func (s *Session) ourNamespaces(snap *snapshot.Snapshot) []*object.Object {
	isTheirs := func(o *object.Object) bool { return !s.ours[o.GetUID()] }
	return slices.DeleteFunc(slices.Clone(snap.List("", "Namespace")), isTheirs)
}

// isDeletedByCluster reports whether an object goes away without our help: an automatic object in a namespace that is
// being deleted, or a volume whose provisioner has a disk to delete first.
func isDeletedByCluster(snap *snapshot.Snapshot, o *object.Object) bool {
	if o.GetKind() == "PersistentVolume" {
		return isProvisioned(o) && object.String(o, "spec", "persistentVolumeReclaimPolicy") == "Delete"
	}

	namespace := snap.Get(object.Core("Namespace", "", o.GetNamespace()))
	return snapshot.IsAutomatic(o) && namespace != nil && namespace.GetDeletionTimestamp() != nil
}

// removeFinalizers removes the finalizers of our Argo CD, which no longer runs. With force it removes all others too,
// except Kubernetes' own.
func (s *Session) removeFinalizers(
	ctx context.Context, client dynamic.ResourceInterface, o *object.Object, force bool,
) error {
	kept := slices.DeleteFunc(slices.Clone(o.GetFinalizers()), func(name string) bool {
		forced := force && !cluster.IsKubernetesFinalizer(name)
		if forced {
			s.cluster.say(
				fmt.Sprintf("Taking the finalizer %s off %s: nothing has let go of it.", name, object.KeyOf(o)),
			)
		}
		return forced || cluster.IsArgoCDFinalizer(name)
	})

	if len(kept) == len(o.GetFinalizers()) {
		return nil
	}

	list, _ := json.Marshal(kept) // strings always encode
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q, "finalizers": %s}}`, o.GetUID(), list)
	_, err := client.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{})
	return err
}

// leftovers lists the new objects that our pods could have created, but that are not known to be ours.
func (s *Session) leftovers(snap *snapshot.Snapshot) (all []object.Ref) {
	for _, o := range s.unclaimed(snap) {
		if s.before != nil && o.GetKind() != "Lease" && s.podsCouldCreate(snap, o) {
			all = append(all, object.RefOf(o))
		}
	}
	return all
}

// emptyInventory clears the inventory, unless that has an entry of a kind that could not be listed.
func (s *Session) emptyInventory(ctx context.Context, snap *snapshot.Snapshot) error {
	for kind, unread := range snap.Unread {
		resource := addressIn(snap, object.Key{Group: kind.Group, Kind: kind.Kind}).Resource
		isOfKind := func(e entry) bool { return e.Resource == resource }
		if unread && slices.ContainsFunc(s.cluster.lease.read().Entries, isOfKind) {
			return s.notClean(fmt.Errorf("%s cannot be listed", resource))
		}
	}
	return s.cluster.lease.write(ctx, func(inv *inventory) { *inv = inventory{} })
}
