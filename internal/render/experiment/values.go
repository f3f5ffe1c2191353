package experiment

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
)

// mostTrials bounds the renders spent on naming one value.
const mostTrials = 4

// Controls names the value that a field comes from: one that the field holds, and that changes the field
// when it alone is changed. It returns "" if none is found.
func (l *Lab) Controls(conditions manifest.Conditions, key object.Key, path object.Path, text string) string {
	base := l.run(trial{Conditions: conditions})
	m, rendered := l.find(base, key)
	field := any(nil)
	if rendered && len(path) > 0 {
		field = path.Get(m.Object.Object)
	}
	if field == nil {
		return ""
	}
	if text != "" {
		field = text
	}

	var candidates []object.Path
	object.Walk(base.values, func(at object.Path, value any) bool {
		if value != nil && value != "" && isScalar(value) && spell(value) == spell(field) {
			candidates = append(candidates, at)
		}
		return true
	})

	// A value is most often called as the field is.
	slices.SortStableFunc(candidates, func(a, b object.Path) int { return likeness(b, path) - likeness(a, path) })
	for _, at := range candidates[:min(len(candidates), mostTrials)] {
		changed := l.run(
			trial{
				Conditions: conditions,
				label:      "change " + at.String(),
				values:     func(v chart.Values) { set(v, base.values, at, other(at.Get(base.values))) },
			},
		)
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

// Supplies names the unset value that takes the place of a generated field once it is given. All likely
// values get a marker each, and the marker that arrives in the field tells which.
func (l *Lab) Supplies(conditions manifest.Conditions, key object.Key, path object.Path) string {
	base := l.run(trial{Conditions: conditions})
	if base.err != nil {
		return ""
	}

	budget := 4 * mostTrials
	var search func(candidates []object.Path) string
	search = func(candidates []object.Path) string {
		budget--
		if len(candidates) == 0 || budget < 0 {
			return ""
		}

		marker := func(at object.Path) string { return "supplied-" + fmt.Sprintf("%x", at.String()) }
		tried := l.run(
			trial{Conditions: conditions, label: fmt.Sprint("supply ", candidates), values: func(v chart.Values) {
				for _, at := range candidates {
					set(v, base.values, at, marker(at))
				}
			}},
		)

		if m, rendered := l.find(tried, key); rendered && path.Get(m.Object.Object) != nil {
			for _, at := range candidates {
				if path.Get(m.Object.Object) == base64.StdEncoding.EncodeToString([]byte(marker(at))) {
					if len(candidates) > 1 {
						return search([]object.Path{at}) // it must work alone
					}
					return chart.SetPath(at)
				}
			}
			return ""
		}

		// One of them broke the render, or turned the field off.
		if half := len(candidates) / 2; half > 0 {
			if found := search(candidates[:half]); found != "" {
				return found
			}
			return search(candidates[half:])
		}

		return ""
	}

	return search(l.unsetCredentials(base, key))
}

func (l *Lab) unsetCredentials(base *outcome, key object.Key) []object.Path {
	m, _ := l.find(base, key)
	var paths []object.Path
	var scope object.Path
	for parts := strings.Split(m.File, "/"); len(parts) > 2 && parts[0] == "charts"; parts = parts[2:] {
		scope = scope.Field(parts[1])
	}

	object.Walk(base.values, func(at object.Path, _ any) bool {
		paths = append(paths, at)
		return true
	})
	// A value that values.yaml only mentions in a comment shows in the templates.
	if loaded, err := l.release.Chart.Helm(); err == nil {
		eachTemplate(loaded, func(_ *helmchart.Chart, _ string, data *[]byte) {
			for _, match := range valueInTemplate.FindAllSubmatch(*data, -1) {
				paths = append(paths, scope.Field(strings.Split(string(match[1][1:]), ".")...))
			}
		})
	}

	paths = slices.DeleteFunc(paths, func(at object.Path) bool {
		value := at.Get(base.values)
		_, inMap := at[:max(len(at)-1, 0)].Get(base.values).(map[string]any)
		return len(at) == 0 || !inMap || !at.Overlaps(scope) || (value != nil && value != "") ||
			!likeCredential.MatchString(at.Last()) ||
			strings.Contains(strings.ToLower(at.Last()), "existing") ||
			at.Under("global")
	})

	slices.SortFunc(paths, func(a, b object.Path) int { return strings.Compare(a.String(), b.String()) })
	return slices.CompactFunc(paths, func(a, b object.Path) bool { return a.String() == b.String() })
}

// set gives a value at a path. A list replaces a list in Helm, so one on the way is first copied from the merged
// values.
func set(values, merged chart.Values, path object.Path, value any) {
	var parent any = values
	for i, step := range path {
		last := i == len(path)-1
		switch container := parent.(type) {
		case map[string]any:
			if last {
				container[step.Field] = value
			} else if path[i+1].Field == "" {
				container[step.Field] = chart.CopyValues(chart.Values{"": path[:i+1].Get(merged)})[""]
			} else if container[step.Field] == nil {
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

func other(value any) any {
	switch typed := value.(type) {
	case bool:
		return !typed
	case float64:
		return typed + 1
	case int64:
		return typed + 1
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

// spell is a scalar's text, with a number written the same whatever its type.
func spell(value any) string {
	text := fmt.Sprint(value)
	if number, err := strconv.ParseFloat(text, 64); err == nil {
		return strconv.FormatFloat(number, 'f', -1, 64)
	}
	return text
}

// likeness counts the steps of a value's path that the field's path spells too.
func likeness(value, field object.Path) int {
	count := 0
	for _, step := range value {
		if step.Field != "" && strings.Contains(strings.ToLower(field.String()), strings.ToLower(step.Field)) {
			count++
		}
	}
	return count
}
