package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

const setWidget = `
apiVersion: example.com/v1
kind: Widget
metadata: {name: small}
`

// setOfWidgets is an Application that brings a CRD, and one that needs it.
func setOfWidgets(t *testing.T, operatorWave, appWave int) (operator, app *rules.Member) {
	t.Helper()
	return setMember(t, "operator", operatorWave, dayCRD), setMember(t, "app", appWave, setWidget)
}

func TestApplicationRace(t *testing.T) {
	f := ruletest.Fires(t, rules.ApplicationRace, setCheck(setOfWidgets(t, 0, 0)),
		"app needs the CRD of Widget.example.com from operator, and no wave puts operator first")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.ApplicationRace, setCheck(setOfWidgets(t, 0, 1)))

	operator, app := setOfWidgets(t, 0, 0)
	app.Start = app.Record.After // it serves the kind
	ruletest.Quiet(t, rules.ApplicationRace, setCheck(operator, app))
}

// setOfSecrets is an Application that brings a Secret in wave 0, and one whose pod reads it.
func setOfSecrets(t *testing.T, appWave int) (vault, app *rules.Member) {
	t.Helper()

	reader := strings.Replace(dayWeb, "image: web", "image: web, envFrom: [{secretRef: {name: login}}]", 1)
	vault = setMember(t, "vault", 0, daySecret("hunter2"))
	app = setMember(t, "app", appWave, reader)
	app.Record.After = daySynced(t, reader+daySecret("hunter2")).After
	return vault, app
}

func TestApplicationRaceThatOnlyDelaysAPod(t *testing.T) {
	f := ruletest.Fires(t, rules.ApplicationRace, setCheck(setOfSecrets(t, 0)),
		"app needs Secret shop/login from vault", "only starts late")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.ApplicationRace, setCheck(setOfSecrets(t, 1)))
}

// setWebhook takes its failure policy.
const setWebhook = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
  - name: policy.example.com
    failurePolicy: %s
    clientConfig: {service: {namespace: shop, name: policy}}
    rules: [{operations: [CREATE], apiGroups: [""], resources: [configmaps]}]
`

func TestApplicationRaceWithAWebhook(t *testing.T) {
	check := func(failurePolicy string) []finding.Finding {
		webhook := fmt.Sprintf(setWebhook, failurePolicy)
		app := setMember(t, "app", 0, daySettings(""))
		app.Record.After = daySynced(t, webhook+daySettings("")).After
		return setCheck(setMember(t, "policy", 0, webhook), app)
	}

	ruletest.Fires(t, rules.ApplicationRace, check("Fail"), "app needs the webhook policy.example.com from policy")
	ruletest.Quiet(t, rules.ApplicationRace, check("Ignore"))
}

func TestWavesIgnored(t *testing.T) {
	operator, app := setOfWidgets(t, 0, 1)
	ruletest.Quiet(t, rules.WavesIgnored, setCheck(operator, app))

	operator.Ranks[0].Awaited = false
	f := ruletest.Fires(t, rules.WavesIgnored, setCheck(operator, app),
		"The parent root", "does not wait for their health", "app needs the CRD of Widget.example.com from operator")
	ruletest.Weighs(t, f, finding.Watch)
	if f.Paste == nil || !strings.Contains(f.Paste.ArgoCDSettings, "health.argoproj.io_Application") {
		t.Errorf("the fix has no health check: %+v", f.Paste)
	}

	operator.Ranks[0].Among = ""
	ruletest.Fires(t, rules.WavesIgnored, setCheck(operator, app), "Applied together")
}

func TestWavesIgnoredThatOnlyDelayAPod(t *testing.T) {
	vault, app := setOfSecrets(t, 1)
	vault.Ranks[0].Awaited = false

	f := ruletest.Fires(t, rules.WavesIgnored, setCheck(vault, app), "only starts late")
	ruletest.Weighs(t, f, finding.Note)
}
