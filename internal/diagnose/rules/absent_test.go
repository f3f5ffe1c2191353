package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestMissingSecret(t *testing.T) {
	web := app{container: readsSecret}.unready()

	f := ruletest.Fires(t, rules.MissingSecret, applied(t, web),
		"Deployment shop/web cannot start", "Secret shop/login does not exist")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.MissingSecret, applied(t, web, named("Secret", "login")))

	optional := app{container: "envFrom: [{secretRef: {name: login, optional: true}}]"}
	ruletest.Quiet(t, rules.MissingSecret, applied(t, optional.unready()))
}

func TestMissingSecretPointsAtTheLikelyOne(t *testing.T) {
	web := app{container: readsSecret}.unready()

	ruletest.Fires(t, rules.MissingSecret, applied(t, web, named("Secret", "logins")), "There is one called logins")

	elsewhere := "{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: vault}}"
	ruletest.Fires(t, rules.MissingSecret, applied(t, web, elsewhere), "The chart puts it in vault")
}

func TestMissingSecretThatAPodMayCreate(t *testing.T) {
	d := ruletest.Delivery{
		Had:     named("Secret", "other"),
		Render:  documents(app{container: readsSecret}.unready(), app{name: "agent"}.ready(), mayCreate("secrets")),
		Started: []string{"agent"},
	}
	f := ruletest.Fires(t, rules.MissingSecret, d.Check(t), "Deployment shop/agent may create it")
	ruletest.Weighs(t, f, finding.Watch)

	given := d.Record(t)
	given.Given = func(name string) bool { return name == "login" }
	f = ruletest.Fires(t, rules.MissingSecret, checked(given), "Your values name it")
	ruletest.Weighs(t, f, finding.Blocked)

	d.Real = true
	f = ruletest.Fires(t, rules.MissingSecret, d.Check(t), "Secret shop/login does not exist")
	ruletest.Weighs(t, f, finding.Blocked)
}

func TestMissingConfigMap(t *testing.T) {
	web := app{container: "envFrom: [{configMapRef: {name: options}}]"}.unready()

	f := ruletest.Fires(t, rules.MissingConfigMap, applied(t, web),
		"Deployment shop/web cannot start", "ConfigMap shop/options does not exist")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.MissingConfigMap, applied(t, web, named("ConfigMap", "options")))

	withAgent := ruletest.Delivery{
		Had:     named("ConfigMap", "kube-root-ca.crt"),
		Render:  documents(web, app{name: "agent"}.ready(), mayCreate("configmaps")),
		Started: []string{"agent"},
	}
	f = ruletest.Fires(t, rules.MissingConfigMap, withAgent.Check(t), "Deployment shop/agent may create it")
	ruletest.Weighs(t, f, finding.Watch)
}

func TestMissingServiceAccount(t *testing.T) {
	web := app{pod: "serviceAccountName: runner"}.unready()

	ruletest.Fires(t, rules.MissingServiceAccount, applied(t, web),
		"Deployment shop/web cannot create pods", "ServiceAccount shop/runner does not exist")

	ruletest.Quiet(t, rules.MissingServiceAccount, applied(t, web, named("ServiceAccount", "runner")))

	// A controller makes this one.
	ruletest.Quiet(t, rules.MissingServiceAccount, applied(t, app{pod: "serviceAccountName: default"}.unready()))
}

func TestMissingClaim(t *testing.T) {
	web := app{pod: claimVolume, container: mountsData}.unready()

	ruletest.Fires(t, rules.MissingClaim, applied(t, web),
		"Deployment shop/web", "PersistentVolumeClaim shop/data does not exist")

	ruletest.Quiet(t, rules.MissingClaim, applied(t, web, claimOf("Bound", "")))
}
