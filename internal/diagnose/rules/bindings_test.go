package rules_test

import (
	"fmt"
	"testing"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/diagnose/ruletest"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

const readerRole = "{apiVersion: rbac.authorization.k8s.io/v1, kind: Role, metadata: {name: reader}}"

// readerBinding takes the namespace and the name of its account.
const readerBinding = `
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers}
roleRef: {kind: Role, name: reader}
subjects: [{kind: ServiceAccount, namespace: %s, name: %s}]
`

func TestMissingReferenceToARole(t *testing.T) {
	binding := fmt.Sprintf(readerBinding, "shop", "default")

	for name, role := range map[string]delivery.Role{"ordinary": delivery.Ordinary, "hook": delivery.Hook} {
		t.Run(name, func(t *testing.T) {
			d := ruletest.Delivery{Leg: legs.Helm, Render: binding, Roles: map[string]delivery.Role{"readers": role}}
			f := ruletest.Fires(t, rules.MissingReference, d.Check(t),
				"RoleBinding shop/readers names Role shop/reader")
			ruletest.Weighs(t, f, finding.Watch)

			d.Render = documents(binding, readerRole)
			ruletest.Quiet(t, rules.MissingReference, d.Check(t))
		})
	}
}

func TestMissingReferenceToAnAccount(t *testing.T) {
	grantedTo := func(namespace, name string) []finding.Finding {
		web := app{pod: "serviceAccountName: runner"}.ready()
		binding := fmt.Sprintf(readerBinding, namespace, name)
		return applied(t, web, named("ServiceAccount", "runner"), readerRole, binding)
	}

	ruletest.Fires(t, rules.MissingReference, grantedTo("default", "runner"),
		"grants its role to ServiceAccount default/runner", "Deployment shop/web runs as ServiceAccount shop/runner")
	ruletest.Fires(t, rules.MissingReference, grantedTo("shop", "web"), "grants its role to ServiceAccount shop/web")

	ruletest.Quiet(t, rules.MissingReference, grantedTo("shop", "runner"))

	// This one may come with another release.
	ruletest.Quiet(t, rules.MissingReference, grantedTo("monitoring", "prometheus"))
}
