package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// dryRun offers a render to a real cluster that has some objects.
func dryRun(had, render string) ruletest.Delivery {
	return ruletest.Delivery{Real: true, DryRun: true, Had: had, Render: render}
}

func TestPrerequisitesOfARender(t *testing.T) {
	const urgent = "{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: urgent}}"

	for _, c := range []struct {
		rule                  *rules.Rule
		render, needed, words string
	}{
		{rules.MissingNamespace, optionsInTools, named("Namespace", "tools"), "namespace tools"},
		{rules.MissingSecret, app{container: readsSecret}.unready(), named("Secret", "login"), "Secret shop/login"},
		{rules.MissingStorageClass, pendingIn("fast"), fmt.Sprintf(fastClass, "example.com/disk"), "StorageClass fast"},
		{rules.MissingReference, app{pod: "priorityClassName: urgent"}.unready(), urgent, "PriorityClass urgent"},
		{rules.MissingClaim, app{pod: claimVolume}.unready(), pendingIn("standard"), "PersistentVolumeClaim shop/data"},
		{
			rules.MissingServiceAccount,
			app{pod: "serviceAccountName: runner"}.unready(),
			named("ServiceAccount", "runner"),
			"ServiceAccount shop/runner",
		},
	} {
		t.Run(string(c.rule.ID), func(t *testing.T) {
			f := ruletest.Fires(t, c.rule, dryRun("", c.render).Check(t), c.words)
			ruletest.Weighs(t, f, finding.Blocked)

			onCluster := dryRun(c.needed, c.render)
			ruletest.Quiet(t, c.rule, onCluster.Check(t))

			inRender := dryRun("", documents(c.needed, c.render))
			ruletest.Quiet(t, c.rule, inRender.Check(t))
		})
	}
}

func TestMissingKindInADryRun(t *testing.T) {
	gadget := fmt.Sprintf(widget, "")

	ruletest.Fires(t, rules.MissingKind, dryRun("", gadget).Check(t), "does not serve example.com/v1 Widget")

	withCRD := dryRun("", documents(widgetCRD, gadget)).Check(t)
	ruletest.Quiet(t, rules.MissingKind, withCRD)
	ruletest.Quiet(t, rules.CRDOrder, withCRD)
}

func TestNoMatchingNodeInADryRun(t *testing.T) {
	on := func(system string) []finding.Finding {
		return dryRun("", app{pod: "nodeSelector: {kubernetes.io/os: " + system + "}"}.unready()).Check(t)
	}

	f := ruletest.Fires(t, rules.NoMatchingNode, on("windows"), "Deployment shop/web", "Only a node autoscaler")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.NoMatchingNode, on("linux"))
}

func TestPrerequisitesByName(t *testing.T) {
	required := facts.Facts{
		Namespaces:     []string{"tools"},
		Secrets:        []facts.Secret{{Namespace: "shop", Name: "login", Keys: []string{"token"}}},
		StorageClasses: []facts.StorageClass{{Name: "fast"}},
		CRDs:           []facts.CRD{{Group: "example.com", Kind: "Widget", Plural: "widgets"}},
	}
	having := func(objects ...string) []finding.Finding {
		record := dryRun(documents(objects...), app{}.unready()).Record(t)
		record.Facts = &required
		return checked(record)
	}

	bare := having()
	ruletest.Fires(t, rules.MissingNamespace, bare, "requires Namespace tools")
	ruletest.Fires(t, rules.MissingSecret, bare, "requires Secret shop/login")
	ruletest.Fires(t, rules.MissingStorageClass, bare, "requires StorageClass fast")
	ruletest.Fires(t, rules.MissingKind, bare, "requires the CRD widgets.example.com")
	ruletest.Fires(t, rules.MissingKey, having(secretWith("password")), "requires the key token in Secret shop/login")

	class := fmt.Sprintf(fastClass, "example.com/disk")
	found := having(named("Namespace", "tools"), secretWith("token"), class, fmt.Sprintf(widget, ""))
	if len(found) > 0 {
		t.Errorf("a cluster that has it all has findings: %+v", found)
	}
}
