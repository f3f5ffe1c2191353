package rules_test

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestCredentialChanges(t *testing.T) {
	lab := dayLab{generated: []string{"randAlphaNum"}, supplies: "auth.password"}

	rotated := lab.check(t, dayTwo(legs.Apply, delivery.Resync, daySecret("first"), daySecret("second")))
	f := ruletest.Fires(t, rules.CredentialChanges, rotated,
		"Secret shop/login gets a new data.password when the same input", "calls randAlphaNum")
	ruletest.Weighs(t, f, finding.Blocked)
	dayPastes(t, f, "--set-string", "auth.password=CHANGE-ME")
	dayOnly(t, rotated, rules.CredentialChanges)

	kept := lab.check(t, dayTwo(legs.Apply, delivery.Resync, daySecret("first"), daySecret("first")))
	ruletest.Quiet(t, rules.CredentialChanges, kept)
}

func TestCredentialChangesAtAnUpgrade(t *testing.T) {
	upgrade := dayTwo(legs.Helm, delivery.Upgrade, daySecret("first"), daySecret("second"))

	f := ruletest.Fires(t, rules.CredentialChanges, dayCalls("randAlphaNum").check(t, upgrade), "at the upgrade")
	dayIgnores(t, f, "/data/password")

	// Nothing generates the password, so the user has changed it.
	ruletest.Quiet(t, rules.CredentialChanges, upgrade.Check(t))
}

func TestCredentialChangesAndLocksNobodyOut(t *testing.T) {
	resync := dayTwo(legs.Apply, delivery.Resync, daySecret("first"), daySecret("second"))

	for _, function := range []string{"genSignedCert", "genCA", "htpasswd"} {
		f := ruletest.Fires(t, rules.CredentialChanges, dayCalls(function).check(t, resync), "calls "+function)
		ruletest.Weighs(t, f, finding.Watch)
	}
}

func TestCredentialChangesWithItsChecksum(t *testing.T) {
	first := daySecret("first") + dayWeb
	second := daySecret("second") + strings.Replace(dayWeb, "first", "second", 1)
	found := dayCalls("randAlphaNum").check(t, dayTwo(legs.Apply, delivery.Resync, first, second))

	ruletest.Fires(t, rules.CredentialChanges, found, "Secret shop/login", "The pods of Deployment shop/web restart")
	ruletest.Quiet(t, rules.ChangesAgain, found)
}

func TestCredentialChangesInAHook(t *testing.T) {
	check := func(deletePolicy string) []finding.Finding {
		hook := "annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: " + deletePolicy + "}"
		resync := dayTwo(legs.Apply, delivery.Resync, dayWith(daySecret("a"), hook), dayWith(daySecret("b"), hook))
		resync.Roles = map[string]delivery.Role{"login": delivery.HookAsObject}
		return dayCalls("randAlphaNum").check(t, resync)
	}

	ruletest.Fires(t, rules.CredentialChanges, check("before-hook-creation"), "Secret shop/login gets a new")
	ruletest.Quiet(t, rules.CredentialChanges, check("hook-succeeded"))
}
