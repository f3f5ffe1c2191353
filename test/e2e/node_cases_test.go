//go:build containers

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// programs gives the cases' pods a program, as they name none: one that ends, or else one that listens on their port.
const programs = `
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: programs}
spec:
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions:
    - {name: names-none, expression: "!has(object.spec.containers[0].command)"}
  variables:
    - {name: port, expression: "object.spec.containers[0].?ports[0].containerPort.orValue(8080)"}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >
          [JSONPatch{op: "add", path: "/spec/containers/0/command", value: object.spec.restartPolicy == "Always" ?
            ["workload", "serve", "-listen=:" + string(variables.port)] : ["true"]}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: programs}
spec: {policyName: programs}
`

// givePrograms returns once that policy acts.
func givePrograms(t *testing.T) {
	t.Helper()
	cluster := realCluster(t)
	cluster.put(programs)
	cluster.deleteAtEnd("/apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicybindings/programs")
	cluster.deleteAtEnd("/apis/admissionregistration.k8s.io/v1/mutatingadmissionpolicies/programs")

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "trial"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "registry.example/app:1"}}},
	}
	eventually(t, "the policy acts", func() bool {
		dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
		created, err := cluster.client.CoreV1().Pods("default").Create(t.Context(), pod, dryRun)
		must(t, err)
		return len(created.Spec.Containers[0].Command) > 0
	})
}

// inexpressible has the cases that this cluster cannot show, and why.
var inexpressible = map[string]string{
	"kubectl-wait-lacks-verb":        "it needs an image of its own",
	"service-address-has-extra-word": "it needs an image of its own",
	"rolling-update-holds-claim":     "it needs several nodes",
}

// Each case's fault must be the same with real containers as embedded. A leg takes up to minutes here, so only the
// first leg that has the fault is played, and Helm beside it where the fault is a difference or a failed render.
func TestNode_CasesHaveTheSameFault(t *testing.T) {
	descriptions, err := filepath.Glob("testdata/cases/*/case.yaml")
	if err != nil || len(descriptions) == 0 {
		t.Fatal("no cases", err)
	}

	givePrograms(t)

	for _, description := range descriptions {
		var c knownCase
		text, err := os.ReadFile(description)
		must(t, err)
		must(t, yaml.Unmarshal(text, &c))

		dir := filepath.Dir(description)
		if why, isLeftOut := inexpressible[filepath.Base(dir)]; isLeftOut {
			t.Logf("%s is left out: %s", dir, why)
			continue
		}

		t.Run(filepath.Base(dir), func(t *testing.T) {
			// The cluster is one node of kind's sort, with kind's storage and no cloud.
			args := slices.Concat(c.Args, []string{"chart", "--facts", "kind", "-n", "shop"})
			faults := rehearse(t, dir, args...).serious()
			if len(faults) == 0 {
				t.Fatal("it has no fault on such a cluster")
			}

			first := faults[0]
			played := []string{string(first.Legs[0])}
			if rules.LegsDiffer.Made(first) || rules.RenderFails.Made(first) {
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
			rehearse(t, dir, onNode(t, append(args, "--timeout", "3m")...)...).is(embedded.Result, want...)
		})
	}
}
