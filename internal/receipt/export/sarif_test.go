package export

import (
	"encoding/json"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

func TestSARIFFitsGitHub(t *testing.T) {
	chart := &receipt.Chart{}
	for _, rule := range rules.All() {
		chart.Spec.Findings = append(chart.Spec.Findings, finding.Finding{Rule: rule.ID, Severity: finding.Blocked})
	}

	chart.Spec.Findings[0].Waived = "made by hand"

	text, err := SARIF([]receipt.Run{{Chart: chart}})
	if err != nil {
		t.Fatal(err)
	}

	var log sarifLog
	if err := json.Unmarshal([]byte(text), &log); err != nil {
		t.Fatalf("%v:\n%s", err, text)
	}
	if len(log.Runs[0].Results) != len(rules.All()) {
		t.Fatalf("want a result for each of %d rules:\n%s", len(rules.All()), text)
	}

	for _, rule := range log.Runs[0].Tool.Driver.Rules {
		if rule.Title.Text == "" || rule.Help.Text == "" || len(rule.Description.Text) > maxDescriptionLength {
			t.Errorf("GitHub refuses the rule %+v", rule)
		}
	}

	for i, result := range log.Runs[0].Results {
		isWaived := i == 0
		isNote := result.Level == "note"
		hasLine := result.Locations[0].Physical.Region.Line >= 1
		if isNote != isWaived || !hasLine {
			t.Errorf("GitHub misreads the result %+v", result)
		}
	}
}
