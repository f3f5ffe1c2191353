package compare

import (
	"cmp"
	"maps"
	"reflect"
	"slices"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// ObjectChange is an object that differs between two renders.
type ObjectChange struct {
	Object object.Ref `json:"object"`
	// Change is added, removed or changed. Only a changed object has Fields.
	Change string        `json:"change"`
	Fields []FieldChange `json:"fields,omitempty"`
}

// FieldChange is one field of it. A side that lacks the field is left out.
type FieldChange struct {
	Field string `json:"field"`
	From  any    `json:"from,omitempty"`
	To    any    `json:"to,omitempty"`
}

// Renders lists how two renders differ, by object and field. No value of a Secret is in it.
func Renders(from, to []manifest.Manifest, secrets *redact.Redactor) []ObjectChange {
	sides := [2]map[object.Key]*object.Object{{}, {}}
	for i, render := range [][]manifest.Manifest{from, to} {
		for _, m := range render {
			secrets.Learn(m.Object)
			sides[i][m.Key()] = object.AsStored(m.Object)
		}
	}

	keys := slices.AppendSeq(slices.Collect(maps.Keys(sides[0])), maps.Keys(sides[1]))
	slices.SortFunc(keys, object.Key.Compare)
	changes := []ObjectChange{}
	for _, key := range slices.Compact(keys) {
		a := sides[0][key]
		b := sides[1][key]
		change := ObjectChange{Object: object.RefOf(cmp.Or(b, a)), Change: "changed"}
		switch {
		case a == nil:
			change.Change = "added"
		case b == nil:
			change.Change = "removed"
		default:
			for _, c := range byName(nil, a.Object, b.Object) {
				change.Fields = append(
					change.Fields,
					FieldChange{c.Path.String(), secrets.Field(key, c.Path, c.A), secrets.Field(key, c.Path, c.B)},
				)
			}
			if change.Fields == nil {
				continue
			}
		}

		changes = append(changes, change)
	}

	return changes
}

// byName is Diff without a schema: it matches the items of a list by their names, unless their order has changed.
func byName(path object.Path, a, b any) (changes []Change) {
	fieldsA, isMapA := a.(map[string]any)
	fieldsB, isMapB := b.(map[string]any)
	itemsA, isListA := a.([]any)
	itemsB, isListB := b.([]any)
	switch {
	case reflect.DeepEqual(a, b):
		return nil
	case (isMapA && isMapB) || (len(path) == 1 && (a == nil || b == nil) && len(fieldsA)+len(fieldsB) > 0):
		for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(fieldsA)), maps.Keys(fieldsB))))) {
			changes = append(changes, byName(path.Field(name), fieldsA[name], fieldsB[name])...)
		}
		return changes
	case !isListA || !isListB:
		return []Change{{path, a, b}}
	}

	idsA := identify(itemsA, []string{"name"})
	idsB := identify(itemsB, []string{"name"})
	common := func(ids, others []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(others, id) })
	}
	all := slices.Concat(idsA, idsB)
	if idsA == nil || idsB == nil || slices.Contains(all, "name=<nil>") ||
		!slices.Equal(common(idsA, idsB), common(idsB, idsA)) {
		for i := range max(len(itemsA), len(itemsB)) {
			at := object.Path{}.Item(i, "")
			changes = append(changes, byName(path.Item(i, ""), at.Get(itemsA), at.Get(itemsB))...)
		}
		return changes
	}

	item := func(items []any, ids []string, id string) any {
		if i := slices.Index(ids, id); i >= 0 {
			return items[i]
		}
		return nil
	}

	for i, id := range all {
		if slices.Index(all, id) == i {
			changes = append(changes, byName(path.Item(i, id), item(itemsA, idsA, id), item(itemsB, idsB, id))...)
		}
	}

	return changes
}
