package object

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Path leads from the top of an object to one of its fields.
type Path []Step

// Step is a field of a map or, when Field is empty, an item of a list.
type Step struct {
	Field string
	Index int
	// ID identifies an item of a list that has keys, such as "name=web".
	ID string
}

// Fields is the path through the named fields.
func Fields(names ...string) Path { return Path(nil).Field(names...) }

// Field extends the path, leaving p as it is.
func (p Path) Field(names ...string) Path {
	longer := slices.Clip(p)
	for _, name := range names {
		longer = append(longer, Step{Field: name})
	}
	return longer
}

// Item extends the path by a list item, leaving p as it is.
func (p Path) Item(index int, id string) Path {
	return append(slices.Clip(p), Step{Index: index, ID: id})
}

// Join extends the path by another.
func (p Path) Join(rest Path) Path { return append(slices.Clip(p), rest...) }

// Last is the name of the innermost field.
func (p Path) Last() string {
	for _, step := range slices.Backward(p) {
		if step.Field != "" {
			return step.Field
		}
	}
	return ""
}

// Under reports whether the path starts with the named fields; "*" stands for any one step.
func (p Path) Under(names ...string) bool {
	if len(p) < len(names) {
		return false
	}
	for i, name := range names {
		if name != "*" && p[i].Field != name {
			return false
		}
	}
	return true
}

// Overlaps reports whether one of the two paths leads into the other.
func (p Path) Overlaps(other Path) bool {
	for i := range min(len(p), len(other)) {
		if !p[i].matches(other[i]) {
			return false
		}
	}
	return true
}

// matches compares list items by their IDs if both have one, and otherwise by their positions.
func (s Step) matches(other Step) bool {
	if s.Field != other.Field {
		return false
	}
	if s.ID != "" && other.ID != "" {
		return s.ID == other.ID
	}
	return s.Index == other.Index
}

func (p Path) String() string {
	var text strings.Builder
	for i, step := range p {
		switch {
		case step.Field == "" && step.ID != "":
			fmt.Fprintf(&text, "[%s]", step.ID)
		case step.Field == "":
			fmt.Fprintf(&text, "[%d]", step.Index)
		case strings.ContainsAny(step.Field, "./[] \r\n"):
			fmt.Fprintf(&text, "[%q]", step.Field)
		case i > 0:
			text.WriteString("." + step.Field)
		default:
			text.WriteString(step.Field)
		}
	}
	return text.String()
}

// Pointer is the path as a JSON pointer (RFC 6901).
func (p Path) Pointer() string {
	var text strings.Builder
	for _, step := range p {
		if step.Field == "" {
			text.WriteString("/" + strconv.Itoa(step.Index))
		} else {
			text.WriteString("/" + strings.NewReplacer("~", "~0", "/", "~1").Replace(step.Field))
		}
	}
	return text.String()
}

// Get returns the value at the path, or nil.
func (p Path) Get(value any) any {
	for _, step := range p {
		switch parent := value.(type) {
		case map[string]any:
			value = parent[step.Field]
		case []any:
			if step.Field != "" || step.Index >= len(parent) {
				return nil
			}
			value = parent[step.Index]
		default:
			return nil
		}
	}
	return value
}

// String returns the string under the named fields, or "".
func String(o *Object, names ...string) string {
	text, _ := Fields(names...).Get(o.Object).(string)
	return text
}

// Int returns the whole number under the named fields, or 0.
func Int(o *Object, names ...string) int64 {
	number, _ := Fields(names...).Get(o.Object).(int64)
	return number
}

// Has reports whether the named fields lead to a value other than null.
func Has(o *Object, names ...string) bool { return Fields(names...).Get(o.Object) != nil }

// List returns the list under the named fields, not a copy of it.
func List(o *Object, names ...string) []any {
	list, _ := Fields(names...).Get(o.Object).([]any)
	return list
}

// Map returns the map under the named fields, not a copy of it.
func Map(o *Object, names ...string) map[string]any {
	fields, _ := Fields(names...).Get(o.Object).(map[string]any)
	return fields
}

// Walk visits every value, parents before children and fields in order. It skips the children of
// a value for which visit returns false.
func Walk(value any, visit func(Path, any) bool) { walk(nil, value, visit) }

func walk(path Path, value any, visit func(Path, any) bool) {
	if !visit(path, value) {
		return
	}

	switch parent := value.(type) {
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(parent)) {
			walk(path.Field(name), parent[name], visit)
		}
	case []any:
		for i, item := range parent {
			walk(path.Item(i, ""), item, visit)
		}
	}
}

// MapStrings returns a copy of value with change applied to each string in it.
func MapStrings(value any, change func(Path, string) string) any {
	return mapStrings(nil, value, change)
}

func mapStrings(path Path, value any, change func(Path, string) string) any {
	switch typed := value.(type) {
	case string:
		return change(path, typed)
	case map[string]any:
		fields := make(map[string]any, len(typed))
		for name, child := range typed {
			fields[name] = mapStrings(path.Field(name), child, change)
		}
		return fields
	case []any:
		items := make([]any, len(typed))
		for i, child := range typed {
			items[i] = mapStrings(path.Item(i, ""), child, change)
		}
		return items
	}
	return value
}
