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

// applyKustomizations puts what a kustomization makes of some Applications in the place of their files.
// patches are the faults of files that may be nothing but patches.
func (s *Surveyor) applyKustomizations(ctx context.Context, v *Survey, patches []error) error {
	set := v.Version.Set
	built := &apps.Set{}
	taken := map[string]bool{}
	for _, dir := range s.outermostKustomizations(v, len(patches) > 0) {
		// It is rendered as an Application would be, and so through the cache.
		builder := &v1alpha1.Application{
			Spec: v1alpha1.ApplicationSpec{
				Source: &v1alpha1.ApplicationSource{RepoURL: v.Version.Fetcher.Repo.Dir, Path: dir},
			},
		}
		builder.Name = "kustomization"
		app, err := s.app(
			ctx,
			v,
			&apps.Node{Application: &apps.Application{Application: builder}, Cluster: apps.InCluster},
			nil,
		)
		if err != nil {
			return err
		}

		if why := app.problem(failure) + app.problem(unfetched); why != "" {
			s.note(
				"The Applications under the kustomization in %s are taken as their files have them, as it does not build: %s",
				dir,
				why,
			)
			continue
		}

		for _, o := range app.structural() {
			if _, err := built.Add(o, "the kustomization in "+dir, nil); err != nil {
				return err
			}
		}

		for _, in := range app.Sources[0].Inputs {
			taken[in.Path] = true
		}
	}

	if len(taken) == 0 {
		for _, fault := range patches {
			s.note("Left out, as a patch for the kustomization beside it: %v", fault)
		}
		return nil
	}

	replaced := func(file string) bool { inside, _ := v.Version.Fetcher.Repo.Rel(file); return taken[inside] }
	set.Applications = append(
		slices.DeleteFunc(set.Applications, func(a *apps.Application) bool { return replaced(a.File) }),
		built.Applications...)
	set.Generators = append(
		slices.DeleteFunc(set.Generators, func(g *apps.ApplicationSet) bool { return replaced(g.File) }),
		built.Generators...)
	set.Projects = append(set.Projects, built.Projects...)
	set.Unapplied = nil
	if err := set.DropRepeats(); err != nil {
		return fmt.Errorf("%w, by giving one as the PATH", err)
	}

	return nil
}

// outermostKustomizations lists those that load Argo CD's objects, and that no other loads.
func (s *Surveyor) outermostKustomizations(v *Survey, patched bool) (dirs []string) {
	set := v.Version.Set
	isKustomization := map[string]bool{}
	for _, dir := range set.Kustomizations {
		isKustomization[dir] = true
	}

	// A kustomization loads only files under it, or under a base.
	under := func(file apps.File) bool {
		dir, _ := v.Version.Fetcher.Repo.Rel(file.Path)
		for dir != "." && dir != "/" && !isKustomization[dir] {
			dir = path.Dir(dir)
		}
		return isKustomization[dir]
	}

	if len(set.Kustomizations) == 0 || (!patched && len(s.Paths) == 0 && !slices.ContainsFunc(set.Files, under)) {
		return nil
	}

	inner := map[string]bool{}
	for _, dir := range set.Kustomizations {
		q := *s.settings
		q.Repo = &v1alpha1.Repository{}
		q.ApplicationSource = &v1alpha1.ApplicationSource{Path: dir}
		read := renderkey.Of(&q, map[string]renderkey.Origin{"": {Tree: v.files}}).Inputs
		if slices.ContainsFunc(read, func(in renderkey.Input) bool {
			holds := false
			if in.Kind == git.File {
				holds, _ = git.Derive(v.files, "holds", git.Entry{ID: in.ID}, apps.MayHold)
			}
			return holds
		}) {
			dirs = append(dirs, dir)
			for _, in := range read {
				if in.Kind == git.File && path.Dir(in.Path) != dir &&
					strings.HasPrefix(strings.ToLower(path.Base(in.Path)), "kustomization") {
					inner[path.Dir(in.Path)] = true
				}
			}
		}
	}

	return slices.DeleteFunc(dirs, func(dir string) bool { return inner[dir] })
}
