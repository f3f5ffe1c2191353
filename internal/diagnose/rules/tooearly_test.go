package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/legs"
)

const optionsInTools = "{apiVersion: v1, kind: ConfigMap, metadata: {name: options, namespace: tools}}"

func TestMissingNamespace(t *testing.T) {
	tools := named("Namespace", "tools")

	d := refusing(t, optionsInTools, `namespaces "tools" not found`)
	ruletest.Fires(t, rules.MissingNamespace, d.Check(t), "ConfigMap tools/options", "namespace tools does not exist")

	ruletest.Quiet(t, rules.MissingNamespace, applied(t, tools, optionsInTools))

	// The chart has the namespace, only too late.
	d.Render = documents(optionsInTools, tools)
	ruletest.Quiet(t, rules.MissingNamespace, d.Check(t))
	ruletest.Fires(t, rules.HookOrder, d.Check(t), "kubectl creates it before its namespace tools")
}

const noWidgets = `no matches for kind "Widget" in version "example.com/v1"`

func TestMissingKind(t *testing.T) {
	gadget := fmt.Sprintf(widget, "")

	d := refusing(t, gadget, noWidgets)
	ruletest.Fires(t, rules.MissingKind, d.Check(t), "Widget shop/gadget", "does not serve example.com/v1 Widget")

	d.Render = documents(widgetCRD, gadget)
	ruletest.Quiet(t, rules.MissingKind, d.Check(t))
}

func TestMissingKindInARemovedVersion(t *testing.T) {
	const budget = "{apiVersion: policy/%s, kind: PodDisruptionBudget, metadata: {name: %s}}"

	d := refusing(t, fmt.Sprintf(budget, "v1beta1", "budget"),
		`no matches for kind "PodDisruptionBudget" in version "policy/v1beta1"`)
	d.Had = fmt.Sprintf(budget, "v1", "other")

	f := ruletest.Fires(t, rules.MissingKind, d.Check(t), "does not serve policy/v1beta1 PodDisruptionBudget")
	if want := "Render it as policy/v1."; f.Fix != want {
		t.Errorf("the fix is %q, want %q", f.Fix, want)
	}

	ruletest.Quiet(t, rules.MissingKind, applied(t, fmt.Sprintf(budget, "v1", "budget")))
}

func TestCRDOrder(t *testing.T) {
	d := ruletest.Delivery{
		Render:  documents(fmt.Sprintf(widget, ""), widgetCRD),
		Refused: map[string]string{"gadget": noWidgets},
	}
	ruletest.Fires(t, rules.CRDOrder, d.Check(t), "Widget shop/gadget", "before its CRD widgets.example.com")

	d.Leg = legs.Helm
	ruletest.Fires(t, rules.CRDOrder, d.Check(t), "Widget shop/gadget", "is among the templates")

	// A CRD that is refused is the cause, wherever it stands.
	d.Refused["widgets.example.com"] = `CustomResourceDefinition "widgets.example.com" is invalid: ` +
		`spec.versions[0].schema.openAPIV3Schema: Required value`
	ruletest.Quiet(t, rules.CRDOrder, d.Check(t))

	ruletest.Quiet(t, rules.CRDOrder, applied(t, widgetCRD, fmt.Sprintf(widget, "")))
}

const podOfRunner = `
apiVersion: v1
kind: Pod
metadata: {name: probe}
spec: {serviceAccountName: runner, containers: [{name: main, image: nginx}]}
`

func TestListOrder(t *testing.T) {
	const words = `pods "probe" is forbidden: ` +
		`error looking up service account shop/runner: serviceaccount "runner" not found`
	account := named("ServiceAccount", "runner")

	d := refusing(t, podOfRunner, words)
	d.Leg = legs.Helm
	d.Render = documents(podOfRunner, "{apiVersion: v1, kind: List, items: ["+account+"]}")
	ruletest.Fires(t, rules.ListOrder, d.Check(t),
		"Pod shop/probe", "ServiceAccount shop/runner is inside a kind: List")

	d.Render = documents(podOfRunner, account)
	ruletest.Quiet(t, rules.ListOrder, d.Check(t))

	d.Render = podOfRunner
	ruletest.Fires(t, rules.MissingServiceAccount, d.Check(t), "Pod shop/probe", "ServiceAccount shop/runner")
}
