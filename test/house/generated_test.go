// Package house holds the rules of the codebase itself: which package may import which, and that
// generated files are current.
package house

import (
	"flag"
	"os"
	"testing"

	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

var update = flag.Bool("update", false, "rewrite the generated files instead of comparing them")

func TestGeneratedFilesAreCurrent(t *testing.T) {
	schema := func(of any) string {
		text, err := receipt.Schema(of)
		if err != nil {
			t.Fatal(err)
		}
		return string(text) + "\n"
	}
	for path, want := range map[string]string{
		"../../docs/rules.md":                   finding.Manual(),
		"../../docs/schemas/chart-receipt.json": schema(&receipt.Chart{}),
		"../../docs/schemas/walk-receipt.json":  schema(&receipt.Walk{}),
	} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date: run make generate", path)
		}
	}
}
