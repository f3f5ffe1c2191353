package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

func TestHelmStillOwns(t *testing.T) {
	settings := daySettings("mode: fast")

	takeover := dayTwo(legs.Apply, delivery.Takeover, settings, settings)
	f := ruletest.Fires(t, rules.HelmStillOwns, takeover.Check(t), "`helm uninstall` would still delete everything")
	ruletest.Weighs(t, f, finding.Note)

	takeover.Refused = map[string]string{"settings": `Apply failed with 1 conflict: conflict with "helm": .data.mode`}
	ruletest.Quiet(t, rules.HelmStillOwns, takeover.Check(t))

	ruletest.Quiet(t, rules.HelmStillOwns, dayTwo(legs.Apply, delivery.Resync, settings, settings).Check(t))
}

func TestStaleCRD(t *testing.T) {
	check := func(older, newer string, role delivery.Role) []finding.Finding {
		upgrade := dayTwo(legs.Helm, delivery.Upgrade, older, newer)
		upgrade.Roles = map[string]delivery.Role{"widgets.example.com": role}
		upgrade.Live = older

		record := upgrade.Record(t)
		dayInCRDs(record)
		return dayCheck(record)
	}

	retyped := strings.Replace(dayCRD, "integer", "string", 1)
	f := ruletest.Fires(t, rules.StaleCRD, check(dayCRD, retyped, delivery.Ignored),
		"widgets.example.com keeps its old schema, without the change to size")
	ruletest.Weighs(t, f, finding.Blocked)

	ruletest.Fires(t, rules.StaleCRD, check("", dayCRD, delivery.Ignored), "new in this version, and never installed")

	reworded := strings.Replace(dayCRD, "A widget", "One widget", 1)
	f = ruletest.Fires(t, rules.StaleCRD, check(dayCRD, reworded, delivery.Ignored), "old labels and descriptions")
	ruletest.Weighs(t, f, finding.Note)

	ruletest.Quiet(t, rules.StaleCRD, check(dayCRD, dayCRD, delivery.Ignored))
	ruletest.Quiet(t, rules.StaleCRD, check(dayCRD, retyped, delivery.Ordinary))
}

// dayService takes its ports.
const dayService = `
apiVersion: v1
kind: Service
metadata: {name: dns}
spec: {ports: [%s]}
`

func TestMergedWrongly(t *testing.T) {
	older := fmt.Sprintf(dayService, "{port: 53, protocol: UDP}")
	newer := fmt.Sprintf(dayService, "{port: 53, protocol: UDP}, {port: 53}")
	upgrade := dayTwo(legs.ArgoCD, delivery.Upgrade, older, newer)

	upgrade.Live = older
	f := ruletest.Fires(t, rules.MergedWrongly, upgrade.Check(t),
		"Service shop/dns has the ports 53/UDP, but the chart asks for 53/TCP and 53/UDP")
	dayPastes(t, f, "--sync-option", "ServerSideApply=true")

	// Neither the order nor a default is a difference.
	upgrade.Live = fmt.Sprintf(dayService, "{port: 53, protocol: TCP}, {port: 53, protocol: UDP}")
	ruletest.Quiet(t, rules.MergedWrongly, upgrade.Check(t))
}
