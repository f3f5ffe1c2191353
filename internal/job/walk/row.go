package walk

import (
	"fmt"
	"slices"

	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// Describe is an Application's row in a receipt, before anything is known of its state.
func Describe(a *apps.Application, cluster string, revisions []string) receipt.Application {
	row := receipt.Application{
		Name:                 a.Name,
		Namespace:            a.Namespace,
		Wave:                 a.Wave,
		ApplicationSet:       a.SetName(),
		Project:              a.Spec.GetProject(),
		Destination:          cluster,
		DestinationNamespace: a.Spec.Destination.Namespace,
		Sync:                 "Unknown",
		Health:               "Unknown",
		Sources:              []receipt.ApplicationSource{},
	}

	for i, s := range a.Spec.GetSources() {
		source := receipt.ApplicationSource{
			RepoURL:        git.SanitizeRepoURL(s.RepoURL),
			Chart:          s.Chart,
			Path:           s.Path,
			TargetRevision: s.TargetRevision,
		}
		if i < len(revisions) {
			source.Revision = revisions[i]
		}
		row.Sources = append(row.Sources, source)
	}
	return row
}

// applicationRow is an Application's row after the walk. findings are those of the whole receipt.
func (w *walker) applicationRow(a *app, findings []finding.Finding) receipt.Application {
	var revisions []string
	for _, local := range a.local.Sources {
		revisions = append(revisions, local.Revision)
	}

	row := Describe(a.Application, a.Cluster.Name, revisions)
	row.ArgoCD = w.head.Name
	row.OnlyNeeded = w.change.onlyNeeds(a.Node)
	if a.parent != nil {
		row.Parent = a.parent.label
	}

	own := w.ownFindings(a, findings)
	for _, pr := range w.phaseRuns {
		pr.addToRow(&row, a, own)
	}

	// A parent is no better than its children.
	own = append(own, w.descendantFindings(a, findings)...)

	// An Application that never got its turn has not passed.
	if len(row.Phases) == 0 {
		for _, f := range findings {
			if rules.TimedOut.Made(f) {
				own = append(own, f)
			}
		}
	}

	row.Judge(own)
	return row
}

// ownFindings returns the findings that hit an Application. A finding that was merged from several Applications gets
// back the message that names this Application's own object.
func (w *walker) ownFindings(a *app, findings []finding.Finding) []finding.Finding {
	own := finding.ForApplication(findings, a.label)

	for _, pr := range w.phaseRuns {
		if pr.isBase {
			continue
		}

		// The loop runs backward, so that the first message of each cause is the one that stays.
		unmerged := diagnose.Masked(finding.ForApplication(pr.found, a.label), w.secrets)
		for _, original := range slices.Backward(unmerged) {
			isSame := func(f finding.Finding) bool {
				return f.Rule == original.Rule && f.Cause == original.Cause && f.Phase == original.Phase
			}
			if i := slices.IndexFunc(own, isSame); i >= 0 {
				own[i].Message = original.Message
			}
		}
	}
	return own
}

// addToRow adds an Application's result in this phase to its row. The first phase also gives the row its status.
func (pr *phaseRun) addToRow(row *receipt.Application, a *app, own []finding.Finding) {
	ar := pr.find(func(ar *appRun) bool { return ar.ID() == a.ID() && ar.record != nil })
	if pr.isBase || ar == nil || pr.after == nil {
		return
	}

	inPhase := finding.InPhase(own, pr.phase, finding.ForApplication(pr.found, a.label))
	result := receipt.PhaseResult{Phase: pr.phase, Result: finding.Verdict(inPhase)}

	status := ar.visibleStatus(own)
	if status != nil {
		result.Sync = status.Sync
		result.Health = status.Health
	}

	if status != nil && len(row.Phases) == 0 {
		row.Sync = status.Sync
		row.Health = status.Health
		row.Operation = status.Operation
		row.Step = ar.step
		row.ObjectCount = len(ar.record.Keys(delivery.Ordinary, delivery.Ignored))
	}

	row.Phases = append(row.Phases, result)
}

// visibleStatus is the status that the user would see. An Application that waits for a later wave would never get
// past the status that it had at the end of its own wave.
func (ar *appRun) visibleStatus(own []finding.Finding) *delivery.Reconciler {
	if ar.interim != nil && slices.ContainsFunc(own, rules.WaveOrder.Made) {
		return ar.interim.Reconciler
	}
	return ar.status()
}

// descendantFindings returns the findings of an Application's descendants, other than notes, worded for its own row.
func (w *walker) descendantFindings(a *app, findings []finding.Finding) (found []finding.Finding) {
	for _, other := range w.plan.apps {
		if !a.isAncestorOf(other) {
			continue
		}

		for _, f := range finding.ForApplication(findings, other.label) {
			if f.Severity != finding.Note {
				f.Message = fmt.Sprintf("Its child %s: %s", other.label, f.Message)
				found = append(found, f)
			}
		}
	}
	return found
}
