package reads

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// value is all that an expression may be.
type value struct {
	// keys are values of the chart. roots are Helm's root objects, and subcharts their .Subcharts, by scope.
	keys, roots, subcharts []Key
	// fields are those of a dictionary that a template has made. A list has its items under Any.
	fields map[string]value
	// words are the literal texts that it was made from. It is open if other data went into it too.
	words []string
	open  bool
}

// mostAlternatives bounds what one value may be. Past it the analysis gives up on the chart.
const mostAlternatives = 512

func either(values ...value) (all value) {
	for _, v := range values {
		all.keys = addKeys(all.keys, v.keys)
		all.roots = addKeys(all.roots, v.roots)
		all.subcharts = addKeys(all.subcharts, v.subcharts)
		all.words = slices.Compact(slices.Sorted(slices.Values(slices.Concat(all.words, v.words))))
		all.open = all.open || v.open

		for name, field := range v.fields {
			all = all.withField(name, field)
		}
	}
	return all
}

func addKeys(have, more []Key) []Key {
	for _, key := range more {
		if !slices.ContainsFunc(have, func(other Key) bool { return slices.Equal(key, other) }) {
			have = append(slices.Clip(have), key)
		}
	}
	return have
}

// withField may change the map of fields, so it is only for a value that is being made.
func (v value) withField(name string, field value) value {
	if v.fields == nil {
		v.fields = map[string]value{}
	}
	v.fields[name] = either(v.fields[name], field)
	return v
}

func listOf(items ...value) value { return value{}.withField(Any, either(items...)) }

// literal returns the text of a value that is nothing else.
func (v value) literal() (string, bool) {
	if len(v.words) != 1 || v.open || len(v.keys) > 0 {
		return "", false
	}
	return v.words[0], true
}

// each visits a value and all that its fields hold.
func (v value) each(visit func(value)) {
	visit(v)
	for _, field := range v.fields {
		field.each(visit)
	}
}

// textFrom is what a function makes of values, of which only the words are left.
func textFrom(values ...value) (text value) {
	for _, v := range values {
		v.each(func(part value) {
			text = either(text, value{words: part.words, open: part.open || len(part.keys) > 0})
		})
	}
	return text
}

// signature is the same for values that a helper treats alike.
func (v value) signature() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%q%q%q%q%t", v.keys, v.roots, v.subcharts, v.words, v.open)

	for _, name := range slices.Sorted(maps.Keys(v.fields)) {
		fmt.Fprintf(&text, "%q{%s}", name, v.fields[name].signature())
	}
	return text.String()
}
