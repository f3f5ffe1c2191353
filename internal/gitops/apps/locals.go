package apps

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Locals fetches an Application's sources, and puts into the copies all that their renders need.
func (s *Environment) Locals(ctx context.Context, fetcher *fetch.Fetcher, app *Application) ([]argo.Local, error) {
	sources := app.Spec.GetSources()
	locals := make([]argo.Local, len(sources))
	copies := make([]*fetch.Copy, len(sources))

	for i, source := range sources {
		copied, err := fetcher.Fetch(ctx, AddressOf(source))
		if err != nil {
			return nil, err
		}

		copies[i] = copied
		locals[i] = localOf(source, copied)
		locals[i].MayExec = s.input.AllowExec
	}

	for i, source := range sources {
		isOnlyRef := source.Path == "" && source.Chart == "" && app.Spec.HasMultipleSources()
		if isOnlyRef {
			continue
		}

		p := &preparation{fetcher: fetcher, copies: copies, locals: locals, own: &locals[i], copied: copies[i]}
		err := p.prepare(ctx)
		if broken, ok := errors.AsType[fetch.Broken](err); ok {
			locals[i].Broken = broken.Error()
		} else if err != nil {
			return nil, err
		}
	}
	return locals, nil
}

func localOf(source v1alpha1.ApplicationSource, copied *fetch.Copy) argo.Local {
	local := argo.Local{Source: source, Root: copied.Root, Path: source.Path, Revision: copied.Revision}
	if copied.Whole {
		local.Path = "."
	}

	dir := copied.Dir(source.Path)
	replacesChart := copied.Origin == fetch.Replaced && source.Helm != nil
	local.Plain = replacesChart && userfile.Exists(dir) && !userfile.Exists(filepath.Join(dir, "Chart.yaml"))
	return local
}

// preparation readies one source of an Application for its render.
type preparation struct {
	fetcher *fetch.Fetcher
	// copies and locals are those of all sources. copied and own are this one's.
	copies []*fetch.Copy
	locals []argo.Local
	copied *fetch.Copy
	own    *argo.Local
}

func (p *preparation) prepare(ctx context.Context) error {
	source := p.own.Source
	dir := p.copied.Dir(source.Path)

	mayBeChart := source.Directory == nil && source.Kustomize == nil
	if mayBeChart && userfile.Exists(filepath.Join(dir, "Chart.yaml")) {
		if err := p.fetcher.Complete(ctx, p.copied, dir); err != nil {
			return err
		}
		return p.makeUp(ValueFlags(*p.own, p.locals).ValueFiles)
	}

	loaded := kustomize.Follow(p.copied.Read, append([]string{dir}, components(dir, source)...)...)
	if source.Directory == nil && len(loaded.Dirs) > 0 {
		return p.prepareKustomization(ctx, loaded)
	}
	return p.makeUp(manifestsIn(dir, source.Directory != nil && source.Directory.Recurse))
}

// components are the folders of those components that the Application adds to its kustomization.
func components(dir string, source v1alpha1.ApplicationSource) (dirs []string) {
	if source.Kustomize != nil {
		for _, component := range source.Kustomize.Components {
			dirs = append(dirs, filepath.Join(dir, component))
		}
	}
	return dirs
}

func (p *preparation) prepareKustomization(ctx context.Context, loaded *kustomize.Loaded) error {
	for _, chart := range loaded.Charts {
		if err := p.fetcher.AddChart(ctx, p.copied, chart); err != nil {
			return err
		}
	}

	for _, generator := range loaded.Generators {
		madeUp, err := p.fetcher.ReplaceKSOPS(p.copied, generator)
		if err != nil {
			return err
		}
		p.own.MadeUp = append(p.own.MadeUp, madeUp...)
	}
	return p.makeUp(loaded.Files)
}

// makeUp gives made-up values to those of some files that are encrypted.
func (p *preparation) makeUp(files []string) error {
	for _, file := range files {
		holds := func(c *fetch.Copy) bool { return Within(file, c.Root) }
		i := slices.IndexFunc(p.copies, holds)
		if i < 0 {
			continue // the render refuses a file outside the copies
		}

		madeUp, err := p.fetcher.MakeUp(p.copies[i], file)
		if err != nil {
			return err
		}
		if madeUp != "" && !slices.Contains(p.own.MadeUp, madeUp) {
			p.own.MadeUp = append(p.own.MadeUp, madeUp)
		}
	}
	return nil
}

func manifestsIn(dir string, recurse bool) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err // the render reports a folder that it cannot read
		case entry.IsDir() && path != dir && !recurse:
			return fs.SkipDir
		case !entry.IsDir() && manifest.IsFileName(path):
			files = append(files, path)
		}
		return nil
	})
	return files
}
