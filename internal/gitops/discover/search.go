// Package discover finds what a repository keeps for Argo CD, as it lies: the roots, which are plain files,
// kustomizations and charts, and Argo CD's own settings. It leaves rendering to its caller, and the tree to
// gitops/apps.
package discover

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Search is one look for roots, on disk or in one revision.
type Search struct {
	apps.Input
	// Locate finds a path that the user has given. It may be called with the repository's folder.
	Locate  func(path string) Place
	Fetcher *fetch.Fetcher
	Build   Builder
	// Earlier are the roots of the revision before a change. One that the change has broken is still a root.
	Earlier []*apps.Root
}

// earlier is the earlier root with a key, or nil.
func (s *Search) earlier(key string) *apps.Root {
	for _, root := range s.Earlier {
		if root.Key() == key {
			return root
		}
	}
	return nil
}

// found is what lies under one path that the user has given.
type found struct {
	given                         apps.Given
	top                           Place
	files, kustomizations, charts []Place
	// isNamed is false for the top of the repository, where that is searched unasked.
	isNamed bool
	// used holds the whole paths of what a kustomization or a chart takes in, and which is thus no root of its own.
	used map[string]bool
}

// Roots lists the roots under the given paths, or in the whole repository if none is given. It passes over a path that
// a revision lacks.
func (s *Search) Roots() (roots []*apps.Root, _ error) {
	all := s.AllGiven()
	if len(all) == 0 {
		all = []apps.Given{{Path: s.Fetcher.Repo.Shortest()}}
	}

	// Beside the roots of the settings file the rest is searched too, to know the files that their parents deliver.
	everywhere := len(all)
	if len(s.Given) > 0 && s.Fetcher.Repo != nil {
		all = append(all, apps.Given{Path: s.Fetcher.Repo.Shortest()})
	}

	used := map[string]bool{}
	for i, given := range all {
		f := &found{given: given, top: s.Locate(given.Path), used: used, isNamed: i < len(s.AllGiven())}
		under, err := s.rootsUnder(f)
		if err != nil {
			return nil, err
		}

		for _, root := range under {
			root.ArgoCD = given.ArgoCD
			if i == everywhere {
				s.placeOutside(root)
			}
		}
		roots = append(roots, under...)
	}

	if err := s.checkValuesAreUsed(roots); err != nil {
		return nil, err
	}

	isUsed := func(root *apps.Root) bool { return used[root.At] && !root.Named }
	return distinct(slices.DeleteFunc(roots, isUsed)), nil
}

// placeOutside marks a root that the settings file does not list. The file is that of the working tree, so a root that
// is gone from there is taken for a listed one that this revision lacks: the change has moved it.
func (s *Search) placeOutside(root *apps.Root) {
	isLacking := func(given apps.Given) bool { return !s.Locate(given.Path).Exists() }
	moved := slices.IndexFunc(s.Given, isLacking)

	root.Outside = moved < 0 || userfile.Exists(root.At)
	if !root.Outside {
		root.ArgoCD = s.Given[moved].ArgoCD
	}
}

func (s *Search) checkValuesAreUsed(roots []*apps.Root) error {
	isNamedChart := func(root *apps.Root) bool { return root.Named && root.Kind == apps.Chart }
	exists := func(path string) bool { return s.Locate(path).Exists() }

	hasPaths := len(s.Paths) == 0 || slices.ContainsFunc(s.Paths, exists)
	if len(s.Values) > 0 && hasPaths && !slices.ContainsFunc(roots, isNamedChart) {
		return errors.New("-f gives values to a chart that makes Applications. Give that chart's folder as the PATH")
	}
	return nil
}

// distinct keeps the first of the roots that several paths lead to.
func distinct(roots []*apps.Root) []*apps.Root {
	first := map[string]*apps.Root{}
	isGiven := map[string]bool{}

	return slices.DeleteFunc(roots, func(root *apps.Root) bool {
		if root.Outside {
			return isGiven[root.At]
		}
		isGiven[root.At] = true

		id := fmt.Sprint(root.At, root.Values, root.ArgoCD)
		if earlier := first[id]; earlier != nil {
			earlier.Named = earlier.Named || root.Named
			return true
		}

		first[id] = root
		return false
	})
}

func (s *Search) rootsUnder(f *found) (roots []*apps.Root, _ error) {
	if slices.Contains(kustomize.Names, filepath.Base(f.top.At)) {
		f.top = f.top.join("..")
	}

	switch {
	case f.given.Path == "-":
		return namedFile(Place{At: "/dev/stdin", Name: "standard input"})
	case f.top.Files != nil && !f.top.Exists():
		return nil, nil
	case !f.top.isDir():
		return namedFile(f.top)
	}

	if err := s.scan(f, f.top); err != nil {
		return nil, err
	}

	for _, dir := range f.kustomizations {
		roots = append(roots, s.kustomizationRoot(f, dir)...)
	}
	for _, dir := range f.charts {
		roots = append(roots, s.chartRoots(f, dir)...)
	}
	for _, file := range f.files {
		roots = append(roots, foundFile(file)...)
	}
	return roots, nil
}

// scan adds what lies in a folder, to any depth.
func (s *Search) scan(f *found, folder Place) error {
	entries, err := folder.list()
	if err != nil {
		return fmt.Errorf("%s: %w", folder.Name, err)
	}

	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if has("Chart.yaml") {
		f.charts = append(f.charts, folder)
	}
	if slices.ContainsFunc(kustomize.Names, has) {
		f.kustomizations = append(f.kustomizations, folder)
	}

	for _, entry := range entries {
		name := entry.Name()
		place := folder.join(name)

		switch {
		case s.excludes(place) || receipt.IsArtifact(place.At):
		case entry.IsDir() && !skipsFolder(folder, name, has("Chart.yaml")):
			err = s.scan(f, place)
		case !entry.IsDir() && manifest.IsFileName(name) && !slices.Contains(kustomize.Names, name):
			f.files = append(f.files, place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// chartFolders are the folders of a chart that are only its own.
var chartFolders = []string{"templates", "charts", "crds", "files", "ci", "tests"}

func skipsFolder(parent Place, name string, inChart bool) bool {
	// On the disk a hidden folder may be a tool's scratch space. One that is committed is not, so it is read.
	isHidden := strings.HasPrefix(name, ".") && (parent.Files == nil || name == ".git")
	return isHidden || (inChart && slices.Contains(chartFolders, name))
}

// excludes reports whether --exclude names a place, from the working directory or from the top of the repository.
func (s *Search) excludes(p Place) bool {
	if len(s.Exclude) == 0 {
		return false
	}

	if s.Fetcher.Repo != nil {
		if inside, inRepo := s.Fetcher.Repo.Rel(p.whole()); inRepo && s.Excludes(inside) {
			return true
		}
	}
	return s.Excludes(p.Name)
}

// namedFile is the root of a file that the user has given.
func namedFile(file Place) ([]*apps.Root, error) {
	text, err := file.text()
	if err != nil {
		return nil, err
	}

	root := fileRoot(file, apps.Parse(file.Name, text))
	root.Named = true
	return []*apps.Root{root}, nil
}

// foundFile is the root of a file in a folder, if the file holds any of Argo CD's objects.
func foundFile(file Place) []*apps.Root {
	set := objectsIn(file)
	if len(set.Files)+len(set.Gaps) == 0 {
		return nil
	}
	return []*apps.Root{fileRoot(file, set)}
}

func fileRoot(file Place, set *apps.Set) *apps.Root {
	root := &apps.Root{Set: set, Kind: apps.FileRoot, Name: file.Name, At: file.whole()}
	for i := range set.Gaps {
		set.Gaps[i].Path = root.At
	}
	return root
}

func objectsIn(file Place) *apps.Set {
	m := file.marks()
	if !m.argo && !m.unreadable {
		return &apps.Set{}
	}

	text, err := file.text()
	if err != nil {
		return &apps.Set{Gaps: []apps.Gap{apps.InvalidFile(file.Name, err)}}
	}

	set := apps.Parse(file.Name, text)
	if !m.applications {
		// The file does not parse, and what it has of Argo's is a Rollout or a Workflow.
		set.Gaps = slices.DeleteFunc(set.Gaps, func(gap apps.Gap) bool { return gap.Object.Name == "" })
	}
	return set
}
