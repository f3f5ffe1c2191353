package run

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

func (r *run) receipt() (_ *receipt.Chart, err error) {
	spec := receipt.ChartSpec{
		Result: finding.Verdict(
			r.findings,
		),
		Cluster:            r.request.Sort(),
		Context:            r.request.Context.Name,
		Checks:             MaskedChecks(r.checks(), r.secrets),
		Command:            MaskCommand(r.request.Command, r.secrets),
		Versions:           Versions(r.in.setup.KubeVersion),
		Inputs:             r.recordInputs(),
		Legs:               map[delivery.Leg]receipt.LegResult{},
		Findings:           Masked(r.findings, r.secrets),
		Assumptions:        r.assumptions(),
		NotCovered:         r.notCovered(),
		SemanticComparison: map[string]receipt.Comparison{},
	}

	for _, leg := range r.request.Legs {
		spec.Legs[leg] = r.recordLeg(leg)
	}

	for _, pair := range r.pairs {
		name := fmt.Sprintf("%s-vs-%s", pair.A.Leg, pair.B.Leg)
		if pair.A.Phase != delivery.Install {
			name += "-" + string(pair.A.Phase)
		}
		spec.SemanticComparison[name] = r.recordPair(pair)
	}

	if r.request.Artifacts {
		if spec.Artifacts, err = r.artifacts(); err != nil {
			return nil, err
		}
	}

	spec.OperationTimings, spec.Seconds = Timings(r.board)
	whole := &receipt.Chart{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.ChartKind,
		Spec:       spec,
		Metadata:   Named(r.in.chart.Release.Name),
	}
	whole.Seal()
	return whole, nil
}

func (r *run) recordInputs() receipt.Inputs {
	files := func(s *subject) (all []receipt.File) {
		for _, file := range s.files {
			all = append(all, receipt.File{Name: file.Path, SHA256: receipt.Digest(r.secrets.Values(file.Values))})
		}
		return all
	}

	main := r.in.chart
	inputs := receipt.Inputs{
		Chart:        chartInput(main.Release.Chart),
		Release:      main.Release.Name,
		Namespace:    main.Release.Namespace,
		ValuesSHA256: receipt.Digest(r.secrets.Values(main.Release.Values)),
		ValuesFiles:  files(main),
		Phases:       r.request.Phases,
		Hooks:        string(main.Hooks),
		APIVersions:  main.APIVersions,
		ServerSide:   main.ServerSide,
		SyncOptions:  main.Application.SyncOptions,
	}

	inputs.Package = r.in.recordPackage()
	if shipped, err := main.shipped(
		delivery.Install,
	); err == nil &&
		(slices.Contains(r.request.Legs, delivery.Apply) || slices.Contains(r.request.Legs, delivery.OCI)) {
		inputs.RenderSHA256 = bundle.Digest(main.Release.Namespace, shipped)
	}
	if from := r.in.from; from != nil {
		inputs.From, inputs.FromValues = new(chartInput(from.Release.Chart)), files(from)
	}

	inputs.Facts, inputs.FactsCharts = FactsInputs(r.in.setup, r.secrets)
	if r.request.Application != "" {
		inputs.Application = &receipt.File{Name: r.request.Application, SHA256: receipt.Digest(main.Application)}
	}
	if r.in.waiverFile != "" {
		inputs.Waivers = &receipt.File{Name: r.in.waiverFile, SHA256: receipt.Digest(r.in.waivers)}
	}

	return inputs
}

func (r *run) recordLeg(name delivery.Leg) receipt.LegResult {
	own := finding.Of(r.findings, name)
	leg := receipt.LegResult{Result: finding.Verdict(own)}
	for _, t := range r.tracks {
		for _, s := range t.steps {
			if t.leg != name || s.base {
				continue
			}

			phase := receipt.PhaseResult{Phase: s.phase, Skipped: s.skipped}
			if s.record != nil {
				phase.Result = finding.Verdict(finding.InPhase(own, s.phase, r.results[s]))
				if argo := s.record.Argo; argo != nil {
					phase.Sync = argo.Sync
					phase.Health = argo.Health
				}
				if s.phase == delivery.Install {
					r.describeInstall(&leg, s.record)
				}
			}

			leg.Phases = append(leg.Phases, phase)
		}
	}
	return leg
}

func (r *run) describeInstall(leg *receipt.LegResult, record *delivery.Record) {
	keys := record.Keys(delivery.Ordinary, delivery.Ignored)
	slices.SortFunc(keys, object.Key.Compare)
	masked := make([]*object.Object, len(keys))
	for i, key := range keys {
		item, _ := record.Item(key)
		masked[i] = r.secrets.Object(item.Object)
	}

	leg.ObjectCount = len(keys)
	leg.ManifestSHA256 = receipt.Digest(masked)
	if argo := record.Argo; argo != nil {
		leg.Sync = argo.Sync
		leg.Health = argo.Health
		leg.Operation = argo.Operation
		if record.Leg == delivery.OCI {
			leg.OCIRevision = argo.Revision
		}
	}
}

func (r *run) recordPair(pair compare.Pair) receipt.Comparison {
	c := receipt.Comparison{
		Legs: []delivery.Leg{pair.A.Leg, pair.B.Leg}, Phase: pair.A.Phase, Agree: pair.Agree(), Compared: pair.Compared,
		Missing: append([]object.Ref{}, pair.Missing...), Extra: append([]object.Ref{}, pair.Extra...),
		Differing: []receipt.Difference{}, Normalizations: append([]compare.Normalization{}, pair.Normalizations...),
	}

	for _, difference := range pair.Differing {
		for _, change := range difference.Changes {
			c.Differing = append(c.Differing, receipt.Difference{
				Object: difference.Object,
				Field:  change.Path.String(),
				Values: map[delivery.Leg]any{
					pair.A.Leg: r.secrets.Field(difference.Object.Key(), change.Path, change.A),
					pair.B.Leg: r.secrets.Field(difference.Object.Key(), change.Path, change.B),
				},
			})
		}
	}
	return c
}

func (r *run) checks() (all []delivery.Check) {
	for _, s := range r.played {
		if !s.base {
			all = append(all, s.record.Checks...)
		}
	}
	return all
}

func (r *run) assumptions() (all []delivery.Assumption) {
	for _, s := range r.played {
		all = append(all, s.record.Assumptions...)
	}
	return Distinct(all)
}

func (r *run) notCovered() []string {
	gaps := r.request.Gaps(r.checks())
	var unplayed []string
	for _, phase := range delivery.Phases {
		if !slices.Contains(r.request.Phases, phase) {
			unplayed = append(unplayed, string(phase))
		}
	}

	for _, leg := range delivery.Legs {
		if !slices.Contains(r.request.Legs, leg) {
			unplayed = append(unplayed, "the "+string(leg)+" leg")
		}
	}

	if len(unplayed) > 0 {
		gaps = append(gaps, "not asked for: "+strings.Join(unplayed, ", "))
	}

	for _, t := range r.tracks {
		for _, s := range t.steps {
			if s.skipped != "" && !s.base {
				gaps = append(gaps, fmt.Sprintf("the %s leg's %s was not played: %s", t.leg, s.phase, s.skipped))
			}
		}
	}

	for _, leg := range r.request.Legs {
		for _, note := range r.in.setup.For(leg, nil).Facts.Notes {
			if !slices.Contains(gaps, note) {
				gaps = append(gaps, note)
			}
		}
	}

	return gaps
}
