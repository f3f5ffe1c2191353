package rules_test

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

func TestChangesAgain(t *testing.T) {
	first := daySettings(`revision: "1"`)
	second := daySettings(`revision: "2"`)
	lab := dayReads(manifest.Revision)

	f := ruletest.Fires(t, rules.ChangesAgain, lab.check(t, dayTwo(legs.Helm, delivery.Resync, first, second)),
		"ConfigMap shop/settings changes in data.revision when the same input", "reads .Release.Revision")
	ruletest.Weighs(t, f, finding.Watch)
	dayIgnores(t, f, "/data/revision")

	ruletest.Quiet(t, rules.ChangesAgain, lab.check(t, dayTwo(legs.Helm, delivery.Resync, first, first)))
	ruletest.Quiet(t, rules.ChangesAgain, lab.check(t, dayTwo(legs.Helm, delivery.Upgrade, first, second)))
}

func TestChangesAgainAndRestartsPods(t *testing.T) {
	resync := dayTwo(legs.Apply, delivery.Resync, dayWeb, strings.Replace(dayWeb, "first", "second", 1))

	ruletest.Fires(t, rules.ChangesAgain, dayCalls("now").check(t, resync),
		"Deployment shop/web changes in", "its pods restart", "calls now")
}

func TestChangesAgainInName(t *testing.T) {
	named := func(name string) string { return strings.Replace(daySettings(""), "settings", name, 1) }
	found := dayCalls("randAlpha").check(t, dayTwo(legs.Helm, delivery.Resync, named("run-abc"), named("run-xyz")))

	ruletest.Fires(t, rules.ChangesAgain, found, "ConfigMap shop/run-xyz appears as a new object", "calls randAlpha")
	dayOnly(t, found, rules.ChangesAgain)
}

func TestChangesAgainByDeleting(t *testing.T) {
	settings := daySettings("mode: fast")
	secret := daySecret("hunter2")
	check := func(rendered string) []finding.Finding {
		return dayReads(manifest.Lookup).check(t, dayTwo(legs.Helm, delivery.Resync, settings+secret, rendered))
	}

	f := ruletest.Fires(t, rules.ChangesAgain, check(settings), "Secret shop/login is deleted", "calls lookup")
	ruletest.Weighs(t, f, finding.Blocked)

	f = ruletest.Fires(t, rules.ChangesAgain, check(secret), "ConfigMap shop/settings is deleted")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.ChangesAgain, check(settings+secret))
}

func TestChangesAgainInAFieldLeftToAPod(t *testing.T) {
	record := dayTwo(legs.Helm, delivery.Resync, daySettings("a: b, leader: none"), daySettings("a: b")).Record(t)
	lab := dayReads(manifest.IsUpgrade)
	ruletest.Weighs(t, ruletest.Fires(t, rules.ChangesAgain, rules.Check(record, lab)), finding.Watch)

	mayPatch := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"patch"}}
	record.After.Actors = []workload.Actor{{
		Owner:   object.Ref{Kind: "Deployment", Namespace: ruletest.Namespace, Name: "operator"},
		Running: true,
		Rules:   map[string][]rbacv1.PolicyRule{ruletest.Namespace: {mayPatch}},
	}}

	f := ruletest.Fires(t, rules.ChangesAgain, rules.Check(record, lab),
		"has data.leader only at the install", "Deployment shop/operator")
	ruletest.Weighs(t, f, finding.Note)
}
