package walk

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// outcome makes the receipt of a walk that has been judged.
func (j *job) outcome() (*Outcome, error) {
	spec := receipt.WalkSpec{
		Cluster:      j.ClusterName(),
		Context:      j.Context.Name,
		Checks:       run.MaskedChecks(j.allChecks(), j.secrets),
		Versions:     j.Versions(j.setup.KubeVersion, &j.policies),
		Inputs:       j.recordInputs(),
		Command:      run.MaskCommand(j.Command, j.secrets),
		WavesOrdered: true,
		Races:        []finding.Race{},
		Findings:     []finding.Finding{},
		Destinations: []receipt.Destination{},
		Applications: []receipt.Application{},
		NotCovered:   j.notCovered(),
	}

	if j.LeftOut != "" {
		spec.NotCovered = append(spec.NotCovered, j.LeftOut)
	}

	outcome := &Outcome{}
	for _, w := range j.walkers {
		if err := w.addTo(&spec); err != nil {
			return nil, err
		}
		outcome.Lacks = append(outcome.Lacks, w.lackingFacts(w.usedDestinations())...)
	}

	spec.Findings = withoutUsedWaivers(spec.Findings, len(j.walkers))
	spec.Result = finding.Verdict(spec.Findings)
	spec.Assumptions = run.Distinct(spec.Assumptions)
	spec.OperationTimings, spec.Seconds = run.Timings(j.board)

	outcome.Walk = &receipt.Walk{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.WalkKind,
		Metadata:   run.Named(j.receiptName()),
		Spec:       spec,
	}
	outcome.Seal()
	return outcome, nil
}

// addTo adds what the walk of one Argo CD has shown to a receipt.
func (w *walker) addTo(spec *receipt.WalkSpec) error {
	findings := diagnose.Masked(w.findings, w.secrets)
	spec.Findings = append(spec.Findings, findings...)
	spec.WavesOrdered = spec.WavesOrdered && w.wavesOrdered()
	spec.Races = append(spec.Races, w.races...)
	spec.Destinations = append(spec.Destinations, w.recordDestinations(w.usedDestinations())...)
	spec.Assumptions = append(spec.Assumptions, w.allAssumptions()...)

	for _, a := range cmp.Or(w.plan, emptyPlan()).apps {
		spec.Applications = append(spec.Applications, w.applicationRow(a, findings))
		spec.Assumptions = append(spec.Assumptions, a.assumptions()...)
	}

	if !w.Artifacts {
		return nil
	}

	artifacts, err := w.artifacts()
	spec.Artifacts = append(spec.Artifacts, artifacts...)
	return err
}

// withoutUsedWaivers keeps the note on an unused waiver only if each of some Argo CDs has it, and then once.
func withoutUsedWaivers(findings []finding.Finding, argoCDs int) (kept []finding.Finding) {
	kept = []finding.Finding{}
	seen := map[string]int{}

	for _, f := range findings {
		if rules.UnusedWaiver.Made(f) {
			f.ArgoCD = ""
			seen[f.Message]++
			if seen[f.Message]%argoCDs != 0 {
				continue
			}
		}
		kept = append(kept, f)
	}
	return kept
}

// assumptions say in which ways an Application was rendered otherwise than its own Argo CD would.
func (a *app) assumptions() []delivery.Assumption {
	ways := slices.Clone(a.Adapted)
	for _, local := range a.local.Sources {
		if len(local.MadeUp) > 0 {
			ways = append(
				ways,
				"made-up values for "+strings.Join(local.MadeUp, ", ")+", which Argo CD is taken to decrypt",
			)
		}
	}

	if len(ways) == 0 {
		return nil
	}
	return []delivery.Assumption{{Object: a.ref(), Message: "rendered with " + strings.Join(ways, ", and with ")}}
}

// receiptName is the name of the first path, or else of the working directory, without an extension.
func (j *job) receiptName() string {
	path := "."
	if len(j.Paths) > 0 {
		path = j.Paths[0]
	}

	path, _ = filepath.Abs(path)
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

func (j *job) allChecks() (all []delivery.Check) {
	for _, pr := range j.allPhaseRuns() {
		all = append(all, pr.checks...)
	}
	return all
}

func (w *walker) allAssumptions() (all []delivery.Assumption) {
	for _, pr := range w.phaseRuns {
		all = append(all, pr.assumptions...)
	}
	return all
}

// usedDestinations lists the clusters of all phases by name. Of several with one name, it takes the latest.
func (w *walker) usedDestinations() (all []*destination) {
	byName := map[string]*destination{}
	for _, pr := range w.phaseRuns {
		for d := range pr.before {
			byName[d.Name] = d
		}
	}

	for _, name := range slices.Sorted(maps.Keys(byName)) {
		all = append(all, byName[name])
	}
	return all
}

func (w *walker) recordDestinations(destinations []*destination) []receipt.Destination {
	all := []receipt.Destination{}
	for _, d := range destinations {
		files, charts := run.FactsInputs(d.setup, w.secrets)
		recorded := receipt.Destination{
			Name:        d.Name,
			ArgoCD:      w.head.Name,
			Server:      d.Server,
			Facts:       files,
			FactsCharts: charts,
		}

		if d.setup.KubeVersion != w.setup.KubeVersion {
			recorded.Kubernetes = d.setup.KubeVersion
		}
		all = append(all, recorded)
	}
	return all
}

// lackingFacts suggests, for each cluster, the facts that would clear its findings.
func (w *walker) lackingFacts(destinations []*destination) (all []*facts.Facts) {
	for _, d := range destinations {
		isElsewhere := func(f finding.Finding) bool { return f.Destination != d.Name }
		lacks := run.Suggest(&d.setup.Facts, slices.DeleteFunc(slices.Clone(w.findings), isElsewhere))
		if lacks == nil {
			continue
		}

		if len(destinations) > 1 || len(d.Facts) > 0 {
			lacks.Destination = d.Name
		}
		all = append(all, lacks)
	}
	return all
}

// artifacts are what each cluster held after each phase, and what Argo CD said of each Application.
func (w *walker) artifacts() (all []receipt.Artifact, err error) {
	for _, pr := range w.phaseRuns {
		if pr.isBase {
			continue
		}

		for _, d := range pr.destinations() {
			made, err := w.clusterArtifacts(pr, d)
			if err != nil {
				return nil, err
			}
			all = append(all, made...)
		}
	}
	return all, nil
}

// clusterArtifacts are the artifacts of one cluster in one phase.
func (w *walker) clusterArtifacts(pr *phaseRun, d *destination) (all []receipt.Artifact, err error) {
	add := func(application string, record *delivery.Record) error {
		made, err := run.Evidence(record, w.secrets)
		if err != nil {
			return err
		}

		for _, artifact := range made {
			artifact.Destination = receipt.InArgoCD(d.Name, w.head.Name)
			artifact.Application = application
			all = append(all, artifact)
		}
		return nil
	}

	setting := delivery.Setting{Leg: legs.ArgoCD, Baseline: d.stage.Setting.Baseline}
	if err := add("", &delivery.Record{Setting: setting, Phase: pr.phase, After: pr.after[d]}); err != nil {
		return nil, err
	}

	for _, ar := range pr.appRuns {
		if ar.destination != d || ar.record == nil || ar.record.Reconciler == nil {
			continue
		}

		record := &delivery.Record{Setting: setting, Phase: pr.phase, Reconciler: ar.status()}
		if err := add(receipt.InArgoCD(ar.label, w.head.Name), record); err != nil {
			return nil, err
		}
	}
	return all, nil
}
