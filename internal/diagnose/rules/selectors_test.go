package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestSelectsNothing(t *testing.T) {
	f := ruletest.Fires(t, rules.SelectsNothing, applied(t, app{}.ready(), serviceFor("wep")),
		"Service shop/front selects app=wep, and no pod has those labels")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.SelectsNothing, applied(t, app{}.ready(), serviceFor("web")))
}

func TestSelectsNothingInAChartWithoutPods(t *testing.T) {
	f := ruletest.Fires(t, rules.SelectsNothing, applied(t, serviceFor("web")), "Service shop/front")
	ruletest.Weighs(t, f, finding.Note)
}

func TestSelectsNothingUnlessAPodMayMakePods(t *testing.T) {
	agent := app{name: "agent", container: "args: [--pod-label, app=worker]"}.ready()
	d := ruletest.Delivery{
		Render:  documents(agent, mayCreate("secrets"), serviceFor("worker")),
		Started: []string{"agent"},
	}
	ruletest.Fires(t, rules.SelectsNothing, d.Check(t), "selects app=worker")

	d.Render = documents(agent, mayCreate("pods"), serviceFor("worker"))
	ruletest.Quiet(t, rules.SelectsNothing, d.Check(t))
}

func TestSelectsNothingByItsPort(t *testing.T) {
	web := app{container: "ports: [{name: https, containerPort: 8443}]"}.ready()
	sendingTo := func(port string) string { return strings.Replace(serviceFor("web"), "8443", port, 1) }

	ruletest.Fires(t, rules.SelectsNothing, applied(t, web, sendingTo("tls")),
		"port named tls, which Deployment shop/web does not declare")

	ruletest.Quiet(t, rules.SelectsNothing, applied(t, web, sendingTo("https")))
}

const unavailableAPI = `
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.example.com}
spec:
  service: {namespace: shop, name: front, port: 443}
status:
  conditions: [{type: Available, status: "False", reason: MissingEndpoints}]
`

func TestSelectsNothingBehindAnAPIService(t *testing.T) {
	f := ruletest.Fires(t, rules.SelectsNothing, applied(t, app{}.ready(), serviceFor("wep"), unavailableAPI),
		"Service shop/front")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Quiet(t, rules.SelectsNothing, applied(t, app{}.ready(), serviceFor("web"), unavailableAPI))
}

func TestAnAPIServiceToWhichNobodyListens(t *testing.T) {
	scaledDown := app{spec: "replicas: 0"}.ready()
	f := ruletest.Fires(
		t,
		rules.SelectsNothing,
		applied(t, scaledDown, serviceFor("web"), unavailableAPI),
		"0 replicas",
	)
	ruletest.Weighs(t, f, finding.Blocked)

	const twoPorts = `{apiVersion: v1, kind: Service, metadata: {name: front},
  spec: {selector: {app: web}, ports: [{name: metrics, port: 80}, {name: api, port: 443, targetPort: tls}]}}`
	f = ruletest.Fires(t, rules.UnknownPort, applied(t, app{}.ready(), twoPorts, unavailableAPI), "port named tls")
	ruletest.Weighs(t, f, finding.Blocked)
}

// disruptionBudget takes the labels that it selects.
const disruptionBudget = `
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: budget}
spec:
  selector: {matchLabels: {%s}}
`

func TestGuardsNothing(t *testing.T) {
	astray := fmt.Sprintf(disruptionBudget, "app: wep")

	f := ruletest.Fires(t, rules.GuardsNothing, applied(t, app{}.ready(), astray),
		"PodDisruptionBudget shop/budget selects app=wep")
	ruletest.Weighs(t, f, finding.Watch)

	makesPods := ruletest.Delivery{
		Render:  documents(app{container: "args: [--pod-label, app=wep]"}.ready(), mayCreate("pods"), astray),
		Started: []string{"web"},
	}
	ruletest.Weighs(t, ruletest.Fires(t, rules.GuardsNothing, makesPods.Check(t)), finding.Note)

	ruletest.Quiet(t, rules.GuardsNothing, applied(t, app{}.ready(), fmt.Sprintf(disruptionBudget, "app: web")))
}

const firstBroker = `
apiVersion: v1
kind: Pod
metadata:
  name: broker-0
  ownerReferences: [{controller: true, kind: StatefulSet, name: broker}]
  labels: {apps.kubernetes.io/pod-index: "0"}
`

func TestGuardsNothingByALabelThatAControllerAdds(t *testing.T) {
	guarding := func(index string) []finding.Finding {
		brokers := app{kind: "StatefulSet", name: "broker"}.ready()
		budget := fmt.Sprintf(disruptionBudget, fmt.Sprintf("apps.kubernetes.io/pod-index: %q", index))
		return ruletest.Delivery{Render: documents(brokers, budget), Live: firstBroker}.Check(t)
	}

	ruletest.Fires(t, rules.GuardsNothing, guarding("7"), "apps.kubernetes.io/pod-index=7")

	ruletest.Quiet(t, rules.GuardsNothing, guarding("0"))
}

// networkPolicy takes its name, and the labels that it selects.
const networkPolicy = `
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: %s}
spec:
  podSelector: {matchLabels: {%s}}
`

func TestGuardsNothingOfAPolicyThatMayBeForAnotherRelease(t *testing.T) {
	brokers := app{kind: "StatefulSet", name: "broker"}.ready()

	for _, c := range []struct {
		name, labels string
		want         finding.Severity
	}{
		{"cache", "app: redis", finding.Note},
		{"broker", "app: brokr", finding.Watch},
		{"ports", "app: broker, tier: none", finding.Watch},
	} {
		found := applied(t, brokers, fmt.Sprintf(networkPolicy, c.name, c.labels))
		ruletest.Weighs(t, ruletest.Fires(t, rules.GuardsNothing, found, "NetworkPolicy shop/"+c.name), c.want)
	}

	ruletest.Quiet(t, rules.GuardsNothing, applied(t, brokers, fmt.Sprintf(networkPolicy, "broker", "app: broker")))
}
