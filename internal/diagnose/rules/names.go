package rules

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// People know a container or a variable by its name, and not by its place in a list.

// byName gives each item on a path its name, where no other item of its list has that.
func byName(o *object.Object, path object.Path) object.Path {
	named := slices.Clone(path)

	for i, step := range path {
		items, _ := path[:i].Get(o.Object).([]any)
		if step.Field != "" || step.ID != "" || step.Index >= len(items) {
			continue
		}

		name, _ := object.Fields("name").Get(items[step.Index]).(string)
		hasOtherName := func(item any) bool { return object.Fields("name").Get(item) != name }
		if name != "" && len(slices.DeleteFunc(slices.Clone(items), hasOtherName)) == 1 {
			named[i].ID = "name=" + name
		}
	}
	return named
}

var (
	// pathWithIndex matches a path in a message, up to its last index.
	pathWithIndex = regexp.MustCompile(`[a-zA-Z]+((\.[a-zA-Z]+)|\[name=[^\]\s]+\]|\[\d+\])*\[\d+\]`)
	stepOfPath    = regexp.MustCompile(`\[name=[^\]]+\]|\[\d+\]|[a-zA-Z]+`)
)

// namingItems rewrites the paths in a message that lead into an object, or into its pod.
func namingItems(o *object.Object, message string) string {
	template, _ := workload.TemplatePath(object.KeyOf(o).GroupKind())

	return pathWithIndex.ReplaceAllStringFunc(message, func(written string) string {
		for _, from := range []object.Path{nil, template} {
			if path := follow(o, from, written); path != nil {
				return byName(o, path)[len(from):].String()
			}
		}
		return written
	})
}

// follow is nil for a path that the object does not have.
func follow(o *object.Object, path object.Path, written string) object.Path {
	for _, step := range stepOfPath.FindAllString(written, -1) {
		selector, isItem := strings.CutPrefix(step, "[")
		if !isItem {
			path = path.Field(step)
			continue
		}

		items, _ := path.Get(o.Object).([]any)
		item, _ := nextItem(items, selector)
		if item == nil {
			return nil
		}

		if _, err := strconv.Atoi(strings.TrimSuffix(selector, "]")); err != nil {
			item[0].ID = strings.TrimSuffix(selector, "]")
		}
		path = path.Join(item)
	}
	return path
}
