package paths

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/object"
)

var testApplication = object.Key{Kind: "Application", Namespace: "argocd", Name: "a"}

func TestSetKeepsTheLayout(t *testing.T) {
	// In each text, <a|b> is a before the edit and b after it, and KEY is the annotation.
	// Where a contains a | itself, ¦ separates the two.
	for _, text := range []string{
		"# top\nkind: Application\nmetadata:\n    name: a # mine\n<|    annotations:\n      KEY: \".\"\n>spec: {}\n",
		"kind: Application\r\nmetadata:\r\n  name: a\r\n  annotations:\r\n    x: y\r\n<|    KEY: \".\"\r\n>",
		"kind: Application\nmetadata:\n  name: a\n  annotations:\n    KEY: <'../old'|\".\"> # why\n    x: y\n",
		"kind: Application\nmetadata:\n  name: a\n  annotations:\n    KEY: <|-\n      a;\n      b¦\".\">\n    x: y\n",
		"kind: Application\nmetadata:\n  annotations:<| {\"KEY\": \".\"}>\n  name: a\n",
		`{"kind": "Application", "metadata": {<|"annotations": {"KEY": "."}, >"name": "a", "ü": "ö"}}`,
		"kind: Application\nmetadata: {name: b}\n---\nkind: List\nitems:\n" +
			"- kind: Application\n  metadata:\n    name: a\n<|    annotations:\n      KEY: \".\"\n>",
	} {
		start, rest, _ := strings.Cut(strings.ReplaceAll(text, "KEY", Annotation), "<")
		change, end, _ := strings.Cut(rest, ">")
		old, edited, cut := strings.Cut(change, "¦")
		if !cut {
			old, edited, _ = strings.Cut(change, "|")
		}

		if got, err := Set(start+old+end, testApplication, "."); got != start+edited+end {
			t.Errorf("%q became %q (%v)", start+old+end, got, err)
		}
	}
}

func TestSetLeavesSharedAnnotationsAlone(t *testing.T) {
	text := "kind: Application\nmetadata:\n  name: a\n  annotations: &shared\n    x: y\nother: *shared\n"
	if got, err := Set(text, testApplication, "."); err == nil {
		t.Errorf("it wrote %q", got)
	}
}
