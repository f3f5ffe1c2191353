package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
)

func TestOutOfSync(t *testing.T) {
	synced := daySynced(t, daySettings("mode: fast"))
	synced.Observed = true
	ruletest.Quiet(t, rules.OutOfSync, dayCheck(synced))

	edited := dayDrifted(t, daySettings("mode: fast"), daySettings("mode: safe"))
	edited.Observed = true
	ruletest.Fires(t, rules.OutOfSync, dayCheck(edited),
		"Argo CD calls it OutOfSync and Healthy", "ConfigMap shop/settings is OutOfSync")

	edited.Reconciler.Failed = true
	edited.Reconciler.Message = "one or more objects failed to apply"
	ruletest.Fires(t, rules.Refused, dayCheck(edited), "The last sync failed: one or more objects failed to apply")
	ruletest.Quiet(t, rules.OutOfSync, dayCheck(edited))
}
