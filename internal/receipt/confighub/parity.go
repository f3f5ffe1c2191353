// Package confighub writes and reads the LiveHelmConfigHubParityReceipt of ConfigHub's helm-expt harness.
package confighub

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Kind is that receipt's kind.
const Kind = "LiveHelmConfigHubParityReceipt"

// Parity is the part of it that has a counterpart in ours.
type Parity struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec Spec `json:"spec"`
}

// Spec is its spec. NotCovered is ours.
type Spec struct {
	Chart              string                     `json:"chart"`
	Version            string                     `json:"version"`
	Base               string                     `json:"base"`
	Result             finding.Result             `json:"result"`
	ObservedAt         time.Time                  `json:"observedAt"`
	Package            *place                     `json:"package,omitempty"`
	Recipe             *place                     `json:"recipe,omitempty"`
	VariantRevision    string                     `json:"variantRevision,omitempty"`
	Run                run                        `json:"run"`
	Legs               map[string]legResult       `json:"legs"`
	SemanticComparison map[string]json.RawMessage `json:"semanticComparison"`
	OperationTimings   []timing                   `json:"operationTimings,omitempty"`
	Checks             []check                    `json:"checks"`
	NotCovered         []string                   `json:"notCovered,omitempty"`
}

type place struct {
	Path string `json:"path"`
}

// run says where it ran. Tool, Cluster, KubernetesVersion and ContainersRan are ours.
type run struct {
	Tool              string `json:"tool,omitempty"`
	Cluster           string `json:"cluster,omitempty"`
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	ContainersRan     *bool  `json:"containersRan,omitempty"`
	Rig               string `json:"rig"`
	Namespace         string `json:"namespace"`
	NamespaceMode     string `json:"namespaceMode,omitempty"`
	ClusterLifecycle  string `json:"clusterLifecycle"`
}

type legResult struct {
	Result         finding.Result `json:"result"`
	ObjectCount    int            `json:"objectCount"`
	ManifestSHA256 string         `json:"manifestSHA256,omitempty"`
	Sync           string         `json:"sync,omitempty"`
	Health         string         `json:"health,omitempty"`
	OCIRevision    string         `json:"ociRevision,omitempty"`
}

type comparison struct {
	Result               finding.Result `json:"result"`
	HelmObjectCount      int            `json:"helmObjectCount"`
	ConfigHubObjectCount int            `json:"configHubObjectCount"`
	Missing              []string       `json:"missingFromConfigHub"`
	Extra                []string       `json:"extraInConfigHub"`
	Diffs                []any          `json:"semanticDiffs"`
	Normalizations       []string       `json:"semanticNormalizations"`
}

type timing struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"elapsedSeconds"`
}

type check struct {
	Name   string `json:"name"`
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// names is what the harness calls a leg, its check, and its comparison with Helm.
var names = []struct {
	leg                    delivery.Leg
	key, check, comparison string
}{
	{delivery.Helm, "regularHelm", "regular-helm-live", ""},
	{delivery.Apply, "configHubKubectlApply", "confighub-kubectl-apply-live", "helmVsConfigHubKubectlApply"},
	{delivery.OCI, "configHubOciArgo", "confighub-oci-argo-live", "helmVsConfigHubOciArgo"},
	{delivery.ArgoCD, "argoCDRendersChart", "argocd-renders-chart", "helmVsArgoCDRendersChart"},
}

func identity(ref object.Ref) string {
	return strings.Join([]string{ref.APIVersion, ref.Kind, ref.Namespace, ref.Name}, "|")
}

// From writes one of ours in their form. It says that neither kind nor ConfigHub took part.
func From(r *receipt.Chart) *Parity {
	ours := r.Spec
	in := r.Spec.Inputs
	origin := cmp.Or(in.Package, &receipt.PackageInput{})
	p := &Parity{APIVersion: "helm-expt.confighub.com/v1alpha1", Kind: Kind, Spec: Spec{
		Chart:           in.Chart.Name,
		Version:         in.Chart.Version,
		Base:            cmp.Or(origin.Base, "default"),
		Result:          ours.Result,
		ObservedAt:      r.Metadata.CreatedAt,
		VariantRevision: origin.Revision,
		Run: run{
			Tool:              "rehearse " + ours.Versions.Rehearse,
			Cluster:           ours.Cluster,
			KubernetesVersion: ours.Versions.Kubernetes,
			ContainersRan:     new(ours.Cluster != "embedded"),
			Rig:               "rehearse-" + ours.Cluster,
			Namespace:         in.Namespace,
			NamespaceMode:     "fixed-rendered-namespace",
			ClusterLifecycle:  "cleaned-up",
		},
		Legs:               map[string]legResult{},
		SemanticComparison: map[string]json.RawMessage{},
		NotCovered: append(
			slices.Clone(ours.NotCovered),
			"no ConfigHub server took part: the legs under its name applied and published the render with rehearse",
		),
	}}

	spec := &p.Spec
	p.Metadata.Name = fmt.Sprintf(
		"%s-%s-%s-%s-parity-%s",
		spec.Chart,
		spec.Version,
		spec.Base,
		ours.Cluster,
		spec.ObservedAt.Format("20060102"),
	)
	if origin.Path != "" {
		spec.Package = &place{filepath.Dir(origin.Path)}
	}
	if origin.Recipe != "" {
		spec.Recipe = &place{filepath.Dir(origin.Recipe)}
	}

	spec.Checks = []check{
		{
			"cluster-up",
			"pass",
			fmt.Sprintf(
				"an %s control plane of Kubernetes %s for each leg, with simulated nodes; no container ran",
				ours.Cluster,
				ours.Versions.Kubernetes,
			),
		},
	}
	if ours.Cluster != receipt.Embedded {
		spec.Checks = []check{
			{
				"cluster-up",
				"pass",
				fmt.Sprintf(
					"one %s cluster of Kubernetes %s, cleaned after each leg",
					ours.Cluster,
					ours.Versions.Kubernetes,
				),
			},
		}
	}

	parity := check{Name: "semantic-object-parity", Result: "pass"}
	for _, name := range names {
		leg, ran := ours.Legs[name.leg]
		if !ran {
			continue
		}

		spec.Legs[name.key] = legResult{
			leg.Result,
			leg.ObjectCount,
			leg.ManifestSHA256,
			leg.Sync,
			leg.Health,
			leg.OCIRevision,
		}
		var causes []string
		for _, f := range finding.Of(ours.Findings, name.leg) {
			if f.Severity != finding.Note {
				causes = append(causes, fmt.Sprintf("%s: %s", f.Rule, f.Message))
			}
		}

		spec.Checks = append(
			spec.Checks,
			check{name.check, string(leg.Result), cmp.Or(strings.Join(causes, "\n"), "every object became ready")},
		)
		if pair, compared := ours.SemanticComparison["helm-vs-"+string(name.leg)]; compared {
			c := comparisonOf(pair, ours.Legs[delivery.Helm].ObjectCount, leg.ObjectCount)
			spec.SemanticComparison[name.comparison], _ = json.Marshal(c) // it holds what JSON can
			parity.Detail = strings.TrimSpace(fmt.Sprintf("%s %s=%s", parity.Detail, name.leg, c.Result))
			if !pair.Agree {
				parity.Result = string(finding.ResultBlocked)
			}
		}
	}

	if parity.Detail != "" {
		spec.Checks = append(spec.Checks, parity)
	}

	for _, step := range ours.OperationTimings {
		spec.OperationTimings = append(
			spec.OperationTimings,
			timing{strings.TrimSpace(string(step.Leg) + " " + step.Name), step.Seconds},
		)
	}

	return p
}

func comparisonOf(pair receipt.Comparison, underHelm, other int) comparison {
	result := finding.ResultBlocked
	if pair.Agree {
		result = finding.Pass
	}

	c := comparison{Result: result, HelmObjectCount: underHelm, ConfigHubObjectCount: other,
		Missing: []string{}, Extra: []string{}, Diffs: []any{}, Normalizations: []string{}}
	for _, ref := range pair.Missing {
		c.Missing = append(c.Missing, identity(ref))
	}

	for _, ref := range pair.Extra {
		c.Extra = append(c.Extra, identity(ref))
	}

	for _, difference := range pair.Differing {
		if id := any(identity(difference.Object)); !slices.Contains(c.Diffs, id) {
			c.Diffs = append(c.Diffs, id)
		}
	}

	for _, used := range pair.Normalizations {
		c.Normalizations = append(c.Normalizations, used.Name)
	}
	return c
}

// Receipt reads one of theirs as one of ours. Each check that did not pass is a finding.
func (p *Parity) Receipt() (*receipt.Chart, error) {
	theirs := p.Spec
	if !slices.Contains([]finding.Result{finding.Pass, finding.ResultWatch, finding.ResultBlocked}, theirs.Result) {
		return nil, fmt.Errorf("its spec.result is %q, and must be pass, watch or blocked", theirs.Result)
	}

	spec := receipt.ChartSpec{
		Result:   theirs.Result,
		Cluster:  cmp.Or(theirs.Run.Cluster, "kind"),
		Versions: receipt.Versions{Kubernetes: cmp.Or(theirs.Run.KubernetesVersion, "unknown")},
		Inputs: receipt.Inputs{
			Chart:     receipt.ChartInput{Name: theirs.Chart, Version: theirs.Version},
			Namespace: theirs.Run.Namespace,
			Package: &receipt.PackageInput{
				Path: cmp.Or(
					theirs.Package,
					&place{},
				).Path,
				Base:     theirs.Base,
				Recipe:   cmp.Or(theirs.Recipe, &place{}).Path,
				Revision: theirs.VariantRevision,
			},
		},
		Legs:       map[delivery.Leg]receipt.LegResult{},
		Findings:   []finding.Finding{},
		NotCovered: append(theirs.NotCovered, "this is read from a "+Kind+", and nothing in it was checked"),
	}

	for _, name := range names {
		if leg, ran := theirs.Legs[name.key]; ran {
			spec.Legs[name.leg] = receipt.LegResult{
				Result:         leg.Result,
				ObjectCount:    leg.ObjectCount,
				ManifestSHA256: leg.ManifestSHA256,
				Sync:           leg.Sync,
				Health:         leg.Health,
				OCIRevision:    leg.OCIRevision,
				Phases:         []receipt.PhaseResult{{Phase: delivery.Install, Result: leg.Result}},
			}
		}
	}

	for _, c := range theirs.Checks {
		if c.Result != string(finding.Blocked) && c.Result != string(finding.Watch) {
			continue
		}

		f := finding.Finding{
			Rule:     finding.Imported.ID,
			Severity: finding.Severity(c.Result),
			Phase:    delivery.Install,
			Legs:     []delivery.Leg{},
			Message:  c.Name + ": " + c.Detail,
			Fix:      finding.Imported.Remedy,
		}
		for _, name := range names {
			if name.check == c.Name {
				f.Legs = append(f.Legs, name.leg)
			}
		}

		spec.Findings = append(spec.Findings, f)
	}

	for _, step := range theirs.OperationTimings {
		spec.OperationTimings = append(
			spec.OperationTimings,
			receipt.Timing{Name: step.Name, Start: spec.Seconds, Seconds: step.Seconds},
		)
		spec.Seconds = spec.Seconds + step.Seconds
	}

	return &receipt.Chart{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.ChartKind,
		Metadata:   receipt.Metadata{Name: p.Metadata.Name, CreatedAt: theirs.ObservedAt},
		Spec:       spec,
	}, nil
}
