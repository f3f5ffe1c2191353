// Package paths derives each Application's manifest-generate-paths annotation from the files that its render reads.
// It audits the present annotations with Argo CD's own matching, and writes the derived ones into the user's files.
// It leaves rendering to job/affected, and prints nothing.
package paths

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	apppath "github.com/argoproj/argo-cd/v3/util/app/path"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Annotation is the key of the manifest-generate-paths annotation.
const Annotation = v1alpha1.AnnotationKeyManifestGeneratePaths

// globCharacters make a path a pattern.
const globCharacters = "*?["

// Audit judges the annotations of the working tree's Applications. With write, it also corrects them in their files.
func Audit(ctx context.Context, pool *run.Pool, request affected.Request, write bool) (*receipt.Paths, error) {
	surveyor, err := affected.NewSurveyor(ctx, pool, request)
	if err != nil {
		return nil, err
	}
	defer surveyor.Close()

	surveys, err := surveyor.WorkingTree(ctx)
	if err != nil {
		return nil, surveyor.Masked(err)
	}

	files, err := surveys[0].Files()
	if err != nil {
		return nil, err
	}

	outcome := &receipt.Paths{
		APIVersion: userfile.APIVersion,
		Kind:       "Paths",
		Result:     finding.Pass,
	}
	var applications []*affected.App
	written := &apps.Set{}
	for _, survey := range surveys {
		for _, id := range slices.Sorted(maps.Keys(survey.Apps)) {
			app := survey.Apps[id]
			applications = append(applications, app)
			outcome.Applications = append(outcome.Applications, judge(survey, app, files))
		}

		written.Join(survey.Version.Written())
		surveyor.NoteSurvey(survey)
		surveyor.NoteGaps(survey)
	}
	outcome.Notes = surveyor.Notes()

	if write {
		notes, err := writeAll(written, applications, outcome.Applications)
		outcome.Notes = append(outcome.Notes, notes...)
		if err != nil {
			return nil, err
		}
	}

	// What is left out may have an annotation that is too narrow.
	if slices.ContainsFunc(surveys, func(v *affected.Survey) bool { return len(v.Gaps) > 0 }) {
		outcome.Result = finding.ResultWatch
	}

	for _, a := range outcome.Applications {
		if a.Fit == receipt.TooNarrow && !a.Written {
			outcome.Result = finding.ResultBlocked
		} else if a.Fit == receipt.Unknown && outcome.Result == finding.Pass {
			outcome.Result = finding.ResultWatch
		}
	}

	return outcome, nil
}

// coverage is how an Application's present annotation compares with what its sources read.
type coverage struct {
	// patterns are the present annotation's paths, as Argo CD resolves them for the sources that render something.
	patterns []string
	// needed are the paths that an annotation must list.
	needed []string
	// missed are the inputs whose change the present annotation would not notice.
	missed []string
	// gaps has them by source.
	gaps []gap
	// unknown says why no annotation can be derived, if none can.
	unknown string
	// usesRevision is true if a render depends on the commit itself, so that any annotation is too narrow.
	usesRevision bool
}

// judge compares an Application's present annotation with the derived one. files is all of the repository, sorted.
func judge(survey *affected.Survey, app *affected.App, files []string) receipt.PathsApplication {
	c := coverageOf(survey, app, files)
	a := receipt.PathsApplication{
		Name:      app.Name,
		Namespace: app.Namespace,
		ArgoCD:    survey.Version.Name,
		File:      app.File,
		Present:   app.Annotations[Annotation],
		Fit:       receipt.Fits,
		Reason:    c.unknown,
		Files:     c.missed,
	}
	if c.unknown == "" {
		a.Derived = annotationValue(c.needed, app.Spec.GetSources())
	}

	switch {
	case len(c.patterns) == 0 && a.Derived == "":
		a.Fit = receipt.Needless
		a.Reason = cmp.Or(a.Reason, "it reads nothing that a commit here can change")
	case len(c.patterns) == 0:
		a.Fit = receipt.Missing
	case len(c.missed) > 0 || c.usesRevision:
		a.Fit = receipt.TooNarrow
		a.Reason = c.whyTooNarrow(a.Present)
	case c.unknown != "":
		a.Fit = receipt.Unknown
	default:
		a.Files = needlessMatches(c.patterns, c.needed, files)
		if len(a.Files) > 0 && a.Derived != "" {
			a.Fit = receipt.TooWide
		}
	}

	return a
}

func coverageOf(survey *affected.Survey, app *affected.App, files []string) (c coverage) {
	for _, s := range app.Sources {
		patterns := apppath.GetSourceRefreshPaths(app.Application.Application, s.Spec)
		renders := s.Spec.Path != "" || s.Spec.Chart != "" || len(app.Sources) == 1
		if renders {
			c.patterns = append(c.patterns, patterns...)
		}

		origin := s.Origins[""]
		if s.Incomplete {
			c.unknown = s.Unknown
			c.usesRevision = c.usesRevision || strings.Contains(s.Unknown, renderkey.RevisionVariable)
		} else if origin.Tree == nil && origin.Pin == "" && apps.AddressOf(s.Spec).IsGit() {
			c.unknown = cmp.Or(c.unknown, "one of its sources is in another repository")
		}

		g := gap{source: s.Spec, files: files}
		for _, in := range s.Inputs {
			if in.Implicit || !survey.IsLocalRepo(s.Origins[in.Ref]) {
				continue
			}

			c.needed = append(c.needed, pathToList(in))
			g.inputs = append(g.inputs, in)
			for _, file := range filesToNotice(in, files) {
				if !apppath.AppFilesHaveChanged(patterns, []string{file}) {
					g.missed = append(g.missed, file)
				}
			}
		}

		if len(g.missed) > 0 {
			c.missed = append(c.missed, g.missed...)
			c.gaps = append(c.gaps, g)
		}

		if len(s.Inputs) > 0 && survey.IsLocalRepo(origin) {
			c.needed = append(c.needed, path.Clean("./"+s.Spec.Path))
		}
	}

	c.needed = outermost(c.needed)
	c.missed = sortedSet(c.missed)
	return c
}

// pathToList returns the path that an annotation lists for an input. For a kustomization that is its folder, so
// that files may be added to it.
func pathToList(in renderkey.Input) string {
	name := in.Path
	if slices.Contains(kustomize.Names, path.Base(name)) {
		name = path.Dir(name)
	}

	// Argo CD splits the annotation at semicolons and trims each path. A path that this would break, or that is a
	// pattern, is replaced by a folder above it.
	unlistable := func(name string) bool {
		isPattern := in.Kind == git.Absent && strings.ContainsAny(name, globCharacters)
		return strings.Contains(name, ";") || name != strings.TrimSpace(name) || isPattern
	}
	for unlistable(name) {
		name = path.Dir(name)
	}
	return name
}

// filesToNotice lists the files whose change an annotation must notice for an input. For a folder, that includes
// examples of files that may be added to it.
func filesToNotice(in renderkey.Input, files []string) []string {
	switch {
	case in.Kind == git.Absent && strings.ContainsAny(in.Path, globCharacters):
		return nil // The input is a pattern, and its matches are inputs of their own.
	case in.Kind != git.Folder:
		return []string{in.Path}
	case in.ID == "": // The folder is only listed, and is not read as a whole.
		var examples []string
		for _, name := range in.Gains {
			examples = append(examples, path.Join(in.Path, name))
		}
		return examples
	}
	return append(filesUnder(in.Path, files), path.Join(in.Path, renderkey.NewFile))
}

// filesUnder returns a copy of those of some sorted files that lie under a folder.
func filesUnder(dir string, files []string) []string {
	dir = path.Clean("./" + dir)
	if dir == "." {
		return slices.Clone(files)
	}

	from, _ := slices.BinarySearch(files, dir+"/")
	to, _ := slices.BinarySearch(files, dir+"0") // "0" is the character after the slash.
	return slices.Clone(files[from:to])
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

// sortedSet returns a sorted copy without duplicates.
func sortedSet(items []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(items)))
}

// outermost sorts some paths, and drops each one that lies within another.
func outermost(paths []string) []string {
	paths = sortedSet(paths)
	isNested := func(name string) bool {
		return slices.ContainsFunc(paths, func(dir string) bool { return dir != name && within(name, dir) })
	}
	return slices.DeleteFunc(slices.Clone(paths), isNested)
}

// annotationValue joins paths into an annotation. They start at the repository's root, because Argo CD resolves a
// relative path against each source's folder. Only the folder of a single source is written as ".".
func annotationValue(paths []string, sources v1alpha1.ApplicationSources) string {
	var items []string
	for _, name := range paths {
		if len(sources) == 1 && name == path.Clean("./"+sources[0].Path) {
			items = slices.Insert(items, 0, ".")
		} else {
			items = append(items, path.Join("/", name))
		}
	}
	return strings.Join(items, ";")
}

// needlessMatches lists the files that the patterns match, and that lie outside all needed paths.
func needlessMatches(patterns, needed, files []string) (needless []string) {
	isNeeded := func(file string) bool {
		return slices.ContainsFunc(needed, func(dir string) bool { return within(file, dir) })
	}

	for _, pattern := range patterns {
		// A pattern can match only at or under its longest prefix without special characters.
		prefix := pattern
		for strings.ContainsAny(prefix, globCharacters+`\`) {
			prefix = path.Dir(prefix)
		}
		candidates := filesUnder(prefix, files)
		if _, isFile := slices.BinarySearch(files, prefix); isFile {
			candidates = []string{prefix}
		}

		for _, file := range candidates {
			if !isNeeded(file) && apppath.AppFilesHaveChanged([]string{pattern}, []string{file}) {
				needless = append(needless, file)
			}
		}
	}
	return sortedSet(needless)
}
