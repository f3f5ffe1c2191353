package status

import (
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// webApplication is Synced and Healthy. More fields of its status may follow.
const webApplication = `
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: web
  namespace: argocd
  ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: shops}]
spec:
  destination: {name: in-cluster, namespace: shop}
status:
  sync: {status: Synced, revision: v2}
  health: {status: Healthy}
`

func application(t *testing.T, text string) *apps.Application {
	t.Helper()

	a, err := decodeApplication(ruletest.Objects(t, text)[0])
	if err != nil {
		t.Fatal(err)
	}
	return a
}

// observation is what is read of the Application web.
type observation struct {
	// status is more fields of its status, indented by two spaces.
	status string
	// live is the YAML of what its cluster holds. If it is empty, the cluster was not read.
	live string
	// period is Argo CD's timeout.reconciliation.
	period time.Duration
	// found is what the rules have found already.
	found []finding.Finding
}

func (o observation) doubts(t *testing.T) []finding.Finding {
	t.Helper()

	web := application(t, webApplication+o.status)
	now := ruletest.Snapshot(ruletest.Objects(t, o.live))
	return withDoubts(o.found, web, recordOf(web, now), o.period)
}
