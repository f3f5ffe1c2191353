// Package paths derives each Application's manifest-generate-paths from what it reads, audits the present
// ones by Argo CD's own matching, and writes them into the user's files.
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

// Annotation is the key.
const Annotation = v1alpha1.AnnotationKeyManifestGeneratePaths

// Audit judges the Applications of the working tree and, if asked, mends their files.
func Audit(ctx context.Context, supply *run.Supply, request affected.Request, write bool) (*receipt.Paths, error) {
	surveyor, err := affected.NewSurveyor(ctx, supply, request)
	if err != nil {
		return nil, err
	}
	defer surveyor.Close()
	survey, err := surveyor.WorkingTree(ctx)
	if err != nil {
		return nil, surveyor.Masked(err)
	}

	files, err := survey.Files()
	if err != nil {
		return nil, err
	}

	outcome := &receipt.Paths{
		APIVersion: userfile.APIVersion,
		Kind:       "Paths",
		Result:     finding.Pass,
		Notes:      surveyor.Notes(),
	}
	var apps []*affected.App
	for _, id := range slices.Sorted(maps.Keys(survey.Apps)) {
		apps = append(apps, survey.Apps[id])
		outcome.Applications = append(outcome.Applications, judge(survey, survey.Apps[id], files))
	}

	if write {
		notes, err := writeAll(survey.Version.Set, apps, outcome.Applications)
		outcome.Notes = append(outcome.Notes, notes...)
		if err != nil {
			return nil, err
		}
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

// judge takes the repository's files in order.
func judge(survey *affected.Survey, app *affected.App, files []string) receipt.PathsApplication {
	a := receipt.PathsApplication{
		Name:      app.Name,
		Namespace: app.Namespace,
		File:      app.File,
		Present:   app.Annotations[Annotation],
		Fit:       receipt.Fits,
	}
	var covers, matches []string
	always := false
	for _, s := range app.Sources {
		patterns := apppath.GetSourceRefreshPaths(app.Application.Application, s.Spec)
		if s.Spec.Path != "" || s.Spec.Chart != "" || len(app.Sources) == 1 {
			matches = append(matches, patterns...)
		}

		if origin := s.Origins[""]; s.Incomplete {
			a.Reason = s.Unknown
			always = always || strings.Contains(s.Unknown, renderkey.RevisionVariable)
		} else if origin.Tree == nil && origin.Pin == "" && apps.AddressOf(s.Spec).IsGit() {
			a.Reason = cmp.Or(a.Reason, "one of its sources is in another repository")
		}

		for _, in := range s.Inputs {
			if in.Implicit || !survey.AtHand(s.Origins[in.Ref]) {
				continue
			}
			covers = append(covers, cover(in))
			a.Files = append(
				a.Files,
				slices.DeleteFunc(
					witnesses(in, files),
					func(file string) bool { return apppath.AppFilesHaveChanged(patterns, []string{file}) },
				)...)
		}

		if len(s.Inputs) > 0 && survey.AtHand(s.Origins[""]) {
			covers = append(covers, path.Clean("./"+s.Spec.Path))
		}
	}

	covers = outermost(covers)
	if a.Reason == "" {
		a.Derived = spell(covers, app.Spec.GetSources())
	}

	a.Files = slices.Compact(slices.Sorted(slices.Values(a.Files)))
	switch {
	case len(matches) == 0 && a.Derived == "":
		a.Fit = receipt.Needless
		a.Reason = cmp.Or(a.Reason, "it reads nothing that a commit here can change")
	case len(matches) == 0:
		a.Fit = receipt.Missing
	case len(a.Files) > 0 || always:
		a.Fit = receipt.TooNarrow
	case a.Reason != "":
		a.Fit = receipt.Unknown
	default:
		a.Files = inVain(matches, covers, files)
		if len(a.Files) > 0 && a.Derived != "" {
			a.Fit = receipt.TooWide
		}
	}

	return a
}

// cover is the path to list for an input. A base counts with its folder, so that it may gain files.
func cover(in renderkey.Input) string {
	name := in.Path
	if slices.Contains(kustomize.Names, path.Base(name)) {
		name = path.Dir(name)
	}
	for strings.Contains(name, ";") || name != strings.TrimSpace(name) || (in.Kind == git.Absent && strings.ContainsAny(name, "*?[")) {
		name = path.Dir(name)
	}
	return name
}

// witnesses are files whose change an annotation must notice for an input, with one that a folder may gain.
func witnesses(in renderkey.Input, files []string) []string {
	switch {
	case in.Kind == git.Absent && strings.ContainsAny(in.Path, "*?["):
		return nil // it is a pattern, which stands beside its matches
	case in.Kind != git.Folder:
		return []string{in.Path}
	case in.ID == "":
		var gained []string
		for _, name := range in.Gains {
			gained = append(gained, path.Join(in.Path, name))
		}
		return gained
	}
	return append(under(in.Path, files), path.Join(in.Path, renderkey.NewFile))
}

func under(dir string, files []string) []string {
	dir = path.Clean("./" + dir)
	if dir == "." {
		return slices.Clone(files)
	}
	from, _ := slices.BinarySearch(files, dir+"/")
	to, _ := slices.BinarySearch(files, dir+"0") // the character after the slash
	return slices.Clone(files[from:to])
}

func within(name, dir string) bool {
	return dir == "." || name == dir || strings.HasPrefix(name, dir+"/")
}

func outermost(paths []string) []string {
	paths = slices.Compact(slices.Sorted(slices.Values(paths)))
	return slices.DeleteFunc(slices.Clone(paths), func(name string) bool {
		return slices.ContainsFunc(paths, func(dir string) bool { return dir != name && within(name, dir) })
	})
}

// spell writes paths from the repository's top, as a relative one would count from each source's folder.
func spell(covers []string, sources v1alpha1.ApplicationSources) string {
	var items []string
	for _, name := range covers {
		if len(sources) == 1 && name == path.Clean("./"+sources[0].Path) {
			items = slices.Insert(items, 0, ".")
		} else {
			items = append(items, path.Join("/", name))
		}
	}
	return strings.Join(items, ";")
}

// inVain lists the files that patterns match and that lie outside all covers.
func inVain(patterns, covers, files []string) (extra []string) {
	for _, pattern := range patterns {
		plain := pattern
		for strings.ContainsAny(plain, `*?[\`) {
			plain = path.Dir(plain)
		}

		candidates := under(plain, files)
		if _, is := slices.BinarySearch(files, plain); is {
			candidates = []string{plain}
		}

		extra = append(extra, slices.DeleteFunc(candidates, func(file string) bool {
			return slices.ContainsFunc(covers, func(dir string) bool { return within(file, dir) }) ||
				!apppath.AppFilesHaveChanged([]string{pattern}, []string{file})
		})...)
	}
	return slices.Compact(slices.Sorted(slices.Values(extra)))
}
