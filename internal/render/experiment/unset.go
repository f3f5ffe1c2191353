package experiment

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/render/reads"
)

// filler is given to a value that is unset. As a number it survives quote, int and toYaml alike.
const filler = "47913"

// Unset finds the empty or absent value that leaves a gap at a field, or under it: a null, an empty text, a text with
// a part missing, or no field at all. Each likely value is filled in, and the one that closes the gap is it.
func (l *Lab) Unset(conditions manifest.Conditions, key object.Key, path object.Path) (manifest.UnsetValue, bool) {
	base := l.run(trial{Conditions: conditions})
	m, rendered := l.find(base, key)
	index := l.prepared().index
	if !rendered || index == nil || len(path) == 0 {
		return manifest.UnsetValue{}, false
	}

	isPrintedUnset := func(use reads.Use) bool {
		at, isOne := use.Key.Path()
		return isOne && use.Whole && isUnset(at.Get(base.values)) && canBeSet(base.values, at)
	}
	if !slices.ContainsFunc(index.Uses[m.File], isPrintedUnset) {
		return manifest.UnsetValue{}, false
	}

	candidates := l.usesNear(conditions, m, key, gapUnder(m.Object, path), isPrintedUnset)
	for _, at := range candidates[:min(len(candidates), maxTrials)] {
		filled := l.run(trial{
			Conditions: conditions,
			label:      "fill " + at.String(),
			values:     func(v chart.Values) { set(v, base.values, at, filler) },
		})

		if after, rendered := l.find(filled, key); rendered {
			if field, closed := closedGap(m.Object, after.Object, path); closed {
				return describeUnset(base.values, at, field), true
			}
		}
	}
	return manifest.UnsetValue{}, false
}

// canBeSet is false if something on the way to a value is no map.
func canBeSet(values chart.Values, path object.Path) bool {
	for depth := range path {
		if value := path[:depth].Get(values); value != nil && !isMap(value) {
			return false
		}
	}
	return len(path) > 0
}

func isMap(value any) bool {
	_, is := value.(map[string]any)
	return is
}

// gapUnder is the first null or empty field at or under a path, or else that path.
func gapUnder(o *object.Object, path object.Path) object.Path {
	var gap object.Path
	object.Walk(path.Get(o.Object), func(at object.Path, value any) bool {
		if gap == nil && isUnset(value) {
			gap = path.Join(at)
		}
		return gap == nil
	})

	if gap == nil {
		return path
	}
	return gap
}

// usesNear lists the values that an object's template uses in some way, those around a field's line first.
func (l *Lab) usesNear(
	conditions manifest.Conditions, m manifest.Manifest, key object.Key, field object.Path, wanted func(reads.Use) bool,
) []object.Path {
	return l.usesAround(Place{File: m.File, Line: l.lineIn(conditions, m, key, field)}, field, wanted)
}

func (l *Lab) lineIn(conditions manifest.Conditions, m manifest.Manifest, key object.Key, field object.Path) int {
	if place := l.Locate(conditions, key, field, ""); place.File == m.File {
		return place.Line
	}
	return 0
}

func (l *Lab) usesAround(place Place, field object.Path, wanted func(reads.Use) bool) (paths []object.Path) {
	uses := slices.Clone(l.prepared().index.Uses[place.File])
	uses = slices.DeleteFunc(uses, func(use reads.Use) bool { return !wanted(use) })

	distance := func(use reads.Use) int { return max(use.From-place.Line, place.Line-use.To, 0) }
	likeness := func(use reads.Use) int { return sharedSteps(object.Fields(use.Key...), field) }

	slices.SortStableFunc(uses, func(a, b reads.Use) int {
		if place.Line == 0 {
			return likeness(b) - likeness(a)
		}
		return cmp.Or(distance(a)-distance(b), (a.To-a.From)-(b.To-b.From), likeness(b)-likeness(a))
	})

	for _, use := range uses {
		at := object.Fields(use.Key...)
		if !slices.ContainsFunc(paths, func(have object.Path) bool { return have.String() == at.String() }) {
			paths = append(paths, at)
		}
	}
	return paths
}

// closedGap finds the field at or under a path into which the filler has come, and which had a gap for it.
func closedGap(before, after *object.Object, path object.Path) (object.Path, bool) {
	for _, change := range compare.Diff(before, after) {
		if !change.Path.Overlaps(path) || len(change.Path) < len(path) || !isScalar(change.B) {
			continue
		}

		was := fmt.Sprint(cmp.Or(change.A, ""))
		for _, printedNil := range []string{"%!s(<nil>)", "<nil>"} {
			was = strings.ReplaceAll(was, printedNil, "")
		}

		// Under the field, only a null or an empty text is a gap. Any optional field could be added there.
		parent, _ := change.Path[:len(change.Path)-1].Get(before.Object).(map[string]any)
		_, wasWritten := parent[change.Path.Last()]
		isGap := len(change.Path) == len(path) || (wasWritten && was == "")

		now := fmt.Sprint(change.B)
		if isGap && strings.Contains(now, filler) && strings.ReplaceAll(now, filler, "") == was {
			return change.Path, true
		}
	}
	return nil, false
}

func describeUnset(values chart.Values, at, field object.Path) manifest.UnsetValue {
	parent, _ := at[:len(at)-1].Get(values).(map[string]any)
	_, isDeclared := parent[at.Last()]

	unset := manifest.UnsetValue{Key: chart.SetPath(at), Field: field}
	if isDeclared || len(at) == 1 {
		return unset
	}

	for _, name := range slices.Sorted(maps.Keys(parent)) {
		unset.Beside = append(unset.Beside, chart.SetPath(at[:len(at)-1].Field(name)))
	}
	return unset
}
