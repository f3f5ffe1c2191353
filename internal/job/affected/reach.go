package affected

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/gitops/renderkey"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/kustomize"
)

// This file says whether a change may reach what could not be rendered or followed.

var (
	// forPeople matches the files that no renderer reads unless it is told to.
	forPeople = regexp.MustCompile(`(?i)\.(md|rst|adoc|png|jpe?g|svg|gif)$|` +
		`(^|/)(LICENSE|NOTICE|OWNERS|CODEOWNERS|\.gitignore|\.editorconfig|\.pre-commit-config\.yaml|\.rehearse\.yaml)$`)
	// forTools matches the places that a source is unlikely to read unless it names them.
	forTools = regexp.MustCompile(`^(\.github/|\.gitlab|docs/|renovate\.json)`)
)

// unexplainedFiles are those of the changed files that are not for people, and that nothing is known to read.
func unexplainedFiles(files []string, all []*Comparison) []string {
	explained := map[string]bool{}
	for _, c := range all {
		for _, a := range c.Applications {
			before, after := c.Both(a)
			for _, file := range slices.Concat(a.Files, ownFiles(before, after, files)) {
				explained[file] = true
			}
		}

		for _, root := range slices.Concat(c.Base.Version.Roots, c.Head.Version.Roots) {
			for _, file := range c.filesOf(root) {
				explained[file] = true
			}
		}
	}

	isExplained := func(file string) bool {
		return explained[file] || forPeople.MatchString(file) || forTools.MatchString(file)
	}
	return slices.DeleteFunc(slices.Clone(files), isExplained)
}

// ownFiles are those of the files that lie in the folder of an Application that is added or removed.
func ownFiles(before, after *App, files []string) []string {
	if before != nil && after != nil {
		return nil
	}

	isElsewhere := func(file string) bool {
		holds := func(pattern string) bool { return pattern != apps.Anywhere && apps.Matches(pattern, file) }
		return !slices.ContainsFunc(apps.ReadsOf(cmp.Or(after, before).Spec), holds)
	}
	return slices.DeleteFunc(slices.Clone(files), isElsewhere)
}

// filesOf lists the changed files that a root is made of.
func (c *Comparison) filesOf(root *apps.Root) (files []string) {
	for _, file := range c.Files {
		whole := filepath.Join(c.Head.Fetcher.Repo.Dir, file)
		holds := func(path string) bool { return apps.Within(whole, path) }

		// A kustomization's folder may hold files that it does not load.
		if root.Kind == apps.Kustomization {
			isKustomization := slices.Contains(kustomize.Names, filepath.Base(file))
			holds = func(path string) bool { return path == whole || (isKustomization && path == filepath.Dir(whole)) }
		}

		if holds(root.At) || slices.ContainsFunc(root.Reads, holds) || slices.Contains(root.Values, whole) {
			files = append(files, file)
		}
	}
	return files
}

// touches reports whether a changed file fits one of some patterns.
func (c *Comparison) touches(patterns []string) bool {
	for _, pattern := range patterns {
		fits := func(file string) bool { return !forPeople.MatchString(file) && apps.Matches(pattern, file) }
		if pattern == apps.Anywhere && len(c.Unexplained) > 0 {
			return true
		}
		if pattern != apps.Anywhere && slices.ContainsFunc(c.Files, fits) {
			return true
		}
	}
	return false
}

// weighApplications completes Reached with the Applications whose inputs are not known, and lists those of the head
// that are not rendered.
func (c *Comparison) weighApplications(ctx context.Context) {
	for _, n := range c.Head.Nodes {
		before := c.Base.Apps[n.ID()]
		after := c.Head.Apps[n.ID()]

		if !c.Reached[n.ID()] && c.mayReach(before, after) {
			c.Reached[n.ID()] = true
		}

		if !after.isRendered() {
			c.addUnrendered(before, after)
		}
		c.addUnknownRevisions(ctx, after)
	}
}

// mayReach reports whether a change may reach an Application, although nothing that it is known to read has changed.
func (c *Comparison) mayReach(before, after *App) bool {
	isIncomplete := slices.ContainsFunc(after.Sources, func(s *Source) bool { return s.Incomplete })
	if before.isRendered() && after.isRendered() {
		sameRender := func(a, b *Source) bool { return slices.Equal(a.Manifests, b.Manifests) }
		return isIncomplete && !slices.EqualFunc(before.Sources, after.Sources, sameRender)
	}

	// If its inputs are known and in this repository, they have told.
	isElsewhere := slices.ContainsFunc(after.Sources, func(s *Source) bool { return s.Origins[""].Tree == nil })
	if !isIncomplete && !isElsewhere {
		return false
	}

	patterns := slices.Concat(apps.ReadsOf(after.Spec), c.Head.likelyInputs(after))
	if isIncomplete {
		patterns = append(patterns, apps.Anywhere)
	}
	return c.touches(patterns)
}

// likelyInputs are what Kustomize or Helm would read of the sources that a plugin renders. Most plugins run those.
func (v *Survey) likelyInputs(app *App) (paths []string) {
	for _, source := range app.Sources {
		if source.Spec.Plugin == nil || source.Origins == nil {
			continue
		}

		q := *v.settings
		q.Repo = &v1alpha1.Repository{}
		q.ApplicationSource = &v1alpha1.ApplicationSource{Path: source.Spec.Path}
		for _, in := range renderkey.Of(&q, source.Origins).Inputs {
			if !in.Implicit && in.Path != "." {
				paths = append(paths, in.Path)
			}
		}
	}
	return paths
}

func (c *Comparison) addUnrendered(before, after *App) {
	left := receipt.NotRendered{Name: after.Name, ArgoCD: c.Name(), Reached: c.Reached[after.ID()]}
	tool, fix := after.Foreign()
	failed := after.problem(failure)
	isMissing := slices.ContainsFunc(after.Sources, func(s *Source) bool { return s.missing })

	switch {
	case failed != "" && (before.problem(failure) == "" || (isMissing && left.Reached)):
		left.Result = finding.ResultBlocked
		left.Reason = "It does not render: " + failed
	case failed != "":
		left.Reason = "It does not render, nor did it at the base: " + failed
	case tool != "":
		left.Reason = "It is rendered by " + tool + ". " + fix
	default:
		left.Reason = "It was not rendered: " + after.problem(unfetched)
	}
	c.NotRendered = append(c.NotRendered, left)
}

// addUnknownRevisions adds the revisions that an Application asks for and that the repository lacks. A branch counts
// only if the base did not ask for it, since a clone need not have every branch.
func (c *Comparison) addUnknownRevisions(ctx context.Context, after *App) {
	for _, revision := range c.Head.Version.UnknownRevisions(ctx, after.Application) {
		isNew := !c.Base.asksFor(revision.Name)
		if !revision.IsTag && !isNew {
			continue
		}

		message, fix := revision.Describe(after.Name)
		left := receipt.NotRendered{Name: after.Name, ArgoCD: c.Name(), Reason: message + " " + fix}
		left.Reached = c.Reached[after.ID()]
		if revision.IsTag && isNew && c.Head.Fetcher.HasAllTags() {
			left.Result = finding.ResultBlocked
		}

		c.NotRendered = append(c.NotRendered, left)
		c.Revisions[after.ID()] = append(c.Revisions[after.ID()], revision)
	}
}

func (v *Survey) asksFor(revision string) bool {
	hasRevision := func(s v1alpha1.ApplicationSource) bool { return s.TargetRevision == revision }
	inApplication := func(n *apps.Node) bool { return slices.ContainsFunc(n.Spec.GetSources(), hasRevision) }

	hasTarget := func(address fetch.Address) bool { return address.TargetRevision == revision }
	inGenerator := func(set *apps.ApplicationSet) bool { return slices.ContainsFunc(set.Repositories(), hasTarget) }

	return slices.ContainsFunc(v.Nodes, inApplication) || slices.ContainsFunc(v.Generators, inGenerator)
}
