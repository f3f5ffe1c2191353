package status

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// applicationSet takes its name, and the type and the status of its condition.
const applicationSet = `
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: %s, namespace: argocd}
status:
  conditions:
  - {type: %s, status: %q, message: "error generating params from git: repository not found"}
`

// judgeSet checks one ApplicationSet beside the Application web, which the ApplicationSet shops owns.
func judgeSet(t *testing.T, request Request, name, condition, status string) []finding.Finding {
	t.Helper()

	sets := ruletest.Objects(t, fmt.Sprintf(applicationSet, name, condition, status))
	return request.failingSets(sets, []*apps.Application{application(t, webApplication)})
}

func TestSetFailsWithError(t *testing.T) {
	failing := judgeSet(t, Request{}, "shops", "ErrorOccurred", "True")
	f := ruletest.Fires(t, rules.SetFails, failing, "ApplicationSet argocd/shops is in error", "repository not found")
	ruletest.Weighs(t, f, finding.Blocked)
	if !slices.Equal(f.Applications, []string{"web"}) {
		t.Errorf("the finding hits %q, want only web", f.Applications)
	}

	ruletest.Quiet(t, rules.SetFails, judgeSet(t, Request{}, "shops", "ErrorOccurred", "False"))
}

func TestSetFailsWithoutParameters(t *testing.T) {
	failing := judgeSet(t, Request{}, "shops", "ParametersGenerated", "False")
	ruletest.Fires(t, rules.SetFails, failing, "ApplicationSet argocd/shops is in error", "repository not found")

	ruletest.Quiet(t, rules.SetFails, judgeSet(t, Request{}, "shops", "ParametersGenerated", "True"))
}

func TestSetFailsOnlyForNamedApplications(t *testing.T) {
	onlyWeb := Request{Names: []string{"web"}}
	ruletest.Fires(t, rules.SetFails, judgeSet(t, onlyWeb, "shops", "ErrorOccurred", "True"), "argocd/shops")
	ruletest.Quiet(t, rules.SetFails, judgeSet(t, onlyWeb, "agents", "ErrorOccurred", "True"))

	// Without names, an ApplicationSet counts even if it owns nothing.
	ruletest.Fires(t, rules.SetFails, judgeSet(t, Request{}, "agents", "ErrorOccurred", "True"), "argocd/agents")
}
