package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	synccommon "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/leg/argocd"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// What may be wrong with an Application although Argo CD calls it Synced and Healthy. These checks read Argo CD's own
// types, and so are not among the rules' own.

// withDoubts adds them to what the rules have found. period is how often Argo CD compares.
func withDoubts(
	found []finding.Finding, app *apps.Application, record *delivery.Record, period time.Duration,
) []finding.Finding {
	if finding.Verdict(found) == finding.Pass {
		found = slices.Concat(found, unfinishedSync(app, record), rules.Relapses(record, time.Now()))
	}
	return slices.Concat(found, missingObjects(app, record), warnings(app, record), staleStatus(app, record, period))
}

// unfinishedSync finds a sync that is under way, or a hook that has failed. Hooks count neither for Synced nor for
// Healthy, and are often deleted.
func unfinishedSync(app *apps.Application, record *delivery.Record) (found []finding.Finding) {
	outcome := app.Status.OperationState
	if outcome == nil || outcome.Phase.Successful() {
		return nil
	}

	if !outcome.Phase.Completed() {
		return []finding.Finding{rules.NoCause.In(record, finding.Finding{
			Message: "A sync is still under way: " + cmp.Or(outcome.Message, "it does not say what it waits for."),
			Fix:     "Look again in a minute.",
		})}
	}

	result := cmp.Or(outcome.SyncResult, &v1alpha1.SyncOperationResult{})
	synced := revisions(result.Revision, result.Revisions)
	compared := revisions(app.Status.Sync.Revision, app.Status.Sync.Revisions)
	isCurrent := synced[0] == "" || compared[0] == "" || slices.Equal(synced, compared)

	for _, r := range result.Resources {
		hasFailed := r.HookType != "" && (r.HookPhase.Failed() || r.Status == synccommon.ResultCodeSyncFailed)
		// Of an older revision only a PostSync hook counts: after an earlier hook nothing of it was applied.
		if !hasFailed || (!isCurrent && r.HookType != synccommon.HookTypePostSync) {
			continue
		}

		ref := argocd.Ref(r.Group, r.Version, r.Kind, r.Namespace, r.Name)
		why := strings.TrimSuffix(cmp.Or(r.Message, outcome.Message, "Argo CD does not say why"), ".")
		f := finding.Finding{
			Cause:   ref.Key().String(),
			Object:  &ref,
			Message: fmt.Sprintf("The %s hook %s failed in the last sync: %s.", r.HookType, ref, why),
			Fix:     "Read its log if it is still there, mend it, and sync again.",
		}

		if !isCurrent {
			f.Severity = finding.Watch
		}
		found = append(found, rules.CrashLoop.In(record, f))
	}
	return found
}

func revisions(one string, several []string) []string {
	if len(several) > 0 {
		return several
	}
	return []string{one}
}

// missingObjects finds those that Argo CD believes to be there.
func missingObjects(app *apps.Application, record *delivery.Record) (found []finding.Finding) {
	now := record.After
	if len(now.Kinds) == 0 {
		return nil // its cluster was not read
	}

	for _, r := range app.Status.Resources {
		ref := argocd.Ref(r.Group, r.Version, r.Kind, r.Namespace, r.Name)
		if namespaced, served := now.Kinds.Namespaced(ref.Key().GroupKind()); served && !namespaced {
			ref.Namespace = ""
		}

		isBelieved := r.Status == v1alpha1.SyncStatusCodeSynced ||
			app.Status.Sync.Status == v1alpha1.SyncStatusCodeSynced
		if !isBelieved || r.Hook || r.RequiresPruning || ref.Key().IsCRD() || !now.Lacks(ref.Key()) {
			continue
		}

		found = append(found, rules.OutOfSync.In(record, finding.Finding{
			Cause:   app.ID() + " lacks",
			Object:  &ref,
			Message: fmt.Sprintf("%s is not on the cluster, although Argo CD calls it Synced.", ref),
			Fix: "Refresh the Application, and sync. " +
				"If Argo CD does not notice, check that its controller runs and reaches this cluster.",
		}))
	}
	return found
}

var ruleForWarning = map[string]*rules.Rule{
	v1alpha1.ApplicationConditionSharedResourceWarning:   rules.SharedObject,
	v1alpha1.ApplicationConditionRepeatedResourceWarning: rules.DuplicateObject,
}

func warnings(app *apps.Application, record *delivery.Record) (found []finding.Finding) {
	for _, condition := range app.Status.Conditions {
		rule := ruleForWarning[condition.Type]
		if rule == nil {
			continue
		}

		found = append(found, rule.In(record, finding.Finding{
			Severity: finding.Watch,
			Cause:    condition.Message,
			Message: fmt.Sprintf(
				"Argo CD reports: %s (%s).",
				strings.TrimSuffix(condition.Message, "."),
				condition.Type,
			),
		}))
	}
	return found
}

func staleStatus(app *apps.Application, record *delivery.Record, period time.Duration) []finding.Finding {
	oldest := max(time.Hour, 3*period)
	if period == 0 {
		oldest = 7 * 24 * time.Hour // only webhooks make it compare
	}

	at := app.Status.ReconciledAt
	if at == nil || time.Since(at.Time) <= oldest {
		return nil
	}

	return []finding.Finding{rules.StaleStatus.In(record, finding.Finding{
		Message: fmt.Sprintf("Argo CD last compared it %s ago, on %s, so its status may no longer hold.",
			duration.HumanDuration(time.Since(at.Time)), at.UTC().Format(time.DateOnly)),
	})}
}
