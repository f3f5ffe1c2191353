package diagnose

import (
	"fmt"
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
)

const brokers = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: broker, namespace: ns},
  spec: {serviceName: kafka, template: {metadata: {labels: {app: broker}}, spec: {containers: [{name: main, image: web, args: [%q]}]}}}}
---
`

func TestAMissingGoverningServiceMattersIfPodsAreNamedUnderIt(t *testing.T) {
	for text, want := range map[string]finding.Severity{
		"org.apache.kafka.common.Serializer": finding.Note,
		"broker-0.kafka-other:9092":          finding.Note,
		"broker-0.kafka:9092":                finding.Watch,
		"$(POD_NAME).kafka:9092":             finding.Watch,
		"$HOSTNAME.kafka.ns.svc":             finding.Watch,
	} {
		found := Delivery(delivered(t, fmt.Sprintf(brokers, text)), NoLab{})
		if i := slices.IndexFunc(
			found,
			func(f finding.Finding) bool { return f.Rule == finding.MissingReference.ID },
		); i < 0 ||
			found[i].Severity != want {
			t.Errorf("%s: want %s in %+v", text, want, found)
		}
	}
}

func TestABudgetMaySelectByALabelThatAControllerAdds(t *testing.T) {
	const rest = `{apiVersion: v1, kind: Pod, metadata: {name: broker-0, namespace: ns, ownerReferences: [{controller: true, kind: StatefulSet, name: broker}], labels: {apps.kubernetes.io/pod-index: "0"}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: first, namespace: ns}, spec: {selector: {matchLabels: {apps.kubernetes.io/pod-index: %q}}}}`
	for index, want := range map[string]bool{"0": false, "7": true} {
		found := Delivery(delivered(t, fmt.Sprintf(brokers+rest, "", index)), NoLab{})
		if slices.ContainsFunc(
			found,
			func(f finding.Finding) bool { return f.Rule == finding.GuardsNothing.ID },
		) != want {
			t.Errorf("index %s: %+v", index, found)
		}
	}
}

func TestAPolicyMayBeForAnotherRelease(t *testing.T) {
	const policy = `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: %s, namespace: ns}, spec: {podSelector: {matchLabels: {%s}}}}`
	for _, c := range []struct {
		name, labels string
		want         finding.Severity
	}{{"cache", "app: redis", finding.Note}, {"broker", "app: brokr", finding.Watch}, {"ports", "app: broker, tier: none", finding.Watch}} {
		found := Delivery(delivered(t, fmt.Sprintf(brokers+policy, "", c.name, c.labels)), NoLab{})
		if i := slices.IndexFunc(
			found,
			func(f finding.Finding) bool { return f.Rule == finding.GuardsNothing.ID },
		); i < 0 ||
			found[i].Severity != c.want {
			t.Errorf("%+v: %+v", c, found)
		}
	}
}
