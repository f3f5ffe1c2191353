// Package compare tells how two objects, or two legs' clusters, differ field by field. It is pure.
package compare

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Change is one field that differs. A side that lacks the field is nil.
type Change struct {
	Path object.Path
	A, B any
}

// Either is the value of the side that has the field, and A's if both do.
func (c Change) Either() any {
	if c.A != nil {
		return c.A
	}
	return c.B
}

// Paths lists where the changes are.
func Paths(changes []Change) []object.Path {
	paths := make([]object.Path, len(changes))
	for i, change := range changes {
		paths[i] = change.Path
	}
	return paths
}

// Diff lists the fields in which two objects differ. It matches list items by the keys of the API
// server's schema, which the objects' managed fields spell out; without any, by position.
func Diff(a, b *object.Object) []Change {
	var hints fieldSets
	for _, entry := range slices.Concat(object.List(a, "metadata", "managedFields"), object.List(b, "metadata", "managedFields")) {
		if set, ok := object.Fields("fieldsV1").Get(entry).(map[string]any); ok {
			hints = append(hints, set)
		}
	}
	return diff(nil, nil, a.Object, b.Object, hints)
}

func diff(changes []Change, path object.Path, a, b any, hints fieldSets) []Change {
	if reflect.DeepEqual(a, b) {
		return changes
	}
	if path.Under("status") || path.Under("metadata", "managedFields") {
		return append(changes, Change{path, a, b})
	}

	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	// A map that one side lacks is taken apart too, unless it is an item or empty and so has a meaning as a whole.
	if (isMapA && isMapB) || ((a == nil || b == nil) && len(mapA)+len(mapB) > 0 && path[len(path)-1].Field != "") {
		names := slices.AppendSeq(slices.Collect(maps.Keys(mapA)), maps.Keys(mapB))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			changes = diff(changes, path.Field(name), mapA[name], mapB[name], hints.field(name))
		}
		return changes
	}

	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	if (isListA && isListB) || ((a == nil || b == nil) && len(listA)+len(listB) > 0) {
		return diffLists(changes, path, listA, listB, hints)
	}
	return append(changes, Change{path, a, b})
}

func diffLists(changes []Change, path object.Path, a, b []any, hints fieldSets) []Change {
	keys, inner := hints.items()
	idsA := identify(a, keys)
	idsB := identify(b, keys)
	if idsA == nil || idsB == nil {
		for i := range max(len(a), len(b)) {
			at := object.Path{}.Item(i, "")
			changes = diff(changes, path.Item(i, ""), at.Get(a), at.Get(b), inner)
		}
		return changes
	}

	for i, id := range idsA {
		var other any
		if j := slices.Index(idsB, id); j >= 0 {
			other = b[j]
		}
		changes = diff(changes, path.Item(i, id), a[i], other, inner)
	}

	for j, id := range idsB {
		if !slices.Contains(idsA, id) {
			changes = append(changes, Change{path.Item(j, id), nil, b[j]})
		}
	}
	return changes
}

// identify names each item by its keys. It returns nil if the list has none, or they are not unique.
func identify(items []any, keys []string) []string {
	if len(keys) == 0 {
		return nil
	}

	ids := make([]string, 0, len(items))
	for _, item := range items {
		parts := make([]string, len(keys))
		for i, key := range keys {
			parts[i] = fmt.Sprintf("%s=%v", key, object.Fields(key).Get(item))
		}
		id := strings.Join(parts, ",")
		if slices.Contains(ids, id) {
			return nil
		}
		ids = append(ids, id)
	}
	return ids
}

// fieldSets are the parts of several managers' field sets that lie at one path.
type fieldSets []map[string]any

func (sets fieldSets) field(name string) (inner fieldSets) {
	for _, set := range sets {
		if child, ok := set["f:"+name].(map[string]any); ok {
			inner = append(inner, child)
		}
	}
	return inner
}

func (sets fieldSets) items() (keys []string, inner fieldSets) {
	for _, set := range sets {
		for name, child := range set {
			var key map[string]any
			if text, keyed := strings.CutPrefix(name, "k:"); !keyed || json.Unmarshal([]byte(text), &key) != nil {
				continue
			}
			keys = slices.AppendSeq(keys, maps.Keys(key))
			if fields, ok := child.(map[string]any); ok {
				inner = append(inner, fields)
			}
		}
	}

	slices.Sort(keys)
	return slices.Compact(keys), inner
}
