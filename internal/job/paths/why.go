package paths

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apppath "github.com/argoproj/argo-cd/v3/util/app/path"

	"github.com/rehearse/rehearse/internal/gitops/renderkey"
)

// This file says why an annotation is too narrow. Every correction that it offers has passed Argo CD's own matching.

// gap is what an annotation misses of one source's inputs.
type gap struct {
	source v1alpha1.ApplicationSource
	inputs []renderkey.Input
	// missed is not empty. files is all of the repository, sorted.
	missed, files []string
}

// mostCauses limits an explanation. The derived annotation mends all causes at once.
const mostCauses = 3

// whyTooNarrow is the reason of an annotation that is too narrow. It starts with why none can be derived, if so.
func (c coverage) whyTooNarrow(annotation string) string {
	why := explain(annotation, c.gaps)
	if c.unknown == "" || why == "" {
		return c.unknown + why
	}
	return c.unknown + ". " + why
}

// explain gives the causes of some gaps of an annotation, in whole sentences.
func explain(annotation string, gaps []gap) string {
	var causes []string
	for _, g := range gaps {
		for _, cause := range g.causes(annotation) {
			if !slices.Contains(causes, cause) {
				causes = append(causes, cause)
			}
		}
	}
	return strings.Join(causes[:min(len(causes), mostCauses)], " ")
}

// causes names the mistaken entries, and then what reads a file that their corrections would still miss.
func (g gap) causes(annotation string) (causes []string) {
	var entries []string
	for entry := range strings.SplitSeq(annotation, ";") {
		if entry = strings.TrimSpace(entry); entry != "" {
			entries = append(entries, entry)
		}
	}

	for _, suspect := range mistakes {
		for _, entry := range entries {
			found := suspect(g, entry)
			if !g.mends(found.corrected) {
				continue
			}

			causes = append(causes, fmt.Sprintf("The entry %q %s. %s", entry, found.problem, g.remedy(entry, found)))
			g.missed = g.leftBy(found.corrected)
		}
	}

	for len(g.missed) > 0 && len(causes) < mostCauses {
		file := g.missed[0]
		cause, entry := g.readerOf(file)
		causes = append(causes, fmt.Sprintf("%s. Add %q.", cause, entry))

		g.missed = g.missed[1:]
		g.missed = g.leftBy(entry)
	}
	return causes
}

// remedy keeps an entry that covers files which its correction does not.
func (g gap) remedy(entry string, found mistake) string {
	isLost := func(file string) bool { return !g.covers(found.corrected, file) }
	if slices.ContainsFunc(g.matches(entry), isLost) {
		return fmt.Sprintf("Add %q.", found.corrected)
	}
	return fmt.Sprintf("Write %q.", found.corrected)
}

// patterns are the entries of an annotation, as Argo CD resolves them for the source.
func (g gap) patterns(annotation string) []string {
	app := &v1alpha1.Application{}
	app.Annotations = map[string]string{Annotation: annotation}
	return apppath.GetSourceRefreshPaths(app, g.source)
}

// resolved is the path from the repository's top, with a leading slash, that one entry stands for.
func (g gap) resolved(entry string) string { return path.Join("/", g.patterns(entry)[0]) }

// covers is false for an empty annotation, with which Argo CD would take any file.
func (g gap) covers(annotation, file string) bool {
	patterns := g.patterns(annotation)
	return len(patterns) > 0 && apppath.AppFilesHaveChanged(patterns, []string{file})
}

// mends reports whether an annotation covers any of the missed files.
func (g gap) mends(annotation string) bool {
	return slices.ContainsFunc(g.missed, func(file string) bool { return g.covers(annotation, file) })
}

// leftBy lists the missed files that an annotation does not cover.
func (g gap) leftBy(annotation string) []string {
	return slices.DeleteFunc(slices.Clone(g.missed), func(file string) bool { return g.covers(annotation, file) })
}

// matches lists the repository's files that an entry covers.
func (g gap) matches(entry string) []string { return needlessMatches(g.patterns(entry), nil, g.files) }
