package confighub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
)

// From converts a chart's receipt to a parity receipt. That receipt names the cluster that really ran, where the
// harness implies kind, and says that no ConfigHub server took part. readFile reads the receipt's artifacts.
func From(r *receipt.Chart, readFile func(path string) ([]byte, error)) *Parity {
	ours := r.Spec
	spec := Spec{
		Chart:              ours.Inputs.Chart.Name,
		Version:            ours.Inputs.Chart.Version,
		Base:               "default",
		Result:             ours.Result,
		ObservedAt:         r.Metadata.CreatedAt,
		Run:                runOf(ours),
		Legs:               map[string]legResult{},
		SemanticComparison: map[string]json.RawMessage{},
		Checks:             []check{clusterCheck(ours)},
		NotCovered: append(slices.Clone(ours.NotCovered),
			"no ConfigHub server took part: the legs under its name applied and published the render with rehearse"),
	}

	if ours.Inputs.Package != nil {
		spec.setPackage(ours.Inputs.Package)
	}
	spec.addLegs(ours)
	spec.addTarget(ours)
	spec.addEvidence(ours, readFile)
	spec.addComparisons(ours)

	for _, step := range ours.OperationTimings {
		name := strings.TrimSpace(string(step.Leg) + " " + step.Name)
		spec.OperationTimings = append(spec.OperationTimings, timing{Name: name, Seconds: step.Seconds})
	}

	parity := &Parity{APIVersion: "helm-expt.confighub.com/v1alpha1", Kind: Kind, Spec: spec}
	parity.Metadata.Name = fmt.Sprintf("%s-%s-%s-%s-parity-%s",
		spec.Chart, spec.Version, spec.Base, ours.Cluster, spec.ObservedAt.Format("20060102"))
	return parity
}

func runOf(ours receipt.ChartSpec) run {
	return run{
		Tool:              "rehearse " + ours.Versions.Rehearse,
		Cluster:           string(ours.Cluster),
		KubernetesVersion: ours.Versions.Kubernetes,
		ContainersRan:     new(ours.Cluster.Traits().RunsContainers || ours.Containers != nil),
		Rig:               "rehearse-" + string(ours.Cluster),
		Namespace:         ours.Inputs.Namespace,
		NamespaceMode:     "fixed-rendered-namespace",
		ClusterLifecycle:  "cleaned-up",
	}
}

func clusterCheck(ours receipt.ChartSpec) check {
	format := "one %s cluster of Kubernetes %s, cleaned after each leg"
	if !ours.Cluster.Traits().RunsContainers {
		format = "an %s control plane of Kubernetes %s for each leg, with simulated nodes; no container ran"
	}
	if ours.Containers != nil {
		format = "an %s control plane of Kubernetes %s for each leg, and one cluster for the containers of all"
	}

	detail := fmt.Sprintf(format, ours.Cluster, ours.Versions.Kubernetes)
	return check{Name: "cluster-up", Result: "pass", Detail: detail}
}

func (s *Spec) setPackage(origin *receipt.PackageInput) {
	s.Base = cmp.Or(origin.Base, s.Base)
	s.VariantRevision = origin.Revision

	if origin.Path != "" {
		s.Package = &place{filepath.Dir(origin.Path)}
	}
	if origin.Recipe != "" {
		s.Recipe = &place{filepath.Dir(origin.Recipe)}
	}
}

// addLegs adds the result and the check of each leg that ran.
func (s *Spec) addLegs(ours receipt.ChartSpec) {
	for _, name := range legNames {
		leg, ran := ours.Legs[name.leg]
		if !ran {
			continue
		}

		s.Legs[name.key] = legResult{
			Result:         leg.Result,
			ObjectCount:    leg.ObjectCount,
			ManifestSHA256: leg.ManifestSHA256,
			Sync:           leg.Sync,
			Health:         leg.Health,
			OCIRevision:    leg.OCIRevision,
		}

		detail := checkDetail(finding.Of(ours.Findings, name.leg))
		s.Checks = append(s.Checks, check{Name: name.check, Result: string(leg.Result), Detail: detail})
	}
}

// checkDetail lists a leg's findings, except notes, one on each line.
func checkDetail(findings []finding.Finding) string {
	var causes []string
	for _, f := range findings {
		if f.Severity != finding.Note {
			causes = append(causes, fmt.Sprintf("%s: %s", f.Rule, f.Message))
		}
	}
	return cmp.Or(strings.Join(causes, "\n"), "every object became ready")
}

// addComparisons adds each leg's comparison with Helm, and one check that sums them up.
func (s *Spec) addComparisons(ours receipt.ChartSpec) {
	summary := check{Name: "semantic-object-parity", Result: "pass"}
	for _, name := range legNames {
		leg, ran := ours.Legs[name.leg]
		pair, compared := ours.SemanticComparison["helm-vs-"+string(name.leg)]
		if !ran || !compared {
			continue
		}

		c := comparisonOf(pair, ours.Legs[legs.Helm].ObjectCount, leg.ObjectCount)
		s.SemanticComparison[name.comparison], _ = json.Marshal(c) // c holds only strings and numbers

		summary.Detail = strings.TrimSpace(fmt.Sprintf("%s %s=%s", summary.Detail, name.leg, c.Result))
		if !pair.Agree {
			summary.Result = string(finding.ResultBlocked)
		}
	}

	if summary.Detail != "" {
		s.Checks = append(s.Checks, summary)
	}
}

func comparisonOf(pair receipt.Comparison, helmCount, otherCount int) comparison {
	c := comparison{
		Result:               finding.ResultBlocked,
		HelmObjectCount:      helmCount,
		ConfigHubObjectCount: otherCount,
		Missing:              []string{},
		Extra:                []string{},
		Diffs:                []any{},
		Normalizations:       []string{},
	}
	if pair.Agree {
		c.Result = finding.Pass
	}

	for _, ref := range pair.Missing {
		c.Missing = append(c.Missing, identity(ref))
	}
	for _, ref := range pair.Extra {
		c.Extra = append(c.Extra, identity(ref))
	}

	// An object is listed once, however many of its fields differ.
	for _, difference := range pair.Differing {
		var id any = identity(difference.Object)
		if !slices.Contains(c.Diffs, id) {
			c.Diffs = append(c.Diffs, id)
		}
	}

	for _, used := range pair.Normalizations {
		c.Normalizations = append(c.Normalizations, used.Name)
	}

	// As in the harness, the digest covers these lists and no object's content.
	c.SHA256 = receipt.Digest([]any{c.Missing, c.Extra, c.Diffs})
	return c
}

// identity names an object as the harness does.
func identity(ref object.Ref) string {
	return strings.Join([]string{ref.APIVersion, ref.Kind, ref.Namespace, ref.Name}, "|")
}
