package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestWaveOrder(t *testing.T) {
	operator, app := setOfWidgets(t, 1, 0)
	app.Interim = ruletest.Delivery{
		Leg:     legs.ArgoCD,
		Render:  setWidget,
		Refused: map[string]string{"small": `no matches for kind "Widget" in version "example.com/v1"`},
	}.Record(t)

	f := ruletest.Fires(t, rules.WaveOrder, setCheck(operator, app),
		"Widget", "The Application operator brings it in wave 1, which waits for app in wave 0")
	if want := "Give app a higher sync wave than operator."; f.Fix != want {
		t.Errorf("the fix is %q, want %q", f.Fix, want)
	}

	operator, app = setOfWidgets(t, 0, 1)
	app.Interim = app.Record
	ruletest.Quiet(t, rules.WaveOrder, setCheck(operator, app))
}

func TestWaveOrderWithoutACause(t *testing.T) {
	app := setMember(t, "app", 0, daySettings(""))
	app.Interim = daySynced(t, daySettings(""))
	ruletest.Quiet(t, rules.WaveOrder, setCheck(app))

	app.Interim.Reconciler.Health = delivery.Progressing
	ruletest.Fires(t, rules.WaveOrder, setCheck(app), "The Application app becomes healthy only after a later wave")
}
