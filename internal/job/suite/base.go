package suite

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// What is here rehearses a changed chart as it was.

// then is where a path's content was at the revision, or the path itself if it was nowhere.
func (s *revision) then(path string) string {
	if inside, is := s.repo.Rel(path); is && path != "" && userfile.Exists(filepath.Join(s.root, inside)) {
		return filepath.Join(s.root, inside)
	}
	return path
}

// earlier is a job as it was, or has no path. note says why it cannot be upgraded from.
func (s *revision) earlier(job Job) (was Job, note string) {
	was.Path = s.then(job.Path)
	was.Base = job.Base
	if was.Path == job.Path {
		was.Path = s.movedFrom(job.Path)
	}

	switch {
	case was.Path == "":
		return was, "no upgrade: it is new"
	case packagefile.Find(was.Path) != "":
		return was, "no upgrade: it is a package"
	case job.Values == "":
		return was, ""
	}

	was.Values = filepath.Join(was.Path, "ci", filepath.Base(job.Values))
	if userfile.Exists(was.Values) {
		return was, ""
	}

	for _, old := range jobsOf(was.Path, true) {
		if old.Values != "" && digestOf(old.Values) == digestOf(job.Values) {
			return old, ""
		}
	}

	// What these values bring is new, whatever the chart would have done with them.
	return Job{Path: was.Path}, "no upgrade: its values file is new"
}

// movedFrom finds the one chart of the same name whose folder is gone.
func (s *revision) movedFrom(path string) string {
	name := fetch.ChartName(path)
	jobs, _ := find([]string{s.root}, nil) // there may have been none
	jobs = slices.DeleteFunc(jobs, func(old Job) bool {
		inside, _ := filepath.Rel(s.root, old.Path)
		return name == "" || fetch.ChartName(old.Path) != name ||
			userfile.Exists(filepath.Join(s.repo.Dir, inside, "Chart.yaml"))
	})
	if len(jobs) == 0 || slices.ContainsFunc(jobs, func(old Job) bool { return old.Path != jobs[0].Path }) {
		return ""
	}
	return jobs[0].Path
}

// startFromBase rehearses a job of then, with the settings and facts of then, and gives its findings to the request.
// If it upgrades, it does so to itself, and the request becomes an upgrade from it.
func (r *suiteRun) startFromBase(ctx context.Context, job Job, upgrades bool, head *run.Request, scratch string) error {
	earlier := *r
	shared := ""
	if !userfile.Exists(filepath.Join(job.Path, waiver.FileName)) {
		shared = r.since.then(waiver.FileName)
	}

	earlier.Facts = nil
	earlier.Config = cmp.Or(r.since.then(r.Config), shared)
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
	base.KnownAt = r.ChangedSince
	upgradeFromBase := func(q *run.Request) {
		if upgrades {
			q.From = base.Chart
			q.FromValues = base.Values.ValueFiles
			q.Phases = slices.DeleteFunc(
				slices.Clone(delivery.Phases),
				func(phase delivery.Phase) bool { return phase != delivery.Upgrade && !slices.Contains(r.Phases, phase) },
			)
		}
	}

	upgradeFromBase(base.Request)
	outcome, err := r.rehearse(ctx, base.Request)
	if err == nil {
		upgradeFromBase(head)
		// No one command repeats this, so the receipt offers none to rerun.
		head.Known = outcome.Spec.Findings
		head.KnownAt = r.ChangedSince
		head.Command.Args = []string{
			"suite",
			"--changed-since=" + r.since.commit,
			head.Command.Args[len(head.Command.Args)-1],
		}
	}

	return err
}
