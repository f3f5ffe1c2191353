// Package check judges one change to a repository. It finds the base, has job/walk, job/fluxwalk and job/suite
// rehearse what the change reaches, and joins their results. It prints nothing but progress.
package check

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/cache"
	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/walk"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/forge"
	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// Request is what `rehearse check` was asked to do.
type Request struct {
	run.Target
	apps.Input
	Cache cache.Options
	// Base is the revision to compare with. If it is empty, it is found.
	Base string
	// Config is the settings file, and Facts holds its facts too. ChartConfig and ChartFacts are only what flags have
	// given, because each chart looks for a settings file of its own.
	Config, ChartConfig string
	ChartFacts          []string
	// Out is the folder for the results, or "".
	Out string
}

// Progress shows how the Applications and then the charts get on.
type Progress struct {
	NewBoard func() *progress.Board
	Bar      *progress.Bar
}

type checker struct {
	*Request
	pool     *run.Pool
	repo     *git.Repo
	base     forge.Base
	surveyed *walk.Surveyed
	// flux is nil if the repository has nothing for Flux.
	flux *fluxwalk.Job
	// files are those of the working tree, sorted.
	files  []string
	result *receipt.Check
}

// Run checks the working tree against the base. A broken change is a result; an error means that the job could not be
// done.
func Run(ctx context.Context, pool *run.Pool, request *Request, shown Progress) (*receipt.Check, error) {
	start := time.Now()
	c := &checker{Request: request, pool: pool}
	if err := c.findBase(ctx); err != nil {
		return nil, err
	}

	if err := c.checkApplications(ctx, shown.NewBoard()); err != nil {
		return nil, err
	}
	if err := c.checkFlux(ctx, shown.NewBoard); err != nil {
		return nil, err
	}
	if err := c.checkCharts(ctx, shown.Bar); err != nil {
		return nil, err
	}

	r := c.result
	if r.ApplicationCount+r.FluxCount+r.ChartCount+len(r.NotJudged) == 0 && len(r.Runs) == 0 {
		return nil, fmt.Errorf("there is no Helm chart and no Argo CD Application in %s, and nothing for Flux. "+
			"For a helmfile, run `helmfile build --embed-values | rehearse walk -`",
			cmp.Or(strings.Join(c.GivenPaths(), ", "), c.repo.Dir))
	}

	r.Result = r.Verdict()
	r.Seconds = time.Since(start).Round(time.Millisecond).Seconds()
	return r, nil
}

func (c *checker) findBase(ctx context.Context) (err error) {
	for _, path := range append(c.GivenPaths(), ".") {
		c.repo = cmp.Or(c.repo, git.Enclosing(cmp.Or(c.Repo, path)))
	}
	if c.repo == nil {
		return errors.New("check compares a git repository with its base, and this folder is in none. " +
			"For one chart, run `rehearse chart`")
	}

	if c.Base == "" {
		c.base, err = forge.FindBase(ctx, c.repo, os.Getenv)
		return err
	}

	// What the base's branch has gained since the change left it is no part of the change.
	c.base.Name = c.Base
	c.base.Commit, err = c.repo.ForkPoint(ctx, c.Base)
	return err
}
