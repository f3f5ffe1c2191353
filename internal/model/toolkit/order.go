package toolkit

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Set is the units of one cluster, each after its parent.
type Set []*Unit

// Find returns the unit with a key, or nil.
func (s Set) Find(key object.Key) *Unit {
	if i := slices.IndexFunc(s, func(u *Unit) bool { return u.Key() == key }); i >= 0 {
		return s[i]
	}
	return nil
}

// Name gives each unit without a label the short name of its kind and its own, with the namespace where two share that.
func (s Set) Name() {
	short := func(u *Unit) string {
		if u.IsRelease() {
			return "hr/"
		}
		return "ks/"
	}

	for _, u := range s {
		if u.Label != "" {
			continue
		}

		key := u.Key()
		isNamesake := func(other *Unit) bool {
			return other != u && other.IsRelease() == u.IsRelease() && other.Key().Name == key.Name
		}

		u.Label = short(u) + key.Name
		if slices.ContainsFunc(s, isNamesake) {
			u.Label += "." + key.Namespace
		}
	}
}

// Event is a moment in a unit's life: it has applied its objects, or it has become ready.
type Event struct {
	Unit  *Unit
	Ready bool
}

// Link says that one event cannot come before another.
type Link struct {
	Waiting, Awaited Event
}

// String says why the one waits for the other. It is empty for a unit that only waits for its own objects.
func (l Link) String() string {
	waiting := l.Waiting.Unit.Label
	awaited := l.Awaited.Unit.Label

	switch {
	case l.Waiting.Unit == l.Awaited.Unit && l.Waiting.Ready:
		return ""
	case l.Waiting.Ready:
		return fmt.Sprintf("%s waits for the health of %s", waiting, awaited)
	case l.Awaited.Ready:
		return fmt.Sprintf("%s depends on %s", waiting, awaited)
	}
	return fmt.Sprintf("%s is applied by %s", waiting, awaited)
}

// Awaits lists the events that must come right before one.
func (s Set) Awaits(e Event) (all []Event) {
	u := e.Unit
	addReady := func(references []Reference) {
		for _, r := range references {
			if other := s.Find(r.Key); other != nil {
				all = append(all, Event{other, true})
			}
		}
	}

	if !e.Ready {
		if u.Parent != nil {
			all = append(all, Event{Unit: u.Parent})
		}
		addReady(u.DependsOn())
		return all
	}

	all = append(all, Event{Unit: u})
	addReady(u.HealthChecks())
	for _, child := range s {
		if child.Parent == u && u.WaitsForAll() {
			all = append(all, Event{child, true})
		}
	}
	return all
}

// Past holds each event that must come before another, and the link by which it must.
type Past map[Event]Link

// Before is all that must have happened before a unit starts. It has the unit's own start only in a cycle.
func (s Set) Before(u *Unit) Past {
	past := Past{}

	for queue := []Event{{Unit: u}}; len(queue) > 0; queue = queue[1:] {
		for _, awaited := range s.Awaits(queue[0]) {
			if !past.Has(awaited) {
				past[awaited] = Link{Waiting: queue[0], Awaited: awaited}
				queue = append(queue, awaited)
			}
		}
	}
	return past
}

// Has reports whether an event is in the past.
func (p Past) Has(e Event) bool {
	_, has := p[e]
	return has
}

// Chain leads from the start of the unit whose past this is to an event in it.
func (p Past) Chain(u *Unit, to Event) (links []Link) {
	for {
		link := p[to]
		links = slices.Insert(links, 0, link)
		if to = link.Waiting; to == (Event{Unit: u}) {
			return links
		}
	}
}

// Waves numbers the units from 1. A unit is in its parent's wave, or in the one after all that it depends on.
func (s Set) Waves() map[*Unit]int {
	waves := map[Event]int{}

	var waveOf func(Event) int
	waveOf = func(e Event) int {
		if waves[e] == 0 {
			waves[e] = 1 // this ends a cycle
			for _, awaited := range s.Awaits(e) {
				wave := waveOf(awaited)
				if awaited.Ready && !e.Ready {
					wave++
				}
				waves[e] = max(waves[e], wave)
			}
		}
		return waves[e]
	}

	ofUnits := map[*Unit]int{}
	for _, u := range s {
		ofUnits[u] = waveOf(Event{Unit: u})
	}
	return ofUnits
}

// AsTree lists the units, each right under its parent, and those of one parent by their waves.
func (s Set) AsTree() (sorted []*Unit) {
	waves := s.Waves()
	byWave := slices.SortedStableFunc(slices.Values(s), func(a, b *Unit) int { return waves[a] - waves[b] })

	var add func(parent *Unit)
	add = func(parent *Unit) {
		for _, u := range byWave {
			if u.Parent == parent {
				sorted = append(sorted, u)
				add(u)
			}
		}
	}

	add(nil)
	return sorted
}
