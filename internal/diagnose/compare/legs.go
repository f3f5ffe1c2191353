package compare

import (
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Pair is how the clusters of two legs differ after the same phase.
type Pair struct {
	A, B *delivery.Record
	// Compared counts the objects that both clusters hold.
	Compared int
	// Missing objects are in A's cluster alone, and Extra ones in B's.
	Missing, Extra []object.Ref
	Differing      []Difference
	Normalizations []Normalization
}

// Difference is one object that both clusters hold, but not alike.
type Difference struct {
	Object  object.Ref
	Changes []Change
}

// Agree reports whether the two clusters hold the same.
func (p Pair) Agree() bool { return len(p.Missing)+len(p.Extra)+len(p.Differing) == 0 }

// IsGenerated reports whether a leg's render makes a field anew each time. An empty path asks about the object's name.
type IsGenerated func(*delivery.Record, object.Key, object.Path) bool

// Legs compares the release's objects as the two API servers stored them. Hooks and stand-ins are left out.
func Legs(a, b *delivery.Record, generated IsGenerated) Pair {
	pair := Pair{A: a, B: b}
	keys := slices.Concat(a.Keys(delivery.Ordinary), b.Keys(delivery.Ordinary))
	slices.SortFunc(keys, object.Key.Compare)

	for _, key := range slices.Compact(keys) {
		itemA, inA := a.Item(key)
		itemB, inB := b.Item(key)
		if (inA && !isCompared(itemA.Role)) || (inB && !isCompared(itemB.Role)) {
			continue
		}

		// What an earlier phase left behind is not part of this one.
		liveA := a.After.Get(key)
		liveB := b.After.Get(key)
		hasA := inA && liveA != nil
		hasB := inB && liveB != nil

		switch {
		case hasA && hasB:
			pair.compare(liveA, liveB, generated, itemA.Object, itemB.Object)
		case !hasA && !hasB:
			// Neither cluster holds the object, so the two agree.
		case (!inB && generated(a, key, nil)) || (!inA && generated(b, key, nil)):
			pair.Normalizations = append(pair.Normalizations, Generated)
		case isAddedOrDropped(a, key) || isAddedOrDropped(b, key):
			pair.Normalizations = append(pair.Normalizations, postRendered)
		case hasA:
			pair.Missing = append(pair.Missing, object.RefOf(liveA))
		default:
			pair.Extra = append(pair.Extra, object.RefOf(liveB))
		}
	}

	slices.SortFunc(pair.Normalizations, func(x, y Normalization) int { return strings.Compare(x.Name, y.Name) })
	pair.Normalizations = slices.Compact(pair.Normalizations)
	return pair
}

func isCompared(role delivery.Role) bool {
	return role == delivery.Ordinary || role == delivery.Ignored
}

// compare records how an object that both clusters hold differs.
func (p *Pair) compare(a, b *object.Object, generated IsGenerated, rendered ...*object.Object) {
	p.Compared++
	changes, used := Meaningful(a, b, rendered...)
	p.Normalizations = append(p.Normalizations, used...)

	key := object.KeyOf(a)
	changes = slices.DeleteFunc(changes, func(change Change) bool {
		if p.A.Cluster.RunsContainers && Unasked(change.Path, slices.Concat(rendered, p.renderedBefore(key))...) {
			p.Normalizations = append(p.Normalizations, atRunTime)
			return true
		}

		if isPatched(p.A, key, change.Path) || isPatched(p.B, key, change.Path) {
			p.Normalizations = append(p.Normalizations, postRendered)
			return true
		}

		if lacksLineBreak(p.A, change.A, change.B) || lacksLineBreak(p.B, change.B, change.A) {
			p.Normalizations = append(p.Normalizations, lastLineBreak)
			return true
		}

		if p.isCopiedFromCluster(a, change) {
			p.Normalizations = append(p.Normalizations, keptByLookup)
			return true
		}

		// A generated value is present in both legs. A value that only one leg has is a real difference.
		inBoth := change.A != nil && change.B != nil
		if inBoth && (generated(p.A, key, change.Path) || generated(p.B, key, change.Path)) {
			p.Normalizations = append(p.Normalizations, Generated)
			return true
		}
		return false
	})

	if len(changes) > 0 {
		p.Differing = append(p.Differing, Difference{Object: object.RefOf(a), Changes: changes})
	}
}

// lacksLineBreak reports whether Flux's text is the other leg's, but for the line break at its end. That is never so of
// a
// Secret, in which it would matter, because that is base64.
func lacksLineBreak(record *delivery.Record, own, other any) bool {
	text, isText := own.(string)
	return isText && record.Leg.TakesHelmRelease() && other == text+"\n"
}

// isAddedOrDropped reports whether a post-renderer has decided that a leg has an object, or lacks it.
func isAddedOrDropped(record *delivery.Record, key object.Key) bool {
	item, isRendered := record.Item(key)
	return record.Unpatched != nil && !item.FromCRDs() && isRendered != (record.Unpatched[key] != nil)
}

// isPatched reports whether a post-renderer has changed a field.
func isPatched(record *delivery.Record, key object.Key, path object.Path) bool {
	unpatched := record.Unpatched[key]
	if unpatched == nil {
		return false
	}

	item, _ := record.Item(key)
	patches := Diff(object.AsStored(unpatched), object.AsStored(item.Object))
	return slices.ContainsFunc(patches, func(c Change) bool { return c.Path.Overlaps(path) })
}

// isCopiedFromCluster reports whether a field differs only because a render repeats what its own cluster has given the
// object, such as a claim's volume or a Service's address. Each cluster gives its own.
func (p *Pair) isCopiedFromCluster(live *object.Object, change Change) bool {
	key := object.KeyOf(live)

	onlyRepeats := func(record *delivery.Record) bool {
		item, _ := record.Item(key)
		if Unasked(change.Path, item.Object) {
			return true
		}

		before := record.Before.Get(key)
		return before != nil && reflect.DeepEqual(change.Path.Get(before.Object), change.Path.Get(item.Object.Object))
	}

	s := subject{Change: change, key: key, live: live, unasked: Unasked(change.Path, p.renderedBefore(key)...)}
	return (isVolumeBinding(s) || isAllocatedAddress(s)) && onlyRepeats(p.A) && onlyRepeats(p.B)
}

// renderedBefore returns the object as each leg rendered it in the previous phase. A field that was rendered then, and
// that an installer has failed to remove, must not be taken for one that a container wrote.
func (p *Pair) renderedBefore(key object.Key) (all []*object.Object) {
	for _, earlier := range []*delivery.Record{p.A.Previous, p.B.Previous} {
		if earlier != nil && earlier.Brings(key) {
			item, _ := earlier.Item(key)
			all = append(all, item.Object)
		}
	}
	return all
}
