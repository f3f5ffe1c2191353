package affected

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
)

// This file finds what makes a change doubtful, although each revision renders.

// doubts are the gaps that only a comparison shows.
func (c *Comparison) doubts(ctx context.Context, newConflicts []apps.Conflict) []apps.Gap {
	return slices.Concat(
		c.conflictGaps(newConflicts),
		c.outsideGaps(),
		c.namesakeGaps(),
		c.mirrorGaps(),
		c.generatorGaps(ctx),
		c.selfPruningGaps(),
	)
}

// conflictGaps has a gap for each new conflict whose second root is this Argo CD's. It may be a second Argo CD, and
// is as likely a file that was copied and not renamed.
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

// mirrorGaps has a gap for each URL that the change brings in, and that is only taken for this repository's.
func (c *Comparison) mirrorGaps() (gaps []apps.Gap) {
	for _, url := range c.Head.Fetcher.Mirrors() {
		isSame := func(old string) bool { return fetch.Identity(old) == fetch.Identity(url) }
		if len(c.Base.Nodes) > 0 && !slices.ContainsFunc(c.Base.Fetcher.Mirrors(), isSame) {
			gaps = append(gaps, apps.Gap{
				Kind: apps.Unjudged,
				File: fetch.Shown(url),
				Message: fmt.Sprintf(
					"The change brings in %s, which is none of this repository's remotes.",
					fetch.Shown(url),
				),
				Fix: "Correct it. If it is a mirror, give it to --repo-url.",
			})
		}
	}
	return gaps
}

// generatorGaps has a gap for each git generator that the change points to a revision which the repository lacks.
func (c *Comparison) generatorGaps(ctx context.Context) (gaps []apps.Gap) {
	for _, set := range c.Head.Generators {
		for _, address := range set.Repositories() {
			standing := c.Head.Fetcher.StandingOf(ctx, address)
			isUnknown := standing == fetch.UnknownBranch || standing == fetch.UnknownTag
			isParameter := strings.Contains(address.TargetRevision, "{{")

			if isUnknown && !isParameter && !c.Base.asksFor(address.TargetRevision) {
				gaps = append(gaps, apps.Gap{
					Kind: apps.Unjudged,
					File: set.File,
					Message: fmt.Sprintf(
						"The ApplicationSet %s asks for the revision %s, which this repository does not have.",
						set.Name,
						address.TargetRevision,
					),
					Fix: "Correct it. If the remote has that revision, fetch it.",
				})
			}
		}
	}
	return gaps
}

// selfPruningGaps has a gap for each Application that has delivered itself, stops that, and prunes.
func (c *Comparison) selfPruningGaps() (gaps []apps.Gap) {
	deliversItself := func(app *App) bool { return app != nil && slices.Contains(app.Loops, app.Node) }

	for _, n := range c.Head.Nodes {
		now := c.Head.Apps[n.ID()]
		policy := cmp.Or(n.Spec.SyncPolicy, &v1alpha1.SyncPolicy{})
		prunes := policy.Automated != nil && policy.Automated.GetPrune()

		if prunes && n.Parent == nil && now.isRendered() && deliversItself(c.Base.Apps[n.ID()]) &&
			!deliversItself(now) {
			gaps = append(gaps, apps.Gap{
				Kind: apps.Unjudged,
				File: n.File,
				Message: fmt.Sprintf(
					"The Application %s no longer delivers itself, so it prunes itself. That is not played.",
					n.Name,
				),
				Fix: "Keep it in its own source, or first give it the sync option Prune=false.",
			})
		}
	}
	return gaps
}
