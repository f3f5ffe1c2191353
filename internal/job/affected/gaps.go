package affected

import (
	"cmp"
	"fmt"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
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

// weighGaps lists the head's gaps, and keeps those that the change may reach.
func (c *Comparison) weighGaps(newConflicts []apps.Conflict) {
	for _, gap := range slices.Concat(c.Head.Gaps, c.conflictGaps(newConflicts), c.outsideGaps(), c.namesakeGaps()) {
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

// conflictGaps has a gap for each new conflict whose second root is this Argo CD's. Two roots that got along before
// are more likely one Argo CD with a mistake than two.
func (c *Comparison) conflictGaps(conflicts []apps.Conflict) (gaps []apps.Gap) {
	for _, conflict := range conflicts {
		if c.Head.Version.Applies(conflict.B) {
			gaps = append(gaps, apps.Gap{
				Kind:    apps.Unjudged,
				File:    conflict.B.Name,
				Message: fmt.Sprintf("Now %s, and they differ. One Argo CD cannot hold both.", conflict),
				Fix:     "Rename one. If they are meant for two, say so under `roots` in .rehearse.yaml.",
			})
		}
	}
	return gaps
}

// outsideGaps has a gap for each changed root that the settings file does not list.
func (c *Comparison) outsideGaps() (gaps []apps.Gap) {
	for _, root := range c.Head.Outside {
		if len(c.filesOf(root)) > 0 {
			gaps = append(gaps, apps.Gap{
				Kind: apps.Unjudged,
				File: root.Name,
				Message: fmt.Sprintf(
					"The %s %s has changed, and is not among the roots of the settings file.",
					root.Kind,
					root.Name,
				),
				Fix: "Add it to `roots`, or to `exclude`.",
			})
		}
	}
	return gaps
}

// namesakeGaps has a gap for each Application that follows a branch of another repository, at a path where the change
// has files that nothing else reads. That repository may be this one under another name.
func (c *Comparison) namesakeGaps() (gaps []apps.Gap) {
	for _, n := range c.Head.Nodes {
		app := c.Head.Apps[n.ID()]
		for _, source := range app.Sources {
			dir := path.Clean(source.Spec.Path)
			isMoving := source.Origins[""].Tree == nil && source.Origins[""].Pin == ""
			isInDir := func(file string) bool { return apps.Within(file, dir) }

			if isMoving && app.isRendered() && slices.ContainsFunc(c.Unexplained, isInDir) {
				gaps = append(gaps, apps.Gap{
					Kind: apps.Unjudged,
					File: dir,
					Message: fmt.Sprintf(
						"The Application %s takes %s from %s, so the change to %s here is not rehearsed.",
						app.Name,
						dir,
						fetch.Shown(source.Spec.RepoURL),
						dir,
					),
					Fix: "If that is this repository, give its URL to --repo-url.",
				})
			}
		}
	}
	return gaps
}
