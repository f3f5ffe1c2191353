package confighub

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/clusters"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Read reads the stored receipt at path, and returns either a chart's receipt or a walk's. A parity receipt is
// converted to a chart's.
func Read(path string) (chart *receipt.Chart, walk *receipt.Walk, err error) {
	stored, err := receipt.Open(path)
	if err != nil {
		return nil, nil, err
	}

	switch stored.Kind() {
	case receipt.ChartKind:
		err = stored.Decode(&chart)
		return chart, nil, err
	case receipt.WalkKind:
		err = stored.Decode(&walk)
		return nil, walk, err
	case Kind:
		chart, err = decodeParity(stored)
		return chart, nil, err
	}

	// The kind is also unknown if the text is not YAML. The parser's error is then the more useful one.
	if err := stored.Decode(&struct{}{}); err != nil {
		return nil, nil, err
	}
	return nil, nil, fmt.Errorf("%s is no receipt. Give a receipt.yaml that --out wrote, or a %s", stored.Place, Kind)
}

func decodeParity(stored *receipt.Stored) (*receipt.Chart, error) {
	var parity Parity
	if err := stored.Decode(&parity); err != nil {
		return nil, err
	}

	chart, err := parity.Receipt()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", stored.Place, err)
	}
	return chart, nil
}

// Receipt converts a parity receipt to a chart's receipt. Each check that is blocked or watch becomes a finding.
func (p *Parity) Receipt() (*receipt.Chart, error) {
	theirs := p.Spec
	results := []finding.Result{finding.Pass, finding.ResultWatch, finding.ResultBlocked}
	if !slices.Contains(results, theirs.Result) {
		return nil, fmt.Errorf("its spec.result is %q, and must be pass, watch or blocked", theirs.Result)
	}

	spec := receipt.ChartSpec{
		Result:   theirs.Result,
		Cluster:  cmp.Or(clusters.Name(theirs.Run.Cluster), clusters.Kind),
		Versions: receipt.Versions{Kubernetes: cmp.Or(theirs.Run.KubernetesVersion, "unknown")},
		Inputs: receipt.Inputs{
			Chart:     receipt.ChartInput{Name: theirs.Chart, Version: theirs.Version},
			Namespace: theirs.Run.Namespace,
			Package:   theirs.packageInput(),
		},
		Legs:       theirs.legResults(),
		Findings:   theirs.findings(),
		NotCovered: append(theirs.NotCovered, "this is read from a "+Kind+", and nothing in it was checked"),
	}

	// A parity receipt has no start times, so each step is taken to start when the one before ends.
	for _, step := range theirs.OperationTimings {
		timed := receipt.Timing{Name: step.Name, Start: spec.Seconds, Seconds: step.Seconds}
		spec.OperationTimings = append(spec.OperationTimings, timed)
		spec.Seconds += step.Seconds
	}

	return &receipt.Chart{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.ChartKind,
		Metadata:   receipt.Metadata{Name: p.Metadata.Name, CreatedAt: theirs.ObservedAt},
		Spec:       spec,
	}, nil
}

func (s *Spec) packageInput() *receipt.PackageInput {
	input := &receipt.PackageInput{Base: s.Base, Revision: s.VariantRevision}
	if s.Package != nil {
		input.Path = s.Package.Path
	}
	if s.Recipe != nil {
		input.Recipe = s.Recipe.Path
	}
	return input
}

func (s *Spec) legResults() map[legs.Name]receipt.LegResult {
	results := map[legs.Name]receipt.LegResult{}
	for _, name := range legNames {
		leg, ran := s.Legs[name.key]
		if !ran {
			continue
		}

		results[name.leg] = receipt.LegResult{
			Result:         leg.Result,
			ObjectCount:    leg.ObjectCount,
			ManifestSHA256: leg.ManifestSHA256,
			Sync:           leg.Sync,
			Health:         leg.Health,
			OCIRevision:    leg.OCIRevision,
			Phases:         []receipt.PhaseResult{{Phase: delivery.Install, Result: leg.Result}},
		}
	}
	return results
}

func (s *Spec) findings() []finding.Finding {
	findings := []finding.Finding{}
	for _, c := range s.Checks {
		severity := finding.Severity(c.Result)
		if severity != finding.Blocked && severity != finding.Watch {
			continue
		}

		legs := []legs.Name{}
		for _, name := range legNames {
			if name.check == c.Name {
				legs = append(legs, name.leg)
			}
		}

		findings = append(findings, finding.Finding{
			Rule:     rules.Imported.ID,
			Severity: severity,
			Phase:    delivery.Install,
			Legs:     legs,
			Message:  c.Name + ": " + c.Detail,
			Fix:      rules.Imported.Remedy,
		})
	}
	return findings
}
