package chart

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

func (r *rehearsal) receipt() (_ *receipt.Chart, err error) {
	spec := receipt.ChartSpec{
		Result:             r.verdict.Result,
		Cluster:            r.request.ClusterName(),
		Context:            r.request.Context.Name,
		Command:            run.MaskCommand(r.request.Command, r.secrets),
		Versions:           r.request.Versions(r.in.setup.KubeVersion, r.in.policies),
		Inputs:             r.recordInputs(),
		ReusedBase:         r.request.KnownReused,
		Legs:               map[legs.Name]receipt.LegResult{},
		SemanticComparison: map[string]receipt.Comparison{},
		Findings:           diagnose.Masked(r.verdict.Findings, r.secrets),
		Paste:              r.paste(),
		FixCheck:           r.fixCheck,
		Upgrade:            r.upgrade(),
		Checks:             run.MaskedChecks(r.checks(), r.secrets),
		Assumptions:        r.assumptions(),
		NotCovered:         r.notCovered(),
	}

	for _, leg := range r.request.Legs {
		spec.Legs[leg] = r.recordLeg(leg)
	}
	if r.request.needsFlux() {
		spec.Versions.FluxLibraries = buildinfo.FluxLibraries()
	}
	for _, pair := range r.pairs {
		spec.SemanticComparison[nameOf(pair)] = r.recordPair(pair)
	}

	if r.request.Artifacts {
		if spec.Artifacts, err = r.artifacts(); err != nil {
			return nil, err
		}
	}
	if r.containers != nil {
		if err := r.containers.addTo(&spec); err != nil {
			return nil, err
		}
	}

	spec.OperationTimings, spec.Seconds = run.Timings(r.board)

	whole := &receipt.Chart{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.ChartKind,
		Metadata:   run.Named(r.in.chart.release().Name),
		Spec:       spec,
	}
	whole.Seal()
	return whole, nil
}

func (r *rehearsal) recordInputs() receipt.Inputs {
	main := r.in.chart
	release := main.release()

	inputs := receipt.Inputs{
		Chart:        run.ChartInput(release.Chart),
		Package:      r.in.recordPackage(),
		Release:      release.Name,
		Namespace:    release.Namespace,
		ValuesSHA256: receipt.Digest(r.secrets.Values(release.Values)),
		ValuesFiles:  r.recordValuesFiles(main),
		Phases:       r.request.Phases,
		Hooks:        string(main.Hooks),
		APIVersions:  main.APIVersions,
		ServerSide:   main.ServerSide,
		SyncOptions:  main.Application.SyncOptions,
		Helm:         r.request.HelmInput(),
	}
	inputs.Facts, inputs.FactsCharts = run.FactsInputs(r.in.setup, r.secrets)

	shipped, err := main.shipped(delivery.Install)
	if err == nil && slices.ContainsFunc(r.request.Legs, legs.Name.RendersInPipeline) {
		inputs.RenderSHA256 = bundle.Digest(release.Namespace, shipped)
	}

	if from := r.in.from; from != nil {
		inputs.From = new(run.ChartInput(from.release().Chart))
		inputs.FromValues = r.recordValuesFiles(from)
	}
	if folder := main.origin.folder; folder != nil {
		inputs.Canonicalized = folder.Canonicalized
	}
	if r.request.Application != "" {
		inputs.Application = &receipt.File{Name: r.request.Application, SHA256: receipt.Digest(main.Application)}
	}
	if r.request.HelmRelease != "" {
		inputs.HelmRelease = &receipt.File{Name: r.request.HelmRelease, SHA256: receipt.Digest(main.HelmRelease)}
	}
	if r.in.waiverFile != "" {
		inputs.Waivers = &receipt.File{Name: r.in.waiverFile, SHA256: receipt.Digest(r.in.waivers)}
	}
	return inputs
}

func (r *rehearsal) recordValuesFiles(s *subject) (all []receipt.File) {
	for _, file := range s.Files {
		all = append(all, receipt.File{Name: file.Path, SHA256: receipt.Digest(r.secrets.Values(file.Values))})
	}
	return all
}

// recordPackage is nil unless a package or a Variant took part.
func (in *inputs) recordPackage() *receipt.PackageInput {
	var record receipt.PackageInput
	switch o := in.chart.origin; {
	case o.selection != nil:
		record = o.selection.Record
	case o.folder != nil:
		record = receipt.PackageInput{Name: o.folder.Origin.Package, Base: o.folder.Origin.Base}
	}

	record.Base = cmp.Or(record.Base, in.setup.Facts.Variant)
	if record.Base == "" {
		return nil
	}

	record.Recipe, record.Revision = packagefile.RecipeOf(record.Path, in.setup.Facts.Recipe, record.Base)
	return &record
}

func (r *rehearsal) recordLeg(name legs.Name) receipt.LegResult {
	own := finding.Of(r.verdict.Findings, name)
	result := receipt.LegResult{Result: finding.Verdict(own)}

	for _, t := range r.tracks {
		for _, s := range t.steps {
			if t.leg != name || s.isBase {
				continue
			}

			result.Phases = append(result.Phases, recordPhase(s, own))
			if s.record != nil && s.phase == delivery.Install {
				r.describeInstall(&result, s.record)
			}
		}
	}
	return result
}

func recordPhase(s *step, ofLeg []finding.Finding) receipt.PhaseResult {
	phase := receipt.PhaseResult{Phase: s.phase, Skipped: s.skipped}
	if s.record == nil {
		return phase
	}

	phase.Result = finding.Verdict(finding.InPhase(ofLeg, s.phase, s.found))
	if state := s.record.Reconciler; state != nil {
		phase.Sync = state.Sync
		phase.Health = state.Health
	}
	return phase
}

func (r *rehearsal) describeInstall(result *receipt.LegResult, record *delivery.Record) {
	keys := record.Keys(delivery.Ordinary, delivery.Ignored)
	slices.SortFunc(keys, object.Key.Compare)

	masked := make([]*object.Object, len(keys))
	for i, key := range keys {
		item, _ := record.Item(key)
		masked[i] = r.secrets.Object(item.Object)
	}
	result.ObjectCount = len(keys)
	result.ManifestSHA256 = receipt.Digest(masked)

	state := record.Reconciler
	if state == nil {
		return
	}

	result.Sync = state.Sync
	result.Health = state.Health
	result.Operation = state.Operation
	if record.Leg.SyncsArtifact() {
		result.OCIRevision = state.Revision
	}
}

func nameOf(pair compare.Pair) string {
	name := fmt.Sprintf("%s-vs-%s", pair.A.Leg, pair.B.Leg)
	if pair.A.Phase != delivery.Install {
		name += "-" + string(pair.A.Phase)
	}
	return name
}

func (r *rehearsal) recordPair(pair compare.Pair) receipt.Comparison {
	// A receipt has an empty list where there is nothing, never null.
	c := receipt.Comparison{
		Legs:           []legs.Name{pair.A.Leg, pair.B.Leg},
		Phase:          pair.A.Phase,
		Agree:          pair.Agree(),
		Compared:       pair.Compared,
		Missing:        append([]object.Ref{}, pair.Missing...),
		Extra:          append([]object.Ref{}, pair.Extra...),
		Differing:      []receipt.Difference{},
		Normalizations: append([]compare.Normalization{}, pair.Normalizations...),
	}

	for _, difference := range pair.Differing {
		key := difference.Object.Key()
		for _, change := range difference.Changes {
			c.Differing = append(c.Differing, receipt.Difference{
				Object: difference.Object,
				Field:  change.Path.String(),
				Values: map[legs.Name]any{
					pair.A.Leg: r.secrets.Field(key, change.Path, change.A),
					pair.B.Leg: r.secrets.Field(key, change.Path, change.B),
				},
			})
		}
	}
	return c
}

// upgrade is what the first leg that rendered one has changed, or nil.
func (r *rehearsal) upgrade() *compare.Upgraded {
	for _, record := range r.recordsOf(delivery.Upgrade) {
		if record.RenderError == "" {
			upgraded := compare.Upgrade(record)
			upgraded.Images = compare.MaskedImages(upgraded.Images, r.secrets)
			return &upgraded
		}
	}
	return nil
}

func (r *rehearsal) checks() (all []delivery.Check) {
	for _, s := range r.played() {
		if !s.isBase {
			all = append(all, s.record.Checks...)
		}
	}
	return all
}

func (r *rehearsal) assumptions() (all []delivery.Assumption) {
	for _, s := range r.played() {
		all = append(all, s.record.Assumptions...)
	}
	return run.Distinct(all)
}

func (r *rehearsal) artifacts() (all []receipt.Artifact, _ error) {
	for _, s := range r.played() {
		if s.isBase {
			continue
		}

		made, err := run.Evidence(s.record, r.secrets)
		if err != nil {
			return nil, err
		}
		all = append(all, made...)
	}
	return all, nil
}

func (r *rehearsal) notCovered() []string {
	gaps := r.request.NotCovered(r.checks())
	if r.containers != nil {
		gaps = r.containers.gaps()
	} else if r.request.Containers != "" {
		gaps = append(
			gaps,
			"--containers stopped before any container ran, because the embedded run did not get through",
		)
	}

	if unasked := r.request.unasked(); len(unasked) > 0 {
		gaps = append(gaps, "not asked for: "+strings.Join(unasked, ", "))
	}

	gaps = append(gaps, r.skippedSteps()...)
	if r.request.needsFlux() {
		gaps = append(gaps, fluxrepo.OnlyLibraries)
		gaps = append(gaps, r.in.chart.HelmRelease.Unused()...)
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

func (r *rehearsal) skippedSteps() (gaps []string) {
	for _, t := range r.tracks {
		for _, s := range t.steps {
			if s.skipped != "" && !s.isBase {
				gaps = append(
					gaps,
					fmt.Sprintf("the %s leg's %s%s was not played: %s", t.leg, s.phase, t.where, s.skipped),
				)
			}
		}
	}
	return gaps
}

// unasked names the phases and the legs that the request leaves out.
func (r *Request) unasked() (names []string) {
	for _, phase := range delivery.Phases {
		if !r.wants(phase) {
			names = append(names, string(phase))
		}
	}

	for _, leg := range legs.Default() {
		if !slices.Contains(r.Legs, leg) {
			names = append(names, "the "+string(leg)+" leg")
		}
	}
	return names
}
