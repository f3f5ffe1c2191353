package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

// refusing is the delivery of one object, to which the API server or the installer says these words.
func refusing(t *testing.T, rendered, words string) ruletest.Delivery {
	t.Helper()

	name := ruletest.Objects(t, rendered)[0].GetName()
	return ruletest.Delivery{Render: rendered, Refused: map[string]string{name: words}}
}

func TestRefusalsInEachInstallersWords(t *testing.T) {
	for _, c := range []struct {
		rule  *rules.Rule
		words string
	}{
		{rules.MissingNamespace, `error getting namespace x: namespaces "x" not found`},
		{
			rules.MissingKind,
			`resource mapping not found for name: "c": no matches for kind "ConfigMap" in version "v1"`,
		},
		{
			rules.MissingKind,
			`failed to discover server resources for group version a/v1: the server could not find the requested`,
		},
		{
			rules.UnknownField,
			`failed to create typed patch object (shop/c; /v1, Kind=ConfigMap): .dta: field not declared in schema`,
		},
		{
			rules.WrongType,
			`ConfigMap in version "v1" cannot be handled as a ConfigMap: json: cannot unmarshal bool into Go struct`,
		},
		{
			rules.ImmutableField,
			"ConfigMap \"c\" is invalid: data: Forbidden: field is immutable when `immutable` is set",
		},
		{rules.QuotaExceeded, `configmaps "c" is forbidden: exceeded quota: q, requested: configmaps=1`},
		{rules.Refused, `words that no rule knows`},
	} {
		t.Run(string(c.rule.ID), func(t *testing.T) {
			found := refusing(t, named("ConfigMap", "c"), c.words).Check(t)

			ruletest.Fires(t, c.rule, found, "ConfigMap shop/c")
			if len(found) != 1 {
				t.Errorf("one refusal has %d findings: %+v", len(found), found)
			}
		})
	}
}

func TestRefused(t *testing.T) {
	const (
		service = "{apiVersion: v1, kind: Service, metadata: {name: front}, spec: {ports: [{port: %d}]}}"
		words   = `Service "front" is invalid: spec.ports[0].port: Invalid value: 80000: must be between 1 and 65535`
	)

	ruletest.Fires(t, rules.Refused, refusing(t, fmt.Sprintf(service, 80000), words).Check(t),
		"Service shop/front is refused", "must be between 1 and 65535")

	ruletest.Quiet(t, rules.Refused, applied(t, fmt.Sprintf(service, 8000)))
}

func TestAlreadyExists(t *testing.T) {
	options := named("ConfigMap", "options")

	byHelm := refusing(t, options,
		`ConfigMap "options" in namespace "shop" exists and cannot be imported into the current release`)
	byHelm.Leg = legs.Helm
	byHelm.Had = options
	ruletest.Fires(t, rules.AlreadyExists, byHelm.Check(t), "ConfigMap shop/options is refused", "cannot be imported")

	byProxy := refusing(t, options, refusal.NotOursWords+": it exists already")
	ruletest.Fires(t, rules.AlreadyExists, byProxy.Check(t),
		"ConfigMap shop/options was not delivered: it exists already")

	// kubectl takes it over.
	ruletest.Quiet(t, rules.AlreadyExists, ruletest.Delivery{Had: options, Render: options}.Check(t))
}

func TestRecordTooLarge(t *testing.T) {
	tooLong := func(name string) []finding.Finding {
		words := fmt.Sprintf("Secret %q is invalid: data: Too long: may not be more than 1048576 bytes", name)
		d := refusing(t, named("Secret", name), words)
		d.Leg = legs.Helm
		return d.Check(t)
	}

	ruletest.Fires(t, rules.RecordTooLarge, tooLong("sh.helm.release.v1.shop.v1"),
		"Helm cannot record the release", "Secret shop/sh.helm.release.v1.shop.v1")

	ruletest.Quiet(t, rules.RecordTooLarge, tooLong("login"))
}

func TestAnnotationTooLarge(t *testing.T) {
	d := refusing(t, named("ConfigMap", "dashboards"),
		`ConfigMap "dashboards" is invalid: metadata.annotations: Too long: may not be more than 262144 bytes`)

	d.Leg = legs.ArgoCD
	ruletest.Fires(t, rules.AnnotationTooLarge, d.Check(t),
		"ConfigMap shop/dashboards is too large for client-side apply")

	// Helm copies nothing into an annotation, so the chart's own are too long.
	d.Leg = legs.Helm
	ruletest.Quiet(t, rules.AnnotationTooLarge, d.Check(t))
	ruletest.Fires(t, rules.Refused, d.Check(t), "metadata.annotations: Too long")
}

const notTyped = "failed to create typed patch object (shop/web; apps/v1, Kind=Deployment): "

func TestDuplicateListKey(t *testing.T) {
	const words = notTyped + `.spec.template.spec.containers[name="main"].env: duplicate entries for key [name="MODE"]`

	twice := app{container: "env: [{name: MODE, value: fast}, {name: MODE, value: safe}]"}
	ruletest.Fires(t, rules.DuplicateListKey, refusing(t, twice.unready(), words).Check(t),
		`Deployment shop/web lists name="MODE" twice`, `containers[name="main"].env`)

	once := app{container: "env: [{name: MODE, value: fast}, {name: LEVEL, value: safe}]"}
	ruletest.Quiet(t, rules.DuplicateListKey, applied(t, once.ready()))
}

func TestUnknownField(t *testing.T) {
	misspelt := app{spec: "minReadySecond: 5"}.unready()

	for _, words := range []string{
		notTyped + ".spec.minReadySecond: field not declared in schema",
		`Deployment in version "v1" cannot be handled as a Deployment: ` +
			`strict decoding error: unknown field "spec.minReadySecond"`,
	} {
		ruletest.Fires(t, rules.UnknownField, refusing(t, misspelt, words).Check(t),
			"Deployment shop/web sets spec.minReadySecond, which its schema does not have")
	}

	ruletest.Quiet(t, rules.UnknownField, applied(t, app{spec: "minReadySeconds: 5"}.ready()))
}
