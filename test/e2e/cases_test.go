package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/model/finding"
)

// knownCase is a case.yaml: a tiny chart with one fault, and its repaired twin.
type knownCase struct {
	Args     []string `json:"args"`
	Mentions []string `json:"mentions"`
	// Rules are all that must be found, and At is where the first of them stands.
	Rules []finding.RuleID `json:"rules"`
	At    string           `json:"at"`
	// Quick puts the case into the quick tier.
	Quick bool `json:"quick"`
}

func TestKnownCases(t *testing.T) {
	playCases(t, func(c knownCase) bool { return c.Quick })
}

func TestLong_KnownCases(t *testing.T) {
	playCases(t, func(c knownCase) bool { return !c.Quick })
}

func playCases(t *testing.T, chosen func(knownCase) bool) {
	t.Parallel()
	descriptions, err := filepath.Glob("testdata/cases/*/case.yaml")
	if err != nil || len(descriptions) == 0 {
		t.Fatal("no cases", err)
	}

	for _, description := range descriptions {
		var c knownCase
		text, err := os.ReadFile(description)
		must(t, err)
		must(t, yaml.Unmarshal(text, &c))
		if !chosen(c) {
			continue
		}

		dir := filepath.Dir(description)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			t.Parallel()
			broken := rehearse(t, dir, append(c.Args, "chart")...)
			t.Log("\n" + broken.describe())
			c.check(t, broken)
			rehearse(t, dir, append(c.Args, "fixed")...).is(finding.Pass)
			if f := broken.serious(); len(f) == 1 && f[0].Paste != nil {
				rehearse(t, dir, slices.Concat(c.Args, pasted(t, f[0]), []string{"chart"})...).is(finding.Pass)
			}
		})
	}
}

func (c knownCase) check(t *testing.T, r result) {
	t.Helper()
	found := r.serious()
	if len(found) == 0 {
		t.Fatal("the fault passes")
	}

	var messages []string
	var rules []finding.RuleID
	for _, f := range found {
		messages = append(messages, f.Message, place(f))
		rules = append(rules, f.Rule)
	}

	contains(t, strings.Join(messages, "\n"), c.Mentions...)
	if !slices.Equal(rules, c.Rules) || place(found[0]) != c.At {
		t.Errorf("want %v at %q, got %v at %q", c.Rules, c.At, rules, place(found[0]))
	}
}
