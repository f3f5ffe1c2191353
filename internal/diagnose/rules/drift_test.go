package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
)

const dayAutoscaler = `
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaler}
spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, maxReplicas: 5}
`

func TestAutoscalerOwnsReplicas(t *testing.T) {
	fixed := ruletest.Delivery{Render: dayWeb, Live: dayAutoscaler}
	f := ruletest.Fires(t, rules.AutoscalerOwnsReplicas, fixed.Check(t),
		"Deployment shop/web sets spec.replicas although HorizontalPodAutoscaler shop/scaler scales it")
	ruletest.Weighs(t, f, finding.Watch)
	dayIgnores(t, f, "/spec/replicas")

	leftOut := ruletest.Delivery{
		Render: strings.Replace(dayWeb, "  replicas: 1\n", "", 1),
		Live:   dayAutoscaler + dayWeb,
	}
	ruletest.Quiet(t, rules.AutoscalerOwnsReplicas, leftOut.Check(t))
}

func TestAutoscalerOwnsReplicasThatArgoCDIgnores(t *testing.T) {
	record := ruletest.Delivery{Leg: legs.ArgoCD, Render: dayWeb, Live: dayAutoscaler}.Record(t)
	record.Reconciler = &delivery.Reconciler{Sync: delivery.Synced, Health: delivery.Healthy}
	ruletest.Fires(t, rules.AutoscalerOwnsReplicas, dayCheck(record))

	record.Reconciler.Ignored = []delivery.Ignore{
		{Object: object.Key{Group: "apps", Kind: "Deployment"}, Fields: []string{"/spec/replicas"}},
	}
	ruletest.Quiet(t, rules.AutoscalerOwnsReplicas, dayCheck(record))
}

func TestAutoscalerOwnsReplicasInAConflict(t *testing.T) {
	resync := dayTwo(legs.Apply, delivery.Resync, dayWeb, dayWeb)
	resync.Live = dayAutoscaler + dayWeb
	resync.Refused = map[string]string{"web": `Apply failed with 1 conflict: ` +
		`conflict with "kube-controller-manager" with subresource "scale" using apps/v1: .spec.replicas`}

	found := resync.Check(t)
	ruletest.Weighs(t, ruletest.Fires(t, rules.AutoscalerOwnsReplicas, found, "Deployment shop/web"), finding.Blocked)
	ruletest.Quiet(t, rules.FieldConflict, found)
}

const (
	dayRole = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
`
	dayAggregation = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {reader: shop}}]}\n"
	dayReadsPods   = `rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]`
	dayReadsNodes  = `rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]`
)

func TestAggregatedRules(t *testing.T) {
	aggregated := dayCheck(dayDrifted(t, dayRole+dayAggregation+dayReadsPods, dayRole+dayAggregation+dayReadsNodes))
	f := ruletest.Fires(t, rules.AggregatedRules, aggregated, "ClusterRole reader has an aggregationRule")
	ruletest.Weighs(t, f, finding.Watch)
	dayOnly(t, aggregated, rules.AggregatedRules)

	ruletest.Quiet(t, rules.AggregatedRules, dayCheck(daySynced(t, dayRole+dayAggregation)))
	ruletest.Quiet(t, rules.AggregatedRules, dayCheck(dayDrifted(t, dayRole+dayReadsPods, dayRole+dayReadsNodes)))
}

func TestAggregatedRulesInAConflict(t *testing.T) {
	role := dayRole + dayAggregation + dayReadsPods
	resync := dayTwo(legs.Apply, delivery.Resync, role, role)
	resync.Refused = map[string]string{
		"reader": `Apply failed with 1 conflict: conflict with "clusterrole-aggregation-controller": .rules`,
	}

	found := resync.Check(t)
	ruletest.Weighs(t, ruletest.Fires(t, rules.AggregatedRules, found, "ClusterRole reader"), finding.Blocked)
	ruletest.Quiet(t, rules.FieldConflict, found)
}

func TestNeverInSync(t *testing.T) {
	rewritten := dayDrifted(t, daySettings("mode: fast"), daySettings("mode: safe"))
	f := ruletest.Fires(t, rules.NeverInSync, dayCheck(rewritten),
		"ConfigMap shop/settings is OutOfSync", `asks for "fast" in data.mode, and the cluster stores "safe"`)
	dayIgnores(t, f, "/data/mode")

	ruletest.Quiet(t, rules.NeverInSync, dayCheck(daySynced(t, daySettings("mode: fast"))))

	// A generated field differs because of the render, and a failed sync has not written the field at all.
	ruletest.Quiet(t, rules.NeverInSync, rules.Check(rewritten, dayCalls("randAlphaNum")))
	rewritten.Reconciler.Failed = true
	ruletest.Quiet(t, rules.NeverInSync, dayCheck(rewritten))
}

// dayJob takes a further line of its spec.
const dayJob = `
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template: {spec: {containers: [{name: main, image: migrate}]}}
  %s
status: {conditions: [{type: Complete, status: "True"}]}
`

func TestJobReruns(t *testing.T) {
	check := func(spec string, role delivery.Role, selfHeal bool) []finding.Finding {
		record := daySynced(t, fmt.Sprintf(dayJob, spec))
		record.Items[0].Role = role
		record.Reconciler.SelfHeal = selfHeal
		return dayCheck(record)
	}

	const ttl = "ttlSecondsAfterFinished: 60"
	ruletest.Fires(t, rules.JobReruns, check(ttl, delivery.Ordinary, true), "Job shop/migrate is removed by its TTL")

	ruletest.Quiet(t, rules.JobReruns, check("", delivery.Ordinary, true))
	ruletest.Quiet(t, rules.JobReruns, check(ttl, delivery.Hook, true))
	ruletest.Quiet(t, rules.JobReruns, check(ttl, delivery.Ordinary, false))
}
