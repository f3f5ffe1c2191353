package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

func TestRenderFails(t *testing.T) {
	lab := dayReads(manifest.Capabilities, "example.com/v1")
	record := ruletest.Delivery{Render: daySettings("mode: fast")}.Record(t)
	ruletest.Quiet(t, rules.RenderFails, rules.Check(record, lab))

	record.RenderError = "execution error at (shop/templates/check.yaml:2:4): install the operator first"
	f := ruletest.Fires(t, rules.RenderFails, rules.Check(record, lab),
		"install the operator first", "asks .Capabilities.APIVersions for example.com/v1")
	dayPastes(t, f, "--api-versions", "example.com/v1")

	if want := (finding.Source{File: "templates/check.yaml", Line: 2}); f.Source == nil || *f.Source != want {
		t.Errorf("the source is %+v, want %+v", f.Source, want)
	}
}

// dayCompare compares what the helm leg has installed with another leg's delivery.
func dayCompare(t *testing.T, lab dayLab, byHelm string, other ruletest.Delivery) []finding.Finding {
	t.Helper()

	helm := ruletest.Delivery{Leg: legs.Helm, Render: byHelm}
	isGenerated := func(*delivery.Record, object.Key, object.Path) bool { return false }
	return rules.Differences(compare.Legs(helm.Record(t), other.Record(t), isGenerated), lab)
}

func TestLegsDifferInAField(t *testing.T) {
	lab := dayReads(manifest.Lookup)
	apply := ruletest.Delivery{Render: daySettings("mode: safe")}

	ruletest.Fires(t, rules.LegsDiffer, dayCompare(t, lab, daySettings("mode: fast"), apply),
		`ConfigMap shop/settings differs in data.mode: "fast" in the helm leg, "safe" in the apply leg`, "calls lookup")

	ruletest.Quiet(t, rules.LegsDiffer, dayCompare(t, lab, daySettings("mode: safe"), apply))
}

func TestLegsDifferInASecret(t *testing.T) {
	found := dayCompare(t, dayLab{}, daySecret("first"), ruletest.Delivery{Render: daySecret("second")})
	ruletest.Fires(t, rules.LegsDiffer, found, "(secret) in the helm leg, (secret) in the apply leg")
}

func TestLegsDifferInAnObject(t *testing.T) {
	lab := dayReads(manifest.Capabilities, "example.com/v1")
	both := daySettings("") + daySecret("hunter2")

	f := ruletest.Fires(t, rules.LegsDiffer, dayCompare(t, lab, both, ruletest.Delivery{Render: daySettings("")}),
		"Secret shop/login exists after the helm leg, but not after the apply leg")
	dayPastes(t, f, "--api-versions", "example.com/v1")

	// The refusal has already said why.
	refused := ruletest.Delivery{Render: both, Refused: map[string]string{"login": `secrets "login" is forbidden`}}
	ruletest.Quiet(t, rules.LegsDiffer, dayCompare(t, lab, both, refused))
}
