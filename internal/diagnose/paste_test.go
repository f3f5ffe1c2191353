package diagnose

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func TestPastesMergeIntoOne(t *testing.T) {
	ignoring := func(name string) *finding.Paste {
		return &finding.Paste{
			Application: "spec:\n  ignoreDifferences:\n    - name: " + name + "\n  options: [Respect]\n",
		}
	}
	lacking := func(namespace string) finding.Finding {
		return finding.Finding{
			Paste: &finding.Paste{Facts: "its own"},
			Lacks: &facts.Facts{Namespaces: []string{namespace}},
		}
	}

	merged := MergePastes(&facts.Facts{Namespaces: []string{"had"}}, []finding.Finding{
		{Paste: &finding.Paste{Flags: []string{"-n", "first", "--set", "a=1"}}},
		{Paste: &finding.Paste{Flags: []string{"-n", "second", "--set-string", "a=2", "--set", "b=1"}}},
		{Paste: &finding.Paste{Flags: []string{"--hooks", "install"}}, Waived: "it may stand"},
		{Paste: ignoring("one")},
		{Paste: ignoring("two")},
		lacking("web"),
		lacking("db"),
	})

	if got := strings.Join(merged.Flags, " "); got != "-n first --set a=1 --set b=1" {
		t.Errorf("the flags are %s", got)
	}
	if !strings.HasSuffix(merged.Facts, "namespaces:\n  - had\n  - web\n  - db\n") {
		t.Errorf("the facts are\n%s", merged.Facts)
	}
	want := "spec:\n  ignoreDifferences:\n    - name: one\n    - name: two\n  options: [Respect]\n"
	if merged.Application != want {
		t.Errorf("the Application gets\n%s", merged.Application)
	}

	if none := MergePastes(
		&facts.Facts{},
		[]finding.Finding{{Severity: finding.Note, Paste: ignoring("one")}},
	); none != nil {
		t.Errorf("a note gives %+v", none)
	}
}
