package suite

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/facts"
	"github.com/rehearse/rehearse/internal/gitrepo"
	"github.com/rehearse/rehearse/internal/inputs"
	"github.com/rehearse/rehearse/internal/pack"
	"github.com/rehearse/rehearse/internal/rehearsal"
	"github.com/rehearse/rehearse/internal/userfile"
	"github.com/rehearse/rehearse/internal/waiver"
)

// revision is the one that charts are compared with.
type revision struct {
	repo   *gitrepo.Repo
	commit string
	// root holds its files, and trees are its own and the working tree's.
	root    string
	trees   [2]*gitrepo.Tree
	objects *gitrepo.Objects
}

func (r *run) openRevision(ctx context.Context) (since *revision, err error) {
	since = &revision{repo: gitrepo.Around(r.Paths[0]), root: filepath.Join(r.supply.Dir(), "base")}
	if since.repo == nil {
		return nil, fmt.Errorf("%s is in no git repository, so no change can be told. Leave out --changed and --changed-since", r.Paths[0])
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
func (r *run) reads(job Job) ([]string, error) {
	config := cmp.Or(r.Config, waiver.Find(job.Path))
	settings, err := waiver.ReadSettings(config, "")
	paths, layers := []string{job.Path, cmp.Or(config, waiver.FileName)}, slices.Concat(settings.Facts, r.Facts)
	if file := pack.Find(job.Path); file != "" && err == nil {
		var selection *pack.Selection
		if selection, err = pack.Select(file, pack.Choice{Base: job.Base}); err == nil {
			paths, layers = slices.Concat(paths, selection.Values, []string{filepath.Dir(file), selection.Chart.Ref}), append(layers, selection.Facts...)
		}
	}
	named, unread := facts.Files(layers)
	return append(paths, named...), cmp.Or(err, unread)
}

// changed reports whether anything differs that a job reads. What cannot be told has changed.
func (r *run) changed(job Job) bool {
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
	for _, in := range inputs.Of(&apiclient.ManifestRequest{Repo: &v1alpha1.Repository{}, ApplicationSource: &v1alpha1.ApplicationSource{Path: dir, Helm: &v1alpha1.ApplicationSourceHelm{}}},
		map[string]inputs.Origin{"": {Tree: r.since.trees[1]}}).Inputs {
		places = append(places, in.Path)
	}
	return !inRepo || slices.ContainsFunc(places, func(place string) bool {
		_, before, unknown := r.since.trees[0].Resolve(place, nil)
		_, after, err := r.since.trees[1].Resolve(place, nil)
		return before.ID != after.ID || unknown != nil || err != nil || (place == dir && after.Kind == gitrepo.Absent)
	})
}

// then is where a path's content was at the revision, or the path itself if it was nowhere.
func (s *revision) then(path string) string {
	if inside, is := s.repo.Rel(path); is && path != "" && userfile.Exists(filepath.Join(s.root, inside)) {
		return filepath.Join(s.root, inside)
	}
	return path
}

// startFromBase rehearses the job as it was, with the settings and facts of then, upgraded to itself. It makes the
// request an upgrade that knows those findings. A chart that is new has neither.
func (r *run) startFromBase(ctx context.Context, job Job, head *rehearsal.Request, scratch string) error {
	if r.since.then(job.Path) == job.Path {
		return nil
	}
	job.Path, job.Values = r.since.then(job.Path), r.since.then(job.Values)
	earlier := *r
	shared := ""
	if !userfile.Exists(filepath.Join(job.Path, waiver.FileName)) {
		shared = r.since.then(waiver.FileName)
	}
	earlier.Facts, earlier.Config = nil, cmp.Or(r.since.then(r.Config), shared)
	if !userfile.Exists(earlier.Config) {
		earlier.Config = ""
	}
	for _, layer := range r.Facts {
		then := r.since.then(layer)
		if slices.Contains(facts.BuiltinNames, layer) {
			then = layer
		}
		earlier.Facts = append(earlier.Facts, then)
	}
	base, err := earlier.prepare(ctx, job, scratch)
	if err != nil {
		return err
	}
	base.Artifacts = false
	upgrades := pack.Find(job.Path) == ""
	upgradeFromBase := func(q *rehearsal.Request) {
		if upgrades {
			q.From, q.FromValues = base.Chart, base.Values.ValueFiles
			q.Phases = slices.DeleteFunc(slices.Clone(delivery.Phases), func(phase delivery.Phase) bool { return phase != delivery.Upgrade && !slices.Contains(r.Phases, phase) })
		}
	}
	upgradeFromBase(base.Request)
	outcome, err := r.rehearse(ctx, base.Request)
	if err == nil {
		upgradeFromBase(head)
		// No one command repeats this, so the receipt offers none to rerun.
		head.Known, head.KnownAt, head.Command.Args = outcome.Spec.Findings, r.ChangedSince, []string{"suite", "--changed-since=" + r.since.commit, head.Command.Args[len(head.Command.Args)-1]}
	}
	return err
}
