package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/refusal"
)

const dayUnready = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, generation: 1}
spec: {replicas: 1, template: {spec: {containers: [{name: main, image: web}]}}}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1}
`

func TestNoCauseOfAnUnreadyObject(t *testing.T) {
	unready := ruletest.Delivery{Render: dayUnready}.Check(t)
	ruletest.Fires(t, rules.NoCause, unready, "Deployment shop/web is not ready although the cluster has gone quiet")
	dayOnly(t, unready, rules.NoCause)

	ruletest.Quiet(t, rules.NoCause, ruletest.Delivery{Render: dayWeb}.Check(t))
}

func TestNoCauseOfAnInstallerThatStopped(t *testing.T) {
	for _, d := range []ruletest.Delivery{{Render: daySettings("")}, dayUninstall(legs.Apply, daySettings(""), "")} {
		record := d.Record(t)
		ruletest.Quiet(t, rules.NoCause, dayCheck(record))

		record.Stalls = []delivery.Stall{{Snapshot: record.After}}
		ruletest.Fires(t, rules.NoCause, dayCheck(record), "The installer did not finish")
		dayOnly(t, dayCheck(record), rules.NoCause)
	}
}

func TestNoCauseOfAFailedSync(t *testing.T) {
	record := daySynced(t, daySettings(""))
	record.Reconciler.Failed = true
	record.Reconciler.Operation = "Failed"
	record.Reconciler.Message = "one or more objects failed to apply"

	f := ruletest.Fires(t, rules.NoCause, dayCheck(record), "Argo CD's sync is Failed: one or more objects failed")
	ruletest.Weighs(t, f, finding.Blocked)

	record.Refuse(record.Items[0].Ref(), refusal.FromText(`configmaps "settings" is forbidden`))
	ruletest.Quiet(t, rules.NoCause, dayCheck(record))
}

func TestGaveUp(t *testing.T) {
	install := ruletest.Delivery{Render: daySettings("")}
	ruletest.Quiet(t, rules.GaveUp, install.Check(t))
	dayOnly(t, install.Check(t))

	byLeg := install.Record(t)
	byLeg.GaveUp = []string{"Argo CD"}
	ruletest.Fires(t, rules.GaveUp, dayCheck(byLeg), "gave up waiting for Argo CD")
	dayOnly(t, dayCheck(byLeg), rules.GaveUp)

	byCluster := install.Record(t)
	byCluster.After.GaveUp = []string{"the control plane"}
	ruletest.Fires(t, rules.GaveUp, dayCheck(byCluster), "gave up waiting for the control plane")
	dayOnly(t, dayCheck(byCluster), rules.GaveUp)
}

func TestNotClean(t *testing.T) {
	record := ruletest.Delivery{Real: true, Render: dayWeb}.Record(t)
	lock := object.Ref{Kind: "ConfigMap", Namespace: "kube-system", Name: "lock"}

	ruletest.Fires(t, rules.NotClean, rules.Leftovers(record, []object.Ref{lock}),
		"ConfigMap kube-system/lock appeared during the run")

	ruletest.Quiet(t, rules.NotClean, rules.Leftovers(record, nil))
}
