package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	synccommon "github.com/argoproj/argo-cd/gitops-engine/v3/pkg/sync/common"
	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// doubts finds what may be wrong with an Application although Argo CD calls it Synced and Healthy.
type doubts struct {
	app      *apps.Application
	record   *delivery.Record
	findings []finding.Finding
}

// withDoubts adds them to the diagnosis of an Application. period is how often Argo CD compares.
func withDoubts(
	diagnosed []finding.Finding,
	a *apps.Application,
	record *delivery.Record,
	period time.Duration,
) []finding.Finding {
	d := &doubts{app: a, record: record, findings: diagnosed}
	d.lastSync()
	d.missing()
	d.warnings()
	d.age(period)
	return d.findings
}

func (d *doubts) report(rule *finding.Rule, cause string, about object.Ref, message string) *finding.Finding {
	f := rule.At(d.record, about, message)
	f.Cause = cause
	d.findings = append(d.findings, f)
	return &d.findings[len(d.findings)-1]
}

// lastSync reports a hook that has failed. Hooks count neither for Synced nor for Healthy, and are often deleted.
func (d *doubts) lastSync() {
	outcome := d.app.Status.OperationState
	if outcome == nil || outcome.Phase.Successful() || finding.Verdict(d.findings) != finding.Pass {
		return
	}

	if !outcome.Phase.Completed() {
		d.report(finding.NoCause, "", object.Ref{}, "A sync is still under way: "+cmp.Or(outcome.Message, "it does not say what it waits for.")).
			Fix = "Look again in a minute."
		return
	}

	result := cmp.Or(outcome.SyncResult, &v1alpha1.SyncOperationResult{})
	synced := revisions(result.Revision, result.Revisions)
	compared := revisions(d.app.Status.Sync.Revision, d.app.Status.Sync.Revisions)
	isCurrent := synced[0] == "" || compared[0] == "" || slices.Equal(synced, compared)

	for _, r := range result.Resources {
		failed := r.HookType != "" && (r.HookPhase.Failed() || r.Status == synccommon.ResultCodeSyncFailed)
		// After an earlier hook nothing of that revision was applied.
		if !failed || (!isCurrent && r.HookType != synccommon.HookTypePostSync) {
			continue
		}

		ref := refOf(r.Group, r.Version, r.Kind, r.Namespace, r.Name)
		said := strings.TrimSuffix(cmp.Or(r.Message, outcome.Message, "Argo CD does not say why"), ".")
		f := d.report(
			finding.CrashLoop,
			ref.Key().String(),
			ref,
			fmt.Sprintf("The %s hook %s failed in the last sync: %s.", r.HookType, ref, said),
		)
		f.Fix = "Read its log if it is still there, mend it, and sync again."
		if !isCurrent {
			f.Severity = finding.Watch
		}
	}
}

func revisions(one string, several []string) []string {
	if len(several) > 0 {
		return several
	}
	return []string{one}
}

func refOf(group, version, kind, namespace, name string) object.Ref {
	return object.Ref{
		APIVersion: schema.GroupVersion{Group: group, Version: version}.String(),
		Kind:       kind,
		Namespace:  namespace,
		Name:       name,
	}
}

// missing reports the objects that Argo CD believes to be there.
func (d *doubts) missing() {
	now := d.record.After
	if len(now.Kinds) == 0 {
		return // its cluster was not read
	}

	for _, r := range d.app.Status.Resources {
		ref := refOf(r.Group, r.Version, r.Kind, r.Namespace, r.Name)
		namespaced, served := now.Kinds.Namespaced(ref.Key().GroupKind())
		if served && !namespaced {
			ref.Namespace = ""
		}

		believed := r.Status == v1alpha1.SyncStatusCodeSynced ||
			d.app.Status.Sync.Status == v1alpha1.SyncStatusCodeSynced
		if believed && !r.Hook && !r.RequiresPruning && !ref.Key().IsCRD() && now.Lacks(ref.Key()) {
			d.report(finding.OutOfSync, d.app.ID()+" lacks", ref, fmt.Sprintf("%s is not on the cluster, although Argo CD calls it Synced.", ref)).
				Fix = "Refresh the Application, and sync. If Argo CD does not notice, check that its controller runs and reaches this cluster."
		}
	}
}

func (d *doubts) warnings() {
	rules := map[string]*finding.Rule{
		v1alpha1.ApplicationConditionSharedResourceWarning:   finding.SharedObject,
		v1alpha1.ApplicationConditionRepeatedResourceWarning: finding.DuplicateObject,
	}
	for _, condition := range d.app.Status.Conditions {
		if rule := rules[condition.Type]; rule != nil {
			message := fmt.Sprintf(
				"Argo CD reports: %s (%s).",
				strings.TrimSuffix(condition.Message, "."),
				condition.Type,
			)
			d.report(rule, condition.Message, object.Ref{}, message).Severity = finding.Watch
		}
	}
}

func (d *doubts) age(period time.Duration) {
	oldest := max(time.Hour, 3*period)
	if period == 0 {
		oldest = 7 * 24 * time.Hour // only webhooks make it compare
	}

	if at := d.app.Status.ReconciledAt; at != nil && time.Since(at.Time) > oldest {
		d.report(
			finding.StaleStatus,
			"",
			object.Ref{},
			fmt.Sprintf("Argo CD last compared it %s ago, on %s, so its status may no longer hold.",
				duration.HumanDuration(time.Since(at.Time)), at.UTC().Format(time.DateOnly)),
		)
	}
}
