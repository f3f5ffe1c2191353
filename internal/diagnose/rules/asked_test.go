package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestExecFails(t *testing.T) {
	record := ruletest.Delivery{Render: dayWeb}.Record(t)

	record.Checks = []delivery.Check{
		{Name: delivery.Exec, Outcome: delivery.CheckFailed, Message: "exits with 7", Output: "no answer\n"},
	}
	ruletest.Fires(t, rules.ExecFails, dayCheck(record), "--exec exits with 7. It printed: no answer.")

	record.Checks = []delivery.Check{
		{Name: delivery.Exec, Outcome: delivery.CheckPassed, Output: "no answer\n"},
		{Name: delivery.Soak, Outcome: delivery.CheckFailed},
	}
	ruletest.Quiet(t, rules.ExecFails, dayCheck(record))
}

// dayTestPod takes its phase and its exit code.
const dayTestPod = `
apiVersion: v1
kind: Pod
metadata: {name: smoke, annotations: {helm.sh/hook: test}}
spec: {nodeName: node, restartPolicy: Never, containers: [{name: main, image: curl}]}
status:
  phase: %s
  containerStatuses: [{name: main, state: {terminated: {exitCode: %d}}}]
`

func TestTestFails(t *testing.T) {
	tested := func(phase string, exitCode int) *delivery.Record {
		record := ruletest.Delivery{Leg: legs.Helm, Real: true, Render: dayWeb}.Record(t)
		record.Tests = ruletest.Delivery{
			Leg:    legs.Helm,
			Real:   true,
			Render: fmt.Sprintf(dayTestPod, phase, exitCode),
			Roles:  map[string]delivery.Role{"smoke": delivery.Hook},
		}.Record(t)
		return record
	}

	failed := tested("Failed", 7)
	failed.Tests.Stalls = []delivery.Stall{{Waiting: failed.Tests.Keys(delivery.Hook), Snapshot: failed.Tests.After}}
	ruletest.Fires(t, rules.TestFails, dayCheck(failed), "`helm test` fails", "Pod shop/smoke", "7")

	ruletest.Quiet(t, rules.TestFails, dayCheck(tested("Succeeded", 0)))
}

// dayRestartedPod belongs to dayWeb, and takes its count of restarts.
const dayRestartedPod = `
apiVersion: v1
kind: Pod
metadata: {name: web-1, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web}]}
status:
  phase: Running
  containerStatuses:
    - {name: main, ready: true, restartCount: %d, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}
`

func TestRestarts(t *testing.T) {
	after := func(restarts int) *delivery.Record {
		return ruletest.Delivery{Real: true, Render: dayWeb, Live: fmt.Sprintf(dayRestartedPod, restarts)}.Record(t)
	}

	inSoak := after(2)
	inSoak.BeforeSoak = after(1).After
	inSoak.Checks = []delivery.Check{{Name: delivery.Soak}}
	ruletest.Fires(t, rules.Restarts, dayCheck(inSoak), "Container main of Deployment shop/web", "137 (OOMKilled)")

	whileStarting := after(2)
	whileStarting.BeforeSoak = after(2).After
	ruletest.Quiet(t, rules.Restarts, dayCheck(whileStarting))
}

func TestRestartsUnderACustomResource(t *testing.T) {
	const database = "{apiVersion: example.com/v1, kind: Database, metadata: {name: web}}"
	pod := strings.Replace(dayRestartedPod, "apps/v1, kind: Deployment", "example.com/v1, kind: Database", 1)

	after := func(restarts int) *delivery.Record {
		return ruletest.Delivery{Real: true, Render: database, Live: fmt.Sprintf(pod, restarts)}.Record(t)
	}

	inSoak := after(2)
	inSoak.BeforeSoak = after(1).After
	inSoak.Checks = []delivery.Check{{Name: delivery.Soak}}
	ruletest.Fires(t, rules.Restarts, dayCheck(inSoak), "Container main of Database", "137 (OOMKilled)")

	inSoak.BeforeSoak = after(2).After
	ruletest.Quiet(t, rules.Restarts, dayCheck(inSoak))
}
