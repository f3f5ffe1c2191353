package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

const dayKeep = "annotations: {helm.sh/resource-policy: keep}"

// dayUninstall removes what was installed, and leaves something on the cluster.
func dayUninstall(leg legs.Name, installed, left string) ruletest.Delivery {
	uninstall := dayTwo(leg, delivery.Uninstall, installed, "")
	uninstall.Live = left
	return uninstall
}

func TestKeptObjectLost(t *testing.T) {
	secret := dayWith(daySecret("hunter2"), dayKeep)
	f := ruletest.Fires(t, rules.KeptObjectLost, dayUninstall(legs.Apply, secret, "").Check(t),
		"Secret shop/login is marked helm.sh/resource-policy: keep, but kubectl deletes it at the uninstall")
	ruletest.Weighs(t, f, finding.Blocked)

	pruned := dayTwo(legs.ArgoCD, delivery.Upgrade, dayWith(daySettings(""), dayKeep)+secret, secret)
	f = ruletest.Fires(t, rules.KeptObjectLost, pruned.Check(t), "ConfigMap shop/settings", "Argo CD prunes it")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.KeptObjectLost, dayUninstall(legs.Helm, secret, secret).Check(t))
	ruletest.Quiet(t, rules.KeptObjectLost, dayUninstall(legs.Apply, daySecret("hunter2"), "").Check(t))
}

func TestKeptObjectLostFromCRDs(t *testing.T) {
	record := dayUninstall(legs.Apply, dayCRD, "").Record(t)
	ruletest.Quiet(t, rules.KeptObjectLost, dayCheck(record))

	dayInCRDs(record.Previous)
	ruletest.Fires(t, rules.KeptObjectLost, dayCheck(record), "widgets.example.com", "every resource of its kind")
}

const dayClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s}
status: {phase: Bound}
`

func TestKeptObjectLostWithARenamedClaim(t *testing.T) {
	claim := fmt.Sprintf(dayClaim, "data")

	renamed := dayTwo(legs.Helm, delivery.Upgrade, claim, fmt.Sprintf(dayClaim, "storage"))
	ruletest.Fires(t, rules.KeptObjectLost, renamed.Check(t), "deletes PersistentVolumeClaim shop/data, and its data")

	ruletest.Quiet(t, rules.KeptObjectLost, dayTwo(legs.Helm, delivery.Upgrade, claim, claim).Check(t))
}

func TestKeptObjectLostAsAHook(t *testing.T) {
	hook := dayWith(daySettings(""), "annotations: {helm.sh/hook: pre-upgrade}")
	upgrade := dayTwo(legs.Helm, delivery.Upgrade, daySettings(""), hook)
	upgrade.Roles = map[string]delivery.Role{"settings": delivery.Hook}
	ruletest.Quiet(t, rules.KeptObjectLost, upgrade.Check(t))

	upgrade.Gone = []string{"settings"}
	ruletest.Fires(t, rules.KeptObjectLost, upgrade.Check(t), "ConfigMap shop/settings has become a hook")
}

func TestLeftBehind(t *testing.T) {
	settings := daySettings("mode: fast")
	f := ruletest.Fires(t, rules.LeftBehind, dayUninstall(legs.Helm, settings, settings).Check(t),
		"ConfigMap shop/settings is still there after the uninstall")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.LeftBehind, dayUninstall(legs.Helm, settings, "").Check(t))

	kept := dayWith(settings, dayKeep)
	ruletest.Quiet(t, rules.LeftBehind, dayUninstall(legs.Helm, kept, kept).Check(t))
}

const dayWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
`

func TestLeftBehindThatDoesHarm(t *testing.T) {
	held := dayWith(daySettings(""), `deletionTimestamp: "2026-01-01T00:00:00Z", finalizers: [example.com/hold]`)
	hook := dayWith(daySettings(""), "annotations: {helm.sh/hook: pre-install}")

	for words, left := range map[string]string{
		"held by the finalizer example.com/hold": held,
		"It is a hook":                           hook,
		"ValidatingWebhookConfiguration guard":   dayWebhook,
	} {
		f := ruletest.Fires(t, rules.LeftBehind, dayUninstall(legs.Helm, left, left).Check(t), words)
		ruletest.Weighs(t, f, finding.Watch)
	}
}

func TestLeftBehindByAnUpgrade(t *testing.T) {
	upgrade := dayTwo(legs.Apply, delivery.Upgrade, daySecret("hunter2")+daySettings(""), daySecret("hunter2"))
	ruletest.Quiet(t, rules.LeftBehind, upgrade.Check(t))

	upgrade.Live = daySettings("")
	ruletest.Fires(t, rules.LeftBehind, upgrade.Check(t), "ConfigMap shop/settings", "the chart no longer renders it")
}
