package helmfile

import (
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// outcome makes the receipt of a run that has been judged.
func (j *job) outcome() (_ *Outcome, err error) {
	spec := receipt.WalkSpec{
		Result:       j.verdict.Result,
		Cluster:      j.ClusterName(),
		Installer:    receipt.Helmfile,
		Versions:     j.Versions(j.clusters[0].setup.KubeVersion, &j.policies),
		Inputs:       j.recordInputs(),
		Command:      run.MaskCommand(j.Command, j.secrets),
		WavesOrdered: true,
		Races:        append([]finding.Race{}, j.races...),
		Findings:     diagnose.Masked(j.verdict.Findings, j.secrets),
		NotCovered:   j.notCovered(),
	}

	var assumptions []delivery.Assumption
	for _, r := range j.releases {
		spec.Applications = append(spec.Applications, r.row(spec.Findings))
		if r.record != nil {
			assumptions = append(assumptions, r.record.Assumptions...)
		}
	}
	spec.Assumptions = run.Distinct(assumptions)

	for _, c := range j.clusters {
		files, charts := run.FactsInputs(c.setup, j.secrets)
		destination := receipt.Destination{Name: c.name, Facts: files, FactsCharts: charts}
		spec.Destinations = append(spec.Destinations, destination)
	}

	if j.Artifacts {
		if spec.Artifacts, err = j.artifacts(); err != nil {
			return nil, err
		}
	}
	spec.OperationTimings, spec.Seconds = run.Timings(j.board)

	whole := &receipt.Walk{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.WalkKind,
		Metadata:   run.Named("helmfile"),
		Spec:       spec,
	}
	whole.Seal()
	return &Outcome{Walk: whole, Lacks: j.lackingFacts()}, nil
}

func (r *release) row(findings []finding.Finding) receipt.Application {
	row := receipt.Application{
		Name:                 r.label,
		Namespace:            r.namespace,
		Wave:                 r.wave,
		Destination:          r.context,
		DestinationNamespace: r.namespace,
		Sources:              []receipt.ApplicationSource{},
	}
	if r.source.RepoURL != "" {
		row.Sources = append(row.Sources, r.source)
	}
	row.Judge(finding.ForApplication(findings, r.label))

	phase := receipt.PhaseResult{Phase: delivery.Install, Skipped: "it was not rehearsed"}
	if r.record != nil {
		row.Step = r.wave
		row.ObjectCount = len(r.record.Keys(delivery.Ordinary))
		phase = receipt.PhaseResult{Phase: delivery.Install, Result: row.Result}
	}

	row.Phases = []receipt.PhaseResult{phase}
	return row
}

// input is all that decides what becomes of a release, but for its chart.
type input struct {
	Release, Chart, Version string
	Wave                    int
	Waits, CreatesNamespace bool
	// Values have their secrets masked.
	Values any
}

func (j *job) recordInputs() receipt.WalkInputs {
	var inputs []input
	for _, r := range j.releases {
		inputs = append(inputs, j.inputOf(r))
	}

	in := receipt.WalkInputs{
		Paths:   []string{j.Output.Path},
		Files:   []receipt.File{{Name: j.Output.Name(), SHA256: receipt.Digest(inputs)}},
		Sources: j.recordSources(),
		Order:   "needs",
		Phases:  []delivery.Phase{delivery.Install},
		Offline: j.Offline,
	}
	if j.Config != "" {
		in.Waivers = &receipt.File{Name: j.Config, SHA256: receipt.Digest(j.waivers)}
	}
	return in
}

func (j *job) inputOf(r *release) input {
	in := input{
		Release:          r.context + "/" + r.namespace + "/" + r.name,
		Chart:            j.secrets.Text(r.chart()),
		Version:          r.version(),
		Wave:             r.wave,
		Waits:            r.waits(),
		CreatesNamespace: r.createsNamespace(),
	}
	if r.loaded != nil {
		in.Values = j.secrets.Values(r.loaded.Release.Values)
	}
	return in
}

// recordSources lists the charts that were fetched or replaced, and then those on disk.
func (j *job) recordSources() []receipt.SourceInput {
	sources := run.SourceInputs(j.fetcher)

	for _, r := range j.releases {
		if r.loaded == nil || r.source.Path == "" {
			continue
		}

		local := receipt.SourceInput{
			RepoURL:  r.source.RepoURL,
			Chart:    r.source.Path,
			Origin:   string(fetch.WorkingTree),
			Revision: r.loaded.Release.Chart.Version,
			SHA256:   r.loaded.Release.Chart.SHA256,
		}
		if !slices.Contains(sources, local) {
			sources = append(sources, local)
		}
	}
	return sources
}

func (j *job) notCovered() []string {
	gaps := append(j.NotCovered(nil), "only a first install is played, by Helm 4 with server-side apply")

	for _, r := range j.off {
		gaps = append(gaps, fmt.Sprintf("the release %s/%s is switched off", r.namespace, r.name))
	}

	for _, c := range j.clusters {
		gaps = append(gaps, c.setup.Facts.Notes...)
	}
	return run.Unique(gaps)
}

// artifacts are what each cluster held at the end.
func (j *job) artifacts() (all []receipt.Artifact, _ error) {
	for _, c := range j.clusters {
		i := slices.IndexFunc(c.releases, func(r *release) bool { return r.record != nil })
		if i < 0 {
			continue
		}

		made, err := run.Evidence(c.releases[i].record, j.secrets)
		if err != nil {
			return nil, err
		}

		for _, artifact := range made {
			artifact.Destination = c.name
			all = append(all, artifact)
		}
	}
	return all, nil
}

// lackingFacts suggests, for each cluster, the facts that would clear its findings.
func (j *job) lackingFacts() (all []*facts.Facts) {
	for _, c := range j.clusters {
		isElsewhere := func(f finding.Finding) bool { return f.Destination != c.name }
		lacks := run.Suggest(&c.setup.Facts, slices.DeleteFunc(slices.Clone(j.verdict.Findings), isElsewhere))
		if lacks == nil {
			continue
		}

		if len(j.clusters) > 1 {
			lacks.Destination = c.name
		}
		all = append(all, lacks)
	}
	return all
}
