package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// schedulerSays is what the rules find if the scheduler has no node for a pod of web's.
func schedulerSays(t *testing.T, verdict string) []finding.Finding {
	t.Helper()

	const status = `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: %q}]`
	message := "0/2 nodes are available: " + verdict + ". preemption: 0/2 nodes are available."

	return ruletest.Delivery{
		Had:    nodeWith("taints: [{key: gpu, effect: NoSchedule}]"),
		Render: app{}.unready(),
		Live:   fmt.Sprintf(podOfWeb, "", fmt.Sprintf(status, message)),
	}.Check(t)
}

func TestUnschedulable(t *testing.T) {
	for verdict, words := range map[string]string{
		"2 Insufficient cpu":                                           "Insufficient cpu",
		"2 node(s) didn't match pod anti-affinity rules":               "more nodes or zones than there are",
		"2 node(s) didn't match pod topology spread constraints":       "topology spread",
		"2 node(s) didn't have free ports for the requested pod ports": "free ports",
		"2 node(s) had untolerated taint(s)":                           "do not tolerate gpu:NoSchedule",
	} {
		f := ruletest.Fires(t, rules.Unschedulable, schedulerSays(t, verdict),
			"pods of Deployment shop/web cannot all be scheduled", words)
		ruletest.Weighs(t, f, finding.Blocked)
	}

	placed := ruletest.Delivery{Render: app{}.unready(), Live: fmt.Sprintf(podOfWeb, "nodeName: node-1", "")}
	ruletest.Quiet(t, rules.Unschedulable, placed.Check(t))

	// A claim has a cause of its own.
	ruletest.Quiet(t, rules.Unschedulable, schedulerSays(t, "pod has unbound immediate PersistentVolumeClaims"))
}

func TestUnschedulableUntilAnotherActs(t *testing.T) {
	waiting := fmt.Sprintf(podOfWeb, "", "phase: Pending")

	for words, pod := range map[string]string{
		"the scheduler volcano":      strings.Replace(waiting, "default-scheduler", "volcano", 1),
		"the scheduling gate budget": fmt.Sprintf(podOfWeb, "schedulingGates: [{name: budget}]", "phase: Pending"),
	} {
		d := ruletest.Delivery{Render: app{}.unready(), Live: pod}
		f := ruletest.Fires(t, rules.Unschedulable, d.Check(t), "pods of Deployment shop/web wait for "+words)
		ruletest.Weighs(t, f, finding.Watch)
	}

	ruletest.Quiet(t, rules.Unschedulable, ruletest.Delivery{Render: app{}.unready(), Live: waiting}.Check(t))
}

func TestUnschedulableCronJob(t *testing.T) {
	const requests = "resources: {requests: {cpu: %q}}"

	backup := app{kind: "CronJob", name: "backup", container: fmt.Sprintf(requests, "500")}
	ruletest.Fires(t, rules.Unschedulable, applied(t, backup.withStatus("")), "CronJob shop/backup", "500 of cpu")

	suspended := backup
	suspended.spec = "suspend: true"
	later := ruletest.Fires(t, rules.Unschedulable, applied(t, suspended.withStatus("")), "once it is resumed")
	ruletest.Weighs(t, later, finding.Watch)

	backup.container = fmt.Sprintf(requests, "500m")
	ruletest.Quiet(t, rules.Unschedulable, applied(t, backup.withStatus("")))
}

func TestContainerFaultOfANodeThatDoesNotFit(t *testing.T) {
	madeFor := func(system string) []finding.Finding {
		field := "os: {name: " + system + "}"
		pod := fmt.Sprintf(podOfWeb, "nodeName: node-1, "+field, "phase: Pending")
		return ruletest.Delivery{Render: app{pod: field}.unready(), Live: pod}.Check(t)
	}

	ruletest.Fires(t, rules.ContainerFault, madeFor("windows"), "pods of Deployment shop/web", "PodOSNotSupported")

	ruletest.Quiet(t, rules.ContainerFault, madeFor("linux"))
}
