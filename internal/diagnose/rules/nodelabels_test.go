package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestNoMatchingNode(t *testing.T) {
	onDisk := app{pod: "nodeSelector: {kubernetes.io/os: linux, disk: ssd}"}
	f := ruletest.Fires(t, rules.NoMatchingNode, applied(t, onDisk.unready()),
		"pods of Deployment shop/web fit no node", "none has the label disk=ssd.")
	ruletest.Weighs(t, f, finding.Blocked)

	onLinux := app{pod: "nodeSelector: {kubernetes.io/os: linux}"}
	ruletest.Quiet(t, rules.NoMatchingNode, applied(t, onLinux.unready()))
}

func TestNoMatchingNodeByAffinity(t *testing.T) {
	const affinity = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
  nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [%s]}]}]}}}`

	onARM := app{pod: fmt.Sprintf(affinity, "arm64")}
	ruletest.Fires(t, rules.NoMatchingNode, applied(t, onARM.unready()), "none has the label kubernetes.io/arch=arm64")

	onEither := app{pod: fmt.Sprintf(affinity, "arm64, amd64")}
	ruletest.Quiet(t, rules.NoMatchingNode, applied(t, onEither.unready()))
}

func TestNoMatchingNodeOfADaemonSet(t *testing.T) {
	agentOn := func(system string) string {
		agent := app{kind: "DaemonSet", name: "agent", pod: "nodeSelector: {kubernetes.io/os: " + system + "}"}
		return agent.withStatus("observedGeneration: 1, desiredNumberScheduled: 0")
	}

	f := ruletest.Fires(t, rules.NoMatchingNode, applied(t, agentOn("windows")),
		"DaemonSet shop/agent", "So it has none")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Weighs(t, ruletest.Fires(t, rules.NoMatchingNode, applied(t, agentOn("Linux"))), finding.Watch)

	ruletest.Quiet(t, rules.NoMatchingNode, applied(t, agentOn("linux")))
}
