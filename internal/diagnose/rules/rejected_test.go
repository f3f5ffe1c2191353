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
	"github.com/rehearse/rehearse/internal/model/object"
)

const dayImmutableData = " is invalid: data: Forbidden: field is immutable when `immutable` is set"

func TestImmutableField(t *testing.T) {
	upgrade := dayTwo(legs.Helm, delivery.Upgrade, daySettings("mode: fast"), daySettings("mode: safe"))
	ruletest.Quiet(t, rules.ImmutableField, upgrade.Check(t))

	upgrade.Refused = map[string]string{"settings": `ConfigMap "settings"` + dayImmutableData}
	ruletest.Fires(t, rules.ImmutableField, upgrade.Check(t),
		"ConfigMap shop/settings is refused: the upgrade changes data.mode, which is immutable")
}

// dayStatefulSet takes its replicas and the name of its Service.
const dayStatefulSet = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: %d
  serviceName: %s
  template: {spec: {containers: [{name: main, image: db}]}}
`

func TestImmutableFieldOfAStatefulSet(t *testing.T) {
	older := fmt.Sprintf(dayStatefulSet, 1, "db")
	newer := fmt.Sprintf(dayStatefulSet, 3, "db-headless")

	upgrade := dayTwo(legs.Helm, delivery.Upgrade, older, newer)
	upgrade.Refused = map[string]string{"db": `StatefulSet.apps "db" is invalid: spec: Forbidden: ` +
		`updates to statefulset spec for fields other than 'replicas', 'ordinals', 'template', 'updateStrategy', ` +
		`'revisionHistoryLimit', 'persistentVolumeClaimRetentionPolicy' and 'minReadySeconds' are forbidden`}

	f := ruletest.Fires(t, rules.ImmutableField, upgrade.Check(t), "changes spec.serviceName, which is immutable")
	if !strings.Contains(f.Fix, "--cascade=orphan") {
		t.Errorf("the fix does not keep the pods: %s", f.Fix)
	}

	lab := dayCalls("randInt")
	lab.only = object.Fields("spec", "replicas")
	if f = ruletest.Fires(t, rules.ImmutableField, lab.check(t, upgrade)); strings.Contains(f.Message, "randInt") {
		t.Errorf("it blames what made another field: %s", f.Message)
	}
}

func TestImmutableFieldThatIsGenerated(t *testing.T) {
	resync := dayTwo(legs.Apply, delivery.Resync, daySecret("first"), daySecret("second"))
	resync.Refused = map[string]string{"login": `Secret "login"` + dayImmutableData}
	found := dayCalls("genCA").check(t, resync)

	ruletest.Weighs(t, ruletest.Fires(t, rules.CredentialChanges, found, "The Secret is immutable"), finding.Blocked)
	ruletest.Quiet(t, rules.ImmutableField, found)
}

func TestFieldConflict(t *testing.T) {
	takeover := dayTwo(legs.Apply, delivery.Takeover, daySettings("mode: fast"), daySettings("mode: safe"))
	ruletest.Quiet(t, rules.FieldConflict, takeover.Check(t))

	takeover.Refused = map[string]string{"settings": `Apply failed with 1 conflict: conflict with "helm": .data.mode`}
	ruletest.Fires(t, rules.FieldConflict, takeover.Check(t),
		`ConfigMap shop/settings is refused: conflict with "helm": .data.mode`)
}

func TestFieldConflictOverAGeneratedValue(t *testing.T) {
	takeover := dayTwo(legs.Apply, delivery.Takeover, daySecret("first"), daySecret("second"))
	takeover.Refused = map[string]string{"login": `Apply failed with 1 conflict: conflict with "helm": .data.password`}
	found := dayCalls("randAlphaNum").check(t, takeover)

	ruletest.Fires(t, rules.CredentialChanges, found, "kubectl takes the release over", "The field belongs to helm")
	ruletest.Quiet(t, rules.FieldConflict, found)
}
