package export

import (
	"encoding/json"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

func TestSARIFFitsGitHub(t *testing.T) {
	chart := &receipt.Chart{}
	for _, rule := range finding.Rules {
		chart.Spec.Findings = append(chart.Spec.Findings, finding.Finding{Rule: rule.ID, Severity: finding.Blocked})
	}

	chart.Spec.Findings[0].Waived = "made by hand"

	text, err := SARIF([]receipt.Run{{Chart: chart}})
	var log sarifLog
	if err != nil || json.Unmarshal([]byte(text), &log) != nil || len(log.Runs[0].Results) != len(finding.Rules) {
		t.Fatalf("%v:\n%s", err, text)
	}

	for _, rule := range log.Runs[0].Tool.Driver.Rules {
		if rule.Title.Text == "" || rule.Help.Text == "" || len(rule.Description.Text) > longestDescription {
			t.Errorf("GitHub refuses the rule %+v", rule)
		}
	}

	for i, result := range log.Runs[0].Results {
		if isWaived := i == 0; (result.Level == "note") != isWaived || result.Locations[0].Physical.Region.Line < 1 {
			t.Errorf("GitHub misreads the result %+v", result)
		}
	}
}
