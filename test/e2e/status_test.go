package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// argoCRD defines one of Argo CD's kinds so that an object brings its own status.
func argoCRD(kind string) string {
	return strings.NewReplacer("name: v1,", "name: v1alpha1,", "subresources: {status: {} },", "").
		Replace(crd("argoproj.io", kind))
}

func TestLong_StatusDoubtsSyncedAndHealthy(t *testing.T) {
	t.Parallel()
	ago := func(age time.Duration) string {
		return "reconciledAt: '" + time.Now().Add(-age).UTC().Format(time.RFC3339) + "'"
	}
	manages := func(kind, name string) string {
		return fmt.Sprintf(
			"resources: [{group: apps, version: v1, kind: %s, namespace: default, name: %s, status: Synced}]", kind,
			name,
		)
	}
	failed := func(hook, revision string) string {
		return fmt.Sprintf(
			"operationState: {phase: Failed, operation: {}, startedAt: '2020-01-01T00:00:00Z', "+
				"syncResult: {revision: %s, resources: [{group: batch,"+
				" version: v1, kind: Job, namespace: default, name: smoke, hookType: %s, hookPhase: Failed, "+
				"message: backoff limit}]} }",
			revision,
			hook,
		)
	}

	cases := map[string]struct {
		status string
		result finding.Result
		rules  []*rules.Rule
	}{
		"fine":       {ago(10*time.Minute) + ", " + manages("Deployment", "web"), finding.Pass, nil},
		"missing":    {manages("StatefulSet", "gone"), finding.ResultWatch, []*rules.Rule{rules.OutOfSync}},
		"stale":      {ago(90 * 24 * time.Hour), finding.ResultWatch, []*rules.Rule{rules.StaleStatus}},
		"hook":       {failed("PostSync", "new"), finding.ResultBlocked, []*rules.Rule{rules.CrashLoop}},
		"older-hook": {failed("PostSync", "old"), finding.ResultWatch, []*rules.Rule{rules.CrashLoop}},
		"taken-back": {failed("PreSync", "old"), finding.Pass, nil},
		"shared": {
			"conditions: [{type: SharedResourceWarning, message: Service/web is part of applications a and b}]",
			finding.ResultWatch,
			[]*rules.Rule{rules.SharedObject},
		},
		"of-bad-set":  {"", finding.ResultBlocked, []*rules.Rule{rules.SetFails}},
		"of-good-set": {"", finding.Pass, nil},
	}

	objects := []string{argoCRD("Application"), argoCRD("ApplicationSet"), deployment("web")}
	for set, fails := range map[string]string{"bad-set": "True", "good-set": "False"} {
		objects = append(objects, document("argoproj.io/v1alpha1", "ApplicationSet", set+", namespace: argocd",
			"status: {conditions: [{type: ErrorOccurred, status: '"+fails+"', message: repository not found}]}"))
	}

	for name, c := range cases {
		metadata := name + ", namespace: argocd"
		if set, isOwned := strings.CutPrefix(name, "of-"); isOwned {
			metadata += ", ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, name: " + set +
				", uid: '1'}]"
		}
		objects = append(objects, document("argoproj.io/v1alpha1", "Application", metadata,
			"spec: {source: {repoURL: 'https://u:Canary-url@git.example/a.git?token=Canary-query'}, "+
				"destination: {name: in-cluster, namespace: default} }",
			"status: {sync: {status: Synced, revision: new}, health: {status: Healthy}, "+c.status+" }"))
	}

	dir, _ := liveCluster(t, "namespaces: [argocd]", objects...)
	status := func(args ...string) result {
		r := command(t, dir,
			append([]string{"status", "--kubeconfig", "kubeconfig", "--context", "reader"}, args...)...).run()
		noCanary(t, "status", r.stdout+r.stderr)
		return r
	}

	for name, c := range cases {
		r := status(name, "-o", "json")
		var report receipt.Status
		r.decode(&report)
		r.Result = report.Spec.Result
		r.Findings = report.Spec.Findings

		t.Log(name)
		r.consistent().is(c.result, c.rules...)
	}

	status().exits(1, "ApplicationSet argocd/bad-set", "repository not found", "StatefulSet default/gone")
}
