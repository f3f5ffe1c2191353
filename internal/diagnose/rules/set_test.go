package rules_test

import (
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// setMember is a healthy Application that the parent "root" syncs in a wave, and waits for.
func setMember(t *testing.T, name string, wave int, render string) *rules.Member {
	t.Helper()

	record := daySynced(t, render)
	return &rules.Member{
		Name:   name,
		Record: record,
		Lab:    rules.NoLab{},
		Start:  record.Baseline,
		Ranks:  []rules.Rank{{Name: name, Wave: wave, Among: "root", Awaited: true, CouldBe: true}},
	}
}

func setCheck(members ...*rules.Member) []finding.Finding {
	found, _ := rules.CheckSet(members)
	return found
}

func TestSharedObject(t *testing.T) {
	check := func(ofWeb, ofShop string) []finding.Finding {
		return setCheck(setMember(t, "web", 0, ofWeb), setMember(t, "shop", 0, ofShop))
	}
	settings := daySettings("mode: fast")

	f := ruletest.Fires(t, rules.SharedObject, check(settings, daySettings("mode: safe")),
		"ConfigMap shop/settings is owned by the Applications web and shop, which differ in data.mode")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Weighs(t, ruletest.Fires(t, rules.SharedObject, check(settings, settings), "Each marks it"), finding.Watch)
	ruletest.Weighs(t, ruletest.Fires(t, rules.SharedObject, check(dayCRD, dayCRD), "They agree"), finding.Note)

	ruletest.Quiet(t, rules.SharedObject, check(settings, dayWith(settings, "namespace: default")))
}
