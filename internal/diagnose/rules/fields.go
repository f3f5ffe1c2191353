package rules

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// refusedField follows the field that a refusal names through the rendered object, as far as it leads. The API server
// writes such a path like .spec.containers[name="web"].env or data[a.b].
func (v View) refusedField(r delivery.Refusal) (path object.Path) {
	item, rendered := v.Item(r.Object.Key())
	if !rendered {
		return nil
	}

	for rest := r.Field; rest != ""; {
		var step object.Path
		switch value := path.Get(item.Object.Object).(type) {
		case map[string]any:
			step, rest = nextField(value, rest)
		case []any:
			step, rest = nextItem(value, rest)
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
			after, fits := strings.CutPrefix(text, spelt)
			if fits && (after == "" || after[0] == '.' || after[0] == '[') {
				step = object.Fields(name)
				rest = after
			}
		}
	}
	return step, rest
}

// nextItem takes an item by its index, or by its keys.
func nextItem(items []any, text string) (step object.Path, rest string) {
	selector, rest, closed := strings.Cut(strings.TrimPrefix(text, "["), "]")
	if !closed {
		return nil, ""
	}

	for i, item := range items {
		if selector == strconv.Itoa(i) || hasKeys(item, selector) {
			return step.Item(i, ""), rest
		}
	}
	return nil, ""
}

// hasKeys reports whether an item fits a selector such as port=80,protocol="TCP". A key that it leaves to a default
// fits.
func hasKeys(item any, selector string) bool {
	for part := range strings.SplitSeq(selector, ",") {
		key, value, isKey := strings.Cut(part, "=")
		have := object.Fields(key).Get(item)
		if !isKey || (have != nil && fmt.Sprint(have) != strings.Trim(value, `"`)) {
			return false
		}
	}
	return true
}

// documentOf is an item's YAML as it is written, or nil. The items of a List share one.
func (v View) documentOf(item delivery.Item) *yaml.Node {
	root, parsed := v.cache.documents[item.Text]
	if parsed {
		return root
	}

	var document yaml.Node
	if yaml.Unmarshal([]byte(item.Text), &document) == nil && len(document.Content) > 0 {
		root = document.Content[0]
	}
	v.cache.documents[item.Text] = root
	return root
}

// spelling is a scalar as the rendered YAML writes it.
func (v View) spelling(item delivery.Item, path object.Path) (written string) {
	root := v.documentOf(item)
	if root == nil {
		return ""
	}

	manifest.WalkNodes(root, nil, func(at object.Path, node *yaml.Node) {
		if node.Kind != yaml.ScalarNode || len(at) != len(path) || !at.Overlaps(path) {
			return
		}

		written = node.Value
		if node.Style != 0 {
			written = strconv.Quote(written)
		}
	})
	return written
}
