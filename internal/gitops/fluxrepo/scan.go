package fluxrepo

import (
	"bytes"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Search says where entries are looked for. Its paths lead from Root, with slashes.
type Search struct {
	Root string
	// InRepository is true if Root is the top of a repository. Otherwise it is that of the disk.
	InRepository bool
	// Files are all that may count.
	Files []string
	// Given are the files and folders that the user has named. Without any, all of Root is searched.
	Given    []string
	Excludes func(path string) bool
}

// file is a file of objects, as it is written.
type file struct {
	name    string
	objects []*object.Object
	// isMalformed is true if it seems to hold objects and does not parse, and isBroken if those seem to be units.
	isMalformed, isBroken bool
}

func (f *file) has(is func(object.Key) bool) bool {
	return slices.ContainsFunc(f.objects, func(o *object.Object) bool { return is(object.KeyOf(o)) })
}

// scan is what the files hold.
type scan struct {
	Search
	// fluxFiles mention Flux, and are no part of a chart.
	fluxFiles []*file
	// kustomizations has what each folder with a kustomization loads.
	kustomizations map[string]*kustomize.Loaded
	charts         []string
	hasArgoCD      bool
}

var argoKind = regexp.MustCompile(`(?m)^[ -]*"?kind"?: *["']?Application(Set)?["']?,?\s*(#.*)?$`)

func (s Search) scan() *scan {
	found := &scan{Search: s, kustomizations: map[string]*kustomize.Loaded{}}
	for _, name := range s.Files {
		if path.Base(name) == "Chart.yaml" {
			found.charts = append(found.charts, path.Dir(name))
		}
		if slices.Contains(kustomize.Names, path.Base(name)) {
			found.kustomizations[path.Dir(name)] = kustomize.Follow(s.read, path.Dir(name))
		}
	}

	for _, name := range s.Files {
		if manifest.IsFileName(name) && !s.Excludes(name) {
			found.add(name)
		}
	}
	return found
}

func (s Search) read(name string) ([]byte, error) { return userfile.Read(filepath.Join(s.Root, name)) }

func (s *scan) add(name string) {
	text, _ := s.read(name) // a build reports a file that it needs and cannot read
	if s.isGiven(name) && bytes.Contains(text, []byte("argoproj.io/v1alpha1")) && argoKind.Match(text) {
		s.hasArgoCD = true
	}

	mentionsFlux := bytes.Contains(text, []byte(toolkit.Domain)) || bytes.Contains(text, []byte(toolkit.OperatorGroup))
	if mentionsFlux && !s.isInChart(name) {
		s.fluxFiles = append(s.fluxFiles, parse(name, text))
	}
}

var (
	anyKind  = regexp.MustCompile(`(^|[\r\n])apiVersion:`)
	unitKind = regexp.MustCompile(`(^|[\r\n])apiVersion:.{0,3}(kustomize|helm)\.` + toolkit.Domain)
)

func parse(name string, text []byte) *file {
	manifests, err := manifest.Parse(name, string(text))
	isTemplate := bytes.Contains(text, []byte("{{"))

	f := &file{name: name, objects: manifest.Objects(manifests)}
	f.isMalformed = err != nil && anyKind.Match(text) && !isTemplate
	f.isBroken = f.isMalformed && unitKind.Match(text)
	return f
}

func (s *scan) isInChart(name string) bool {
	return slices.ContainsFunc(s.charts, func(chart string) bool { return within(name, path.Join(chart, "templates")) })
}

func (s Search) isGiven(name string) bool {
	return len(s.Given) == 0 || slices.ContainsFunc(s.Given, func(given string) bool { return within(name, given) })
}

func (s Search) exists(name string) bool { return userfile.Exists(filepath.Join(s.Root, name)) }

// holdsObjects reports whether a file is meant to hold Kubernetes objects. A tool's settings have no name.
func (s *scan) holdsObjects(name string) bool {
	if !manifest.IsFileName(name) || s.Excludes(name) || s.isInChart(name) {
		return false
	}

	text, _ := s.read(name)
	parsed := parse(name, text)
	isObject := func(o *object.Object) bool { return o.GetName() != "" && o.GetAPIVersion()+o.GetKind() != "" }
	return parsed.isMalformed || slices.ContainsFunc(parsed.objects, isObject)
}

// tops lists the folders from which a Kustomization's path may lead, the likeliest first. That is the top of the
// repository, unless only a part of it is published.
func (s Search) tops(name string) (dirs []string) {
	for dir := name; dir != "."; {
		dir = path.Dir(dir)
		if path.Base(dir) != toolkit.Namespace && (dir != "." || s.InRepository) {
			dirs = append(dirs, dir)
		}
	}

	if s.InRepository {
		slices.Reverse(dirs)
	}
	return dirs
}

// topOf is the folder above a file from which most of some paths lead somewhere.
func (s Search) topOf(name string, paths []string) (best string) {
	most := -1
	for _, top := range s.tops(name) {
		count := 0
		for _, each := range paths {
			if each != "." && s.exists(path.Join(top, each)) {
				count++
			}
		}

		if count > most {
			most = count
			best = top
		}
	}
	return best
}

// pathOf is a Kustomization's spec.path, cleaned.
func pathOf(kustomization *object.Object) string {
	return clean(object.String(kustomization, "spec", "path"))
}

// clean keeps a path inside the folder from which it leads.
func clean(name string) string {
	return path.Clean("./" + strings.TrimPrefix(path.Clean("/"+name), "/"))
}

func within(name, dir string) bool { return dir == "." || name == dir || apps.Within(name, dir) }
