package discover

import (
	"path/filepath"
	"slices"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/render/kustomize"
)

// kustomizationRoot is the root of a kustomization that may build Argo CD's objects. What it loads is no root.
func (s *Search) kustomizationRoot(f *found, dir Place) []*apps.Root {
	loaded := kustomize.Follow(dir.read, dir.At)
	if !buildsApplications(dir, loaded) && s.earlier(dir.whole()) == nil && !isBrokenRoot(f, dir, loaded) {
		return nil
	}

	root := &apps.Root{Set: &apps.Set{}, Kind: apps.Kustomization, Name: dir.Name, At: dir.whole()}
	root.Named = dir.At == f.top.At && f.isNamed

	for _, at := range slices.Concat(loaded.Dirs, loaded.Files) {
		root.Reads = append(root.Reads, dir.moved(at).whole())
	}
	for _, chart := range loaded.Charts {
		root.Reads = append(root.Reads, dir.moved(chart.Dir).whole())
	}

	for _, path := range root.Reads {
		f.used[path] = f.used[path] || path != root.At
	}
	if loaded.IsComponent {
		return nil
	}

	for _, at := range loaded.Resources {
		root.Join(objectsIn(dir.moved(at)))
	}
	root.Gaps = nil // a patch may complete what is invalid as it is written

	root.Build = sync.OnceValues(func() (*apps.Set, error) {
		builder := s.builderOf(dir, root)
		builder.Spec.Source.Kustomize = &v1alpha1.ApplicationSourceKustomize{Version: argo.ByHand}
		return s.build(root, builder, "Mend it, or leave it out with --exclude.")
	})
	return []*apps.Root{root}
}

func buildsApplications(dir Place, loaded *kustomize.Loaded) bool {
	for _, at := range loaded.Files {
		if dir.moved(at).marks().applications {
			return true
		}
	}

	for _, chart := range loaded.Charts {
		inline, _ := yaml.Marshal(chart.ValuesInline) // it was decoded from YAML
		describesApplications := func(at string) bool { return dir.moved(at).marks().sources }

		withApplications, _ := countTemplates(dir.moved(chart.Dir))
		if withApplications > 0 || marksOf(inline).sources ||
			slices.ContainsFunc(chart.ValueFiles, describesApplications) {
			return true
		}
	}
	return false
}

// isBrokenRoot reports whether a kustomization that cannot be followed is likely meant to build Applications: it names
// one, or there are some in its folder or in that of a kustomization beside it.
func isBrokenRoot(f *found, dir Place, loaded *kustomize.Loaded) bool {
	isMissing := func(at string) bool { return !dir.moved(at).Exists() }
	if !loaded.IsMalformed && !slices.ContainsFunc(loaded.Resources, isMissing) {
		return false
	}

	for _, name := range kustomize.Names {
		if text, _ := dir.join(name).text(); applicationMarker.Match(text) {
			return true
		}
	}

	isOwnApplication := func(file Place) bool { return filepath.Dir(file.At) == dir.At && file.marks().applications }
	isRootBeside := func(other Place) bool {
		return filepath.Dir(other.At) == filepath.Dir(dir.At) &&
			buildsApplications(other, kustomize.Follow(other.read, other.At))
	}
	return slices.ContainsFunc(f.files, isOwnApplication) || slices.ContainsFunc(f.kustomizations, isRootBeside)
}
