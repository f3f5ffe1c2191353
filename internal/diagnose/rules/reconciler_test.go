package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

func TestReconcilerErrors(t *testing.T) {
	check := func(fault delivery.Fault, kind, message string) []finding.Finding {
		record := daySynced(t, daySettings("mode: fast"))
		record.Reconciler.Conditions = []delivery.Condition{
			{Type: kind, Message: message, Fault: fault, Reason: refusal.OfCondition(message)},
		}
		return dayCheck(record)
	}

	forbidden := check(delivery.InSpec, "InvalidSpecError", "application repo x is not permitted in project 'team'")
	ruletest.Fires(t, rules.ProjectForbids, forbidden, "Argo CD reports", "project 'team' (InvalidSpecError)")

	unrendered := check(delivery.Elsewhere, "ComparisonError", "failed to generate manifest for source 1 of 1")
	ruletest.Fires(t, rules.RenderFails, unrendered, "failed to generate manifest")

	emptied := check(delivery.InSync, "SyncError", "Skipping sync attempt: auto-sync will wipe out all resources")
	f := ruletest.Fires(t, rules.RendersNothing, emptied, "renders no object any longer")
	ruletest.Weighs(t, f, finding.Blocked)

	unknown := check(delivery.Elsewhere, "UnknownError", "words that no rule knows")
	ruletest.Fires(t, rules.Refused, unknown, "words that no rule knows (UnknownError)")

	dayOnly(t, check(delivery.OnlyWarning, "OrphanedResourceWarning", "Application has 1 orphaned resources"))
}

func TestNoCauseAfterASync(t *testing.T) {
	record := daySynced(t, daySettings("mode: fast"))
	ruletest.Quiet(t, rules.NoCause, dayCheck(record))

	record.Reconciler.Sync = delivery.OutOfSync
	record.Reconciler.Resources = []delivery.Resource{{Ref: record.Items[0].Ref(), Sync: delivery.OutOfSync}}
	ruletest.Fires(t, rules.NoCause, dayCheck(record), "OutOfSync and Healthy", "Out of sync: ConfigMap shop/settings")
}
