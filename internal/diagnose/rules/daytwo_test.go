package rules_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// Builders for the rules that compare phases or legs.

// daySettings is a ConfigMap with these entries.
func daySettings(data string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {%s}
`, data)
}

// daySecret is a Secret with this password.
func daySecret(password string) string {
	return fmt.Sprintf(`
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {password: %s}
`, base64.StdEncoding.EncodeToString([]byte(password)))
}

// dayWeb is a ready Deployment.
const dayWeb = `
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 1
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {checksum: first}}
    spec: {containers: [{name: main, image: web}]}
status:
  replicas: 1
  updatedReplicas: 1
  readyReplicas: 1
  availableReplicas: 1
  conditions: [{type: Available, status: "True"}]
`

// dayCRD defines the kind Widget.
const dayCRD = `
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
    - name: v1
      served: true
      schema: {openAPIV3Schema: {description: A widget, properties: {size: {type: integer}}}}
status: {conditions: [{type: Established, status: "True"}]}
`

// clusterWideKinds makes a cluster serve these kinds, so that a rendered object of them gets no namespace.
const clusterWideKinds = `
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: view}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: others.example.org}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: other}}
`

// dayWith gives the first object of a text further metadata.
func dayWith(text, metadata string) string {
	return strings.Replace(text, "metadata: {", "metadata: {"+metadata+", ", 1)
}

// dayTwo is a phase that follows an install in the same leg.
func dayTwo(leg legs.Name, phase delivery.Phase, installed, rendered string) ruletest.Delivery {
	install := ruletest.Delivery{Leg: leg, Had: clusterWideKinds, Render: installed}
	return ruletest.Delivery{Leg: leg, Phase: phase, Had: clusterWideKinds, Render: rendered, Previous: &install}
}

// dayInCRDs moves what a record has rendered to the chart's crds/ folder.
func dayInCRDs(record *delivery.Record) {
	for i := range record.Items {
		record.Items[i].File = "crds/all.yaml"
	}
}

// daySynced is an install that Argo CD calls synced and healthy.
func daySynced(t *testing.T, render string) *delivery.Record {
	t.Helper()

	record := ruletest.Delivery{Leg: legs.ArgoCD, Had: clusterWideKinds, Render: render}.Record(t)
	record.Reconciler = &delivery.Reconciler{Sync: delivery.Synced, Health: delivery.Healthy}
	return record
}

// dayDrifted is an install of one object that Argo CD finds stored otherwise than it has asked.
func dayDrifted(t *testing.T, wanted, live string) *delivery.Record {
	t.Helper()

	record := daySynced(t, wanted)
	item := record.Items[0]

	record.Reconciler.Sync = delivery.OutOfSync
	record.Reconciler.Resources = []delivery.Resource{
		{Ref: item.Ref(), Sync: delivery.OutOfSync, Wanted: item.Object, Live: ruletest.Objects(t, live)[0]},
	}
	return record
}

func dayCheck(record *delivery.Record) []finding.Finding { return rules.Check(record, rules.NoLab{}) }

// dayOnly requires findings of these rules and no others.
func dayOnly(t *testing.T, found []finding.Finding, want ...*rules.Rule) {
	t.Helper()

	if !slices.EqualFunc(want, found, (*rules.Rule).Made) {
		t.Errorf("these are not just the %d findings that were expected:", len(want))
		for _, f := range found {
			t.Logf("%s: %s", f.Rule, f.Message)
		}
	}
}

// dayPastes requires a fix that adds these flags.
func dayPastes(t *testing.T, f finding.Finding, flags ...string) {
	t.Helper()

	if f.Paste == nil || !slices.Equal(f.Paste.Flags, flags) {
		t.Errorf("%s offers %+v, want the flags %q", f.Rule, f.Paste, flags)
	}
}

// dayIgnores requires a fix that has Argo CD ignore a field.
func dayIgnores(t *testing.T, f finding.Finding, pointer string) {
	t.Helper()

	if f.Paste == nil || !strings.Contains(f.Paste.Application, fmt.Sprintf("- %q", pointer)) {
		t.Errorf("%s offers %+v, want ignoreDifferences for %s", f.Rule, f.Paste, pointer)
	}
}
