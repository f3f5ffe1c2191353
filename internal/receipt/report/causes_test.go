package report

import (
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

func TestOneCauseIsOneFindingAcrossTheRunsOfAChart(t *testing.T) {
	run := func(name, chart string, messages ...string) receipt.Run {
		r := receipt.Run{Chart: &receipt.Chart{}}
		r.Name = name
		r.Path = chart
		r.Result = finding.ResultWatch

		for _, message := range messages {
			r.Chart.Spec.Findings = append(
				r.Chart.Spec.Findings,
				finding.Finding{Severity: finding.Watch, Message: message},
			)
		}
		return r
	}

	runs := []receipt.Run{
		run("shop-small", "shop", "It leaks."),
		run("shop-large", "shop", "It leaks. The same goes for more.", "It hangs."),
		run("blog", "blog", "It leaks."),
	}

	shown, _, _ := strings.Cut(Markdown(runs), "<details>")
	for _, text := range []string{Runs(runs, Style{}), shown} {
		if strings.Count(text, "It leaks.") != 2 || !strings.Contains(text, "lso in: shop-large") ||
			!strings.Contains(text, "It hangs.") {
			t.Errorf("want it once for each chart:\n%s", text)
		}
	}
}
