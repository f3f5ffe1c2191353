package affected

import (
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// AddedLine finds the one line that holds a text as whole words, among the lines that the change has added to what an
// Application and its ancestors read. It returns nothing if there is none, or several. An empty text
// is in any line that is not blank.
func (c *Comparison) AddedLine(id, text string) (file string, line int) {
	if c.Head.Apps[id] == nil {
		return "", 0
	}

	asWords := regexp.MustCompile(`(^|[^\w.-])` + regexp.QuoteMeta(text) + `($|[^\w.-])`)
	if text == "" {
		asWords = regexp.MustCompile(`\S`)
	}
	matches := 0

	for _, name := range c.filesBehind(c.Head.Apps[id].Node) {
		old := c.Base.lines(name)
		for i, now := range c.Head.lines(name) {
			if asWords.MatchString(now) && !slices.Contains(old, now) {
				file = name
				line = i + 1
				matches++
			}
		}
	}

	if matches != 1 {
		return "", 0
	}
	return file, line
}

// filesBehind lists the changed files that an Application's render or its settings come from.
func (c *Comparison) filesBehind(n *apps.Node) []string {
	files := c.filesOf(n.Root)
	for ; n != nil; n = n.Parent {
		for _, a := range c.Applications {
			if a.Name == n.Name && a.Namespace == n.Namespace {
				files = append(files, a.Files...)
			}
		}
	}
	return sortedSet(files)
}

// HasFile reports whether the revision has a file.
func (r *Revision) HasFile(name string) bool {
	_, entry, _ := r.files.Resolve(name, nil)
	return entry.Kind == git.File
}

// lines are those of a file. One that is absent or no text has none.
func (r *Revision) lines(file string) []string {
	data, _ := r.files.ReadFile(file)
	text, _ := userfile.Text(data)
	return strings.Split(string(text), "\n")
}
