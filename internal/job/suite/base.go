package suite

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// This file rehearses a changed chart as it was at the base revision.

// pathAtBase returns where the export of the base revision holds a path. If the base did not have the path, it
// returns the path unchanged.
func (b *baseRevision) pathAtBase(path string) string {
	inside, inRepo := b.repo.Rel(path)
	if !inRepo || path == "" {
		return path
	}

	if exported := filepath.Join(b.root, inside); userfile.Exists(exported) {
		return exported
	}
	return path
}

// jobAtBase returns a job as it was at the base revision. The result has no Path if the chart is new.
// A note that is not empty says why no upgrade can start from the result.
func (b *baseRevision) jobAtBase(job Job) (baseJob Job, note string) {
	baseJob.Path = b.pathAtBase(job.Path)
	baseJob.Base = job.Base
	if baseJob.Path == job.Path {
		baseJob.Path = b.movedFrom(job.Path)
	}

	switch {
	case baseJob.Path == "":
		return baseJob, "no upgrade: it is new"
	case packagefile.Find(baseJob.Path) != "":
		return baseJob, "no upgrade: it is a package"
	case job.Values == "":
		return baseJob, ""
	}

	baseJob.Values = filepath.Join(baseJob.Path, "ci", filepath.Base(job.Values))
	if userfile.Exists(baseJob.Values) {
		return baseJob, ""
	}

	// The values file may only have been renamed.
	for _, old := range jobsOf(baseJob.Path, true) {
		if old.Values != "" && digestOf(old.Values) == digestOf(job.Values) {
			return old, ""
		}
	}

	// A finding that the new values cause is new, even if the old chart would have had it with the same values.
	return Job{Path: baseJob.Path}, "no upgrade: its values file is new"
}

// movedFrom finds the chart of the base revision that has the same name, and whose folder is gone.
// It returns "" unless there is exactly one.
func (b *baseRevision) movedFrom(path string) string {
	name := fetch.ChartName(path)
	jobs, _ := find([]string{b.root}, nil) // The base may have had no charts.

	found := ""
	for _, old := range jobs {
		if name == "" || fetch.ChartName(old.Path) != name {
			continue
		}
		inside, _ := filepath.Rel(b.root, old.Path)
		if userfile.Exists(filepath.Join(b.repo.Dir, inside, "Chart.yaml")) {
			continue
		}

		if found != "" && found != old.Path {
			return ""
		}
		found = old.Path
	}
	return found
}

// startFromBase rehearses a job of the base revision, and adds its findings to head as known ones.
// If upgrades is true, the base is rehearsed with an upgrade to itself, and head becomes an upgrade from the base.
func (r *suiteRun) startFromBase(
	ctx context.Context,
	job Job,
	upgrades bool,
	head *chartjob.Request,
	scratch string,
) error {
	base, result, err := r.rehearseBase(ctx, job, upgrades, scratch)
	if err != nil {
		return err
	}

	if upgrades {
		r.upgradeFrom(base, head)
	}
	head.Known = result.findings
	head.KnownReused = result.reused
	head.KnownAt = r.baseName()

	// No single `rehearse chart` command repeats both runs, so the receipt offers none to rerun.
	path := head.Command.Args[len(head.Command.Args)-1]
	head.Command.Args = r.suiteArgs(path, r.since.commit)
	return nil
}

// rehearseBase rehearses a job of the base revision, unless the cache has its result.
func (r *suiteRun) rehearseBase(
	ctx context.Context, job Job, upgrades bool, scratch string,
) (*chartjob.Request, baseResult, error) {
	base, err := r.withBaseSettings(job).prepare(ctx, job, scratch)
	if err != nil {
		return nil, baseResult{}, err
	}

	base.Artifacts = false
	base.KnownAt = r.baseName()
	if upgrades {
		r.upgradeFrom(base.Request, base.Request)
	}

	key := r.baseKey(base)
	if result, found := r.storedBase(ctx, key); found {
		return base.Request, result, nil
	}

	if err := r.tryRender(ctx, job, base, scratch); err != nil {
		return nil, baseResult{}, err
	}

	outcome, err := r.rehearse(ctx, base.Request)
	if err != nil {
		return nil, baseResult{}, err
	}

	r.storeBase(ctx, key, outcome.Chart)
	return base.Request, baseResult{findings: outcome.Spec.Findings}, nil
}

// worksAtBase reports whether a job of the base revision can be rehearsed. One without a path cannot.
func (r *suiteRun) worksAtBase(ctx context.Context, job Job, scratch string) bool {
	if job.Path == "" || ctx.Err() != nil {
		return false
	}

	_, _, err := r.rehearseBase(ctx, job, false, scratch)
	return err == nil
}

// withBaseSettings returns a copy of the run that has the settings file and the facts of the base revision.
func (r *suiteRun) withBaseSettings(job Job) *suiteRun {
	atBase := *r
	atBase.isBase = true

	sharedConfig := ""
	if !userfile.Exists(filepath.Join(job.Path, waiver.FileName)) {
		sharedConfig = r.since.pathAtBase(waiver.FileName)
	}
	atBase.Config = cmp.Or(r.since.pathAtBase(r.Config), sharedConfig)
	if !userfile.Exists(atBase.Config) {
		atBase.Config = ""
	}

	atBase.Facts = nil
	for _, layer := range r.Facts {
		if !facts.IsBuiltin(layer, layer) {
			layer = r.since.pathAtBase(layer)
		}
		atBase.Facts = append(atBase.Facts, layer)
	}
	return &atBase
}

// upgradeFrom makes a request start from the chart and values of base, and adds the upgrade to the suite's phases.
func (r *suiteRun) upgradeFrom(base, request *chartjob.Request) {
	request.From = base.Chart
	request.FromRender = &chartjob.OlderRender{
		Values:               base.Values,
		SkipSchemaValidation: base.SkipSchemaValidation,
		APIVersions:          base.APIVersions,
	}

	unwanted := func(phase delivery.Phase) bool {
		return phase != delivery.Upgrade && !slices.Contains(r.Phases, phase)
	}
	request.Phases = slices.DeleteFunc(slices.Clone(delivery.Phases), unwanted)
}
