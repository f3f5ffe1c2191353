package renderkey

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// glob returns the paths that a pattern may match, or the path itself if it is none.
func (t *tracer) glob(at Place) (matches []Place) {
	if !strings.ContainsAny(at.Path, "*?[") {
		return []Place{at}
	}

	base, pattern := doublestar.SplitPattern(at.Path)
	var walk func(inside string, above []Place)
	walk = func(inside string, above []Place) {
		end, folder := t.list(Place{at.Ref, path.Join(base, inside)})
		if slices.Contains(above, end) {
			t.lost(at.Path + " cannot be followed: its links form a loop")
			return
		}

		for _, e := range t.entries(end, folder) {
			name := path.Join(inside, e.Name)
			if matched, err := doublestar.Match(pattern, name); !t.check(at.Path, err) || matched {
				matches = append(matches, Place{at.Ref, path.Join(base, name)})
			}
			if e.Kind != git.File &&
				(strings.Contains(pattern, "**") || strings.Count(name, "/") < strings.Count(pattern, "/")) {
				walk(name, append(slices.Clip(above), end))
			}
		}
	}

	walk(".", nil)
	if end, folder := t.locate(Place{at.Ref, base}); folder.Kind == git.Folder {
		t.note(Input{Place: end, Kind: folder.Kind, Gains: examples(pattern)})
	}

	return append(matches, at)
}

var oneCharacter = regexp.MustCompile(`\?|\[[^]]*\]`)

// examples are some names that a pattern matches.
func examples(pattern string) (names []string) {
	for _, folders := range []string{"", "a/new/"} {
		for _, character := range "0159anz" {
			name := oneCharacter.ReplaceAllString(
				strings.NewReplacer("**/", folders, "*", "new").Replace(pattern),
				string(character),
			)
			if matched, _ := doublestar.Match(pattern, name); matched {
				names = append(names, name)
			}
		}
	}
	return names
}
