package suite

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/git"
)

// revision is the one that charts are compared with.
type revision struct {
	repo   *git.Repo
	commit string
	// root holds its files, and trees are its own and the working tree's.
	root    string
	trees   [2]*git.Tree
	objects *git.Objects
}

func (r *suiteRun) openRevision(ctx context.Context) (since *revision, err error) {
	since = &revision{repo: git.Around(r.Paths[0]), root: filepath.Join(r.supply.Dir(), "base")}
	if since.repo == nil {
		return nil, fmt.Errorf(
			"%s is in no git repository, so no change can be told. Leave out --changed and --changed-since",
			r.Paths[0],
		)
	}

	if r.ChangedSince != "" {
		since.commit, err = since.repo.Commit(ctx, r.ChangedSince)
	} else {
		r.ChangedSince = cmp.Or(r.ct.Remote, "origin") + "/" + cmp.Or(r.ct.TargetBranch, "main")
		since.commit, err = since.repo.ForkPoint(ctx, r.ChangedSince)
	}

	if err != nil {
		return nil, err
	}

	frozen, now, err := since.repo.Freeze(ctx, r.supply.Dir())
	if err != nil {
		return nil, err
	}

	since.objects = frozen.Objects(ctx)
	for i, id := range []string{since.commit, now} {
		if since.trees[i], err = since.objects.Tree(id); err != nil {
			return nil, err
		}
	}

	return since, since.repo.Export(ctx, since.commit, since.root)
}

// reads lists the files and folders that a job is given, and those that these name.
func (r *suiteRun) reads(job Job) ([]string, error) {
	config := cmp.Or(r.Config, waiver.Find(job.Path))
	settings, err := waiver.ReadSettings(config, "")
	paths := []string{job.Path, cmp.Or(config, waiver.FileName)}
	layers := slices.Concat(settings.Facts, r.Facts)
	if file := packagefile.Find(job.Path); file != "" && err == nil {
		var selection *packagefile.Selection
		selection, err = packagefile.Select(file, packagefile.Choice{Base: job.Base})
		if err == nil {
			paths = slices.Concat(paths, selection.Values, []string{filepath.Dir(file), selection.Chart.Ref})
			layers = append(layers, selection.Facts...)
		}
	}

	named, unread := facts.Files(layers)
	return slices.Concat(
			paths,
			named,
			slices.Sorted(maps.Values(fetch.LocalDependencies(job.Path))),
		), cmp.Or(
			err,
			unread,
		)
}

// changed reports whether anything differs that a job reads. What cannot be told has changed.
func (r *suiteRun) changed(job Job) bool {
	paths, err := r.reads(job)
	if err != nil {
		return true
	}

	dir, inRepo := r.since.repo.Rel(job.Path)
	var places []string
	for _, path := range paths {
		if inside, is := r.since.repo.Rel(path); is && path != "" {
			places = append(places, inside)
		}
	}

	// Its file:// dependencies and the ends of its links.
	for _, in := range renderkey.Of(&apiclient.ManifestRequest{Repo: &v1alpha1.Repository{}, ApplicationSource: &v1alpha1.ApplicationSource{Path: dir, Helm: &v1alpha1.ApplicationSourceHelm{}}},
		map[string]renderkey.Origin{"": {Tree: r.since.trees[1]}}).Inputs {
		places = append(places, in.Path)
	}

	return !inRepo || slices.ContainsFunc(places, func(place string) bool {
		_, before, unknown := r.since.trees[0].Resolve(place, nil)
		_, after, err := r.since.trees[1].Resolve(place, nil)
		return before.ID != after.ID || unknown != nil || err != nil || (place == dir && after.Kind == git.Absent)
	})
}
