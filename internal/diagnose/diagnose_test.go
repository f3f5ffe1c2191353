package diagnose_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

// about is a rule's finding about a ConfigMap. All of one rule have the same cause.
func about(rule *rules.Rule, leg legs.Name, name string) finding.Finding {
	return rule.Complete(finding.Finding{
		Phase:  delivery.Install,
		Legs:   []legs.Name{leg},
		Object: &object.Ref{APIVersion: "v1", Kind: "ConfigMap", Namespace: "shop", Name: name},
	})
}

// expect requires a verdict's result, and each finding's rule, legs, objects and waiver.
func expect(t *testing.T, verdict diagnose.Verdict, result finding.Result, want ...string) {
	t.Helper()

	var got []string
	for _, f := range verdict.Findings {
		got = append(got, strings.TrimSpace(fmt.Sprintln(f.Rule, f.Legs, f.Objects(), f.Waived)))
	}

	if verdict.Result != result || !slices.Equal(got, want) {
		t.Errorf("got %s with %q, want %s with %q", verdict.Result, got, result, want)
	}
}

func TestAnEffectGivesWayToItsCause(t *testing.T) {
	cause := about(rules.UnknownField, legs.Helm, "a")

	sameObject := []finding.Finding{about(rules.NeverInSync, legs.ArgoCD, "a"), cause}
	expect(t, diagnose.Judge(sameObject, diagnose.Allowances{}), finding.ResultBlocked,
		"unknown-field [helm argocd] [ConfigMap shop/a]")

	otherObject := []finding.Finding{about(rules.NeverInSync, legs.ArgoCD, "b"), cause}
	expect(t, diagnose.Judge(otherObject, diagnose.Allowances{}), finding.ResultBlocked,
		"unknown-field [helm] [ConfigMap shop/a]",
		"never-in-sync [argocd] [ConfigMap shop/b]")
}

func TestFindingsOfTheBaseDoNotCount(t *testing.T) {
	old := []finding.Finding{about(rules.DuplicateObject, legs.Helm, "a")}

	for _, base := range []diagnose.Base{{Revision: "main", Found: old}, {Revision: "main", Judged: old}} {
		expect(t, diagnose.Judge(old, diagnose.Allowances{Base: base}), finding.Pass,
			"duplicate-object [helm] [ConfigMap shop/a] main has it too")
	}
}

func TestAnOldCauseCountsOnANewObject(t *testing.T) {
	old := []finding.Finding{about(rules.DuplicateObject, legs.Helm, "a")}
	found := []finding.Finding{old[0], about(rules.DuplicateObject, legs.Helm, "b")}

	played := diagnose.Base{Revision: "main", Found: old}
	expect(t, diagnose.Judge(found, diagnose.Allowances{Base: played}), finding.ResultBlocked,
		"duplicate-object [helm] [ConfigMap shop/b]",
		"duplicate-object [helm] [ConfigMap shop/a] main has it too")

	judged := diagnose.Base{Revision: "main", Judged: old}
	expect(t, diagnose.Judge(found, diagnose.Allowances{Base: judged}), finding.ResultBlocked,
		"duplicate-object [helm] [ConfigMap shop/a ConfigMap shop/b]")
}

func TestATimeOutOfTheBaseExcusesNothing(t *testing.T) {
	found := []finding.Finding{rules.TimedOut.Complete(finding.Finding{Legs: []legs.Name{legs.Helm}})}
	base := diagnose.Base{Revision: "main", Found: found, Judged: found}

	expect(t, diagnose.Judge(found, diagnose.Allowances{Base: base}), finding.ResultWatch, "timed-out [helm] []")
}
