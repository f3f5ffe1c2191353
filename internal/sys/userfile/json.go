package userfile

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

var unknownJSONKey = regexp.MustCompile(`unknown field "([^"]+)"`)

// RewordJSON explains why a file's text does not fit a type of another project's, which has JSON tags.
func RewordJSON(path string, text []byte, err error, into any) error {
	match := unknownJSONKey.FindStringSubmatch(err.Error())
	if match == nil {
		return fmt.Errorf("%s: %w. Correct that field", path, err)
	}

	key := match[1][strings.LastIndex(match[1], ".")+1:]
	if at := regexp.MustCompile(`\b` + regexp.QuoteMeta(key) + `["']?\s*:`).FindIndex(text); at != nil {
		path += fmt.Sprintf(":%d", 1+strings.Count(string(text[:at[0]]), "\n"))
	}

	advice := "Check its spelling and its indentation"
	known := slices.DeleteFunc(
		jsonKeys(reflect.TypeOf(into), map[reflect.Type]bool{}),
		func(name string) bool { return name == key },
	)
	if nearest, near := Nearest(key, known); near {
		advice = fmt.Sprintf("Did you mean %q?", nearest)
	}
	return fmt.Errorf("%s: unknown key %q. %s", path, key, advice)
}

func jsonKeys(t reflect.Type, visited map[reflect.Type]bool) (keys []string) {
	t = element(t)
	if t.Kind() != reflect.Struct || visited[t] {
		return nil
	}

	visited[t] = true
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		keys = append(append(keys, key), jsonKeys(field.Type, visited)...)
	}
	return keys
}

func element(t reflect.Type) reflect.Type {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	return t
}
