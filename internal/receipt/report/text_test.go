package report

import (
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/receipt"
)

// sample was written by the first release. Every later one must read all of it.
func sample(t *testing.T) *receipt.Chart {
	t.Helper()
	var r receipt.Chart
	text, err := os.ReadFile("../receipt/testdata/chart-receipt-v1.yaml")
	if err == nil {
		err = yaml.UnmarshalStrict(text, &r)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &r
}

func TestStoredReceiptStillReads(t *testing.T) {
	text := Text(sample(t), Style{})
	for _, want := range []string{"BLOCKED", "No container ran", "credential-changes", "templates/secret.yaml:8", "--set-string database.password="} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}

func TestOnlyOurOwnColoursReachTheTerminal(t *testing.T) {
	r := sample(t)
	r.Spec.Findings[0].Message = "a\x1b[2Jb\rc\u202ed"
	r.Spec.Inputs.Chart.Name = "\x1b]0;title\a"
	if plain := Text(r, Style{}); strings.ContainsAny(plain, "\x1b\r\a\u202e") {
		t.Errorf("%q", plain)
	}
	if coloured := Text(
		r,
		Style{Color: true},
	); !strings.Contains(coloured, "\x1b[1;31mBLOCKED") ||
		strings.Contains(coloured, "\x1b[2J") {
		t.Errorf("%q", coloured)
	}
}

func TestLongLinesWrap(t *testing.T) {
	_, findings, _ := strings.Cut(Text(sample(t), Style{Width: 72}), "credential-changes")
	for line := range strings.Lines(findings) {
		if len(line) > 73 {
			t.Errorf("too long: %s", line)
		}
	}
}

func TestAChartGivesNoOrderToARunner(t *testing.T) {
	if got := Printable(
		"a::b\n  ::error::boo ##[group] ##vso[task.x]",
	); got != "a::b\n  :\\:error::boo ##\\[group] ##vso\\[task.x]" {
		t.Error(got)
	}
}
