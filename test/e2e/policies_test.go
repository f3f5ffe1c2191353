package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
)

// policy is an admission policy for new objects of one resource, and its binding. sort is Validating or Mutating.
func policy(sort, name, resource, spec, bindingSpec string) string {
	const version = "admissionregistration.k8s.io/v1"
	match := fmt.Sprintf(
		`matchConstraints: {resourceRules: [{apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE], `+
			`resources: [%s]}]}`,
		resource,
	)
	if sort == "Validating" {
		bindingSpec += " validationActions: [Deny],"
	} else {
		spec += ", reinvocationPolicy: Never"
	}

	return join(
		document(version, sort+"AdmissionPolicy", name, "spec: {"+match+", "+spec+" }"),
		document(version, sort+"AdmissionPolicyBinding", name, "spec: { "+bindingSpec+" policyName: "+name+"}"),
	)
}

func needsOwner(resource, message string) string {
	check := `validations: [{expression: "has(object.metadata.labels) && 'owner' in object.metadata.labels", ` +
		`message: "` + message + `"}]`
	return policy("Validating", "needs-owner", resource, check, "")
}

func addsOwner(resource string) string {
	patch := `mutations: [{patchType: ApplyConfiguration, ` +
		`applyConfiguration: {expression: 'Object{metadata: Object.metadata{labels: {"owner": "us"} } }'} }]`
	return policy("Mutating", "adds-owner", resource, patch, "")
}

func TestPoliciesHoldFromTheFirstRequest(t *testing.T) {
	t.Parallel()
	byParameter := policy("Validating", "limit", "deployments",
		`paramKind: {apiVersion: example.com/v1, kind: Widget}, `+
			`validations: [{expression: "object.spec.replicas <= params.most", message: "too many"}]`,
		"paramRef: {name: limit, namespace: default, parameterNotFoundAction: Allow},")
	widgets := crd("example.com", "Widget")
	limit := document("example.com/v1", "Widget", "limit", "most: 2")

	for name, c := range map[string]struct {
		facts         []string
		chart, denial string
	}{
		"denies": {[]string{needsOwner("deployments", "no owner")}, deployment("web"), "no owner"},
		"admits": {
			[]string{needsOwner("deployments", "no owner")},
			deployment("web, labels: {owner: us}"),
			"",
		},
		"denies pods": {[]string{needsOwner("pods", "no owner")}, deployment("web"), "no owner"},
		"mutates": {
			[]string{addsOwner("deployments"), needsOwner("deployments", "no owner")},
			deployment("web"),
			"",
		},
		"mutates a new kind": {
			[]string{addsOwner("widgets"), needsOwner("widgets", "no owner"), widgets},
			widget("one"),
			"",
		},
		"denies by a parameter": {
			[]string{byParameter, widgets, limit},
			workload("Deployment", "web", "replicas: 3,"),
			"too many",
		},
		"admits by a parameter": {
			[]string{byParameter, widgets, limit},
			workload("Deployment", "web", "replicas: 2,"),
			"",
		},
		"comes with the release": {
			[]string{configMap("c", "")},
			join(needsOwner("deployments", "no owner"), deployment("web")),
			"no owner",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := write(t, files{
				"facts.yaml":               "manifests: [all.yaml]",
				"all.yaml":                 join(c.facts...),
				"chart/templates/all.yaml": c.chart,
			})
			r := rehearse(t, dir, "chart", "--facts", "facts.yaml", "--legs", "apply")
			if c.denial == "" {
				r.is(finding.Pass)
				return
			}

			if r.Result != finding.ResultBlocked || !strings.Contains(r.describe(), c.denial) {
				t.Fatalf("the policy was outrun:\n%s", r.describe())
			}

			wantLegs(t, r.Findings[0], legs.Apply)
		})
	}
}

func TestLong_ManyAutoscalersLetTheClusterGoQuiet(t *testing.T) {
	t.Parallel()
	pair := join(deployment("web-{{ . }}", requestsCPU), autoscaler("web-{{ . }}", 2))
	dir := write(t, files{
		"facts.yaml":               "metrics: true",
		"chart/templates/all.yaml": "{{ range until 150 }}\n---\n" + pair + "{{ end }}",
	})
	rehearse(t, dir, "chart", "--facts", "facts.yaml", "--legs", "apply", "--phases", "install").is(finding.Pass)
}
