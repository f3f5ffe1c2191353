package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
)

// reference is a run whose right outcome is known. It is a walk if its name starts with "walk ".
type reference struct {
	name   string
	args   []string
	result finding.Result
	// holds are strings that the summary of its receipt must hold, and lacks are those that it must not.
	holds, lacks []string
}

// matches reports whether a summary holds all that it must, and nothing that it must not.
func (r reference) matches(summary string) bool {
	has := func(text string) bool { return strings.Contains(summary, text) }
	misses := func(text string) bool { return !has(text) }
	return !slices.ContainsFunc(r.lacks, has) && !slices.ContainsFunc(r.holds, misses)
}

func (o options) references(ingressFacts string) []reference {
	d := o.data
	istiod := o.data.Chart("istiod-1.30.0")
	consul := func(facts ...string) []string { return append(d.Consul(facts...), "--legs", "helm,apply,oci") }
	const raced = "network-operator needs the CRD of NodeFeatureRule.nfd.k8s-sigs.io from nfd"

	return []reference{
		{
			name:   "istiod",
			args:   []string{istiod},
			result: finding.ResultBlocked,
			holds:  []string{"17 objects", "namespace istio-system does not exist", "ServiceAccount default/istiod"},
			lacks:  []string{": pass"},
		},
		{
			name:   "istiod with its namespace",
			args:   []string{istiod, "--facts", d.Path("scenarios", "istiod", "facts.yaml")},
			result: finding.ResultBlocked,
			holds: []string{
				"ServiceAccount default/istiod",
				"oci: blocked, 17 objects Synced Progressing",
			},
			lacks: []string{"missing-namespace"},
		},
		{name: "istiod in istio-system", args: []string{istiod, "-n", "istio-system"}, result: finding.Pass},
		{
			name:   "consul",
			args:   consul("kind-three-node", d.ConsulSecrets()),
			result: finding.ResultWatch,
			holds: []string{
				"97 objects",
				"Ingress consul/consul-consul-ui",
				"assumes Secret consul/consul-consul-connect-inject-webhook-cert",
			},
			lacks: []string{"disagree"},
		},
		{
			name:   "consul with an ingress class",
			args:   consul("kind-three-node", d.ConsulSecrets(), ingressFacts),
			result: finding.Pass,
		},
		{
			name:   "consul without its Secrets",
			args:   consul("kind-three-node"),
			result: finding.ResultBlocked,
			holds: []string{
				"consul-ca-cert does not",
				"consul-server-cert does not",
				"consul-gossip-encryption-key does not",
				"consul-bootstrap-acl-token does not",
			},
		},
		{
			name:   "consul on one node",
			args:   consul("kind", d.ConsulSecrets()),
			result: finding.ResultBlocked,
			holds:  []string{"anti-affinity"},
		},
		{
			name:   "argo-cd without hooks",
			args:   []string{d.Chart("argo-cd-10.1.1"), "--legs", "helm,apply", "--hooks", "none"},
			result: finding.ResultBlocked,
			holds:  []string{"helm: pass", "apply: blocked", "needs-dropped-hook", "Secret default/argocd-redis"},
		},
		{name: "podinfo", args: []string{d.Chart("podinfo-6.14.1")}, result: finding.Pass},
		{name: "ingress-nginx", args: []string{d.Chart("ingress-nginx-4.15.1")}, result: finding.Pass},
		{name: "coredns", args: []string{d.Chart("coredns-1.46.2")}, result: finding.Pass},
		{name: "metrics-server", args: []string{d.Chart("metrics-server-3.13.1")}, result: finding.Pass},
		{
			name:   "walk aicr",
			args:   d.AICR("applications", "facts.yaml"),
			result: finding.ResultBlocked,
			holds:  []string{"kube-prometheus-prometheus asks for StorageClass gp3"},
			lacks:  []string{"no-cause", "gave-up"},
		},
		{
			name:   "walk aicr without its label",
			args:   d.AICR("applications"),
			result: finding.ResultBlocked,
			holds:  []string{"label nodeGroup=system-worker", "StorageClass gp3"},
			lacks:  []string{"no-cause", "gave-up", "wave-order"},
		},
		{
			name:   "walk aicr with gp3",
			args:   d.AICR("applications", "facts.yaml", "facts-gp3.yaml"),
			result: finding.ResultWatch,
			holds:  []string{"the port named cleanup-metrics", "No template reads the value deployCR"},
		},
		{
			name:   "walk aicr together",
			args:   append(d.AICR("applications", "facts.yaml", "facts-gp3.yaml"), "--order", "together"),
			result: finding.ResultWatch,
			holds:  []string{"ignore their sync waves", raced},
		},
		{
			name:   "walk aicr by its parent",
			args:   d.AICR("parent.yaml", "facts.yaml", "facts-gp3.yaml"),
			result: finding.ResultWatch,
			holds:  []string{"does not wait for their health", raced},
		},
	}
}

func (o options) runScenarios(rounds int) error {
	dir, err := os.MkdirTemp("", "facts-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	ingressFacts := filepath.Join(dir, "ingress.yaml")
	if err := os.WriteFile(ingressFacts, []byte("ingressClasses: [nginx]\n"), 0o644); err != nil {
		return err
	}

	var failures []error
	first := map[string]string{}
	for round := 1; round <= rounds; round++ {
		for _, r := range o.references(ingressFacts) {
			if !o.only.MatchString(r.name) {
				continue
			}

			outcome, err := o.run(fmt.Sprint(r.name, " ", round), rounds == 1, r.args)
			if err != nil {
				return err
			}

			result, problem := judge(outcome)
			got := summary(outcome.Spec)
			if round == 1 {
				first[r.name] = got
			}

			state := "as expected"
			asExpected := problem == "" && result == string(r.result) && r.matches(got)
			if !asExpected || got != first[r.name] {
				state = "WRONG"
				failures = append(failures, fmt.Errorf("%s, round %d: %s\n%s", r.name, round, problem, got))
			}

			fmt.Printf("%2d %-30s %-8s %5.1fs %5d MB  %s\n",
				round, r.name, result, outcome.Took.Seconds(), outcome.PeakPSS>>20, state)
		}
	}

	return errors.Join(failures...)
}

// randomSuffix is what some charts put at the end of a test pod's name.
var randomSuffix = regexp.MustCompile(`-test-\w{5}\b`)

// summary is all of a receipt that must not depend on timing.
func summary(spec *receipt.ChartSpec) string {
	if spec == nil {
		return ""
	}

	var lines []string
	for name, leg := range spec.Legs {
		line := fmt.Sprintf("%s: %s, %d objects %s %s", name, leg.Result, leg.ObjectCount, leg.Sync, leg.Health)
		lines = append(lines, line)
	}

	for name, pair := range spec.SemanticComparison {
		if !pair.Agree {
			lines = append(lines, name+" disagree")
		}
	}

	for _, assumption := range spec.Assumptions {
		lines = append(lines, "assumes "+assumption.Object.String())
	}

	slices.Sort(lines)

	for _, f := range spec.Findings {
		message := randomSuffix.ReplaceAllString(f.Message, "-test")
		lines = append(lines, fmt.Sprint(f.Severity, " ", f.Rule, " ", f.Phase, f.Legs, f.Source, " ", message))
	}
	return strings.Join(lines, "\n")
}

// keepCoresBusy spins on every core until this process ends.
func keepCoresBusy() {
	for range runtime.NumCPU() {
		go func() {
			for { //nolint:staticcheck // spinning is the point
			}
		}()
	}
}
