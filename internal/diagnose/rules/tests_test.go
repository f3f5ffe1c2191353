package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

func TestTestCannotRun(t *testing.T) {
	check := func(leg legs.Name, beside string) []finding.Finding {
		test := app{kind: "Job", name: "check", annotations: "helm.sh/hook: test", container: readsSecret}
		roles := map[string]delivery.Role{"check": delivery.Idle, "login": delivery.Idle}
		return ruletest.Delivery{Leg: leg, Render: documents(test.unready(), beside), Roles: roles}.Check(t)
	}

	ruletest.Fires(t, rules.TestCannotRun, check(legs.Helm, ""), "needs Secret shop/login")
	ruletest.Fires(
		t,
		rules.TestCannotRun,
		check(legs.Helm, hookOf("pre-delete", "Secret", "login")),
		"does not exist then",
	)

	ruletest.Quiet(t, rules.TestCannotRun, check(legs.Helm, hookOf("test", "Secret", "login")))
	ruletest.Quiet(t, rules.TestCannotRun, check(legs.ArgoCD, ""))
}

func TestAPIWarning(t *testing.T) {
	check := func(about string) []finding.Finding {
		record := ruletest.Delivery{Render: named("Service", "front")}.Record(t)
		record.After.Warnings = map[object.Key][]string{object.Core("Service", "shop", about): {"spec.x is deprecated"}}
		return checked(record)
	}

	ruletest.Weighs(t, ruletest.Fires(t, rules.APIWarning, check("front"), "Service shop/front: spec.x"), finding.Note)
	ruletest.Quiet(t, rules.APIWarning, check("of-another-release"))
}

func TestAnItemOfAListIsCalledByItsName(t *testing.T) {
	const words = `Deployment.apps "web" is invalid: spec.template.spec.containers[0].env[1].valueFrom: Invalid value`
	web := app{container: "env: [{name: A}, {name: B, valueFrom: {}}]"}
	found := ruletest.Delivery{Render: web.unready(), Refused: map[string]string{"web": words}}.Check(t)

	const want = "spec.template.spec.containers[name=main].env[name=B].valueFrom"
	if f := ruletest.Fires(t, rules.Refused, found, want); f.Path.String() != want {
		t.Errorf("the field is %s", f.Path)
	}
}

func TestEachRuleHasAnExample(t *testing.T) {
	for _, rule := range rules.All() {
		if example := rule.Example(); example.Wrong == "" || example.Right == "" || example.Wrong == example.Right {
			t.Errorf("examples.yaml needs a wrong and a right example of %s", rule.ID)
		}
	}
}
