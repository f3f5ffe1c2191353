package fluxwalk

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/snapshot"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// step is a phase that is to be played.
type step struct {
	name   delivery.Phase
	plan   *plan
	isBase bool
}

// track is one cluster, through the phases that are played on it.
type track struct {
	on    *stage.Stage
	board *progress.Board
	// where follows a unit's name in progress lines.
	where string
	// now is the cluster after the last thing that was done to it.
	now *snapshot.Snapshot
	// existing has the last run of each unit that has delivered something, in the order in which they came.
	existing []*unitRun
}

func (t *track) lastRunOf(key object.Key) *unitRun {
	if i := slices.IndexFunc(t.existing, func(r *unitRun) bool { return r.Key() == key }); i >= 0 {
		return t.existing[i]
	}
	return nil
}

// playAll plays two tracks at a time. At the time-out, each cluster that has not ended says so.
func (j *Job) playAll(ctx context.Context) error {
	ctx, cancel := j.Limit(ctx, len(j.Phases)*len(j.clusters))
	defer cancel()

	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(min(2, j.SideBySide()))

	for _, c := range j.walked() {
		fresh, upgraded := j.stepsOf(c)
		group.Go(func() (err error) {
			c.fresh, err = j.playTrack(ctx, c, fresh)
			return err
		})
		group.Go(func() (err error) {
			c.upgraded, err = j.playTrack(ctx, c, upgraded)
			return err
		})
	}

	if err := group.Wait(); !run.IsTimeOut(ctx, err) {
		return err
	}

	for _, c := range j.walked() {
		fresh, upgraded := j.stepsOf(c)
		c.timedOut = len(c.phases()) < len(fresh)+len(upgraded)
	}
	return nil
}

// walked are the clusters that are played.
func (j *Job) walked() []*cluster {
	return slices.DeleteFunc(slices.Clone(j.clusters), func(c *cluster) bool {
		return c.head == nil || (j.ChangedSince != "" && !slices.ContainsFunc(c.changes, isReached))
	})
}

// stepsOf lists what is played on an untouched cluster, and what on one with the base.
func (j *Job) stepsOf(c *cluster) (fresh, upgraded []step) {
	for _, name := range []delivery.Phase{delivery.Install, delivery.Resync, delivery.Uninstall} {
		if j.wants(name) {
			fresh = append(fresh, step{name: name, plan: c.head})
		}
	}
	if c.base == nil {
		return fresh, nil
	}

	upgraded = []step{{name: delivery.Install, plan: c.base, isBase: true}}
	if j.ChangedSince != "" && j.wants(delivery.Resync) {
		// What drifts at the base is no new finding.
		upgraded = append(upgraded, step{name: delivery.Resync, plan: c.base, isBase: true})
	}

	upgraded = append(upgraded, step{name: delivery.Upgrade, plan: c.head})
	if j.wants(delivery.Rollback) {
		upgraded = append(upgraded, step{name: delivery.Rollback, plan: c.base})
	}
	return fresh, upgraded
}

// playTrack returns the phases that have ended.
func (j *Job) playTrack(ctx context.Context, c *cluster, steps []step) (played []*phase, err error) {
	if len(steps) == 0 {
		return nil, nil
	}

	t := &track{board: j.board}
	if len(j.clusters) > 1 {
		t.where = " on " + c.name
	}

	err = j.board.Do(steps[0].line(), "start cluster"+t.where, func() error { return j.start(ctx, t, c, steps) })
	if t.on != nil {
		defer func() {
			_, notClosed := t.on.Close(ctx)
			err = errors.Join(err, notClosed)
		}()
	}
	if err != nil {
		return nil, err
	}

	guarded, unguard := t.on.Guard(ctx)
	defer unguard()

	for _, s := range steps {
		p := newPhase(t, s)
		if err := p.play(guarded); err != nil {
			return played, t.on.Explain(guarded, err)
		}
		played = append(played, p)
	}
	return played, nil
}

// start opens a cluster with the facts, and with what Flux has before it reads the repository.
func (j *Job) start(ctx context.Context, t *track, c *cluster, steps []step) (err error) {
	served := c.setup.APIVersions()
	coming := &leg.Coming{}

	var plans []*plan
	for _, s := range steps {
		if !slices.Contains(plans, s.plan) {
			plans = append(plans, s.plan)
			s.plan.addTo(coming, served)
		}
	}

	if t.on, err = j.pool.Stage(ctx, j.Target, c.setup.Expecting(coming)); err != nil {
		return err
	}

	var implied []*object.Object
	for _, p := range plans {
		implied = append(implied, p.Implied(served)...)
	}
	return leg.Imply(ctx, t.on, implied)
}

// line names the step in the progress output.
func (s step) line() string {
	if s.isBase {
		return "base"
	}
	return string(s.name)
}
