// Package fluxwalk plays a Flux repository, on a cluster for each entry, and says what a change does to one. It stands
// in for Flux's controllers: it decides what is reconciled when, and leg/flux does that. The outcome is a walk's
// receipt. The package prints nothing, and knows nothing of the command line.
package fluxwalk

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/policies"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Request is what was asked of a Flux repository.
type Request struct {
	run.Target
	apps.Input
	// From is a path or a revision that an upgrade starts from.
	From string
	// ChangedSince is a revision. Only the clusters that differ from it are walked, and only new findings count.
	// BaseCommit, if set, is that revision, and ChangedSince only its name.
	ChangedSince, BaseCommit string
	// Head is the revision under test. If it is empty, that is the working tree.
	Head         string
	Destinations []string
	Phases       []delivery.Phase
	// Config is the file with waivers.
	Config    string
	Artifacts bool
	Command   *receipt.Command
}

// Outcome is the receipt, and the facts that the clusters lack.
type Outcome struct {
	*receipt.Walk
	Lacks []*facts.Facts
}

// Job is the work on one repository.
type Job struct {
	Request
	// Secrets knows the values that must not be shown.
	Secrets *redact.Redactor

	pool        *run.Pool
	board       *progress.Board
	environment *apps.Environment
	waivers     []waiver.Waiver
	policies    policies.Evaluator

	// hasRootsOfArgoCD is true if the settings have roots, and those are set aside.
	hasRootsOfArgoCD bool
	// base is nil without an upgrade.
	head, base *fluxrepo.Revision
	clusters   []*cluster
	// changedFiles are those that differ since ChangedSince.
	changedFiles []string

	findings []finding.Finding
	races    []finding.Race
}

// Open looks for Flux's entries, and renders nothing yet. It returns nil if there are none.
func Open(ctx context.Context, pool *run.Pool, request Request) (_ *Job, err error) {
	if slices.Contains(request.Paths, "-") {
		return nil, nil
	}

	j := &Job{Request: request, pool: pool, Secrets: redact.New()}
	j.policies.Scratch = pool.Dir()
	if j.environment, err = j.Environment(); err != nil {
		return nil, err
	}
	if err := j.openHead(ctx); err != nil {
		return nil, err
	}

	// A change may remove the last of Flux. Without Flux, whoever goes on reports a base that does not exist.
	isEmpty := len(j.head.Entries) == 0
	if !isEmpty || j.ChangedSince != "" {
		err = j.openBase(ctx)
	}
	if isEmpty && (j.base == nil || len(j.base.Entries) == 0) {
		return nil, nil
	}
	return j, err
}

func (j *Job) open(ctx context.Context, paths []string, revision string) (*fluxrepo.Revision, error) {
	options, err := j.environment.Options(ctx, paths, revision)
	if err != nil {
		return nil, err
	}

	r := &fluxrepo.Revision{
		Fetcher:  fetch.NewFetcher(ctx, options, j.pool.Dir()),
		Secrets:  j.Secrets,
		Scratch:  j.pool.Dir(),
		Excludes: j.Excludes,
	}
	err = r.Search(ctx, paths)
	if j.hasRootsOfArgoCD {
		r.BesideArgoCD()
	}
	return r, err
}

// openHead searches the whole repository if the settings' roots lead to nothing of Flux's.
func (j *Job) openHead(ctx context.Context) (err error) {
	j.head, err = j.open(ctx, j.GivenPaths(), j.Head)
	if err != nil || len(j.head.Entries) > 0 || len(j.Given) == 0 {
		return err
	}

	j.Given = nil
	j.hasRootsOfArgoCD = true
	j.head, err = j.open(ctx, nil, j.Head)
	return err
}

func (j *Job) openBase(ctx context.Context) (err error) {
	switch {
	case j.ChangedSince != "":
		j.base, err = j.open(ctx, j.GivenPaths(), cmp.Or(j.BaseCommit, j.ChangedSince))
		return err
	case j.From == "":
		return nil
	case userfile.Exists(j.From):
		j.base, err = j.open(ctx, []string{j.From}, "")
	default:
		j.base, err = j.open(ctx, j.GivenPaths(), j.From)
	}

	if err != nil {
		return fmt.Errorf("--from %s is read as a path if there is one, and else as a revision: %w", j.From, err)
	}
	if len(j.base.Entries) == 0 {
		return fmt.Errorf("--from %s has no Kustomization or HelmRelease to upgrade from. Give another", j.From)
	}
	return nil
}

// HasArgoCD reports whether the files that were searched hold Applications too.
func (j *Job) HasArgoCD() bool { return j.head.HasArgoCD }

// EntryDirs names the folders of the entries.
func (j *Job) EntryDirs() (dirs []string) {
	for _, entry := range j.head.Entries {
		dirs = append(dirs, j.head.Shown(entry.Dir))
	}
	return dirs
}

// Walk rehearses the repository. A broken one is a result; an error means that the job could not be done.
func (j *Job) Walk(ctx context.Context, board *progress.Board) (*Outcome, error) {
	j.board = board

	err := run.Steps(ctx, board, j.Secrets, j.learnSecrets,
		run.Step{Name: "read inputs", Do: j.readInputs},
		run.Step{Name: "walk", Do: j.playAll},
		run.Step{Name: "diagnose", Do: j.judge},
	)
	if err != nil {
		return nil, err
	}
	return j.outcome()
}

func (j *Job) readInputs(ctx context.Context) (err error) {
	j.Config = cmp.Or(j.Config, waiver.Find(j.Paths...))
	if j.Config != "" {
		if j.waivers, err = waiver.Read(j.Config); err != nil {
			return err
		}
	}
	return j.Plan(ctx)
}

func (j *Job) wants(phase delivery.Phase) bool { return slices.Contains(j.Phases, phase) }

func (j *Job) learnSecrets() {
	for _, c := range j.clusters {
		for _, p := range c.phases() {
			run.Learn(j.Secrets, &delivery.Record{After: p.after})
			for _, r := range p.played() {
				run.Learn(j.Secrets, &delivery.Record{Items: r.record.Items})
			}
		}
	}
}
