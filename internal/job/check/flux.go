package check

import (
	"context"
	"slices"

	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// checkFlux finds the Kustomizations and HelmReleases that the change reaches, and walks their clusters.
func (c *checker) checkFlux(ctx context.Context, newBoard func() *progress.Board) (err error) {
	target, leftOut := c.OnEmbedded()

	c.flux, err = fluxwalk.Open(ctx, c.pool, fluxwalk.Request{
		Target:       target,
		Input:        c.Input,
		Config:       c.Config,
		ChangedSince: c.base.Name,
		BaseCommit:   c.base.Commit,
		Phases:       []delivery.Phase{delivery.Install, delivery.Resync, delivery.Upgrade},
		Artifacts:    c.Out != "",
	})
	if c.flux == nil || err != nil {
		return err
	}

	board := newBoard()
	defer board.Close()

	if err := board.Do("", "compare with "+c.base.Name, func() error { return c.flux.Plan(ctx) }); err != nil {
		return err
	}
	c.describeFlux()
	if !c.flux.HasWork() {
		return nil
	}

	if leftOut {
		c.result.NotJudged = slices.Insert(c.result.NotJudged, 0, receipt.NotRendered{
			Name:    "Flux",
			Reason:  "A Flux repository is walked on the embedded cluster alone, without --exec and containers.",
			Reached: true,
		})
	}

	outcome, err := c.flux.Walk(ctx, board)
	if err != nil {
		return err
	}
	return c.addWalk(fluxFolder, outcome.Walk)
}

func (c *checker) describeFlux() {
	for _, a := range c.flux.Affected(true) {
		c.result.FluxCount++

		if a.Affected {
			c.result.Applications = append(c.result.Applications, a.AffectedApplication)
			c.addImages(a.Label(), a.Images)
		} else if a.NotRendered != nil {
			// What the change reaches is a finding of the walk.
			c.result.NotJudged = append(c.result.NotJudged, *a.NotRendered)
		}
	}
	c.result.NotJudged = slices.Concat(c.flux.ChangedInVain(), c.result.NotJudged)
	c.result.Notes = append(c.result.Notes, c.flux.Notes()...)
}
