package walk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
)

// change is what --changed-since has found. A nil one takes every Application, and knows no old finding.
type change struct {
	revision string
	// taken holds the IDs of the Applications that take part.
	taken map[string]bool
	base  *plan
}

func (c *change) takes(n *apps.Node) bool { return c == nil || c.taken[n.ID()] }

func (r *walker) readChange(ctx context.Context) error {
	surveyor, err := affected.NewSurveyor(
		ctx,
		r.pool,
		affected.Request{
			Target: run.Target{Facts: r.Facts, KubeVersion: r.KubeVersion},
			Input:  r.Input,
			Cache:  r.Cache,
		},
	)
	if err != nil {
		return err
	}
	defer surveyor.Close()
	base, head, err := surveyor.Both(ctx, r.ChangedSince, "")
	if err != nil {
		return surveyor.Masked(err)
	}

	var changed []string
	all := surveyor.Compare(base, head, false)
	for _, a := range all {
		if a.Affected {
			changed = append(changed, a.Namespace+"/"+a.Name)
		}
	}

	r.skipped = append(r.skipped, surveyor.Notes()...)
	r.base = base.Version
	r.head = head.Version
	r.since = &change{revision: r.ChangedSince}
	if len(changed) > 0 {
		r.since.taken = affected.Related([]*affected.Survey{base, head}, changed)
	}

	if left := len(all) - len(r.since.taken); left > 0 {
		r.skipped = append(
			r.skipped,
			fmt.Sprintf(
				"%d of %d Applications were not walked: nothing that they read has changed since %s, and they have no dealings with one that is affected",
				left,
				len(all),
				r.ChangedSince,
			),
		)
	}

	return checkDestinations(r.Destinations, slices.Concat(base.Nodes, head.Nodes))
}

// playChange takes the base through all that the head will meet, so that its findings are known, and then upgrades.
func (r *walker) playChange(ctx context.Context, w *world) (err error) {
	if r.since.base, err = w.plan(ctx, r.base); err != nil {
		return fmt.Errorf("at %s: %w", r.ChangedSince, err)
	}
	if r.plan, err = w.plan(ctx, r.head); err != nil {
		return err
	}
	if err := w.expect(ctx, r.since.base, r.plan); err != nil {
		return err
	}
	if _, err := w.play(ctx, delivery.Install, r.since.base, true); err != nil {
		return err
	}

	for _, p := range []*plan{r.since.base, r.plan} {
		for _, phase := range []delivery.Phase{delivery.Upgrade, delivery.Resync} {
			if r.wants(phase) && err == nil {
				_, err = w.play(ctx, phase, p, p != r.plan)
			}
		}
	}
	return err
}

// installChange shows what an upgrade hides: pods that run on although they could not start again, and objects that
// only the base brought.
func (r *walker) installChange(ctx context.Context, w *world) error {
	head, err := w.plan(ctx, r.head)
	if err == nil {
		_, err = w.install(ctx, head)
	}
	return err
}
