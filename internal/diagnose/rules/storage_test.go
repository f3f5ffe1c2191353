package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
)

// pendingClaim takes the name of its class.
const pendingClaim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {storageClassName: %q}
status: {phase: Pending}
`

func TestMissingStorageClass(t *testing.T) {
	absent := ruletest.Delivery{Render: fmt.Sprintf(pendingClaim, "fast")}
	ruletest.Fires(t, rules.MissingStorageClass, absent.Check(t), "asks for StorageClass fast")

	present := ruletest.Delivery{Render: fmt.Sprintf(pendingClaim, "standard")}
	ruletest.Quiet(t, rules.MissingStorageClass, present.Check(t))
}
