package cluster_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/cluster"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// restartedPod takes its name and its count of restarts.
const restartedPod = `
---
apiVersion: v1
kind: Pod
metadata: {name: %s}
spec: {nodeName: node, restartPolicy: Always, containers: [{name: main, image: app}]}
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
  containerStatuses:
    - {name: main, ready: true, restartCount: %d, state: {running: {}}, lastState: {terminated: {exitCode: 1}}}
`

func TestTheWatchGoesOnAfterTheFirstContainerThatKeepsEnding(t *testing.T) {
	after := func(quick, slow int) *delivery.Record {
		pods := fmt.Sprintf(restartedPod, "quick", quick) + fmt.Sprintf(restartedPod, "slow", slow)
		return ruletest.Delivery{Real: true, Render: pods}.Record(t)
	}

	record := after(4, 4)
	now := record.After
	later := []*snapshot.Snapshot{after(5, 4).After, after(5, 5).After}

	deadline := &cluster.Deadline{Timeout: time.Minute}
	deadline.Restart()

	last, err := cluster.Steady{
		Records:  []*delivery.Record{record},
		Deadline: deadline,
		Await:    func(context.Context) (*snapshot.Snapshot, error) { return now, nil },
		Next: func(context.Context, time.Duration) (*snapshot.Snapshot, error) {
			if len(later) == 0 {
				t.Fatal("the watch goes on, though it has given up on both")
			}
			now = later[0]
			later = later[1:]
			return now, nil
		},
	}.Run(t.Context(), now, time.Now())
	if err != nil {
		t.Fatal(err)
	}

	record.After = last
	found := rules.Check(record, rules.NoLab{})
	ruletest.Fires(t, rules.Restarts, found, "Pod shop/quick")
	ruletest.Fires(t, rules.Restarts, found, "Pod shop/slow")
}
