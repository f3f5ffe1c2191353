package existing

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// This file tells our objects from other people's. In doubt an object is theirs.

// inFlight is how long after a run's last write to the Lease one of its requests may still have created an object.
const inFlight = 2 * time.Second

func addressIn(snap *snapshot.Snapshot, key object.Key) address {
	resource := schema.GroupResource{Group: key.Group, Resource: snap.Kinds[key.GroupKind()].Resource}
	return address{Resource: resource.String(), Namespace: key.Namespace, Name: key.Name}
}

// owns reports whether an object is ours, and looks at the cluster if that is not known yet.
func (s *Session) owns(ctx context.Context, uid types.UID) (bool, error) {
	if slices.ContainsFunc(s.cluster.lease.read().Entries, func(e entry) bool { return e.UID == uid }) {
		return true, nil
	}

	_, _, err := s.look(ctx)

	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ours[uid], err
}

// isOurs reports whether an object exists and is known to be ours.
func (s *Session) isOurs(snap *snapshot.Snapshot, key object.Key) bool {
	return snap.Has(key) && s.ours[snap.Get(key).GetUID()]
}

// unclaimed lists the objects that have appeared since the session began, and are not known to be ours.
func (s *Session) unclaimed(snap *snapshot.Snapshot) (all []*object.Object) {
	for _, key := range snap.Keys() {
		o := snap.Get(key)
		if s.ours[o.GetUID()] {
			continue
		}

		existedBefore := s.before != nil && s.before.Has(key) && s.before.Get(key).GetUID() == o.GetUID()
		if !existedBefore {
			all = append(all, o)
		}
	}
	return all
}

// recognize adds to what is known to be ours: what the inventory lists, what follows from that, and what our pods have
// made.
func (s *Session) recognize(snap *snapshot.Snapshot) {
	inv := s.cluster.lease.read()
	for _, e := range inv.Entries {
		if _, decided := s.ours[e.UID]; e.UID != "" && !decided {
			s.ours[e.UID] = true
		}
	}

	// Each object that turns out to be ours may own others, so repeat until nothing more is found.
	for found := true; found; {
		found = false
		for _, o := range s.unclaimed(snap) {
			if s.isOursByInference(snap, inv, o) {
				s.ours[o.GetUID()] = true
				found = true
			}
		}
	}

	s.recordWorkloads(snap)

	for _, o := range s.unclaimed(snap) {
		key := object.KeyOf(o)
		if s.before == nil || s.before.Has(key) {
			continue
		}

		if s.madeForUs(snap, key) || (s.cluster.Throwaway && s.podsCouldCreate(snap, o)) {
			s.adopt(snap, o, nil)
		}
	}
}

// recordWorkloads notes the claims that our StatefulSets will make, and the permissions of our workloads.
func (s *Session) recordWorkloads(snap *snapshot.Snapshot) {
	workloads := slices.Concat(snap.Workloads(), snap.List("apps", "StatefulSet"), snap.List("apps", "Deployment"))
	for _, w := range workloads {
		if !s.ours[w.GetUID()] {
			continue
		}

		// A StatefulSet that an operator has created has not passed the proxy, so the inventory lacks its claims.
		if claims := claimPrefixes(w); len(claims) > 0 {
			s.adopt(snap, w, claims)
		}
		if actor := assume.OnCluster(workload.TemplateOf(w), snap); len(actor.Rules) > 0 {
			s.actors[actor.Owner] = actor
		}
	}
}

// adopt marks an object as ours, and adds it to the inventory unless it is listed already.
func (s *Session) adopt(snap *snapshot.Snapshot, o *object.Object, claims []string) {
	s.ours[o.GetUID()] = true

	s.cluster.lease.edit(func(inv *inventory) {
		if slices.ContainsFunc(inv.Entries, func(e entry) bool { return e.UID == o.GetUID() }) {
			return
		}
		adopted := entry{address: addressIn(snap, object.KeyOf(o)), UID: o.GetUID(), Claims: claims}
		inv.Entries = append(inv.Entries, adopted)
	})
}

// isOursByInference reports whether an object is ours although the inventory lacks its UID: it matches an entry by
// name, or it belongs to another object that is ours.
func (s *Session) isOursByInference(snap *snapshot.Snapshot, inv inventory, o *object.Object) bool {
	key := object.KeyOf(o)
	owners := o.GetOwnerReferences()

	switch {
	case s.isOurs(snap, object.Core("Namespace", "", key.Namespace)):
		return true
	case s.isOurs(snap, crdOf(snap, key)) && (s.podsCouldCreate(snap, o) || s.before == nil):
		return true
	case len(owners) > 0:
		return !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !s.ours[owner.UID] })
	case key.Is("", "Event"):
		return s.ours[types.UID(object.String(o, "involvedObject", "uid"))]
	case key.Is("", "Endpoints") && s.isOurs(snap, object.Core("Service", key.Namespace, key.Name)):
		return true
	case key.Is("", "PersistentVolume") && isProvisioned(o):
		return s.ours[types.UID(object.String(o, "spec", "claimRef", "uid"))]
	}
	return inv.lists(snap, o)
}

// crdOf returns the key of the CRD that would define an object's kind. Deleting that CRD deletes the object too.
func crdOf(snap *snapshot.Snapshot, key object.Key) object.Key {
	name := addressIn(snap, key).Resource
	return object.Key{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: name}
}

func isProvisioned(volume *object.Object) bool {
	return object.Has(volume, "metadata", "annotations", "pv.kubernetes.io/provisioned-by")
}

// lists reports whether the inventory covers an object that it cannot name by UID: a StatefulSet's claim, or an object
// that was being created when a request or a whole run was cut off. For an object created after a run has died, the
// name alone proves nothing, because someone else may have used it since.
func (inv inventory) lists(snap *snapshot.Snapshot, o *object.Object) bool {
	at := addressIn(snap, object.KeyOf(o))
	inTime := inv.Until.IsZero() || !o.GetCreationTimestamp().After(inv.Until.Add(inFlight))

	return slices.ContainsFunc(inv.Entries, func(e entry) bool {
		if e.UID == "" && e.address == at && inTime {
			return true
		}

		statefulSet := snap.Get(object.Key{Group: "apps", Kind: "StatefulSet", Namespace: e.Namespace, Name: e.Name})
		stillExists := statefulSet != nil && statefulSet.GetUID() == e.UID
		return e.claims(at) && (inTime || stillExists)
	})
}

// claims reports whether an address is that of a claim of the entry's StatefulSet: a known prefix and an ordinal.
func (e entry) claims(at address) bool {
	if at.Resource != "persistentvolumeclaims" || at.Namespace != e.Namespace {
		return false
	}

	return slices.ContainsFunc(e.Claims, func(prefix string) bool {
		ordinal, hasPrefix := strings.CutPrefix(at.Name, prefix)
		_, err := strconv.ParseUint(ordinal, 10, 32)
		return hasPrefix && err == nil
	})
}

// madeForUs reports whether a Secret, ConfigMap or Lease was created by our pods or for one of our objects. It goes by
// the same evidence that would bring a stand-in on the embedded cluster.
func (s *Session) madeForUs(snap *snapshot.Snapshot, key object.Key) bool {
	if !key.IsSecret() && !key.Is("", "ConfigMap") && !key.Is("coordination.k8s.io", "Lease") {
		return false
	}

	if declared, ok := assume.Declared(snap, key); ok && s.isOurs(snap, declared.By.Key()) {
		return true
	}

	for _, actor := range s.actors {
		inReach := actor.Owner.Namespace == key.Namespace || key.Kind == "Lease"
		if inReach && assume.WouldCreate(actor, snap.Access(key)) {
			return true
		}
	}
	return false
}

// podsCouldCreate reports whether one of our pods was allowed to create an object, and no controller accounts for it.
func (s *Session) podsCouldCreate(snap *snapshot.Snapshot, o *object.Object) bool {
	for _, actor := range s.actors {
		if actor.May(snap.Access(object.KeyOf(o)), "create") {
			return len(o.GetOwnerReferences()) == 0 && !snapshot.IsAutomatic(o)
		}
	}
	return false
}

// spareUsedCRDs keeps each of our CRDs for which someone else has created a custom resource.
func (s *Session) spareUsedCRDs(snap *snapshot.Snapshot) {
	for _, o := range s.unclaimed(snap) {
		if crd := snap.Get(crdOf(snap, object.KeyOf(o))); crd != nil && s.ours[crd.GetUID()] {
			s.keep(crd, o)
		}
	}
}

// keep exempts a namespace or CRD from the clean-up, because deleting it would delete someone else's object.
func (s *Session) keep(holder, theirs *object.Object) {
	s.ours[holder.GetUID()] = false
	s.cluster.say(object.KeyOf(holder).String() + " stays, because someone else has created " +
		object.KeyOf(theirs).String() + ".")
}

// spareReused keeps each namespace and CRD that a dead run has left, if someone has created an object in it since.
func (s *Session) spareReused(snap *snapshot.Snapshot) {
	inv := s.cluster.lease.read()
	listed := map[types.UID]bool{}
	for _, e := range inv.Entries {
		listed[e.UID] = true
	}

	for _, o := range s.unclaimed(snap) {
		key := object.KeyOf(o)
		created := o.GetCreationTimestamp().Time
		madeByCluster := len(o.GetOwnerReferences()) > 0 || snapshot.IsAutomatic(o)
		if listed[o.GetUID()] || created.Before(inv.Until) || madeByCluster || inv.lists(snap, o) {
			continue
		}

		namespace := snap.Get(object.Core("Namespace", "", key.Namespace))
		crd := snap.Get(crdOf(snap, key))
		for _, holder := range []*object.Object{namespace, crd} {
			if holder != nil && listed[holder.GetUID()] {
				listed[holder.GetUID()] = false
				s.keep(holder, o)
			}
		}
	}
}
