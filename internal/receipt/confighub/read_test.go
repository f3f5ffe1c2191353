package confighub_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt/confighub"
)

// parity takes the result of its one check.
const parity = `
kind: LiveHelmConfigHubParityReceipt
spec:
  chart: shop
  result: %[1]s
  checks: [{name: regular-helm-live, result: %[1]s, detail: 1 of 2 pods ready}]
`

func findingsOf(t *testing.T, result string) []finding.Finding {
	t.Helper()

	path := filepath.Join(t.TempDir(), "receipt.yaml")
	if err := os.WriteFile(path, fmt.Appendf(nil, parity, result), 0o600); err != nil {
		t.Fatal(err)
	}

	chart, _, err := confighub.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	return chart.Spec.Findings
}

func TestImported(t *testing.T) {
	f := ruletest.Fires(t, rules.Imported, findingsOf(t, "blocked"), "regular-helm-live: 1 of 2 pods ready")
	ruletest.Weighs(t, f, finding.Blocked)
	if !slices.Equal(f.Legs, []legs.Name{legs.Helm}) {
		t.Errorf("the legs are %v, want helm", f.Legs)
	}

	ruletest.Weighs(t, ruletest.Fires(t, rules.Imported, findingsOf(t, "watch")), finding.Watch)

	ruletest.Quiet(t, rules.Imported, findingsOf(t, "pass"))
}
