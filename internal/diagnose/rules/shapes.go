package rules

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// A field that is refused for its type. The fix depends on what it takes, and on what it got.

// shape is a type as the API server names it.
type shape string

const (
	aText    shape = "string"
	aNumber  shape = "numeric"
	aBoolean shape = "boolean"
	aMap     shape = "map"
	aList    shape = "list"
)

func shapeOf(value any) shape {
	switch value.(type) {
	case string:
		return aText
	case int64, float64:
		return aNumber
	case bool:
		return aBoolean
	case map[string]any:
		return aMap
	case []any:
		return aList
	}
	return ""
}

// shapeNamed reads the type that a refusal asks for. A schema and a Go decoder each have their own names.
func shapeNamed(name string) shape {
	switch {
	case name == "":
		return ""
	case name == "string":
		return aText
	case name == "numeric" || name == "number" || strings.HasPrefix(name, "int"):
		return aNumber
	case strings.HasPrefix(name, "bool"):
		return aBoolean
	case name == "list" || name == "array" || strings.HasPrefix(name, "[]"):
		return aList
	}
	return aMap
}

func (s shape) isScalar() bool { return s != aMap && s != aList }

func (s shape) inWords() string {
	names := map[shape]string{aText: "text", aNumber: "a number", aBoolean: "a boolean", aMap: "a map", aList: "a list"}
	return names[s]
}

func refusedType(v View, r delivery.Refusal) Finding {
	f := inItsOwnWords(v, r)
	f.Message = fmt.Sprintf("%s has a value of the wrong type: %s", r.Object, sentence(r.Message))

	item, rendered := v.Item(r.Object.Key())
	wanted := shapeNamed(r.Name)
	if rendered {
		f.Path = misshapen(item.Object, r.Field, f.Path, wanted)
	}
	if !rendered || len(f.Path) == 0 {
		return f
	}

	value := f.Path.Get(item.Object.Object)
	got := shapeOf(value)

	switch {
	case got == "":
		f.Fix = "Give the field a value, or leave it out."
		if blamed, found := v.blameUnset(f); found {
			blamed.Paste = pasteFor(blamed.Source.Value, wanted)
			return blamed
		}

	case wanted == "" || wanted == got:

	case !wanted.isScalar() || !got.isScalar():
		f.Message = fmt.Sprintf(
			"%s is refused: %s takes %s, and gets %s.",
			r.Object,
			f.Path,
			wanted.inWords(),
			got.inWords(),
		)
		f.Fix = reshaping(wanted, value, v.Lab.Controls(v.Conditions, r.Object.Key(), f.Path, ""))

	case !r.Object.Key().IsSecret() && v.spelling(item, f.Path) != "":
		f.Message = fmt.Sprintf("%s is refused: %s takes a %s value, and YAML reads %s as %s.",
			r.Object, f.Path, wanted, v.spelling(item, f.Path), typeName(value))
		f.Fix = retyping(wanted)
	}
	return f
}

func typeName(value any) string {
	if _, isBoolean := value.(bool); isBoolean {
		return fmt.Sprintf("the boolean %v", value)
	}
	return shapeOf(value).inWords()
}

// mapsOfTexts are fields whose own name a decoder gives for a wrong entry.
var mapsOfTexts = []string{"labels", "annotations", "matchLabels", "nodeSelector", "selector"}

// misshapen completes the path to a refused field. A Go decoder names it without the items and keys on its way.
func misshapen(o *object.Object, field string, followed object.Path, wanted shape) (found object.Path) {
	here := shapeOf(followed.Get(o.Object))
	endsThere := strings.HasSuffix(strings.TrimRight(field, "]"), followed.Last())
	if wanted == "" || here.isScalar() || (endsThere && !wanted.isScalar()) {
		return followed
	}

	name := field[strings.LastIndex(field, ".")+1:]
	holdsTexts := endsThere && slices.Contains(mapsOfTexts, name)

	object.Walk(followed.Get(o.Object), func(at object.Path, value any) bool {
		isNamed := (at.Last() == name && endsInField(at)) || (holdsTexts && len(at) == 1)
		if found == nil && isNamed && value != nil && shapeOf(value) != wanted {
			found = followed.Join(at)
		}
		return found == nil
	})

	if found == nil {
		return followed
	}
	return found
}

// reshaping is the fix for a field that takes or gets a map or a list. source is the value behind it, or empty.
func reshaping(wanted shape, value any, source string) string {
	if text, _ := value.(string); strings.HasPrefix(text, "map[") || strings.HasPrefix(text, "[") {
		return "Pass the value through `toYaml` and `nindent`."
	}
	if source == "" {
		return fmt.Sprintf(
			"Write %s there. Check the indentation, and the shape of the value behind it.",
			wanted.inWords(),
		)
	}
	return fmt.Sprintf("Make the value %s %s.", source, wanted.inWords())
}

func retyping(wanted shape) string {
	return cmp.Or(map[shape]string{
		aNumber:  "Write a number without quotes, or pass the value through `int`.",
		aBoolean: "Write true or false without quotes.",
	}[wanted], "Pass the value through `quote`.")
}

// pasteFor sets a value to a placeholder. Only text has one.
func pasteFor(value string, wanted shape) *finding.Paste {
	if wanted != aText {
		return nil
	}
	return withFlags("--set-string", value+"="+placeholder)
}
