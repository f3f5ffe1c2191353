package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// hookIn is the delivery of a ConfigMap that is a hook.
func hookIn(role delivery.Role, events string) ruletest.Delivery {
	return ruletest.Delivery{
		Render: hookOf(events, "ConfigMap", "script"),
		Roles:  map[string]delivery.Role{"script": role},
	}
}

func TestHookDropped(t *testing.T) {
	f := ruletest.Fires(t, rules.HookDropped, hookIn(delivery.Dropped, "pre-install").Check(t),
		"drops the pre-install hook ConfigMap shop/script")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.HookDropped, hookIn(delivery.HookAsObject, "pre-install").Check(t))
}

func TestHookAsObject(t *testing.T) {
	for event, want := range map[string]finding.Severity{
		"pre-install":  finding.Note,
		"test":         finding.Watch,
		"pre-upgrade":  finding.Watch,
		"pre-rollback": finding.Watch,
		"pre-delete":   finding.Blocked,
	} {
		t.Run(event, func(t *testing.T) {
			f := ruletest.Fires(t, rules.HookAsObject, hookIn(delivery.HookAsObject, event).Check(t),
				"kubectl applies the "+event+" hook ConfigMap shop/script")
			ruletest.Weighs(t, f, want)

			ruletest.Quiet(t, rules.HookAsObject, hookIn(delivery.Dropped, event).Check(t))
		})
	}
}

func TestHookAsObjectOfArgoCD(t *testing.T) {
	cleanupAt := func(phase string) string {
		return app{kind: "Job", name: "cleanup", annotations: "argocd.argoproj.io/hook: " + phase}.ready()
	}

	f := ruletest.Fires(t, rules.HookAsObject, applied(t, cleanupAt("PostDelete")),
		"Job shop/cleanup is a PostDelete hook to Argo CD", "kubectl creates it at install")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.HookAsObject, applied(t, cleanupAt("PostSync")))
}

// hookClaim takes its events and its delete policy.
const hookClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {helm.sh/hook: %q, helm.sh/hook-delete-policy: %q}
status: {phase: Bound}
`

func TestHookRecreated(t *testing.T) {
	deliver := func(leg legs.Name, events, policy string) []finding.Finding {
		return ruletest.Delivery{
			Leg:    leg,
			Render: fmt.Sprintf(hookClaim, events, policy),
			Roles:  map[string]delivery.Role{"data": delivery.Hook},
		}.Check(t)
	}

	ruletest.Fires(t, rules.HookRecreated, deliver(legs.ArgoCD, "pre-install", ""),
		"PersistentVolumeClaim shop/data is a pre-install hook", "Argo CD deletes it")
	ruletest.Quiet(t, rules.HookRecreated, deliver(legs.ArgoCD, "pre-install", "hook-failed"))

	// Helm runs an install hook only once.
	ruletest.Fires(t, rules.HookRecreated, deliver(legs.Helm, "pre-install,pre-upgrade", ""), "Helm deletes it")
	ruletest.Quiet(t, rules.HookRecreated, deliver(legs.Helm, "pre-install", ""))
}

func TestUnknownHook(t *testing.T) {
	templatedWith := func(event string) []finding.Finding {
		templated, err := manifest.Parse("templates/script.yaml", hookOf(event, "ConfigMap", "script"))
		if err != nil {
			t.Fatal(err)
		}

		record := ruletest.Delivery{Leg: legs.Helm, Render: named("ConfigMap", "options")}.Record(t)
		return rules.UnknownHooks(templated, record)
	}

	ruletest.Fires(t, rules.UnknownHook, templatedWith("preinstall"),
		"ConfigMap shop/script is never created", `no hook event "preinstall"`)

	ruletest.Quiet(t, rules.UnknownHook, templatedWith("pre-install"))
}
