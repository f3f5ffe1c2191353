package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

// awaitingOperator is the record of a delivery whose first object is healthy only once an operator says so.
func awaitingOperator(t *testing.T, d ruletest.Delivery) *delivery.Record {
	t.Helper()

	record := d.Record(t)
	record.After.AwaitsOperator[record.Items[0].Key()] = true
	return record
}

const mayUpdateWidgets = `
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: widgets}
rules: [{apiGroups: [example.com], resources: [widgets], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: widgets}
roleRef: {kind: Role, name: widgets}
subjects: [{kind: ServiceAccount, name: default}]
`

func TestNoOperator(t *testing.T) {
	gadget := fmt.Sprintf(widget, "")
	operator := app{name: "operator", container: readsSecret}.unready()

	d := ruletest.Delivery{Render: documents(gadget, operator)}
	f := ruletest.Fires(t, rules.NoOperator, checked(awaitingOperator(t, d)),
		"Widget shop/gadget", "no running pod may update it")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.NoOperator, d.Check(t))

	// Now the cause is what keeps the operator from starting.
	d.Render = documents(gadget, operator, mayUpdateWidgets)
	ruletest.Quiet(t, rules.NoOperator, checked(awaitingOperator(t, d)))
}

func TestUnhealthyByAnOperatorsReport(t *testing.T) {
	d := ruletest.Delivery{Real: true, Render: fmt.Sprintf(widget, "")}

	record := awaitingOperator(t, d)
	record.After.Reports = map[object.Key]string{record.Items[0].Key(): "Degraded: no quorum"}
	ruletest.Fires(t, rules.Unhealthy, checked(record), "Widget shop/gadget is Degraded: no quorum")

	ruletest.Quiet(t, rules.Unhealthy, d.Check(t))
}

// loadBalancer takes further fields of its spec, and its addresses.
const loadBalancer = `
apiVersion: v1
kind: Service
metadata: {name: front}
spec: {type: LoadBalancer, clusterIP: 10.96.0.20, %s}
status: {loadBalancer: {ingress: [%s]}}
`

const publicAddress = "{ip: 192.0.2.1}"

func TestNoLoadBalancer(t *testing.T) {
	d := ruletest.Delivery{Render: fmt.Sprintf(loadBalancer, "", "")}
	ruletest.Fires(t, rules.NoLoadBalancer, d.Check(t), "Service shop/front gets no address", "has no load balancer")

	aboutToGetOne := d.Record(t)
	aboutToGetOne.Facts.LoadBalancer = new(true)
	ruletest.Quiet(t, rules.NoLoadBalancer, checked(aboutToGetOne))

	ruletest.Quiet(t, rules.NoLoadBalancer, applied(t, fmt.Sprintf(loadBalancer, "", publicAddress)))
}

func TestNoLoadBalancerOfAClass(t *testing.T) {
	const class = "loadBalancerClass: example.com/edge"

	ruletest.Fires(t, rules.NoLoadBalancer, applied(t, fmt.Sprintf(loadBalancer, class, "")),
		"Service shop/front", "of class example.com/edge")

	ruletest.Quiet(t, rules.NoLoadBalancer, applied(t, fmt.Sprintf(loadBalancer, class, publicAddress)))
}

func TestNoIngressAddress(t *testing.T) {
	const (
		ingress = "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: door}, spec: {%s}}"
		class   = "{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: traefik}}"
	)
	ruletest.Fires(t, rules.NoIngressAddress, applied(t, fmt.Sprintf(ingress, "")), "it names no class")

	d := ruletest.Delivery{Render: fmt.Sprintf(ingress, "ingressClassName: traefik")}
	ruletest.Fires(t, rules.NoIngressAddress, d.Check(t),
		"Ingress shop/door gets no address", "no controller serves its class traefik")

	d.Had = class
	ruletest.Quiet(t, rules.NoIngressAddress, d.Check(t))

	d.Real = true
	ruletest.Fires(t, rules.NoIngressAddress, d.Check(t), "no controller has given it one")
}

func TestRefusedNamesOfACRD(t *testing.T) {
	const (
		established = `{type: Established, status: "True"}`
		conflict    = `{type: NamesAccepted, status: "False", message: '"WidgetList" is already in use'}`
	)

	ruletest.Fires(t, rules.Refused, applied(t, strings.Replace(widgetCRD, established, conflict, 1)),
		"widgets.example.com is never established", "already in use")

	ruletest.Quiet(t, rules.Refused, applied(t, widgetCRD))
}

func TestUnhealthyByTheReconcilersCheck(t *testing.T) {
	calledIt := func(health string) []finding.Finding {
		record := ruletest.Delivery{Leg: legs.ArgoCD, Render: fmt.Sprintf(widget, "")}.Record(t)
		gadget := delivery.Resource{Ref: record.Items[0].Ref(), Health: health, Message: "0 of 3 shards"}
		record.Reconciler = &delivery.Reconciler{
			Sync:      delivery.Synced,
			Health:    health,
			Resources: []delivery.Resource{gadget},
		}
		return checked(record)
	}

	f := ruletest.Fires(t, rules.Unhealthy, calledIt(delivery.Progressing),
		"Argo CD calls Widget shop/gadget Progressing: 0 of 3 shards")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.Unhealthy, calledIt(delivery.Healthy))
	ruletest.Quiet(t, rules.Unhealthy, calledIt(delivery.Suspended))
}

const endlessHookPod = `
apiVersion: v1
kind: Pod
metadata: {name: probe, annotations: {helm.sh/hook: post-install}}
spec: {restartPolicy: Always, containers: [{name: main, image: nginx}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
`

const hookUnderFinalizer = `
apiVersion: v1
kind: ConfigMap
metadata:
  name: script
  deletionTimestamp: "2026-01-01T00:00:00Z"
  finalizers: [example.com/keep]
`

func TestUnhealthyWhileTheInstallerWaits(t *testing.T) {
	suspended := app{kind: "Job", name: "migrate", spec: "suspend: true"}.
		withStatus(`conditions: [{type: Suspended, status: "True"}]`)

	for _, c := range []struct {
		name, hook, words string
		want              finding.Severity
	}{
		{"probe", endlessHookPod, "Pod shop/probe has restartPolicy Always", finding.Blocked},
		{"migrate", suspended, "Job shop/migrate has spec.suspend set", finding.Watch},
		{"script", hookUnderFinalizer, "ConfigMap shop/script, which the finalizer example.com/keep", finding.Watch},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := ruletest.Delivery{
				Leg:     legs.Helm,
				Render:  c.hook,
				Roles:   map[string]delivery.Role{c.name: delivery.Hook},
				Awaited: []string{c.name},
			}
			ruletest.Weighs(t, ruletest.Fires(t, rules.Unhealthy, d.Check(t), c.words), c.want)

			d.Awaited = nil
			ruletest.Quiet(t, rules.Unhealthy, d.Check(t))
		})
	}
}
