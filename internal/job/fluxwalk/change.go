package fluxwalk

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/leg/flux"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// change is one unit at the base and at the head. Either may be nil.
type change struct {
	before, after *fluxrepo.Unit
	// reason is empty if the change does not reach it.
	reason string
	// files are the changed ones that it reads.
	files []string
}

func isReached(c *change) bool { return c.reason != "" }

func (c *change) unit() *fluxrepo.Unit { return cmp.Or(c.after, c.before) }

// compare says of each unit whether the change reaches it. Renders are compared, so a comment reaches nothing.
func (j *Job) compare(ctx context.Context) (err error) {
	if j.changedFiles, err = j.head.Differing(ctx, j.base); err != nil {
		return err
	}

	for _, c := range j.clusters {
		for _, u := range c.head.units() {
			c.changes = append(c.changes, &change{before: c.base.find(u.Key()), after: u})
		}
		for _, u := range c.base.units() {
			if c.head.find(u.Key()) == nil {
				c.changes = append(c.changes, &change{before: u})
			}
		}
	}

	isExplained := func(file string) bool { return !manifest.IsFileName(file) || j.Reads(file) }
	unexplained := slices.DeleteFunc(slices.Clone(j.changedFiles), isExplained)

	for _, c := range j.clusters {
		for _, one := range c.changes {
			isUnread := func(file string) bool { return !one.reads(file) }
			one.files = slices.DeleteFunc(slices.Clone(j.changedFiles), isUnread)
			one.reason = one.why(c, unexplained)
		}
	}
	return nil
}

func (p *plan) units() []*fluxrepo.Unit {
	if p == nil {
		return nil
	}
	return p.Units
}

func (p *plan) find(key object.Key) *fluxrepo.Unit {
	if p == nil {
		return nil
	}
	return p.Find(key)
}

func (c *change) reads(file string) bool {
	return slices.ContainsFunc([]*fluxrepo.Unit{c.before, c.after}, func(u *fluxrepo.Unit) bool {
		// A build that fails has not read all that it would.
		mayRead := u != nil && !u.IsPlayable && u.Dir != "" && apps.Within(file, u.Dir)
		return mayRead || (u != nil && slices.Contains(u.Files, file))
	})
}

// Reads reports whether any unit reads a file, at the head or at the base.
func (j *Job) Reads(file string) bool {
	return slices.ContainsFunc(j.clusters, func(c *cluster) bool {
		return slices.ContainsFunc(c.changes, func(one *change) bool { return one.reads(file) })
	})
}

// Delivers reports whether a HelmRelease has the chart in a folder of the repository.
func (j *Job) Delivers(dir string) bool {
	return slices.ContainsFunc(j.clusters, func(c *cluster) bool {
		hasIt := func(u *fluxrepo.Unit) bool { return u.Release != nil && u.Dir == dir }
		return slices.ContainsFunc(c.head.units(), hasIt)
	})
}

// why says how the change reaches the unit. unexplained are the changed files that no unit is known to read.
func (c *change) why(on *cluster, unexplained []string) string {
	switch {
	case c.before == nil:
		return "it is added" + byFile(c.after.File)
	case c.after == nil && on.isHidden(c.before):
		return "" // the unit that applied it says why
	case c.after == nil:
		return "it is removed"
	case !reflect.DeepEqual(c.before.Object, c.after.Object):
		return "its definition changed" + byFile(c.after.File)
	}

	isUnknown := !c.after.IsPlayable
	differs := c.before.Digest() != c.after.Digest()

	switch {
	case len(c.files) > 0 && (differs || isUnknown):
		return report.Some(c.files) + " changed"
	case differs:
		return "its source, its variables or its values changed"
	case isUnknown && c.after.Dir != "" && len(unexplained) > 0:
		return "it may read " + report.Some(unexplained)
	}
	return ""
}

func byFile(file string) string {
	if file == "" {
		return ""
	}
	return ", in " + file
}

// isHidden reports whether a unit of the base is only missing because one above it does not render at the head.
func (c *cluster) isHidden(u *fluxrepo.Unit) bool {
	for above := u.Parent; above != nil; above = above.Parent {
		if now := c.head.find(above.Key()); now != nil {
			return !now.IsPlayable
		}
	}
	return false
}

// judged weighs the findings of the head by what the change has to do with the units that do not render. One that the
// change does not reach does not count, and the base does not excuse one that it reaches.
func (j *Job) judged(c *cluster, found []finding.Finding) (kept []finding.Finding) {
	if j.ChangedSince == "" {
		return found
	}

	hitsReached := func(f finding.Finding) bool {
		return slices.ContainsFunc(c.changes, func(one *change) bool {
			return isReached(one) && slices.Contains(f.Applications, one.unit().Label)
		})
	}
	kept = slices.DeleteFunc(slices.Clone(found), func(f finding.Finding) bool {
		return rules.NotRehearsed.Made(f) && !hitsReached(f)
	})

	for _, one := range c.changes {
		if !isReached(one) || one.before == nil || one.after == nil || one.after.IsPlayable || !one.before.Fails {
			continue
		}

		why, _ := one.after.Problem()
		if before, _ := one.before.Problem(); before == why {
			kept = append(kept, c.complete(delivery.Upgrade, rules.NotRehearsed.Complete(finding.Finding{
				Cause:        one.after.Label,
				Applications: []string{one.after.Label},
				Message:      fmt.Sprintf("The change cannot be judged, as this failed before too: %s", why),
				Fix:          "Mend that first.",
			})))
		}
	}
	return kept
}

// ofChange finds what only the two plans together show.
func (c *cluster) ofChange() (found []finding.Finding) {
	var moves []rules.Move

	for _, before := range c.base.Units {
		after := c.head.Find(before.Key())

		switch {
		case before.Kustomization != nil:
			moves = append(moves, c.movesFrom(before, after)...)
		case after != nil && before.Release != nil && after.Release != nil && !picksOtherChart(before, after):
			found = append(found, rules.UnraisedVersion(after.Unit, versionOf(before), versionOf(after))...)
		}
	}
	return append(found, rules.Moves(c.head.Set, moves)...)
}

func versionOf(u *fluxrepo.Unit) rules.ChartVersion {
	return rules.ChartVersion{Version: u.Release.Chart.Version, Digest: u.Release.Chart.SHA256}
}

// picksOtherChart reports whether a HelmRelease names another chart than before, or other values files.
func picksOtherChart(before, after *fluxrepo.Unit) bool {
	isAsked := !reflect.DeepEqual(before.HelmRelease.Spec.Chart, after.HelmRelease.Spec.Chart)
	return (isAsked || after.Source.Path == "") && before.Release.Chart.SHA256 != after.Release.Chart.SHA256
}

// movesFrom lists the objects that another unit takes from a Kustomization. after is nil if that is removed.
func (c *cluster) movesFrom(before, after *fluxrepo.Unit) (moves []rules.Move) {
	if (after == nil && !c.isPruned(before)) || (after != nil && !after.IsPlayable) {
		return nil
	}

	for _, m := range before.Manifests {
		owners := c.head.givers[keyIn(before, m)]
		if len(owners) == 0 || slices.Contains(owners, after) || flux.IsNeverPruned(m.Object) {
			continue
		}

		move := rules.Move{
			Object:    m.Ref(),
			From:      cmp.Or(after, before).Unit,
			To:        owners[0].Unit,
			IsRemoved: after == nil,
		}
		moves = append(moves, move)
	}
	return moves
}

// isPruned reports whether a unit that the head lacks is deleted from a cluster that has it.
func (c *cluster) isPruned(u *fluxrepo.Unit) bool {
	if u.Parent == nil || flux.IsNeverPruned(u.Object) {
		return false
	}

	if parent := c.head.Find(u.Parent.Key()); parent != nil {
		return parent.IsPlayable && parent.Prunes()
	}
	return u.Parent.DeletesWhenRemoved() && c.isPruned(c.base.Find(u.Parent.Key()))
}
