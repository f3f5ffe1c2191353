package status

import (
	"fmt"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// syncInPhase takes the phase of the last sync.
const syncInPhase = `
  operationState:
    phase: %s
    message: waiting for completion of hook batch/Job/smoke
`

// syncWithHook takes the phase of the sync and of its hook, the revision that was synced, and the type of the hook.
const syncWithHook = `
  operationState:
    phase: %[1]s
    syncResult:
      revision: %[2]s
      resources:
      - group: batch
        version: v1
        kind: Job
        namespace: shop
        name: smoke
        hookType: %[3]s
        hookPhase: %[1]s
        message: Job has reached the specified backoff limit
`

// managedConfigMap takes more fields of the resource.
const managedConfigMap = `
  resources:
  - {version: v1, kind: ConfigMap, namespace: shop, name: settings, status: Synced, %s}
`

// configMap takes its name.
const configMap = `
apiVersion: v1
kind: ConfigMap
metadata: {name: %s}
`

// withCondition takes the type and the message of a condition.
const withCondition = `
  conditions: [{type: %s, message: %q}]
`

func TestStaleStatus(t *testing.T) {
	const day = 24 * time.Hour

	cases := []struct {
		name                 string
		period, fresh, stale time.Duration
		age                  string
	}{
		{"after an hour", 3 * time.Minute, 55 * time.Minute, 65 * time.Minute, "65m"},
		{"after three long periods", 2 * time.Hour, 5 * time.Hour, 7 * time.Hour, "7h"},
		{"after a week if only webhooks start a comparison", 0, 6 * day, 8 * day, "8d"},
	}

	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			comparedAgo := func(age time.Duration) []finding.Finding {
				at := time.Now().Add(-age).Format(time.RFC3339)
				return observation{status: fmt.Sprintf("  reconciledAt: %q", at), period: c.period}.doubts(t)
			}

			f := ruletest.Fires(t, rules.StaleStatus, comparedAgo(c.stale), "last compared it "+c.age+" ago")
			ruletest.Weighs(t, f, finding.Watch)

			ruletest.Quiet(t, rules.StaleStatus, comparedAgo(c.fresh))
		})
	}
}

func TestStaleStatusNeedsAComparison(t *testing.T) {
	neverCompared := observation{period: 3 * time.Minute}
	ruletest.Quiet(t, rules.StaleStatus, neverCompared.doubts(t))
}

func TestNoCauseForSyncUnderWay(t *testing.T) {
	running := observation{status: fmt.Sprintf(syncInPhase, "Running")}
	ruletest.Fires(t, rules.NoCause, running.doubts(t), "still under way", "hook batch/Job/smoke")

	succeeded := observation{status: fmt.Sprintf(syncInPhase, "Succeeded")}
	ruletest.Quiet(t, rules.NoCause, succeeded.doubts(t))

	explained := running
	explained.found = []finding.Finding{rules.CrashLoop.Complete(finding.Finding{Message: "The Job smoke fails."})}
	ruletest.Quiet(t, rules.NoCause, explained.doubts(t))
}

func TestCrashLoopOfHook(t *testing.T) {
	failed := observation{status: fmt.Sprintf(syncWithHook, "Failed", "v2", "PreSync")}
	f := ruletest.Fires(t, rules.CrashLoop, failed.doubts(t), "PreSync hook Job shop/smoke failed", "backoff limit")
	ruletest.Weighs(t, f, finding.Blocked)

	succeeded := observation{status: fmt.Sprintf(syncWithHook, "Succeeded", "v2", "PreSync")}
	ruletest.Quiet(t, rules.CrashLoop, succeeded.doubts(t))
}

func TestCrashLoopOfHookInOlderRevision(t *testing.T) {
	afterApply := observation{status: fmt.Sprintf(syncWithHook, "Failed", "v1", "PostSync")}
	f := ruletest.Fires(t, rules.CrashLoop, afterApply.doubts(t), "PostSync hook Job shop/smoke failed")
	ruletest.Weighs(t, f, finding.Watch)

	beforeApply := observation{status: fmt.Sprintf(syncWithHook, "Failed", "v1", "PreSync")}
	ruletest.Quiet(t, rules.CrashLoop, beforeApply.doubts(t))
}

func TestOutOfSyncForMissingObject(t *testing.T) {
	managed := fmt.Sprintf(managedConfigMap, "")

	absent := observation{status: managed, live: fmt.Sprintf(configMap, "other")}
	ruletest.Fires(t, rules.OutOfSync, absent.doubts(t), "ConfigMap shop/settings is not on the cluster")

	present := observation{status: managed, live: fmt.Sprintf(configMap, "settings")}
	ruletest.Quiet(t, rules.OutOfSync, present.doubts(t))

	unread := observation{status: managed}
	ruletest.Quiet(t, rules.OutOfSync, unread.doubts(t))

	for _, mayBeGone := range []string{"hook: true", "requiresPruning: true"} {
		gone := observation{status: fmt.Sprintf(managedConfigMap, mayBeGone), live: absent.live}
		ruletest.Quiet(t, rules.OutOfSync, gone.doubts(t))
	}
}

func TestOutOfSyncIgnoresNamespaceOfClusterScopedObject(t *testing.T) {
	const managed = `
  resources:
  - {group: storage.k8s.io, version: v1, kind: StorageClass, namespace: shop, name: fast, status: Synced}
`
	const class = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: %s}}`

	absent := observation{status: managed, live: fmt.Sprintf(class, "slow")}
	ruletest.Fires(t, rules.OutOfSync, absent.doubts(t), "StorageClass fast is not on the cluster")

	present := observation{status: managed, live: fmt.Sprintf(class, "fast")}
	ruletest.Quiet(t, rules.OutOfSync, present.doubts(t))
}

// orphanWarning is a warning of Argo CD that no rule stands for.
var orphanWarning = observation{
	status: fmt.Sprintf(withCondition, "OrphanedResourceWarning", "Application has 1 orphaned resources"),
}

func TestSharedObjectFromWarning(t *testing.T) {
	const message = "ConfigMap/settings is part of applications argocd/web and admin"

	shared := observation{status: fmt.Sprintf(withCondition, "SharedResourceWarning", message)}
	f := ruletest.Fires(t, rules.SharedObject, shared.doubts(t), message)
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.SharedObject, orphanWarning.doubts(t))
}

func TestDuplicateObjectFromWarning(t *testing.T) {
	const message = "Resource /ConfigMap/shop/settings appeared 2 times among application resources"

	repeated := observation{status: fmt.Sprintf(withCondition, "RepeatedResourceWarning", message+".")}
	f := ruletest.Fires(t, rules.DuplicateObject, repeated.doubts(t), message+" (RepeatedResourceWarning)")
	ruletest.Weighs(t, f, finding.Watch)

	ruletest.Quiet(t, rules.DuplicateObject, orphanWarning.doubts(t))
}
