package walk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/run"
)

// change is what --changed-since has found. A nil change includes every Application, and knows no old finding.
type change struct {
	// included holds the IDs of the Applications that take part in the walk.
	included map[string]bool
	// base is the plan of the set at the revision.
	base *plan
}

func (c *change) includes(n *apps.Node) bool { return c == nil || c.included[n.ID()] }

// readChange reads the base and the head, and finds the Applications that the change between them concerns.
func (w *walker) readChange(ctx context.Context) error {
	surveyor, err := affected.NewSurveyor(ctx, w.pool, affected.Request{
		Target: run.Target{Facts: w.Facts, KubeVersion: w.KubeVersion},
		Input:  w.Input,
		Cache:  w.Cache,
	})
	if err != nil {
		return err
	}
	defer surveyor.Close()

	base, head, err := surveyor.Both(ctx, w.ChangedSince, "")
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

	w.skipped = append(w.skipped, surveyor.Notes()...)
	w.base = base.Version
	w.head = head.Version
	w.change = &change{}
	if len(changed) > 0 {
		w.change.included = affected.Related([]*affected.Survey{base, head}, changed)
	}

	if excluded := len(all) - len(w.change.included); excluded > 0 {
		w.skipped = append(w.skipped, fmt.Sprintf(
			"%d of %d Applications were not walked: nothing that they read has changed since %s, "+
				"and they have no dealings with one that is affected",
			excluded, len(all), w.ChangedSince))
	}

	return checkDestinations(w.Destinations, slices.Concat(base.Nodes, head.Nodes))
}
