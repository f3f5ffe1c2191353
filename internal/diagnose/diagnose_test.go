package diagnose

import (
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/snapshot"
)

// delivered is the record of a cluster with one node that holds the objects as they are written.
func delivered(t *testing.T, text string) *delivery.Record {
	t.Helper()
	manifests, err := manifest.Parse("templates/all.yaml", text)
	if err != nil {
		t.Fatal(err)
	}

	set, _ := facts.Builtin("kind")
	live := set.Objects("v1.37.0")
	record := &delivery.Record{Phase: delivery.Install, Setting: delivery.Setting{
		Leg:       delivery.Apply,
		Facts:     &set,
		Baseline:  snapshot.New(nil, live),
		Namespace: "ns",
		Given:     func(string) bool { return false },
	}}
	var items []delivery.Item
	for _, m := range manifests {
		items = append(items, delivery.Item{Manifest: m})
		live = append(live, m.Object)
	}

	record.SetItems(items)
	record.Before = record.Baseline
	record.After = snapshot.New(nil, live)
	return record
}

func rules(record *delivery.Record) (all []finding.RuleID) {
	for _, f := range Conclude(Delivery(record, NoLab{})) {
		all = append(all, f.Rule)
	}
	return all
}

const atZeroOfOne = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: ns, generation: 1},
  spec: {replicas: 1, template: {spec: {containers: [{name: main, image: web}]}}}, status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1}}`

func TestUnreadyWithoutACauseIsWaitedForAndNeverPasses(t *testing.T) {
	record := delivered(t, atZeroOfOne)
	if waiting := Unexplained(
		record,
		record.After,
	); len(waiting) != 1 ||
		!slices.Equal(rules(record), []finding.RuleID{finding.NoCause.ID}) {
		t.Errorf("waits for %v, and finds %v", waiting, rules(record))
	}
}

func TestAnInstallerThatStoppedNeverPasses(t *testing.T) {
	for _, phase := range []delivery.Phase{delivery.Install, delivery.Uninstall} {
		record := delivered(t, "")
		record.Phase = phase
		record.Stalls = []delivery.Stall{{Snapshot: record.After}}
		if phase == delivery.Uninstall {
			record.Previous = delivered(t, "")
		}
		if got := rules(record); !slices.Equal(got, []finding.RuleID{finding.NoCause.ID}) {
			t.Errorf("%s: %v", phase, got)
		}
	}
}

func TestRefusalsInEachInstallersWords(t *testing.T) {
	for message, want := range map[string]*finding.Rule{
		`error getting namespace x: namespaces "x" not found`:                                                    finding.MissingNamespace,
		`resource mapping not found for name: "c": no matches for kind "ConfigMap" in version "v1"`:              finding.MissingKind,
		`failed to discover server resources for group version a/v1: the server could not find the requested`:    finding.MissingKind,
		`failed to create typed patch object (ns/c; /v1, Kind=ConfigMap): .dta: field not declared in schema`:    finding.UnknownField,
		`ConfigMap in version "v1" cannot be handled as a ConfigMap: json: cannot unmarshal bool into Go struct`: finding.WrongType,
		"ConfigMap \"c\" is invalid: data: Forbidden: field is immutable when `immutable` is set":                finding.ImmutableField,
		`configmaps "c" is forbidden: exceeded quota: q, requested: configmaps=1`:                                finding.QuotaExceeded,
		`words that no rule knows`: finding.Refused,
	} {
		record := delivered(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ns}}")
		record.Refuse(record.Items[0].Ref(), message)
		if got := rules(record); !slices.Equal(got, []finding.RuleID{want.ID}) {
			t.Errorf("%s: got %v, want %s", message, got, want.ID)
		}
	}
}

func TestTextThatInstallersPassOver(t *testing.T) {
	for value, want := range map[string][]finding.RuleID{
		`"size = 1e+06"`: {finding.ExponentNumber.ID}, `"a: 2.5e+09"`: {finding.ExponentNumber.ID}, `"sha3e+06"`: nil, `"1e+03"`: nil, `"1.0e+06"`: nil,
		`"host\r"`: {finding.CarriageReturn.ID}, `"a\r\nb\r\n"`: nil,
		`"port %!s(float64=80)"`: {finding.WrongType.ID}, `"100%!"`: nil, `"var m map[string]int"`: nil,
	} {
		if got := rules(
			delivered(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ns}, data: {a: "+value+"}}"),
		); !slices.Equal(
			got,
			want,
		) {
			t.Errorf("%s: got %v, want %v", value, got, want)
		}
	}
}

func TestAWaitThatGaveUpNeverPasses(t *testing.T) {
	const settings = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: ns}}"
	if got := rules(delivered(t, settings)); len(got) > 0 {
		t.Errorf("without giving up: %v", got)
	}

	byLeg := delivered(t, settings)
	byCluster := delivered(t, settings)
	byLeg.GaveUp = []string{"Argo CD"}
	byCluster.After.GaveUp = []string{"the control plane"}
	for _, record := range []*delivery.Record{byLeg, byCluster} {
		if got := rules(record); !slices.Equal(got, []finding.RuleID{finding.GaveUp.ID}) {
			t.Errorf("after giving up: %v", got)
		}
	}
}
