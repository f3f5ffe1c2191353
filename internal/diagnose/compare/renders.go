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

// FieldChange is one field of a changed object. A side that lacks the field is left out.
type FieldChange struct {
	Field string `json:"field"`
	From  any    `json:"from,omitempty"`
	To    any    `json:"to,omitempty"`
}

// Renders lists how two renders differ, by object and field. The result holds no value of a Secret.
func Renders(from, to []manifest.Manifest, secrets *redact.Redactor) []ObjectChange {
	before := indexRender(from, secrets)
	after := indexRender(to, secrets)

	keys := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.SortFunc(keys, object.Key.Compare)

	changes := []ObjectChange{}
	for _, key := range slices.Compact(keys) {
		a := before[key]
		b := after[key]
		change := ObjectChange{Object: object.RefOf(cmp.Or(b, a)), Change: "changed"}
		switch {
		case a == nil:
			change.Change = "added"
		case b == nil:
			change.Change = "removed"
		default:
			for _, c := range diffByName(nil, a.Object, b.Object) {
				change.Fields = append(change.Fields, FieldChange{
					Field: c.Path.String(),
					From:  secrets.Field(key, c.Path, c.A),
					To:    secrets.Field(key, c.Path, c.B),
				})
			}
			if change.Fields == nil {
				continue
			}
		}

		changes = append(changes, change)
	}

	return changes
}

// indexRender maps a render's keys to its objects as the API server would store them. It also teaches the redactor
// the render's Secrets.
func indexRender(render []manifest.Manifest, secrets *redact.Redactor) map[object.Key]*object.Object {
	objects := map[object.Key]*object.Object{}
	for _, m := range render {
		secrets.Learn(m.Object)
		objects[m.Key()] = object.AsStored(m.Object)
	}
	return objects
}

// diffByName is Diff without a schema: it matches the items of a list by their names, unless their order has changed.
func diffByName(path object.Path, a, b any) (changes []Change) {
	if reflect.DeepEqual(a, b) {
		return nil
	}

	// A map that one side lacks is compared field by field only at the top of the object.
	fieldsA, isMapA := a.(map[string]any)
	fieldsB, isMapB := b.(map[string]any)
	isOneSidedTopMap := len(path) == 1 && (a == nil || b == nil) && len(fieldsA)+len(fieldsB) > 0
	if (isMapA && isMapB) || isOneSidedTopMap {
		for _, name := range fieldNames(fieldsA, fieldsB) {
			changes = append(changes, diffByName(path.Field(name), fieldsA[name], fieldsB[name])...)
		}
		return changes
	}

	itemsA, isListA := a.([]any)
	itemsB, isListB := b.([]any)
	if isListA && isListB {
		return diffListsByName(path, itemsA, itemsB)
	}

	return []Change{{path, a, b}}
}

func diffListsByName(path object.Path, a, b []any) (changes []Change) {
	idsA := identify(a, []string{"name"})
	idsB := identify(b, []string{"name"})
	all := slices.Concat(idsA, idsB)

	hasUniqueNames := idsA != nil && idsB != nil && !slices.Contains(all, "name=<nil>")
	if !hasUniqueNames || !inSameOrder(idsA, idsB) {
		for i := range max(len(a), len(b)) {
			at := object.Path{}.Item(i, "")
			changes = append(changes, diffByName(path.Item(i, ""), at.Get(a), at.Get(b))...)
		}
		return changes
	}

	for i, id := range all {
		if slices.Index(all, id) != i {
			continue // both lists have the item, and it has been compared
		}

		itemA := itemWithID(a, idsA, id)
		itemB := itemWithID(b, idsB, id)
		changes = append(changes, diffByName(path.Item(i, id), itemA, itemB)...)
	}
	return changes
}

// inSameOrder reports whether the IDs that both lists have come in the same order in each.
func inSameOrder(a, b []string) bool {
	shared := func(ids, others []string) []string {
		return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(others, id) })
	}
	return slices.Equal(shared(a, b), shared(b, a))
}
