package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

var invalidField = regexp.MustCompile(`is invalid: \[?([\w.\[\]/-]+): `)

// fieldIn finds the first field that a refusal names.
func (s *scene) fieldIn(r delivery.Refusal) object.Path {
	if match := invalidField.FindStringSubmatch(r.Message); match != nil {
		return s.resolve(r.Object, match[1])
	}
	return nil
}

// resolve follows a path as the API server writes it, such as .spec.containers[name="web"].env or
// data[a.b], through a rendered object, as far as it leads.
func (s *scene) resolve(ref object.Ref, text string) object.Path {
	item, ok := s.Item(ref.Key())
	if !ok {
		return nil
	}

	var path object.Path
	for text != "" {
		var step object.Path
		switch value := path.Get(item.Object.Object).(type) {
		case map[string]any:
			step, text = nextField(value, text)
		case []any:
			step, text = nextItem(value, text)
		}

		if step == nil {
			break
		}

		path = path.Join(step)
	}
	return path
}

// nextField takes the longest name that fits, because names may hold dots.
func nextField(fields map[string]any, text string) (step object.Path, rest string) {
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		for _, spelt := range []string{name, "." + name, "[" + name + "]"} {
			if after, fits := strings.CutPrefix(
				text,
				spelt,
			); fits &&
				(after == "" || after[0] == '.' || after[0] == '[') {
				step = object.Fields(name)
				rest = after
			}
		}
	}
	return step, rest
}

func nextItem(items []any, text string) (step object.Path, rest string) {
	selector, rest, closed := strings.Cut(strings.TrimPrefix(text, "["), "]")
	if !closed {
		return nil, ""
	}

	for i, item := range items {
		if selector == strconv.Itoa(i) || !slices.ContainsFunc(strings.Split(selector, ","), func(part string) bool {
			key, value, keyed := strings.Cut(part, "=")
			have := object.Fields(key).Get(item)
			return !keyed || (have != nil && fmt.Sprint(have) != strings.Trim(value, `"`))
		}) {
			return step.Item(i, ""), rest
		}
	}
	return nil, ""
}

// spelling is a scalar as the rendered YAML writes it.
func spelling(text string, path object.Path) string {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return ""
	}

	written := ""
	manifest.WalkNodes(document.Content[0], nil, func(at object.Path, node *yaml.Node) {
		if node.Kind == yaml.ScalarNode && len(at) == len(path) && at.Overlaps(path) {
			written = node.Value
			if node.Style != 0 {
				written = strconv.Quote(written)
			}
		}
	})
	return written
}
