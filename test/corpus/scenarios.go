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

// reference is a run whose right outcome is known. It is a walk if its name starts so.
type reference struct {
	name   string
	args   []string
	result finding.Result
	// holds are strings that the summary of its receipt must hold, and lacks are those that it must not.
	holds, lacks []string
}

func (o options) references(ingressFacts string) []reference {
	d := o.data
	istiod := o.data.Chart("istiod-1.30.0")
	consul := func(facts ...string) []string { return append(d.Consul(facts...), "--legs", "helm,apply,oci") }
	const raced = "network-operator needs the CRD of NodeFeatureRule.nfd.k8s-sigs.io from nfd"
	return []reference{
		{
			"istiod",
			[]string{istiod},
			finding.ResultBlocked,
			[]string{"17 objects", "namespace istio-system does not exist", "ServiceAccount default/istiod"},
			[]string{": pass"},
		},
		{
			"istiod with its namespace",
			[]string{istiod, "--facts", d.Path("scenarios", "istiod", "facts.yaml")},
			finding.ResultBlocked,
			[]string{
				"ServiceAccount default/istiod",
				"oci: blocked, 17 objects Synced Progressing",
			},
			[]string{"missing-namespace"},
		},
		{"istiod in istio-system", []string{istiod, "-n", "istio-system"}, finding.Pass, nil, nil},
		{
			"consul",
			consul("kind-three-node", d.ConsulSecrets()),
			finding.ResultWatch,
			[]string{
				"97 objects",
				"Ingress consul/consul-consul-ui",
				"assumes Secret consul/consul-consul-connect-inject-webhook-cert",
			},
			[]string{"disagree"},
		},
		{
			"consul with an ingress class",
			consul("kind-three-node", d.ConsulSecrets(), ingressFacts),
			finding.Pass,
			nil,
			nil,
		},
		{
			"consul without its Secrets",
			consul("kind-three-node"),
			finding.ResultBlocked,
			[]string{
				"consul-ca-cert does not",
				"consul-server-cert does not",
				"consul-gossip-encryption-key does not",
				"consul-bootstrap-acl-token does not",
			},
			nil,
		},
		{
			"consul on one node",
			consul("kind", d.ConsulSecrets()),
			finding.ResultBlocked,
			[]string{"anti-affinity"},
			nil,
		},
		{
			"argo-cd without hooks",
			[]string{d.Chart("argo-cd-10.1.1"), "--legs", "helm,apply", "--hooks", "none"},
			finding.ResultBlocked,
			[]string{"helm: pass", "apply: blocked", "needs-dropped-hook", "Secret default/argocd-redis"},
			nil,
		},
		{"podinfo", []string{d.Chart("podinfo-6.14.1")}, finding.Pass, nil, nil},
		{"ingress-nginx", []string{d.Chart("ingress-nginx-4.15.1")}, finding.Pass, nil, nil},
		{"coredns", []string{d.Chart("coredns-1.46.2")}, finding.Pass, nil, nil},
		{"metrics-server", []string{d.Chart("metrics-server-3.13.1")}, finding.Pass, nil, nil},
		{
			"walk aicr",
			d.AICR("applications", "facts.yaml"),
			finding.ResultBlocked,
			[]string{"kube-prometheus-prometheus asks for StorageClass gp3"},
			[]string{"watch "},
		},
		{
			"walk aicr without its label",
			d.AICR("applications"),
			finding.ResultBlocked,
			[]string{"label nodeGroup=system-worker", "StorageClass gp3"},
			[]string{"watch ", "wave-order"},
		},
		{"walk aicr with gp3", d.AICR("applications", "facts.yaml", "facts-gp3.yaml"), finding.Pass, nil, nil},
		{
			"walk aicr together",
			append(d.AICR("applications", "facts.yaml", "facts-gp3.yaml"), "--order", "together"),
			finding.ResultWatch,
			[]string{"ignore their sync waves", raced},
			nil,
		},
		{
			"walk aicr by its parent",
			d.AICR("parent.yaml", "facts.yaml", "facts-gp3.yaml"),
			finding.ResultWatch,
			[]string{"does not wait for their health", raced},
			nil,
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
			if has := func(text string) bool { return strings.Contains(got, text) }; problem != "" ||
				result != string(r.result) ||
				got != first[r.name] ||
				slices.ContainsFunc(r.lacks, has) ||
				slices.ContainsFunc(r.holds, func(text string) bool { return !has(text) }) {
				state = "WRONG"
				failures = append(failures, fmt.Errorf("%s, round %d: %s\n%s", r.name, round, problem, got))
			}

			fmt.Printf(
				"%2d %-30s %-8s %5.1fs %5d MB  %s\n",
				round,
				r.name,
				result,
				outcome.Took.Seconds(),
				outcome.PeakPSS>>20,
				state,
			)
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
		lines = append(
			lines,
			fmt.Sprintf("%s: %s, %d objects %s %s", name, leg.Result, leg.ObjectCount, leg.Sync, leg.Health),
		)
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
		lines = append(
			lines,
			fmt.Sprint(
				f.Severity,
				" ",
				f.Rule,
				" ",
				f.Phase,
				f.Legs,
				f.Source,
				" ",
				randomSuffix.ReplaceAllString(f.Message, "-test"),
			),
		)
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
