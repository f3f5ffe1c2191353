package userfile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var unknownJSONKey = regexp.MustCompile(`unknown field "([^"]+)"`)

// RewordJSON explains why a file's text could not be decoded into a type with JSON tags, such as another project's.
func RewordJSON(path string, text []byte, err error, into any) error {
	match := unknownJSONKey.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w. Correct that field", path, err)
	}

	key := match[1][strings.LastIndex(match[1], ".")+1:]
	keyInText := regexp.MustCompile(`\b` + regexp.QuoteMeta(key) + `["']?\s*:`)
	if at := keyInText.FindIndex(text); at != nil {
		path += fmt.Sprintf(":%d", 1+strings.Count(string(text[:at[0]]), "\n"))
	}

	// The key may be valid at another level, and suggesting the key itself would not help.
	known := jsonKeys(reflect.TypeOf(into), map[reflect.Type]bool{})
	known = slices.DeleteFunc(known, func(name string) bool { return name == key })

	advice := "Check its spelling and its indentation"
	if nearest, near := Nearest(key, known); near {
		advice = fmt.Sprintf("Did you mean %q?", nearest)
	}
	return fmt.Errorf("%s: unknown key %q. %s", path, key, advice)
}

// jsonKeys lists the JSON keys of a type and of every type under it.
func jsonKeys(t reflect.Type, visited map[reflect.Type]bool) (keys []string) {
	t = element(t)
	if t.Kind() != reflect.Struct || visited[t] {
		return nil
	}

	visited[t] = true
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(keys, key)
		keys = append(keys, jsonKeys(field.Type, visited)...)
	}
	return keys
}

// element strips pointers, slices and maps from a type.
func element(t reflect.Type) reflect.Type {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	return t
}
