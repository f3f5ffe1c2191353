package paths

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// mistake is what may be wrong with an entry. It holds only if the corrected entry covers a missed file.
type mistake struct {
	// problem continues the sentence "The entry X".
	problem   string
	corrected string
}

// mistakes lists those that people make, the most common first. Each is zero for an entry that cannot have it.
var mistakes = []func(g gap, entry string) mistake{
	gap.missingSlash,
	gap.wrongSeparator,
	gap.needlessSlash,
	gap.sourceReference,
	gap.shallowPattern,
	gap.misspelling,
}

func (g gap) missingSlash(entry string) mistake {
	// Entries such as ".", "../base" and "*.yaml" are meant to be relative.
	first, _, _ := strings.Cut(path.Clean(entry), "/")
	isMeant := first == "." || strings.Contains(entry, "../") || first == ".." || strings.HasPrefix(first, "*")
	if path.IsAbs(entry) || isMeant {
		return mistake{}
	}

	return mistake{
		problem: "has no leading slash, so Argo CD resolves it against the source's folder, to " +
			g.resolved(entry),
		corrected: path.Join("/", entry),
	}
}

func (g gap) wrongSeparator(entry string) mistake {
	parts := strings.FieldsFunc(entry, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	if slices.Equal(parts, []string{entry}) || strings.Contains(entry, "{") {
		return mistake{}
	}

	for i, part := range parts {
		if rooted := g.missingSlash(part).corrected; !g.mends(part) && g.mends(rooted) {
			parts[i] = rooted
		}
	}

	return mistake{
		problem:   "is one path to Argo CD, which splits only at semicolons",
		corrected: strings.Join(parts, ";"),
	}
}

func (g gap) needlessSlash(entry string) mistake {
	if !path.IsAbs(entry) {
		return mistake{}
	}

	return mistake{
		problem:   "has a leading slash, so Argo CD looks for it at the repository's top, not in the source's folder",
		corrected: strings.TrimLeft(entry, "/"),
	}
}

func (gap) sourceReference(entry string) mistake {
	reference, rest, _ := strings.Cut(strings.TrimPrefix(entry, "/"), "/")
	if !strings.HasPrefix(reference, "$") || rest == "" {
		return mistake{}
	}

	return mistake{problem: "names " + reference + ", which Argo CD expands only in value files", corrected: "/" + rest}
}

// shallowPattern finds a pattern that would match if it worked as in a shell or in .gitignore.
func (g gap) shallowPattern(entry string) mistake {
	if !strings.ContainsAny(entry, "*{") {
		return mistake{}
	}

	meant, err := regexp.Compile(asMeant(g.resolved(entry)))
	if err != nil || !slices.ContainsFunc(g.missed, func(file string) bool { return meant.MatchString("/" + file) }) {
		return mistake{}
	}

	folder := entry
	for strings.ContainsAny(folder, globCharacters+"{}") {
		folder = path.Dir(folder)
	}

	if strings.Contains(entry, "{") {
		return mistake{problem: "has braces, which Argo CD does not expand", corrected: folder}
	}
	return mistake{
		problem:   "matches files at one depth only: neither * nor ** crosses a slash, and no pattern covers a folder",
		corrected: folder,
	}
}

// generousSyntax turns a quoted pattern into a regular expression.
var generousSyntax = strings.NewReplacer(`\*\*/`, ".*", `\*`, ".*", `\?`, ".", `\{`, "(", `\}`, ")", ",", "|")

// asMeant is a regular expression for a pattern whose stars cross folders, and which covers what is in a folder.
func asMeant(pattern string) string {
	return "^(" + generousSyntax.Replace(regexp.QuoteMeta(pattern)) + ")(/.*)?$"
}

// misspelling finds the path that an entry which matches nothing comes nearest to.
func (g gap) misspelling(entry string) mistake {
	if len(g.matches(entry)) > 0 {
		return mistake{}
	}

	var candidates []string
	for _, file := range g.missed {
		for name := path.Join("/", file); name != "/"; name = path.Dir(name) {
			candidates = append(candidates, name)
		}
	}

	resolved := g.resolved(entry)
	nearest := nearestPath(resolved, sortedSet(candidates))
	if nearest == "" {
		nearest = nearestPath(path.Join("/", entry), sortedSet(candidates))
	}

	problem := "matches no file"
	if resolved != entry {
		problem = fmt.Sprintf("resolves to %s, which matches no file", resolved)
	}
	return mistake{problem: problem, corrected: nearest}
}

// nearestPath returns the candidate that is spelled almost alike, or else the first with the same last name, or "".
func nearestPath(wrong string, candidates []string) string {
	if nearest, found := userfile.Nearest(wrong, candidates); found {
		return nearest
	}

	for _, candidate := range candidates {
		if path.Base(candidate) == path.Base(wrong) {
			return candidate
		}
	}
	return ""
}
