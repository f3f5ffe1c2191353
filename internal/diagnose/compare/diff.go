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

// Diff lists the fields in which two objects differ. It matches list items by the keys of the API server's schema,
// which it reads from the objects' managed fields. The items of a list without such keys are matched by position.
func Diff(a, b *object.Object) []Change {
	entries := slices.Concat(object.List(a, "metadata", "managedFields"), object.List(b, "metadata", "managedFields"))

	var hints fieldSets
	for _, entry := range entries {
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

	oneSided := a == nil || b == nil

	// A map that one side lacks is compared field by field too. The exceptions are a list item and an empty map, which
	// have a meaning as a whole.
	mapA, isMapA := a.(map[string]any)
	mapB, isMapB := b.(map[string]any)
	isOneSidedMap := oneSided && len(mapA)+len(mapB) > 0 && path[len(path)-1].Field != ""
	if (isMapA && isMapB) || isOneSidedMap {
		for _, name := range fieldNames(mapA, mapB) {
			changes = diff(changes, path.Field(name), mapA[name], mapB[name], hints.field(name))
		}
		return changes
	}

	listA, isListA := a.([]any)
	listB, isListB := b.([]any)
	isOneSidedList := oneSided && len(listA)+len(listB) > 0
	if (isListA && isListB) || isOneSidedList {
		return diffLists(changes, path, listA, listB, hints)
	}

	return append(changes, Change{path, a, b})
}

// fieldNames lists the keys of both maps, sorted and without duplicates.
func fieldNames(a, b map[string]any) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

// itemWithID returns the item that has an ID, or nil. ids is the result of identify for the items.
func itemWithID(items []any, ids []string, id string) any {
	if i := slices.Index(ids, id); i >= 0 {
		return items[i]
	}
	return nil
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
		changes = diff(changes, path.Item(i, id), a[i], itemWithID(b, idsB, id), inner)
	}

	for j, id := range idsB {
		if !slices.Contains(idsA, id) {
			changes = append(changes, Change{path.Item(j, id), nil, b[j]})
		}
	}
	return changes
}

// identify gives each item an ID made of its keys' values. It returns nil if there are no keys, or two IDs are equal.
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

// field returns the field sets one field further down.
func (sets fieldSets) field(name string) (inner fieldSets) {
	for _, set := range sets {
		if child, ok := set["f:"+name].(map[string]any); ok {
			inner = append(inner, child)
		}
	}
	return inner
}

// items returns the keys that identify a list's items, and the field sets of all the items together.
func (sets fieldSets) items() (keys []string, inner fieldSets) {
	for _, set := range sets {
		for name, child := range set {
			text, isKeyed := strings.CutPrefix(name, "k:")
			if !isKeyed {
				continue
			}

			var key map[string]any
			if err := json.Unmarshal([]byte(text), &key); err != nil {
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
