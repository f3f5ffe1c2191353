package experiment_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

func (s setup) findings(t *testing.T) (found []finding.Finding) {
	t.Helper()
	for _, value := range s.idle(t, nil) {
		found = append(found, rules.Idle(value, ruletest.Delivery{}.Record(t)))
	}
	return found
}

// numbered repeats a text with each number below n.
func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestValuesPastTheBudgetAreNoPass(t *testing.T) {
	// The template is put together while it runs, so only a render shows what it reads.
	const hidden = `# {{ tpl (print "{" "{ toJson .Val" "ues }" "}" | b64enc | b64dec) . }}`

	few := setup{template: hidden, given: numbered("key%02d: a\n", 5)}
	if found := few.findings(t); len(found) > 0 {
		t.Errorf("within the budget it finds %+v", found)
	}

	many := setup{template: hidden, given: numbered("key%02d: a\n", 40)}
	f := ruletest.Fires(t, rules.GaveUp, many.findings(t), "could not tell", "more")
	ruletest.Weighs(t, f, finding.Watch)

	ofChart := setup{template: hidden, defaults: "cache:\n" + numbered("  key%02d: a\n", 40)}
	ruletest.Weighs(t, ruletest.Fires(t, rules.GaveUp, ofChart.findings(t), "cache.key"), finding.Note)
}

func TestValuesOfTemplatesTooIntricateToFollowAreNoPass(t *testing.T) {
	intricate := setup{
		template: "{{ $v := 0 }}" + numbered("{{ $v = .Values.key%d }}", 600) + "# {{ .Values.web.tag }}",
		given:    "web: {tag: a}",
	}
	if found := intricate.findings(t); len(found) > 0 {
		t.Errorf("of a value that changes the render it finds %+v", found)
	}

	intricate.given = "web: {tag: a, tga: b}"
	found := intricate.findings(t)
	ruletest.Weighs(t, ruletest.Fires(t, rules.GaveUp, found, "the value web.tga:"), finding.Watch)
	ruletest.Quiet(t, rules.UnusedValue, found)
}
