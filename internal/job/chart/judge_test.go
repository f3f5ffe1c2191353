package chart

import (
	"testing"
	"time"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/leg/stage"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/render/chart"
)

const settings = `{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}`

// upgradeAfter is the track of an upgrade of which only the base has been played.
func upgradeAfter(t *testing.T, install ruletest.Delivery) *track {
	t.Helper()

	release := &chart.Release{Chart: chart.Empty("shop", "shop", "1.0.0", "")}
	base := &subject{Release: run.NewRelease(t.Context(), release, stage.Options{})}

	upgrade := afterBase(legs.Apply, delivery.Upgrade, legs.Apply, base)
	upgrade.add(delivery.Upgrade, base)
	upgrade.steps[0].record = install.Record(t)
	return upgrade
}

func TestTimedOut(t *testing.T) {
	r := &rehearsal{request: &Request{}}
	r.request.Timeout = time.Minute
	upgrade := upgradeAfter(t, ruletest.Delivery{Render: settings})

	upgrade.skipFrom(1, "the install before it did not finish")
	ruletest.Quiet(t, rules.TimedOut, r.checkStep(upgrade, upgrade.steps[1]))

	upgrade.timeOut()
	ruletest.Fires(t, rules.TimedOut, r.checkStep(upgrade, upgrade.steps[1]), "The upgrade had not ended after 1m0s")
	ruletest.Quiet(t, rules.TimedOut, r.checkStep(upgrade, upgrade.steps[0]))
}

func TestBaseFails(t *testing.T) {
	r := &rehearsal{request: &Request{}}

	refused := upgradeAfter(t, ruletest.Delivery{
		Render:  settings,
		Refused: map[string]string{"settings": `configmaps "settings" is forbidden: exceeded quota: small`},
	})
	ruletest.Fires(t, rules.BaseFails, r.checkStep(refused, refused.steps[0]),
		"The upgrade was not rehearsed, because shop 1.0.0 does not install first", "exceeded quota")

	installed := upgradeAfter(t, ruletest.Delivery{Render: settings})
	ruletest.Quiet(t, rules.BaseFails, r.checkStep(installed, installed.steps[0]))

	// Where old findings do not count, the upgrade is played all the same.
	r.request.KnownAt = "main"
	ruletest.Quiet(t, rules.BaseFails, r.checkStep(refused, refused.steps[0]))
}
