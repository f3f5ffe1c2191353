package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

const (
	loginSecret = `{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {%s: YQ==}}`
	guard       = `
apiVersion: admissionregistration.k8s.io/v1
kind: %sWebhookConfiguration
metadata: {name: guard}
webhooks:
  - name: colours.example.com
    clientConfig: {service: {namespace: shop, name: guard}}
    rules: [{apiGroups: [""], resources: [configmaps]}]
`
	paint  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: paint}, data: {colour: purple, size: small}}`
	denial = `admission webhook "colours.example.com" denied the request: `
)

// tried requires the outcome of an assumption about one of a real cluster's objects.
func tried(t *testing.T, trial rules.Trial, about string, want delivery.AssumptionOutcome) []finding.Finding {
	t.Helper()
	assumed := delivery.Assumption{Object: object.RefOf(ruletest.Objects(t, about)[0]), Message: "taken as done"}
	if assumed.Object.Kind != "Secret" && assumed.Object.Kind != "Ingress" {
		assumed.Object.Namespace = ""
	}

	tested, found := trial.Test(assumed)
	if tested.Outcome != want || tested.Evidence == "" {
		t.Errorf("it is %s, want %s: %s", tested.Outcome, want, tested.Evidence)
	}
	return found
}

func onRealCluster(t *testing.T, d ruletest.Delivery) rules.Trial {
	t.Helper()
	d.Real = true
	return rules.Trial{Real: d.Record(t)}
}

func TestAssumptionOfASecret(t *testing.T) {
	login := fmt.Sprintf(loginSecret, "token")
	reader := app{container: "env: [{name: T, valueFrom: {secretKeyRef: {name: login, key: token}}}]"}.unready()
	having := func(live string) rules.Trial { return onRealCluster(t, ruletest.Delivery{Render: reader, Live: live}) }

	ruletest.Quiet(t, rules.AssumptionRefuted, tried(t, having(login), login, delivery.Confirmed))
	ruletest.Fires(t, rules.AssumptionRefuted, tried(t, having(""), login, delivery.Refuted), "nothing made it")
	ruletest.Fires(t, rules.AssumptionRefuted,
		tried(t, having(fmt.Sprintf(loginSecret, "password")), login, delivery.Refuted), "lacks the key token")

	// The stand-in for an absent operator confirms nothing.
	stoodIn := having(login)
	stoodIn.Real.Assumptions = []delivery.Assumption{{Object: object.RefOf(ruletest.Objects(t, login)[0])}}
	tried(t, stoodIn, login, delivery.Untested)
}

func TestAssumptionOfAWebhook(t *testing.T) {
	validating := fmt.Sprintf(guard, "Validating")
	d := ruletest.Delivery{Render: documents(validating, paint)}
	tried(t, onRealCluster(t, d), validating, delivery.Confirmed)
	tried(t, onRealCluster(t, ruletest.Delivery{Render: paint}), validating, delivery.Untested)

	d.Refused = map[string]string{"paint": denial + "no purple"}
	ruletest.Fires(t, rules.AssumptionRefuted, tried(t, onRealCluster(t, d), validating, delivery.Refuted), "no purple")

	mutating := fmt.Sprintf(guard, "Mutating")
	changing := func(text string) rules.Trial {
		trial := onRealCluster(t, ruletest.Delivery{Render: documents(mutating, paint, app{}.ready())})
		trial.Differing = []compare.Difference{{
			Object:  object.RefOf(ruletest.Objects(t, text)[0]),
			Changes: []compare.Change{{Path: object.Fields("data", "colour")}},
		}}
		return trial
	}
	ruletest.Fires(t, rules.AssumptionRefuted, tried(t, changing(paint), mutating, delivery.Refuted), "data.colour")
	tried(t, changing(app{}.ready()), mutating, delivery.Confirmed)
}

func TestAssumptionOfAnAddress(t *testing.T) {
	const ingress = `{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web}, status: {%s}}`
	waiting := fmt.Sprintf(ingress, "")
	served := fmt.Sprintf(ingress, "loadBalancer: {ingress: [{ip: 127.0.0.9}]}")

	tried(t, onRealCluster(t, ruletest.Delivery{Render: served}), served, delivery.Confirmed)
	tried(t, onRealCluster(t, ruletest.Delivery{Render: waiting}), waiting, delivery.Refuted)
}

func TestADenialPointsAtTheFieldThatItNames(t *testing.T) {
	for words, path := range map[string]string{
		`data.size: Invalid value: "small"`: "data.size",
		"purple is not allowed":             "data.colour",
		"paint is not allowed":              "",
	} {
		found := ruletest.Delivery{
			Real:    true,
			Render:  documents(fmt.Sprintf(guard, "Validating"), paint),
			Refused: map[string]string{"paint": denial + words},
		}.Check(t)

		f := ruletest.Fires(t, rules.Refused, found, words)
		if f.Path.String() != path || !strings.Contains(f.Fix, "ValidatingWebhookConfiguration guard") {
			t.Errorf("%s: it points at %q, and says: %s", words, f.Path, f.Fix)
		}
	}
}
