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

// What is here tells our objects from other people's. In doubt an object is theirs.

// inFlight is how long after a run's last sign of life one of its requests may still have created an object.
const inFlight = 2 * time.Second

func addressIn(s *snapshot.Snapshot, key object.Key) address {
	return address{
		schema.GroupResource{Group: key.Group, Resource: s.Kinds[key.GroupKind()].Resource}.String(),
		key.Namespace,
		key.Name,
	}
}

// owns reports whether an object is ours, and looks at the cluster if that is not known yet.
func (l *Session) owns(ctx context.Context, uid types.UID) (bool, error) {
	if slices.ContainsFunc(l.cluster.lease.read().Entries, func(e entry) bool { return e.UID == uid }) {
		return true, nil
	}
	_, _, err := l.look(ctx)
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ours[uid], err
}

// newcomers lists what has appeared since the cluster was lent, and is not known to be ours.
func (l *Session) newcomers(s *snapshot.Snapshot) (all []*object.Object) {
	for _, key := range s.Keys() {
		if o := s.Get(
			key,
		); !l.ours[o.GetUID()] &&
			(l.before == nil || !l.before.Has(key) || l.before.Get(key).GetUID() != o.GetUID()) {
			all = append(all, o)
		}
	}
	return all
}

// recognize adds to what is known to be ours: what the inventory lists, what follows from that, and what our pods have
// made.
func (l *Session) recognize(s *snapshot.Snapshot) {
	book := l.cluster.lease.read()
	for _, e := range book.Entries {
		if _, decided := l.ours[e.UID]; e.UID != "" && !decided {
			l.ours[e.UID] = true
		}
	}

	for found := true; found; {
		found = false
		for _, o := range l.newcomers(s) {
			if l.follows(s, book, o) {
				l.ours[o.GetUID()] = true
				found = true
			}
		}
	}

	for _, w := range slices.Concat(s.Workloads(), s.List("apps", "StatefulSet"), s.List("apps", "Deployment")) {
		if l.ours[w.GetUID()] {
			// One that an operator has made has not passed the proxy.
			if claims := claimsOf(w); len(claims) > 0 {
				l.adopt(s, w, claims)
			}
			if actor := assume.OnCluster(workload.TemplateOf(w), s); len(actor.Rules) > 0 {
				l.actors[actor.Owner] = actor
			}
		}
	}

	for _, o := range l.newcomers(s) {
		if key := object.KeyOf(
			o,
		); l.before != nil && !l.before.Has(key) &&
			(l.madeForUs(s, key) || (l.cluster.Throwaway && l.mayBeOurs(s, o))) {
			l.adopt(s, o, nil)
		}
	}
}

// adopt adds an object to the inventory, unless that has it.
func (l *Session) adopt(s *snapshot.Snapshot, o *object.Object, claims []string) {
	l.ours[o.GetUID()] = true
	l.cluster.lease.edit(func(book *inventory) {
		if !slices.ContainsFunc(book.Entries, func(e entry) bool { return e.UID == o.GetUID() }) {
			book.Entries = append(
				book.Entries,
				entry{address: addressIn(s, object.KeyOf(o)), UID: o.GetUID(), Claims: claims},
			)
		}
	})
}

// follows reports whether an object is ours by the inventory, or because the control plane made it for one that is.
func (l *Session) follows(s *snapshot.Snapshot, book inventory, o *object.Object) bool {
	key := object.KeyOf(o)
	owners := o.GetOwnerReferences()
	isOurs := func(other object.Key) bool { return s.Has(other) && l.ours[s.Get(other).GetUID()] }
	switch {
	case isOurs(object.Core("Namespace", "", key.Namespace)):
		return true
	case isOurs(holderOf(s, key)) && (l.mayBeOurs(s, o) || l.before == nil):
		return true
	case len(owners) > 0:
		return !slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return !l.ours[owner.UID] })
	case key.Is("", "Event"):
		return l.ours[types.UID(object.String(o, "involvedObject", "uid"))]
	case key.Is("", "Endpoints") && isOurs(object.Core("Service", key.Namespace, key.Name)):
		return true
	case key.Is("", "PersistentVolume") && isProvisioned(o):
		return l.ours[types.UID(object.String(o, "spec", "claimRef", "uid"))]
	}
	return book.lists(s, o)
}

// holderOf is the CRD whose deletion would take an object along.
func holderOf(s *snapshot.Snapshot, key object.Key) object.Key {
	return object.Key{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition", Name: addressIn(s, key).Resource}
}

func isProvisioned(volume *object.Object) bool {
	return object.Has(volume, "metadata", "annotations", "pv.kubernetes.io/provisioned-by")
}

// lists finds what the inventory cannot name by its UID: a StatefulSet's claim, and what was being created when a
// request or a whole run was cut off. After a run's death a name alone proves nothing: someone may have used it since.
func (l inventory) lists(s *snapshot.Snapshot, o *object.Object) bool {
	at := addressIn(s, object.KeyOf(o))
	inTime := l.Until.IsZero() || !o.GetCreationTimestamp().After(l.Until.Add(inFlight))
	return slices.ContainsFunc(l.Entries, func(e entry) bool {
		maker := s.Get(object.Key{Group: "apps", Kind: "StatefulSet", Namespace: e.Namespace, Name: e.Name})
		return (e.UID == "" && e.address == at && inTime) ||
			(e.claims(at) && (inTime || (maker != nil && maker.GetUID() == e.UID)))
	})
}

func (e entry) claims(at address) bool {
	return at.Resource == "persistentvolumeclaims" && at.Namespace == e.Namespace &&
		slices.ContainsFunc(e.Claims, func(start string) bool {
			ordinal, fits := strings.CutPrefix(at.Name, start)
			_, err := strconv.ParseUint(ordinal, 10, 32)
			return fits && err == nil
		})
}

// madeForUs takes the evidence that would bring a stand-in on the embedded cluster.
func (l *Session) madeForUs(s *snapshot.Snapshot, key object.Key) bool {
	if !key.IsSecret() && !key.Is("", "ConfigMap") && !key.Is("coordination.k8s.io", "Lease") {
		return false
	}
	if declared, is := assume.Declared(
		s,
		key,
	); is && s.Has(declared.By.Key()) &&
		l.ours[s.Get(declared.By.Key()).GetUID()] {
		return true
	}

	for _, actor := range l.actors {
		if (actor.Owner.Namespace == key.Namespace || key.Kind == "Lease") && assume.WouldCreate(actor, s.Access(key)) {
			return true
		}
	}
	return false
}

// mayBeOurs reports whether one of our pods had the permission to create an object that no controller answers for.
func (l *Session) mayBeOurs(s *snapshot.Snapshot, o *object.Object) bool {
	for _, actor := range l.actors {
		if actor.May(s.Access(object.KeyOf(o)), "create") {
			return len(o.GetOwnerReferences()) == 0 && !snapshot.IsAutomatic(o)
		}
	}
	return false
}

// spareDefinitions keeps each CRD of ours of whose kind someone else has made a resource.
func (l *Session) spareDefinitions(s *snapshot.Snapshot) {
	for _, o := range l.newcomers(s) {
		if crd := s.Get(holderOf(s, object.KeyOf(o))); crd != nil && l.ours[crd.GetUID()] {
			l.keep(crd, o)
		}
	}
}

func (l *Session) keep(holder, theirs *object.Object) {
	l.ours[holder.GetUID()] = false
	l.cluster.say(
		object.KeyOf(holder).
			String() +
			" stays, because someone else has created " + object.KeyOf(theirs).
			String() +
			".",
	)
}

// spare keeps each namespace and CRD of a dead run's into which someone has put an object since.
func (l *Session) spare(s *snapshot.Snapshot) {
	book := l.cluster.lease.read()
	listed := map[types.UID]bool{}
	for _, e := range book.Entries {
		listed[e.UID] = true
	}

	for _, o := range l.newcomers(s) {
		key := object.KeyOf(o)
		created := o.GetCreationTimestamp().Time
		if listed[o.GetUID()] || created.Before(book.Until) || len(o.GetOwnerReferences()) > 0 ||
			snapshot.IsAutomatic(o) ||
			book.lists(s, o) {
			continue
		}

		for _, holder := range []*object.Object{s.Get(object.Core("Namespace", "", key.Namespace)), s.Get(holderOf(s, key))} {
			if holder != nil && listed[holder.GetUID()] {
				listed[holder.GetUID()] = false
				l.keep(holder, o)
			}
		}
	}
}
