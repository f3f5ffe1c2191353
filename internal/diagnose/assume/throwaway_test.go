package assume_test

import (
	"slices"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/rehearse/rehearse/internal/diagnose/assume"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/workload"
)

const (
	certificateCRD = `
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: certificates.cert-manager.io},
 spec: {group: cert-manager.io, names: {kind: Certificate}}}`

	besideContainers = `
{apiVersion: cert-manager.io/v1, kind: Certificate, metadata: {name: web}, spec: {secretName: tls}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: a, envFrom: [{secretRef: {name: tls}}]}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {type: LoadBalancer}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: served}, spec: {ingressClassName: standard}}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: own}, spec: {ingressClassName: own}}
---
{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}}`
)

func TestOnlyWhatNoContainerDoesIsStoodInFor(t *testing.T) {
	planned := func(builtin string, operators ...workload.Actor) (names []string) {
		record := ruletest.Delivery{Real: true, Had: certificateCRD, Render: besideContainers}.Record(t)
		*record.Facts, _ = facts.Builtin(builtin)
		record.After.Actors = operators

		for _, standIn := range assume.PlanBesideContainers(record, record.After) {
			names = append(names, standIn.Patch.GetKind()+" "+standIn.Patch.GetName())
		}
		return names
	}

	want := []string{"Secret tls", "Service web", "Ingress served", "CustomResourceDefinition pods.metrics.k8s.io"}
	if got := planned("default"); !slices.Equal(got, want) {
		t.Errorf("with a cloud and no operator: %q", got)
	}

	operator := workload.Actor{Rules: map[string][]rbacv1.PolicyRule{"": {
		{APIGroups: []string{"cert-manager.io"}, Resources: []string{"certificates/status"}, Verbs: []string{"update"}},
	}}}
	if got := planned("kind", operator); got != nil {
		t.Errorf("with an operator and no cloud: %q", got)
	}
}
