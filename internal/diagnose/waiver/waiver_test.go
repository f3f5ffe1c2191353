package waiver_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

func TestUnusedWaiver(t *testing.T) {
	apply := func(chart, name string) []finding.Finding {
		w := waiver.Waiver{
			Rule:   rules.JobReruns.ID,
			Reason: "harmless",
			Chart:  chart,
			Object: waiver.Object{Name: name},
		}
		job := rules.JobReruns.Complete(finding.Finding{Object: &object.Ref{Kind: "Job", Name: "migrate"}})
		return waiver.Apply([]waiver.Waiver{w}, "shop", []finding.Finding{job})
	}

	f := ruletest.Fires(t, rules.UnusedWaiver, apply("shop", "seed"), "job-reruns (harmless) matches no finding")
	ruletest.Weighs(t, f, finding.Note)

	used := apply("shop", "migr*")
	ruletest.Quiet(t, rules.UnusedWaiver, used)
	if used[0].Waived != "harmless" {
		t.Errorf("the finding is waived as %q, want the waiver's reason", used[0].Waived)
	}

	ruletest.Quiet(t, rules.UnusedWaiver, apply("another-chart", "seed"))
}
