// Package ruletest tests rules without a cluster, on records that are written as YAML.
//
// Every rule needs a call of Fires and one of Quiet that name it. test/house looks for both.
package ruletest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// Namespace is the release's.
const Namespace = "shop"

// Fires requires a finding of the rule whose message holds all the words, and returns it.
func Fires(t *testing.T, rule *rules.Rule, found []finding.Finding, words ...string) finding.Finding {
	t.Helper()

	for _, f := range found {
		isMissing := func(word string) bool { return !strings.Contains(f.Message, word) }
		if !rule.Made(f) || slices.ContainsFunc(words, isMissing) {
			continue
		}

		if f.Message == "" || f.Fix == "" {
			t.Errorf("%s has no message or no fix: %+v", rule.ID, f)
		}
		return f
	}

	t.Fatalf("no finding of %s holds %q. There are:\n%s", rule.ID, words, describe(found))
	return finding.Finding{}
}

// Quiet requires that the rule has found nothing.
func Quiet(t *testing.T, rule *rules.Rule, found []finding.Finding) {
	t.Helper()

	if slices.ContainsFunc(found, rule.Made) {
		t.Errorf("%s fires:\n%s", rule.ID, describe(found))
	}
}

// Weighs requires a finding's severity.
func Weighs(t *testing.T, f finding.Finding, want finding.Severity) {
	t.Helper()

	if f.Severity != want {
		t.Errorf("%s is %s, want %s: %s", f.Rule, f.Severity, want, f.Message)
	}
}

func describe(found []finding.Finding) string {
	var text strings.Builder
	for _, f := range found {
		fmt.Fprintf(&text, "  %s %s: %s\n", f.Severity, f.Rule, f.Message)
	}
	return text.String()
}
