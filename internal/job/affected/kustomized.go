package affected

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// applyKustomizations replaces the Applications whose files a kustomization loads with what the kustomization builds.
// patchFaults are the errors from reading files that may be only patches, and not whole objects.
func (s *Surveyor) applyKustomizations(ctx context.Context, v *Survey, patchFaults []error) error {
	built := &apps.Set{}
	loaded := map[string]bool{}
	for _, dir := range s.outermostKustomizations(v, len(patchFaults) > 0) {
		app, err := s.buildKustomization(ctx, v, dir)
		if err != nil {
			return err
		}
		if why := app.problem(failure) + app.problem(unfetched); why != "" {
			s.note("The Applications under the kustomization in %s are taken as their files have them, "+
				"as it does not build: %s", dir, why)
			continue
		}

		for _, o := range app.structural() {
			if _, err := built.Add(o, "the kustomization in "+dir, nil); err != nil {
				return err
			}
		}

		for _, in := range app.Sources[0].Inputs {
			loaded[in.Path] = true
		}
	}

	if len(loaded) == 0 {
		for _, fault := range patchFaults {
			s.note("Left out, as a patch for the kustomization beside it: %v", fault)
		}
		return nil
	}
	return v.replaceFiles(loaded, built)
}

// buildKustomization renders a folder as the source of an Application, so that the render goes through the cache.
func (s *Surveyor) buildKustomization(ctx context.Context, v *Survey, dir string) (*App, error) {
	builder := &v1alpha1.Application{}
	builder.Name = "kustomization"
	builder.Spec.Source = &v1alpha1.ApplicationSource{RepoURL: v.Version.Fetcher.Repo.Dir, Path: dir}

	node := &apps.Node{Application: &apps.Application{Application: builder}, Cluster: apps.InCluster}
	return s.renderApp(ctx, v, node, nil)
}

// replaceFiles drops the Applications and ApplicationSets of some files from the set, and adds the built objects.
func (v *Survey) replaceFiles(files map[string]bool, built *apps.Set) error {
	replaced := func(file string) bool {
		inside, _ := v.Version.Fetcher.Repo.Rel(file)
		return files[inside]
	}

	set := v.Version.Set
	set.Applications = slices.DeleteFunc(set.Applications, func(a *apps.Application) bool { return replaced(a.File) })
	set.Generators = slices.DeleteFunc(set.Generators, func(g *apps.ApplicationSet) bool { return replaced(g.File) })

	set.Applications = append(set.Applications, built.Applications...)
	set.Generators = append(set.Generators, built.Generators...)
	set.Projects = append(set.Projects, built.Projects...)
	set.Unapplied = nil

	if err := set.DropRepeats(); err != nil {
		return fmt.Errorf("%w, by giving one as the PATH", err)
	}
	return nil
}

// outermostKustomizations lists the kustomizations that load Argo CD's objects, and that no other one loads.
func (s *Surveyor) outermostKustomizations(v *Survey, hasPatches bool) (dirs []string) {
	set := v.Version.Set
	if len(set.Kustomizations) == 0 {
		return nil
	}
	if !hasPatches && len(s.Paths) == 0 && !v.hasFileUnderKustomization() {
		return nil
	}

	mayHoldArgoObjects := func(in renderkey.Input) bool {
		if in.Kind != git.File {
			return false
		}
		holds, _ := git.Derive(v.files, "holds", git.Entry{ID: in.ID}, apps.MayHold)
		return holds
	}

	inner := map[string]bool{}
	for _, dir := range set.Kustomizations {
		q := *s.settings
		q.Repo = &v1alpha1.Repository{}
		q.ApplicationSource = &v1alpha1.ApplicationSource{Path: dir}
		inputs := renderkey.Of(&q, map[string]renderkey.Origin{"": {Tree: v.files}}).Inputs
		if !slices.ContainsFunc(inputs, mayHoldArgoObjects) {
			continue
		}

		dirs = append(dirs, dir)
		for _, in := range inputs {
			if isKustomizationFile(in) && path.Dir(in.Path) != dir {
				inner[path.Dir(in.Path)] = true
			}
		}
	}

	return slices.DeleteFunc(dirs, func(dir string) bool { return inner[dir] })
}

// hasFileUnderKustomization reports whether any file of the set lies under a kustomization's folder.
// A kustomization loads only files under its own folder or under a base's.
func (v *Survey) hasFileUnderKustomization() bool {
	set := v.Version.Set
	isKustomization := map[string]bool{}
	for _, dir := range set.Kustomizations {
		isKustomization[dir] = true
	}

	for _, file := range set.Files {
		dir, _ := v.Version.Fetcher.Repo.Rel(file.Path)
		for dir != "." && dir != "/" && !isKustomization[dir] {
			dir = path.Dir(dir)
		}
		if isKustomization[dir] {
			return true
		}
	}
	return false
}

func isKustomizationFile(in renderkey.Input) bool {
	return in.Kind == git.File && strings.HasPrefix(strings.ToLower(path.Base(in.Path)), "kustomization")
}
