package fluxrepo

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// Entry is where one cluster starts: the folder that `flux bootstrap --path` names.
type Entry struct {
	// Name is the cluster's.
	Name string
	// Top is the folder from which the Kustomizations' paths lead. It and Dir lead from the search's root.
	Top, Dir string

	// root is the Kustomization that applies Dir, and seeds are what else a bootstrap has applied. root is nil if the
	// repository has none, and one is implied.
	root  *object.Object
	seeds []*object.Object
	// rootFile holds root.
	rootFile string
	// resources, if there are any, are what the implied one applies in the place of all of Dir.
	resources []string
	// IsPartial is true for HelmReleases that no Kustomization is known to apply, so that more may belong to them.
	IsPartial bool
}

// Found is the result of a search.
type Found struct {
	Entries []Entry
	// UnitFiles are all the files that hold a Kustomization or a HelmRelease.
	UnitFiles []string
	// HasArgoCD is true if the searched files mention an Application too.
	HasArgoCD bool
}

// Find lists the entries. It builds nothing.
func (s Search) Find() Found {
	files := s.scan()
	found := Found{}

	for _, f := range files.fluxFiles {
		if s.isGiven(f.name) && (f.has(toolkit.IsUnit) || f.isBroken) {
			found.UnitFiles = append(found.UnitFiles, f.name)
		}
	}

	found.Entries = files.bootstraps()
	found.Entries = append(found.Entries, files.implied(found.Entries)...)
	if files.hasArgoCD {
		found.BesideArgoCD()
	}

	slices.SortFunc(found.Entries, func(a, b Entry) int { return cmp.Compare(a.Dir, b.Dir) })
	name(found.Entries)
	return found
}

// BesideArgoCD notes that there are Applications too, which may be what applies lone HelmReleases.
func (f *Found) BesideArgoCD() {
	f.HasArgoCD = true
	f.Entries = slices.DeleteFunc(f.Entries, func(e Entry) bool { return e.IsPartial })
}

// name calls each cluster as its folder is called, or by the whole path where two share that.
func name(entries []Entry) {
	for i, e := range entries {
		isNamesake := func(other Entry) bool { return other.Dir != e.Dir && path.Base(other.Dir) == path.Base(e.Dir) }

		switch {
		case e.Dir == e.Top && len(entries) == 1, e.Dir == ".":
			entries[i].Name = "in-cluster"
		case slices.ContainsFunc(entries, isNamesake):
			entries[i].Name = e.Dir
		default:
			entries[i].Name = path.Base(e.Dir)
		}
	}
}

// bootstraps finds each Kustomization or FluxInstance that applies the folder in which it lies.
func (s *scan) bootstraps() (entries []Entry) {
	for _, f := range s.fluxFiles {
		for _, o := range f.objects {
			entry, is := s.bootstrap(f, o)
			isKnown := slices.ContainsFunc(entries, func(e Entry) bool { return e.Dir == entry.Dir })
			if is && !isKnown && s.isGiven(f.name) {
				entries = append(entries, entry)
			}
		}
	}

	// A Kustomization that a bootstrap applies may lie in its own folder too.
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		return e.root.GetName() != toolkit.Namespace && slices.ContainsFunc(entries, func(other Entry) bool {
			return other.root.GetName() == toolkit.Namespace && within(e.rootFile, other.Dir)
		})
	})
}

func (s *scan) bootstrap(f *file, o *object.Object) (_ Entry, is bool) {
	entry := Entry{root: o, seeds: s.neighbours(f), rootFile: f.name}
	if object.KeyOf(o).Is(toolkit.OperatorGroup, "FluxInstance") && object.Has(o, "spec", "sync") {
		entry.root, entry.seeds = syncOf(o)
	}
	if !toolkit.IsKustomization(object.KeyOf(entry.root)) {
		return entry, false
	}

	// Any other may have this path in another repository.
	source, _ := toolkit.SourceOf(entry.root)
	isSource := func(seed *object.Object) bool { return object.KeyOf(seed) == source.Key }
	bringsItsSource := pathOf(entry.root) != "." && slices.ContainsFunc(entry.seeds, isSource)
	if entry.root.GetName() != toolkit.Namespace && !bringsItsSource {
		return entry, false
	}

	for _, entry.Top = range s.tops(f.name) {
		entry.Dir = path.Join(entry.Top, pathOf(entry.root))
		if within(f.name, entry.Dir) {
			return entry, true
		}

		if entry.root.GetName() != toolkit.Namespace && s.InRepository {
			break
		}
	}
	return entry, false
}

// neighbours are the sources in a file's folder.
func (s *scan) neighbours(of *file) (sources []*object.Object) {
	for _, f := range s.fluxFiles {
		for _, o := range f.objects {
			if path.Dir(f.name) == path.Dir(of.name) && object.KeyOf(o).Group == toolkit.SourceGroup {
				sources = append(sources, o)
			}
		}
	}
	return sources
}

// implied finds the folders that hold Kustomizations which nothing applies, or else those that hold HelmReleases.
func (s *scan) implied(bootstraps []Entry) []Entry {
	hasKustomization := func(f *file) bool { return f.has(toolkit.IsKustomization) || f.isBroken }
	entries := s.impliedBy(hasKustomization, bootstraps)

	if len(bootstraps) > 0 {
		// Beside a bootstrap, the others are apps that are switched off, unless they lie where clusters do.
		return slices.DeleteFunc(entries, func(e Entry) bool {
			isSibling := func(other Entry) bool { return path.Dir(other.Dir) == path.Dir(e.Dir) && other.Dir != other.Top }
			return !slices.ContainsFunc(bootstraps, isSibling) && !slices.Contains(s.Given, e.Dir)
		})
	}
	if len(entries) > 0 {
		return entries
	}

	entries = s.impliedBy(func(f *file) bool { return f.has(toolkit.IsHelmRelease) }, nil)
	for i := range entries {
		entries[i].IsPartial = true
	}
	return entries
}

// heldDirs are the folders that some Kustomization applies.
func (s *scan) heldDirs(bootstraps []Entry) (dirs []string) {
	for _, entry := range bootstraps {
		dirs = append(dirs, entry.Dir)
	}

	for _, f := range s.fluxFiles {
		for _, o := range f.objects {
			if !toolkit.IsKustomization(object.KeyOf(o)) || pathOf(o) == "." {
				continue
			}

			dir := path.Join(s.topOf(f.name, []string{pathOf(o)}), pathOf(o))
			isAskedFor := slices.ContainsFunc(s.Given, func(given string) bool { return within(given, dir) })
			if !within(f.name, dir) && (!isAskedFor || s.isGiven(f.name)) {
				dirs = append(dirs, dir)
			}
		}
	}
	return dirs
}

// impliedBy makes an entry of each outermost kustomization that loads a file of some sort, and of the folders of the
// files that none loads.
func (s *scan) impliedBy(counts func(*file) bool, bootstraps []Entry) (entries []Entry) {
	held := s.heldDirs(bootstraps)
	isFree := func(name string) bool {
		return s.isGiven(name) && !slices.ContainsFunc(held, func(dir string) bool { return within(name, dir) })
	}

	var loose []string
	for _, f := range s.fluxFiles {
		isLoose := !s.isLoaded(f.name) || slices.Contains(s.Given, f.name)
		if counts(f) && isLoose && isFree(f.name) {
			loose = append(loose, f.name)
		}
	}

	outermost := slices.DeleteFunc(s.outermost(), func(dir string) bool { return !isFree(dir) })
	dirs := s.looseDirs(loose)
	for _, dir := range outermost {
		loadsOne := func(f *file) bool { return counts(f) && slices.Contains(s.kustomizations[dir].Resources, f.name) }
		if slices.ContainsFunc(s.fluxFiles, loadsOne) {
			dirs = append(dirs, s.clusterDir(dir))
		}
	}

	slices.Sort(dirs)
	for _, dir := range slices.Compact(dirs) {
		isInside := func(e Entry) bool { return e.resources != nil && within(dir, e.Dir) }
		if slices.ContainsFunc(entries, isInside) {
			continue
		}

		entry := Entry{Dir: dir}
		if !slices.Contains(outermost, dir) {
			entry.resources = s.resourcesIn(dir, outermost, isFree)
		}
		entry.Top = s.topOf(path.Join(dir, "file"), s.pathsIn(entry))
		entries = append(entries, entry)
	}
	return entries
}

// looseDirs are the entries of files that no kustomization loads. Files that the user names belong together, and so do
// HelmReleases, whose sources often lie in another folder.
func (s *scan) looseDirs(files []string) (dirs []string) {
	var together []string
	for _, f := range s.fluxFiles {
		switch {
		case !slices.Contains(files, f.name):
		case slices.Contains(s.Given, f.name):
			together = append(together, path.Dir(f.name))
		case f.has(toolkit.IsKustomization) || f.isBroken || underClusters.MatchString(f.name):
			dirs = append(dirs, s.clusterDir(path.Dir(f.name)))
		case len(s.Given) == 0:
			together = append(together, ".")
		default:
			together = append(together, s.givenDirs()...)
		}
	}

	if len(together) == 0 {
		return dirs
	}

	common := together[0]
	for slices.ContainsFunc(together, func(dir string) bool { return !within(dir, common) }) {
		common = path.Dir(common)
	}
	return append(dirs, common)
}

func (s *scan) givenDirs() []string {
	return slices.DeleteFunc(slices.Clone(s.Given), func(given string) bool { return slices.Contains(s.Files, given) })
}

var underClusters = regexp.MustCompile(`^((?:.*/)?clusters/[^/]+)/`)

// clusterDir is clusters/NAME for any folder under that, as Flux's guides lay a repository out.
func (s *scan) clusterDir(dir string) string {
	if match := underClusters.FindStringSubmatch(dir); match != nil && s.isGiven(match[1]) {
		return match[1]
	}
	return dir
}

func (s *scan) isLoaded(name string) bool {
	for _, loaded := range s.kustomizations {
		if slices.Contains(loaded.Files, name) {
			return true
		}
	}
	return false
}

// outermost lists the kustomizations that no other, of those that are searched, loads.
func (s *scan) outermost() []string {
	isPart := map[string]bool{}
	for dir, loaded := range s.kustomizations {
		isPart[dir] = isPart[dir] || loaded.IsComponent || s.Excludes(dir)
		for _, part := range loaded.Dirs {
			isPart[part] = isPart[part] || (part != dir && s.isGiven(dir))
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.kustomizations)), func(dir string) bool { return isPart[dir] })
}

// resourcesIn lists what a folder without a kustomization holds for a cluster. The top of a repository holds much
// else, so under that only the folders with Flux's objects count.
func (s *scan) resourcesIn(dir string, outermost []string, isFree func(string) bool) (resources []string) {
	hasFlux := func(folder string) bool {
		return slices.ContainsFunc(s.fluxFiles, func(f *file) bool { return path.Dir(f.name) == folder })
	}

	for _, inner := range outermost {
		if within(inner, dir) && (dir != "." || hasFlux(inner)) {
			resources = append(resources, inner)
		}
	}

	for _, name := range s.Files {
		isInside := within(name, dir) && isFree(name) && (dir != "." || hasFlux(path.Dir(name)))
		isLoose := !s.isLoaded(name) && s.kustomizations[path.Dir(name)] == nil
		if isInside && (isLoose || slices.Contains(s.Given, name)) && s.holdsObjects(name) {
			resources = append(resources, name)
		}
	}
	return resources
}

// pathsIn lists the paths of the Kustomizations and the charts that an implied entry holds.
func (s *scan) pathsIn(entry Entry) (paths []string) {
	files := entry.resources
	for _, dir := range append(slices.Clip(entry.resources), entry.Dir) {
		if loaded := s.kustomizations[dir]; loaded != nil {
			files = slices.Concat(files, loaded.Resources)
		}
	}

	for _, f := range s.fluxFiles {
		for _, o := range f.objects {
			if slices.Contains(files, f.name) && toolkit.IsUnit(object.KeyOf(o)) {
				paths = append(paths, pathOf(o), clean(object.String(o, "spec", "chart", "spec", "chart")))
			}
		}
	}
	return paths
}
