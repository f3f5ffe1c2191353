package affected

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// This file weighs against a change what is left out of the head.

// WeighedGap is a gap that a change may reach.
type WeighedGap struct {
	apps.Gap
	// IsNew is true if the change has broken it.
	IsNew bool
}

// weighGaps lists the head's gaps and some more, and keeps those that the change may reach.
func (c *Comparison) weighGaps(doubts []apps.Gap) {
	for _, gap := range slices.Concat(c.Head.Gaps, doubts) {
		var old *apps.Gap
		if i := slices.IndexFunc(c.Base.Gaps, func(g apps.Gap) bool { return g.ID() == gap.ID() }); i >= 0 {
			old = &c.Base.Gaps[i]
		}

		weighed := WeighedGap{Gap: gap}
		switch gap.Kind {
		case apps.Invalid:
			weighed.IsNew = old == nil || old.Kind != apps.Invalid
		case apps.Unbuilt:
			weighed.IsNew = old == nil && c.Base.Version.Applies(gap.Root)
		}

		left := receipt.NotRendered{Name: gap.Name(), ArgoCD: c.Name(), Reached: c.reachesGap(old, gap)}
		left.Reason = strings.TrimSpace(gap.Message + " " + gap.Fix)
		if weighed.IsNew {
			left.Result = finding.ResultBlocked
		}

		c.NotRendered = append(c.NotRendered, left)
		if left.Reached {
			c.Gaps = append(c.Gaps, weighed)
		}
	}
}

func (c *Comparison) reachesGap(old *apps.Gap, gap apps.Gap) bool {
	if old == nil || old.Kind != gap.Kind || !reflect.DeepEqual(old.Definition, gap.Definition) {
		return true
	}

	root := cmp.Or(gap.Root, &apps.Root{At: gap.Path})
	return (root.At != "" && len(c.filesOf(root)) > 0) || c.touches(gap.Reads)
}
