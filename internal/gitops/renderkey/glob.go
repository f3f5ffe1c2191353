package renderkey

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// glob returns the paths that the pattern in at may match, followed by at itself. A path that is not a pattern gives
// only itself.
func (t *tracer) glob(at Place) (matches []Place) {
	if !strings.ContainsAny(at.Path, "*?[") {
		return []Place{at}
	}

	base, pattern := doublestar.SplitPattern(at.Path)
	mayMatchBelow := func(name string) bool {
		return strings.Contains(pattern, "**") || strings.Count(name, "/") < strings.Count(pattern, "/")
	}

	var walk func(dir string, ancestors []Place)
	walk = func(dir string, ancestors []Place) {
		resolved, folder := t.list(Place{at.Ref, path.Join(base, dir)})
		if slices.Contains(ancestors, resolved) {
			t.markIncomplete(at.Path + " cannot be followed: its links form a loop")
			return
		}

		for _, e := range t.entries(resolved, folder) {
			name := path.Join(dir, e.Name)
			matched, err := doublestar.Match(pattern, name)
			validPattern := t.check(at.Path, err)
			if matched || !validPattern {
				matches = append(matches, Place{at.Ref, path.Join(base, name)})
			}

			if e.Kind != git.File && mayMatchBelow(name) {
				walk(name, append(slices.Clip(ancestors), resolved))
			}
		}
	}
	walk(".", nil)

	resolved, folder := t.locate(Place{at.Ref, base})
	if folder.Kind == git.Folder {
		t.record(Input{Place: resolved, Kind: folder.Kind, Gains: examples(pattern)})
	}

	return append(matches, at)
}

// oneCharacter matches the wildcards that stand for a single character.
var oneCharacter = regexp.MustCompile(`\?|\[[^]]*\]`)

// examples makes up some file names that a pattern matches.
func examples(pattern string) (names []string) {
	for _, folders := range []string{"", "a/new/"} {
		withoutStars := strings.NewReplacer("**/", folders, "*", "new").Replace(pattern)

		for _, character := range "0159anz" {
			name := oneCharacter.ReplaceAllString(withoutStars, string(character))
			if matched, _ := doublestar.Match(pattern, name); matched {
				names = append(names, name)
			}
		}
	}
	return names
}
