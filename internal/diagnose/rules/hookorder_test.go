package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestNeedsDroppedHook(t *testing.T) {
	d := ruletest.Delivery{
		Render: documents(app{container: readsSecret}.unready(), hookOf("pre-install", "Secret", "login")),
		Roles:  map[string]delivery.Role{"login": delivery.Dropped},
	}
	ruletest.Fires(t, rules.NeedsDroppedHook, d.Check(t),
		"Deployment shop/web needs Secret shop/login", "pre-install hook, which the render dropped")
	ruletest.Quiet(t, rules.MissingSecret, d.Check(t))

	d.Roles["login"] = delivery.HookAsObject
	ruletest.Quiet(t, rules.NeedsDroppedHook, d.Check(t))
}

func TestNeedsDroppedHookThatWouldCreateIt(t *testing.T) {
	generator := app{kind: "Job", name: "keygen", annotations: "helm.sh/hook: pre-install", container: "args: [login]"}
	d := ruletest.Delivery{
		Had:    named("Secret", "other"),
		Render: documents(app{container: readsSecret}.unready(), generator.unready(), mayCreate("secrets")),
		Roles:  map[string]delivery.Role{"keygen": delivery.Dropped},
	}
	ruletest.Fires(t, rules.NeedsDroppedHook, d.Check(t), "Job shop/keygen would create it")

	d.Had = named("Secret", "login")
	ruletest.Quiet(t, rules.NeedsDroppedHook, d.Check(t))
}

func TestHookOrderOfAHookThatNeedsAnOrdinaryObject(t *testing.T) {
	migration := app{kind: "Job", name: "migrate", annotations: "helm.sh/hook: pre-install", container: readsSecret}
	d := ruletest.Delivery{
		Leg:     legs.Helm,
		Render:  documents(migration.unready(), named("Secret", "login")),
		Roles:   map[string]delivery.Role{"migrate": delivery.Hook},
		Gone:    []string{"login"},
		Awaited: []string{"migrate"},
	}
	ruletest.Fires(t, rules.HookOrder, d.Check(t),
		"pre-install hook Job shop/migrate needs Secret shop/login", "Helm creates only after the hook has finished")

	d.Render = documents(migration.unready(), hookOf("pre-install", "Secret", "login"))
	d.Roles["login"] = delivery.Hook
	d.Gone = nil
	ruletest.Quiet(t, rules.HookOrder, d.Check(t))
}

func TestHookOrderOfAWorkloadThatNeedsAHook(t *testing.T) {
	web := app{container: readsSecret}.unready()
	d := ruletest.Delivery{
		Leg:     legs.Helm,
		Render:  documents(web, hookOf("post-install", "Secret", "login")),
		Roles:   map[string]delivery.Role{"login": delivery.Hook},
		Gone:    []string{"login"},
		Awaited: []string{"web"},
	}
	ruletest.Fires(t, rules.HookOrder, d.Check(t), "post-install hook, which Helm runs only once web is ready")

	d.Render = documents(web, hookOf("pre-upgrade", "Secret", "login"))
	d.Roles["login"] = delivery.Idle
	ruletest.Fires(t, rules.HookOrder, d.Check(t), "pre-upgrade hook, which Helm does not run at this point")

	d.Render = documents(web, hookOf("pre-install", "Secret", "login"))
	d.Roles["login"] = delivery.Hook
	d.Gone = nil
	ruletest.Quiet(t, rules.HookOrder, d.Check(t))
}
