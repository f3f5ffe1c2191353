package walk

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// notCovered has a sentence for each thing that the walk did not try, or tried otherwise than Argo CD would.
func (j *job) notCovered() []string {
	gaps := j.NotCovered(j.allChecks())
	if phases := j.unwantedPhases(); len(phases) > 0 {
		gaps = append(gaps, "not asked for: "+strings.Join(sortedUnique(phases), ", "))
	}

	for _, w := range j.walkers {
		for _, gap := range w.gaps() {
			if !slices.Contains(gaps, gap) {
				gaps = append(gaps, gap)
			}
		}
	}

	gaps = slices.Concat(gaps, j.notes, j.setup.Facts.Notes)
	for i := range gaps {
		gaps[i] = j.secrets.Text(gaps[i])
	}
	return gaps
}

// gaps are the sentences of notCovered for one Argo CD.
func (w *walker) gaps() []string {
	var gaps []string
	add := func(format string, names []string) {
		if len(names) > 0 {
			gaps = append(gaps, fmt.Sprintf(format, strings.Join(sortedUnique(names), ", ")))
		}
	}

	p := cmp.Or(w.plan, emptyPlan())
	add("not picked, and so not walked: %s", w.unpickedNames())
	add("the working tree stood in for these branches, whether or not they exist: %s", w.branchesFromWorkingTree())
	add("not automated, and synced here as a person would: %s", p.labelsOf((*app).isManual))
	add("the replacement is no chart, so the Helm settings were set aside: %s", p.labelsOf((*app).hasPlainSource))
	add("no resync, as the install did not finish: %s", p.labelsOf(w.missedResync))
	add("sync windows, signatures and project-scoped clusters were not checked in the projects %s",
		p.partlyCheckedProjects())
	add("the steps of a rolling sync did not order the Applications of %s", p.rollingSets())
	add(
		"the kustomization beside it was not applied to the file %s, which was given by name",
		w.filesBesideKustomization(),
	)

	if w.change == nil {
		gaps = append(gaps, p.Notes...)
	}
	return append(gaps, w.skipped...)
}

func (j *job) unwantedPhases() (names []string) {
	for _, phase := range Phases {
		if !j.wants(phase) {
			names = append(names, string(phase))
		}
	}
	return names
}

// unpickedNames are the Applications that --destination leaves out.
func (w *walker) unpickedNames() (names []string) {
	for _, n := range cmp.Or(w.plan, emptyPlan()).unpicked {
		if w.change.includes(n) {
			names = append(names, n.Name)
		}
	}
	return names
}

func (w *walker) filesBesideKustomization() (files []string) {
	for _, root := range w.head.Roots {
		isNamedFile := root.Named && root.Kind == apps.FileRoot
		if isNamedFile && userfile.Exists(filepath.Join(filepath.Dir(root.At), "kustomization.yaml")) {
			files = append(files, root.Name)
		}
	}
	return files
}

func (w *walker) branchesFromWorkingTree() (branches []string) {
	for _, c := range w.head.Fetcher.Copies() {
		if w.head.Fetcher.StandingOf(w.ctx, c.Address) != fetch.Exact {
			branches = append(branches, c.TargetRevision)
		}
	}
	return branches
}

func (p *plan) labelsOf(matches func(*app) bool) (labels []string) {
	for _, a := range p.apps {
		if matches(a) {
			labels = append(labels, a.label)
		}
	}
	return labels
}

func (a *app) isManual() bool {
	return a.Spec.SyncPolicy == nil || !a.Spec.SyncPolicy.IsAutomatedSyncEnabled()
}

func (a *app) hasPlainSource() bool {
	return slices.ContainsFunc(a.local.Sources, func(l argo.Local) bool { return l.Plain })
}

// missedResync reports whether a resync followed the install, and left an Application out.
func (w *walker) missedResync(a *app) bool {
	if len(w.phaseRuns) < 2 {
		return false
	}

	second := w.phaseRuns[1]
	return second.phase == delivery.Resync && second.runOf(a) == nil
}

// partlyCheckedProjects names the projects with settings that projectInHub drops.
func (p *plan) partlyCheckedProjects() (names []string) {
	for _, project := range p.Projects {
		hasSyncWindows := len(project.Spec.SyncWindows) > 0
		needsSignatures := project.EffectiveSourceIntegrity() != nil
		if hasSyncWindows || needsSignatures || project.Spec.PermitOnlyProjectScopedClusters {
			names = append(names, project.Name)
		}
	}
	return names
}

func (p *plan) rollingSets() (names []string) {
	for _, set := range p.Generators {
		if set.Spec.Strategy != nil && set.Spec.Strategy.RollingSync != nil {
			names = append(names, set.Name)
		}
	}
	return names
}
