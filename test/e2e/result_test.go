package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
)

// result is a finished run. Its ChartSpec is empty until a receipt has been decoded.
type result struct {
	t              *testing.T
	code           int
	stdout, stderr string
	receipt.ChartSpec
}

// rehearse runs `rehearse chart` to a verdict, and checks that the verdict is consistent.
func rehearse(t *testing.T, dir string, args ...string) result {
	t.Helper()
	return command(t, dir, slices.Concat([]string{"chart", "-o", "json"}, args)...).run().verdict()
}

// verdict reads a chart's receipt from stdout, and checks that it is consistent.
func (r result) verdict() result {
	r.t.Helper()
	var whole receipt.Chart
	r.decode(&whole)
	r.ChartSpec = whole.Spec
	return r.consistent()
}

func (r result) decode(into any) {
	r.t.Helper()
	decoder := json.NewDecoder(strings.NewReader(r.stdout))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		r.t.Fatalf("exit code %d and no receipt (%v):\n%s", r.code, err, r.stderr)
	}
}

var exitCodeOf = map[finding.Result]int{finding.Pass: 0, finding.ResultBlocked: 1, finding.ResultWatch: 3}

// consistent checks what must hold of every verdict: the exit code fits, and each finding has a cause and a fix.
func (r result) consistent() result {
	r.t.Helper()
	if r.code != exitCodeOf[r.Result] {
		r.t.Errorf("the result is %s, and the exit code %d", r.Result, r.code)
	}

	for _, f := range r.Findings {
		if f.Rule == rules.NoCause.ID || f.Message == "" || f.Fix == "" {
			r.t.Errorf("a finding has no cause or no fix: %+v", f)
		}
	}
	return r
}

// serious returns the findings other than notes.
func (r result) serious() []finding.Finding {
	isNote := func(f finding.Finding) bool { return f.Severity == finding.Note }
	return slices.DeleteFunc(slices.Clone(r.Findings), isNote)
}

// is requires the result, and exactly these rules among the serious findings.
func (r result) is(want finding.Result, rules ...*rules.Rule) result {
	r.t.Helper()
	var got, wanted []finding.RuleID
	for _, f := range r.serious() {
		got = append(got, f.Rule)
	}

	for _, rule := range rules {
		wanted = append(wanted, rule.ID)
	}

	slices.Sort(got)
	slices.Sort(wanted)
	if r.Result != want || !slices.Equal(got, wanted) {
		r.t.Fatalf("want %s %v, got %s:\n%s", want, wanted, r.Result, r.describe())
	}
	return r
}

// finding returns the first finding of a rule whose message holds all the words.
func (r result) finding(rule *rules.Rule, words ...string) finding.Finding {
	r.t.Helper()
	for _, f := range r.Findings {
		isMissing := func(word string) bool { return !strings.Contains(f.Message, word) }
		if f.Rule == rule.ID && !slices.ContainsFunc(words, isMissing) {
			return f
		}
	}

	r.t.Fatalf("no %s finding holds %q:\n%s", rule.ID, words, r.describe())
	return finding.Finding{}
}

// assumes requires an assumption about the object.
func (r result) assumes(kind, name string) {
	r.t.Helper()
	isAboutObject := func(a delivery.Assumption) bool { return a.Object.Kind == kind && a.Object.Name == name }
	if !slices.ContainsFunc(r.Assumptions, isAboutObject) {
		r.t.Errorf("nothing is assumed of %s %s: %+v", kind, name, r.Assumptions)
	}
}

func (r result) describe() string {
	var text bytes.Buffer
	for _, f := range r.Findings {
		fmt.Fprintf(&text, "  %s %s %s %v %+v: %s\n", f.Severity, f.Rule, f.Phase, f.Legs, f.Source, f.Message)
	}
	return text.String()
}

// pasted returns the arguments that apply the printed fixes of the findings.
func pasted(t *testing.T, findings ...finding.Finding) (args []string) {
	t.Helper()
	for _, f := range findings {
		if f.Paste == nil {
			t.Fatalf("%s has no fix to paste: %s", f.Rule, f.Fix)
		}
		args = append(args, f.Paste.Flags...)

		fileFlags := map[string]string{
			"--facts":       f.Paste.Facts,
			"--application": f.Paste.Application,
			"--argocd-cm":   f.Paste.ArgoCDSettings,
		}
		for flag, text := range fileFlags {
			if text != "" {
				args = append(args, flag, filepath.Join(write(t, files{"fix.yaml": text}), "fix.yaml"))
			}
		}
	}
	return args
}

func wantLegs(t *testing.T, f finding.Finding, legs ...legs.Name) {
	t.Helper()
	if !slices.Equal(f.Legs, legs) {
		t.Errorf("%s hits %v, want %v", f.Rule, f.Legs, legs)
	}
}

func contains(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from:\n%s", word, text)
		}
	}
}

// place is a finding's file and line, and its value in brackets.
func place(f finding.Finding) string {
	if f.Source == nil {
		return ""
	}

	text := f.Source.File
	if f.Source.Line > 0 {
		text += fmt.Sprintf(":%d", f.Source.Line)
	}
	if f.Source.Value != "" {
		text += " (" + f.Source.Value + ")"
	}
	return text
}
