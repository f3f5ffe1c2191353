// Package reads says which values a chart's templates name, without rendering. It follows values through variables,
// `with`, `range`, dictionaries and helpers. Where it loses track of one, it takes all under that as named. So it may
// name too much, and an experiment must confirm whatever it does not name.
package reads

import (
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Key leads to a value from the top of the top chart's values.
type Key []string

// Any stands in a Key for every item of a list, and every key of a map.
const Any = "\x00"

func (k Key) with(names ...string) Key { return slices.Concat(k, names) }

func (k Key) id() string { return strings.Join(k, "\x01") }

// Path returns false for a key that has Any in it.
func (k Key) Path() (object.Path, bool) { return object.Fields(k...), !slices.Contains(k, Any) }

// Use is a value that a template names, itself or through its helpers.
type Use struct {
	Key Key
	// Whole is true if it is printed or passed on, with all under it. Otherwise it is only tested or looked into.
	Whole bool
	// From and To are the lines of the action, or of the whole block that the action opens.
	From, To int
}

// Index is all that a chart and its subcharts name.
type Index struct {
	top *node
	// Uses holds those of each template, by its path inside the top chart.
	Uses map[string][]Use
	// On and Off lead to the values of the dependencies that are switched on, and off.
	On, Off []Key
	// GaveUp is true if the templates were too intricate to follow to their end.
	GaveUp bool
}

// node is a named value.
type node struct {
	whole bool
	under map[string]*node
}

func (n *node) add(key Key, whole bool) {
	for _, name := range key {
		if n.under[name] == nil {
			if n.under == nil {
				n.under = map[string]*node{}
			}
			n.under[name] = &node{}
		}
		n = n.under[name]
	}
	n.whole = n.whole || whole
}

// Named counts the first steps of a path that templates may name. Once the analysis has given up, that is all of them.
func (x *Index) Named(path object.Path) int {
	if x.GaveUp {
		return len(path)
	}
	return x.Seen(path)
}

// Seen is like Named, but counts only what the analysis has come to.
func (x *Index) Seen(path object.Path) int { return x.top.named(path) }

func (n *node) named(path object.Path) (steps int) {
	if n.whole || len(path) == 0 {
		return len(path)
	}

	for _, name := range []string{path[0].Field, Any} {
		next := n.under[name]

		// Templates that look into every entry of a map have no use for one that is a scalar.
		isOnlyLookedInto := name == Any && len(path) == 1 && next != nil && !next.whole && len(next.under) > 0
		if next != nil && !isOnlyLookedInto {
			steps = max(steps, 1+next.named(path[1:]))
		}
	}
	return steps
}

// Under lists the keys that templates name right under a path.
func (x *Index) Under(path object.Path) []string {
	nodes := []*node{x.top}
	for _, step := range path {
		var next []*node
		for _, n := range nodes {
			next = append(next, n.under[step.Field], n.under[Any])
		}
		nodes = slices.DeleteFunc(next, func(n *node) bool { return n == nil })
	}

	var names []string
	for _, n := range nodes {
		names = slices.AppendSeq(names, maps.Keys(n.under))
	}

	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == Any })
}

// Keys lists the named values that no list or map of unknown keys is above, the top first.
func (x *Index) Keys() []object.Path {
	all := []object.Path{nil}
	for i := 0; i < len(all); i++ {
		for _, name := range x.Under(all[i]) {
			all = append(all, all[i].Field(name))
		}
	}
	return all
}

// copied is a value that a template has also put right under another.
type copied struct{ of, under Key }

// addCopies names in each value what templates name in any entry beside its copy. A copy may be copied again.
func (x *Index) addCopies(copies []copied) {
	for range 2 {
		for _, c := range copies {
			for _, use := range x.top.usesUnder(c.under.with(Any), nil) {
				x.top.add(c.of.with(use.Key...), use.Whole)
			}
		}
	}
}

// usesUnder lists what is named under a key, from there down. below is how far down from there this node is.
func (n *node) usesUnder(key, below Key) (all []Use) {
	if n.whole || len(key) == 0 {
		all = append(all, Use{Key: below, Whole: n.whole})
	}

	for name, next := range n.under {
		switch {
		case len(key) == 0 && len(below) < deepestCopy:
			all = append(all, next.usesUnder(nil, below.with(name))...)
		case len(key) == 0:
			return []Use{{Key: below, Whole: true}}
		case name == key[0] || name == Any || key[0] == Any:
			all = append(all, next.usesUnder(key[1:], nil)...)
		}
	}
	return all
}

// deepestCopy bounds the work for a value that is copied into itself. All further down counts as named.
const deepestCopy = 4
