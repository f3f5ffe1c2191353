package fluxwalk

import (
	"cmp"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// Affected is what a change does to one unit, without any secret.
type Affected struct {
	receipt.AffectedApplication
	Images []compare.ImageChange
	// NotRendered is nil if its objects at the head are known.
	NotRendered *receipt.NotRendered
}

// Affected has an entry for each unit of either revision. The job must have its plan.
func (j *Job) Affected(withDiff bool) (all []Affected) {
	for _, c := range j.clusters {
		for _, one := range c.changes {
			if one.after != nil || !c.isHidden(one.before) {
				all = append(all, j.describe(c, one, withDiff))
			}
		}
	}

	// Masking comes last, because a diff may find further secrets.
	for i := range all {
		a := &all[i]
		a.Reason = j.Secrets.Text(a.Reason)
		a.Error = j.Secrets.Text(a.Error)
		a.Images = compare.MaskedImages(a.Images, j.Secrets)
		if a.NotRendered != nil {
			a.NotRendered.Reason = j.Secrets.Text(a.NotRendered.Reason)
		}
	}
	return all
}

func (j *Job) describe(c *cluster, one *change, withDiff bool) (a Affected) {
	u := one.unit()
	a.AffectedApplication = receipt.AffectedApplication{
		Name:      u.Label,
		Namespace: u.Key().Namespace,
		Kind:      u.Key().Kind,
		Cluster:   c.name,
		Affected:  isReached(one),
		Change:    one.kind(),
		Reason:    cmp.Or(one.reason, "nothing that it delivers has changed"),
	}

	if a.Affected {
		a.Files = one.files
	}

	why, isFault := problemOf(one.after)
	before, wasFault := problemOf(one.before)
	if why != "" {
		a.NotRendered = &receipt.NotRendered{Name: a.Label(), Reason: why, Reached: a.Affected}
	}
	if isFault {
		a.Error = why
	}

	// A chart may need a cluster to render, so one that is new is not known to be broken.
	mayNeedCluster := one.before == nil && why != "" && one.after.RenderError != ""
	if isFault && !wasFault && !mayNeedCluster {
		a.NotRendered.Result = finding.ResultBlocked
	}

	if a.Affected && withDiff && why+before == "" {
		from := manifestsOf(one.before)
		to := manifestsOf(one.after)
		a.Diff = compare.Renders(from, to, j.Secrets)
		a.Images = compare.Images(manifest.Objects(from), manifest.Objects(to))
	}
	return a
}

func (c *change) kind() receipt.Change {
	switch {
	case c.before == nil:
		return receipt.Added
	case c.after == nil:
		return receipt.Removed
	case isReached(c):
		return receipt.Changed
	}
	return receipt.Unchanged
}

func problemOf(u *fluxrepo.Unit) (why string, isFault bool) {
	if u == nil {
		return "", false
	}
	return u.Problem()
}

func manifestsOf(u *fluxrepo.Unit) []manifest.Manifest {
	if u == nil {
		return nil
	}

	// Helm's tests often have random names.
	isTest := func(m manifest.Manifest) bool { return u.IsRelease() && m.RunsAt(manifest.TestEvents...) }
	return slices.DeleteFunc(slices.Clone(u.Manifests), isTest)
}

// AddTo adds Flux's units to what `rehearse affected` has found of Argo CD's Applications.
func (j *Job) AddTo(outcome *receipt.Affected, withDiff bool) {
	left := j.ChangedInVain()
	for _, a := range j.Affected(withDiff) {
		outcome.Applications = append(outcome.Applications, a.AffectedApplication)
		if a.NotRendered != nil {
			left = append(left, *a.NotRendered)
		}
	}

	for _, each := range left {
		if outcome.Result != finding.ResultBlocked {
			outcome.Result = cmp.Or(each.Result, finding.ResultWatch)
		}
	}

	outcome.NotRendered = append(outcome.NotRendered, left...)
	outcome.Notes = append(outcome.Notes, j.Notes()...)
}

// HasWork reports whether the change reaches a cluster that can be walked.
func (j *Job) HasWork() bool { return len(j.walked()) > 0 }

// Notes say what the search has left out.
func (j *Job) Notes() []string {
	if unread := j.unapplied(); len(unread) > 0 {
		return []string{"no cluster is known to apply the Kustomizations and HelmReleases in " + report.Some(unread)}
	}
	return nil
}

// ChangedInVain lists the changed files with units that no cluster applies. Either one has been missed, or the change
// does nothing.
func (j *Job) ChangedInVain() (left []receipt.NotRendered) {
	const reason = "No cluster is known to apply it. List it in a kustomization, give its cluster's folder, " +
		"or leave it out with --exclude."

	for _, file := range j.unapplied() {
		if slices.Contains(j.changedFiles, file) {
			left = append(left, receipt.NotRendered{Name: file, Reason: reason, Reached: true})
		}
	}
	return left
}

// unapplied are the files with units that nothing reads.
func (j *Job) unapplied() (files []string) {
	if len(j.Destinations) > 0 {
		return nil
	}

	for _, file := range j.head.UnitFiles {
		file = j.head.Shown(file)
		mayRead := func(u *fluxrepo.Unit) bool {
			return slices.Contains(u.Files, file) || (!u.IsPlayable && u.Dir != "")
		}
		isRead := func(c *cluster) bool { return slices.ContainsFunc(c.head.units(), mayRead) }

		if !slices.ContainsFunc(j.clusters, isRead) {
			files = append(files, file)
		}
	}
	return files
}
