package experiment

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// maxTrials bounds the renders spent on naming one value.
const maxTrials = 4

// Controls names the value that a field comes from: one that the field holds, and that changes the field
// when it alone is changed. It returns "" if none is found.
func (l *Lab) Controls(conditions manifest.Conditions, key object.Key, path object.Path, text string) string {
	base := l.run(trial{Conditions: conditions})
	m, rendered := l.find(base, key)
	if !rendered || len(path) == 0 {
		return ""
	}

	field := path.Get(m.Object.Object)
	if field == nil {
		return ""
	}
	if text != "" {
		field = text
	}

	wanted := scalarText(field)

	var candidates []object.Path
	object.Walk(base.values, func(at object.Path, value any) bool {
		if len(at) > 0 && !isUnset(value) && haveSameShape(value, field) && scalarText(value) == wanted {
			candidates = append(candidates, at)
		}
		return true
	})

	// A value usually has the same name as its field, so the most similar paths are tried first.
	slices.SortStableFunc(candidates, func(a, b object.Path) int { return sharedSteps(b, path) - sharedSteps(a, path) })

	for _, at := range candidates[:min(len(candidates), maxTrials)] {
		changed := l.run(trial{
			Conditions: conditions,
			label:      "change " + at.String(),
			values:     func(v chart.Values) { set(v, base.values, at, differentValue(at.Get(base.values))) },
		})
		if l.changed(base, changed, key, path) {
			return chart.SetPath(at)
		}
	}

	return ""
}

var (
	valueInTemplate = regexp.MustCompile(`\.Values((?:\.\w+)+)`)
	likeCredential  = regexp.MustCompile(`(?i)(pass(word|wd|phrase)?|secret|token|key|cookie|salt)(value)?$`)
)

// Supplies names the unset value that, once it is given, takes the place of a generated field. Each likely value is
// set to a marker of its own, and the marker that arrives in the field identifies the value.
func (l *Lab) Supplies(conditions manifest.Conditions, key object.Key, path object.Path) string {
	base := l.run(trial{Conditions: conditions})
	if base.err != nil {
		return ""
	}

	search := supplySearch{lab: l, conditions: conditions, base: base, key: key, path: path, budget: 4 * maxTrials}
	return search.among(l.unsetCredentials(base, key))
}

// supplySearch is the state of one call of Supplies.
type supplySearch struct {
	lab        *Lab
	conditions manifest.Conditions
	base       *outcome
	key        object.Key
	path       object.Path
	// budget is how many more steps the search may take.
	budget int
}

// among returns the candidate that supplies the field, as --set names it, or "".
func (s *supplySearch) among(candidates []object.Path) string {
	s.budget--
	if len(candidates) == 0 || s.budget < 0 {
		return ""
	}

	field := s.fieldWithMarkers(candidates)
	if field == nil {
		// One of the candidates broke the render, or turned the field off.
		return s.bisect(candidates)
	}

	for _, at := range candidates {
		if field != base64.StdEncoding.EncodeToString([]byte(markerFor(at))) {
			continue
		}
		if len(candidates) > 1 {
			return s.among([]object.Path{at}) // the value must also work on its own
		}
		return chart.SetPath(at)
	}
	return ""
}

// bisect searches each half of the candidates separately.
func (s *supplySearch) bisect(candidates []object.Path) string {
	half := len(candidates) / 2
	if half == 0 {
		return ""
	}

	if found := s.among(candidates[:half]); found != "" {
		return found
	}
	return s.among(candidates[half:])
}

// fieldWithMarkers renders with each candidate set to its marker. It returns the field, or nil if that is not rendered.
func (s *supplySearch) fieldWithMarkers(candidates []object.Path) any {
	setMarkers := func(v chart.Values) {
		for _, at := range candidates {
			set(v, s.base.values, at, markerFor(at))
		}
	}
	tried := s.lab.run(trial{Conditions: s.conditions, label: fmt.Sprint("supply ", candidates), values: setMarkers})

	m, rendered := s.lab.find(tried, s.key)
	if !rendered {
		return nil
	}
	return s.path.Get(m.Object.Object)
}

func markerFor(value object.Path) string { return fmt.Sprintf("supplied-%x", value.String()) }

// unsetCredentials lists the unset values that are named like credentials and belong to the object's own chart.
func (l *Lab) unsetCredentials(base *outcome, key object.Key) []object.Path {
	m, _ := l.find(base, key)
	scope := subchartScope(m.File)

	var paths []object.Path
	object.Walk(base.values, func(at object.Path, _ any) bool {
		paths = append(paths, at)
		return true
	})

	// A value that values.yaml only mentions in a comment can still be found in the templates.
	if loaded, err := l.release.Chart.Helm(); err == nil {
		eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) {
			for _, match := range valueInTemplate.FindAllSubmatch(*data, -1) {
				fields := strings.Split(string(match[1][1:]), ".")
				paths = append(paths, scope.Field(fields...))
			}
		})
	}

	paths = slices.DeleteFunc(paths, func(at object.Path) bool { return !isUnsetCredential(base.values, scope, at) })
	slices.SortFunc(paths, func(a, b object.Path) int { return strings.Compare(a.String(), b.String()) })
	return slices.CompactFunc(paths, func(a, b object.Path) bool { return a.String() == b.String() })
}

// subchartScope is the path to the values of the subchart that holds a template. It is empty for the top chart.
func subchartScope(file string) (scope object.Path) {
	parts := strings.Split(file, "/")
	for len(parts) > 2 && parts[0] == "charts" {
		scope = scope.Field(parts[1])
		parts = parts[2:]
	}
	return scope
}

func isUnsetCredential(values chart.Values, scope, at object.Path) bool {
	if len(at) == 0 || !at.Overlaps(scope) || at.Under("global") {
		return false
	}

	_, inMap := at[:len(at)-1].Get(values).(map[string]any)
	if !inMap || !isUnset(at.Get(values)) {
		return false
	}

	// A value such as existingSecret holds the name of a Secret, and not a credential.
	isReference := strings.Contains(strings.ToLower(at.Last()), "existing")
	return likeCredential.MatchString(at.Last()) && !isReference
}

func isUnset(value any) bool { return value == nil || value == "" }

// set puts a value at a path. Helm replaces lists and does not merge them, so a list along the path is first copied
// from the merged values.
func set(values, merged chart.Values, path object.Path, value any) {
	var parent any = values
	for i, step := range path {
		last := i == len(path)-1
		switch container := parent.(type) {
		case map[string]any:
			switch {
			case last:
				container[step.Field] = value
			case path[i+1].Field == "": // the next step is an index
				container[step.Field] = deepCopy(path[:i+1].Get(merged))
			case container[step.Field] == nil:
				container[step.Field] = map[string]any{}
			}
			parent = container[step.Field]
		case []any:
			if last {
				container[step.Index] = value
			}
			parent = container[step.Index]
		}
	}
}

func deepCopy(value any) any {
	copied := chart.CopyValues(chart.Values{"": value})
	return copied[""]
}

// differentValue returns a value that differs from the given one. Unless that is unset, it keeps its type.
func differentValue(value any) any {
	switch typed := value.(type) {
	case bool:
		return !typed
	case float64:
		return typed + 1
	case int64:
		return typed + 1
	case []any:
		return append(slices.Clip(typed), typed...)
	case map[string]any:
		larger := maps.Clone(typed)
		larger["x"] = "x"
		return larger
	}
	return fmt.Sprint(value, "x")
}

func isScalar(value any) bool {
	switch value.(type) {
	case map[string]any, []any:
		return false
	}
	return true
}

// haveSameShape is true of two scalars, and of two maps or lists of one length other than 0.
func haveSameShape(a, b any) bool {
	if isScalar(a) || isScalar(b) {
		return isScalar(a) && isScalar(b)
	}

	length := reflect.ValueOf(a).Len()
	return reflect.TypeOf(a) == reflect.TypeOf(b) && length > 0 && length == reflect.ValueOf(b).Len()
}

// scalarText is a scalar's text, with a number written the same whatever its type.
func scalarText(value any) string {
	text := fmt.Sprint(value)
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return text
}

// sharedSteps counts the steps of a value's path that also appear in the text of the field's path.
func sharedSteps(value, field object.Path) int {
	count := 0
	for _, step := range value {
		if step.Field != "" && strings.Contains(strings.ToLower(field.String()), strings.ToLower(step.Field)) {
			count++
		}
	}
	return count
}
