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

func TestTooFewNodes(t *testing.T) {
	needingTwo := func(had string) []finding.Finding {
		record := ruletest.Delivery{Had: had, Render: app{}.ready()}.Record(t)
		record.Facts.MinimumNodes = 2
		return checked(record)
	}

	for name, second := range map[string]string{
		"absent":   "",
		"cordoned": nodeWith("unschedulable: true"),
		"tainted":  nodeWith("taints: [{key: gpu, effect: NoSchedule}]"),
	} {
		t.Run(name, func(t *testing.T) {
			ruletest.Fires(t, rules.TooFewNodes, needingTwo(second),
				"At least 2 schedulable nodes", "the cluster has 1")
		})
	}

	ruletest.Quiet(t, rules.TooFewNodes, needingTwo(nodeWith("")))
	ruletest.Quiet(t, rules.TooFewNodes, needingTwo(nodeWith("taints: [{key: gpu, effect: PreferNoSchedule}]")))
}

func TestRendersNothing(t *testing.T) {
	const comment = "# Source: templates/options.yaml\n"

	f := ruletest.Fires(t, rules.RendersNothing, applied(t, comment), "renders no object")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.RendersNothing, applied(t, comment+named("ConfigMap", "options")))
}

func TestRendersNothingAtAnUpgrade(t *testing.T) {
	installed := ruletest.Delivery{Leg: legs.ArgoCD, Render: named("ConfigMap", "options")}
	upgrade := ruletest.Delivery{Leg: legs.ArgoCD, Phase: delivery.Upgrade, Previous: &installed}

	const words = "Skipping sync attempt to 2.0.0: auto-sync will wipe out all resources"
	refused := upgrade.Record(t)
	refused.Reconciler = &delivery.Reconciler{
		Sync:   delivery.OutOfSync,
		Health: delivery.Healthy,
		Conditions: []delivery.Condition{
			{Type: "SyncError", Message: words, Fault: delivery.InSync, Reason: refusal.OfCondition(words)},
		},
	}
	ruletest.Weighs(t, ruletest.Fires(t, rules.RendersNothing, checked(refused)), finding.Blocked)

	allowed := upgrade.Record(t)
	allowed.Reconciler = &delivery.Reconciler{Sync: delivery.Synced, Health: delivery.Healthy}
	ruletest.Quiet(t, rules.RendersNothing, checked(allowed))
}

func TestSecretsStaged(t *testing.T) {
	d := ruletest.Delivery{Leg: legs.OCI, Render: secretWith("password")}

	staged := d.Record(t)
	staged.Staged = []object.Ref{staged.Items[0].Ref()}
	f := ruletest.Fires(t, rules.SecretsStaged, checked(staged), "Secret shop/login is kept out of the OCI artifact")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.SecretsStaged, d.Check(t))
}

func TestExtraNamespace(t *testing.T) {
	web := app{}.ready()
	tools := named("Namespace", "tools")

	unasked := ruletest.Delivery{Leg: legs.ArgoCD, Render: web, Live: tools}
	ruletest.Fires(t, rules.ExtraNamespace, unasked.Check(t), "Argo CD created the namespace tools")

	for name, d := range map[string]ruletest.Delivery{
		"rendered":      {Leg: legs.ArgoCD, Render: documents(web, tools)},
		"there before":  {Leg: legs.ArgoCD, Render: web, Had: tools},
		"the release's": {Leg: legs.ArgoCD, Render: web, Live: named("Namespace", ruletest.Namespace)},
	} {
		t.Run(name, func(t *testing.T) { ruletest.Quiet(t, rules.ExtraNamespace, d.Check(t)) })
	}
}
