package kustomize

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	kustomizetypes "sigs.k8s.io/kustomize/api/types"
)

// Loaded is what a build takes from the disk, as far as its kustomizations name it.
type Loaded struct {
	// Dirs are the folders that hold a kustomization, the one that is built first.
	Dirs []string
	// Resources hold whole objects. Files are all the files that are named, the resources too.
	Resources, Files []string
	Charts           []Chart
	Generators       []Generator
	// IsComponent is true if the first kustomization is meant to be a part of others.
	IsComponent bool
	// IsMalformed is true if a kustomization does not parse.
	IsMalformed bool
}

// Chart is one entry of a kustomization's helmCharts.
type Chart struct {
	kustomizetypes.HelmChart
	// Dir is where Kustomize looks for the chart before it pulls it.
	Dir string
	// ValueFiles are the paths of its values files.
	ValueFiles []string
}

// Generator is a file that configures generators. The paths in it are relative to Dir.
type Generator struct{ File, Dir string }

// ReadFile returns a file's content. It fails for a folder.
type ReadFile func(path string) ([]byte, error)

// Follow lists what the kustomizations in some folders load, without building them. It passes over what is remote or
// does not parse, which a build reports.
func Follow(read ReadFile, dirs ...string) *Loaded {
	loaded := &Loaded{}
	for _, dir := range dirs {
		loaded.follow(read, filepath.Clean(dir))
	}
	return loaded
}

// follow reports whether dir holds a kustomization.
func (l *Loaded) follow(read ReadFile, dir string) bool {
	if slices.Contains(l.Dirs, dir) {
		return true
	}

	k, err := kustomizationIn(read, dir)
	if k == nil {
		return false
	}
	l.IsMalformed = l.IsMalformed || err != nil

	if len(l.Dirs) == 0 {
		l.IsComponent = k.Kind == kustomizetypes.ComponentKind
	}
	l.Dirs = append(l.Dirs, dir)

	for _, entry := range localPaths(dir, slices.Concat(k.Resources, k.Components)) {
		if !l.follow(read, entry) {
			l.Resources = append(l.Resources, entry)
			l.Files = append(l.Files, entry)
		}
	}

	for _, file := range localPaths(dir, k.Generators) {
		l.Generators = append(l.Generators, Generator{File: file, Dir: dir})
	}

	l.Files = append(l.Files, localPaths(dir, slices.Concat(FilesOf(k), k.Generators, k.Transformers))...)
	l.addCharts(dir, k)
	return true
}

// kustomizationIn returns nil if a folder has none. With an error it returns what did parse.
func kustomizationIn(read ReadFile, dir string) (*kustomizetypes.Kustomization, error) {
	for _, name := range Names {
		data, err := read(filepath.Join(dir, name))
		if err != nil {
			continue
		}

		k := &kustomizetypes.Kustomization{}
		err = k.Unmarshal(data)
		k.FixKustomization()
		return k, err
	}
	return nil, nil
}

func (l *Loaded) addCharts(dir string, k *kustomizetypes.Kustomization) {
	globals := cmp.Or(k.HelmGlobals, &kustomizetypes.HelmGlobals{})
	home := cmp.Or(globals.ChartHome, kustomizetypes.HelmDefaultHome)
	if filepath.IsAbs(home) {
		return
	}

	for _, c := range k.HelmCharts {
		chart := Chart{HelmChart: c, Dir: filepath.Join(dir, home, c.Name)}
		if c.Repo != "" && c.Version != "" {
			chart.Dir = filepath.Join(dir, home, c.Name+"-"+c.Version, c.Name)
		}
		chart.ValueFiles = localPaths(dir, append([]string{c.ValuesFile}, c.AdditionalValuesFiles...))

		l.Charts = append(l.Charts, chart)
		l.Files = append(l.Files, chart.ValueFiles...)
	}
}

// localPaths resolves those entries that are paths, and neither remote nor inline YAML.
func localPaths(dir string, entries []string) (paths []string) {
	for _, entry := range entries {
		if entry != "" && !IsRemote(entry) && !filepath.IsAbs(entry) && !strings.Contains(entry, "\n") {
			paths = append(paths, filepath.Join(dir, entry))
		}
	}
	return paths
}

// FilesOf lists the entries that Kustomize loads as single files. Some may be empty, or inline patches.
func FilesOf(k *kustomizetypes.Kustomization) []string {
	files := slices.Concat(k.Crds, k.Configurations, []string{k.OpenAPI["path"]})
	for _, patch := range slices.Concat(k.Patches, k.PatchesJson6902) { //nolint:staticcheck // it still works
		files = append(files, patch.Path)
	}
	for _, patch := range k.PatchesStrategicMerge { //nolint:staticcheck // it still works
		files = append(files, string(patch))
	}
	for _, replacement := range k.Replacements {
		files = append(files, replacement.Path)
	}

	var sources []kustomizetypes.KvPairSources
	for _, generator := range k.ConfigMapGenerator {
		sources = append(sources, generator.KvPairSources)
	}
	for _, generator := range k.SecretGenerator {
		sources = append(sources, generator.KvPairSources)
	}

	for _, source := range sources {
		files = append(files, source.EnvSources...)
		for _, file := range source.FileSources {
			files = append(files, WithoutKey(file))
		}
	}
	return files
}

// WithoutKey returns the path of a generator's file source, which is written as path or as key=path.
func WithoutKey(source string) string { return source[strings.Index(source, "=")+1:] }
