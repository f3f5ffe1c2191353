// Package house holds the rules of the codebase itself: which package may import which, that the seams hold, that each
// rule is tested, that generated files are current, and that dependencies are as we take them to be.
package house

import (
	"encoding/json"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/userfile"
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
		"../../docs/schemas/facts.json":         fileSchema(t, &facts.Facts{}, "Facts"),
		"../../docs/schemas/config.json":        fileSchema(t, &waiver.Config{}, "Config"),
		"../../docs/schemas/package.json":       fileSchema(t, &packagefile.Package{}, "Package"),
		"../../docs/schemas/sources.json":       fileSchema(t, &fetch.Sources{}, "Sources"),
		"../../docs/schemas/clusters.json":      fileSchema(t, &apps.Clusters{}, "Clusters"),
		"../../docs/rules.md":                   rules.Manual(),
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

// fileSchema describes a file that users write. Its header may be left out, and a key that is not known is a slip.
func fileSchema(t *testing.T, of any, kind string) string {
	t.Helper()
	var ids, legNames []any
	for _, rule := range rules.All() {
		ids = append(ids, rule.ID)
	}
	for _, leg := range legs.All() {
		legNames = append(legNames, leg)
	}

	words := map[reflect.Type][]any{
		reflect.TypeFor[finding.RuleID]():      ids,
		reflect.TypeFor[legs.Name]():           legNames,
		reflect.TypeFor[manifest.HookPolicy](): {"install", "all", "none"},
	}

	mapper := func(of reflect.Type) *jsonschema.Schema {
		switch {
		case of == reflect.TypeFor[map[string]string]():
			// YAML's numbers and booleans are read as text there.
			scalars := []*jsonschema.Schema{{Type: "string"}, {Type: "number"}, {Type: "boolean"}}
			return &jsonschema.Schema{Type: "object", AdditionalProperties: &jsonschema.Schema{AnyOf: scalars}}
		case words[of] != nil:
			return &jsonschema.Schema{Enum: words[of]}
		}
		return nil
	}

	reflector := jsonschema.Reflector{Anonymous: true, DoNotReference: true, FieldNameTag: "yaml", Mapper: mapper}
	schema := reflector.Reflect(of)
	schema.Title = "rehearse " + kind

	isHeader := func(key string) bool { return key == "apiVersion" || key == "kind" }
	schema.Required = slices.DeleteFunc(schema.Required, isHeader)
	schema.Properties.Value("apiVersion").Const = userfile.APIVersion
	schema.Properties.Value("kind").Const = kind

	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}

	return string(text) + "\n"
}
