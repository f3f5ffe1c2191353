//go:build containers

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// endsOnce tells the cases' image which of its pods are meant to end. They give it no command.
const endsOnce = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: ends-once}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - name: ends
      expression: object.spec.restartPolicy != "Always" && !has(object.spec.containers[0].command)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: '[JSONPatch{op: "add", path: "/spec/containers/0/command", value: ["true"]}]'
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: ends-once}
spec: {policyName: ends-once}
`

// Each case's fault must be the same with real containers as embedded. A leg takes up to minutes here, so only the
// first
// leg that has the fault is played, and Helm beside it where the fault is a difference.
func TestNode_CasesHaveTheSameFault(t *testing.T) {
	descriptions, err := filepath.Glob("testdata/cases/*/case.yaml")
	if err != nil || len(descriptions) == 0 {
		t.Fatal("no cases", err)
	}

	// The cluster is one node of kind's sort, with kind's storage and no cloud.
	facts := filepath.Join(write(t, files{
		"facts.yaml":  "apiVersion: rehearse/v1\nkind: Facts\nmanifests: [policy.yaml]\n",
		"policy.yaml": endsOnce,
	}), "facts.yaml")

	for _, description := range descriptions {
		var c knownCase
		text, err := os.ReadFile(description)
		must(t, err)
		must(t, yaml.Unmarshal(text, &c))

		dir := filepath.Dir(description)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			args := append(c.Args, "chart", "--facts", "kind", "--facts", facts, "-n", "shop")
			first := rehearse(t, dir, args...).serious()[0]

			played := []string{string(first.Legs[0])}
			if rules.LegsDiffer.Made(first) {
				played = append(played, string(legs.Helm), string(first.Legs[len(first.Legs)-1]))
			}
			args = append(args, "--legs", strings.Join(played, ","))

			embedded := rehearse(t, dir, args...)
			var want []*rules.Rule
			for _, f := range embedded.serious() {
				rule, err := rules.Lookup(string(f.Rule))
				must(t, err)
				want = append(want, rule)
			}
			rehearse(t, dir, onNode(t, args...)...).is(embedded.Result, want...)
		})
	}
}
