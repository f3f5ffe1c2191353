// Package house holds the rules of the codebase itself: which package may import which, and that
// generated files are current.
package house

import (
	"encoding/json"
	"flag"
	"os"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/rehearse/rehearse/internal/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

var update = flag.Bool("update", false, "rewrite the generated files instead of comparing them")

func TestGeneratedFilesAreCurrent(t *testing.T) {
	// Later releases add fields, and an older schema should not refuse their receipts.
	schema, err := json.MarshalIndent((&jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true}).Reflect(&receipt.Chart{}), "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"../../docs/rules.md":                   finding.Manual(),
		"../../docs/schemas/chart-receipt.json": string(schema) + "\n",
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
