package diagnose_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
)

// claim takes its class and its phase.
const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: %s}
status: {phase: %s}
`

const unreadyDeployment = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, generation: 1}
spec: {replicas: 1, template: {spec: {containers: [{name: main, image: web}]}}}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1}
`

func TestUnexplained(t *testing.T) {
	for title, c := range map[string]struct {
		delivery ruletest.Delivery
		want     string
	}{
		"unready without a cause": {ruletest.Delivery{Render: unreadyDeployment}, "[Deployment shop/web]"},
		"unready with a cause":    {ruletest.Delivery{Render: fmt.Sprintf(claim, "absent", "Pending")}, "[]"},
		"ready":                   {ruletest.Delivery{Render: fmt.Sprintf(claim, "standard", "Bound")}, "[]"},
		"not on the cluster":      {ruletest.Delivery{Render: unreadyDeployment, Gone: []string{"web"}}, "[]"},
	} {
		record := c.delivery.Record(t)
		if got := fmt.Sprint(diagnose.Unexplained(record, record.After)); got != c.want {
			t.Errorf("%s: waits for %s, want %s", title, got, c.want)
		}
	}
}
