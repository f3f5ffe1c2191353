package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// dayLab gives the same answers of every field, as if one template had made them all.
type dayLab struct {
	rules.NoLab
	generated []string
	// only, if set, is the one field that is generated.
	only     object.Path
	differs  []manifest.Factor
	supplies string
	spells   string
}

func (l dayLab) Generated(_ manifest.Conditions, _ object.Key, path object.Path) []string {
	if l.only != nil && !l.only.Overlaps(path) {
		return nil
	}
	return l.generated
}

func (l dayLab) Differs(_, _ manifest.Conditions, _ object.Key, _ object.Path) []manifest.Factor {
	return l.differs
}

func (l dayLab) Supplies(manifest.Conditions, object.Key, object.Path) string { return l.supplies }

func (l dayLab) Spells(_ manifest.Conditions, _ object.Key, number string) bool {
	return number == l.spells
}

func (l dayLab) check(t *testing.T, d ruletest.Delivery) []finding.Finding {
	t.Helper()
	return rules.Check(d.Record(t), l)
}

// dayCalls is the lab of a template that calls a function whose result is new at each render.
func dayCalls(function string) dayLab { return dayLab{generated: []string{function}} }

// dayReads is the lab of a template that reads a condition of the render.
func dayReads(condition string, apiVersions ...string) dayLab {
	return dayLab{differs: []manifest.Factor{{Name: condition, APIVersions: apiVersions}}}
}
