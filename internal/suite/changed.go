package suite

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/argoproj/argo-cd/v3/reposerver/apiclient"

	"github.com/rehearse/rehearse/internal/delivery"
	"github.com/rehearse/rehearse/internal/gitrepo"
	"github.com/rehearse/rehearse/internal/inputs"
	"github.com/rehearse/rehearse/internal/pack"
	"github.com/rehearse/rehearse/internal/rehearsal"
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

// changed reports whether anything differs that a job reads. What cannot be told has changed.
func (r *run) changed(job Job) bool {
	paths := slices.Concat([]string{job.Path, cmp.Or(r.Config, waiver.Find(job.Path))}, r.Facts)
	settings, err := waiver.ReadSettings(paths[1], "")
	if paths = append(paths, settings.Facts...); err != nil {
		return true
	}
	if file := pack.Find(job.Path); file != "" {
		selection, err := pack.Select(file, pack.Choice{Base: job.Base})
		if err != nil {
			return true
		}
		paths = slices.Concat(paths, selection.Values, selection.Facts, []string{filepath.Dir(file), selection.Chart.Ref})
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

// startFromBase rehearses the job as it was, upgraded to itself, and makes the request an upgrade that knows those
// findings. A job that is new, or that did not even render, has neither.
func (r *run) startFromBase(ctx context.Context, job Job, head *rehearsal.Request, scratch string) {
	for _, path := range []*string{&job.Path, &job.Values} {
		if inside, is := r.since.repo.Rel(*path); is && *path != "" {
			*path = filepath.Join(r.since.root, inside)
		}
	}
	if _, err := os.Stat(job.Path); err != nil || !strings.HasPrefix(job.Path, r.since.root) || (job.Values != "" && !exists(job.Values)) {
		return
	}
	base, err := r.prepare(ctx, job, scratch)
	if err != nil {
		return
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
	if outcome, err := r.rehearse(ctx, base.Request); err == nil {
		upgradeFromBase(head)
		// No one command repeats this, so the receipt offers none to rerun.
		head.Known, head.KnownAt, head.Command.Args = outcome.Spec.Findings, r.ChangedSince, []string{"suite", "--changed-since=" + r.since.commit, head.Command.Args[len(head.Command.Args)-1]}
	}
}
