package fluxwalk

import (
	"cmp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// outcome makes the receipt of a walk that has been judged.
func (j *Job) outcome() (_ *Outcome, err error) {
	spec := receipt.WalkSpec{
		Result:       finding.Verdict(j.findings),
		Cluster:      j.ClusterName(),
		Installer:    receipt.Flux,
		Versions:     j.Versions(j.clusters[0].setup.KubeVersion, &j.policies),
		Inputs:       j.recordInputs(),
		Command:      run.MaskCommand(j.Command, j.Secrets),
		WavesOrdered: true,
		Races:        append([]finding.Race{}, j.races...),
		Findings:     diagnose.Masked(j.findings, j.Secrets),
		Destinations: []receipt.Destination{},
		Applications: []receipt.Application{},
		NotCovered:   j.notCovered(),
	}
	spec.Versions.FluxLibraries = buildinfo.FluxLibraries()

	outcome := &Outcome{}
	for _, c := range j.walked() {
		if err := j.addCluster(&spec, c); err != nil {
			return nil, err
		}
		if lacks := j.lackingFacts(c); lacks != nil {
			outcome.Lacks = append(outcome.Lacks, lacks)
		}
	}

	spec.Assumptions = run.Distinct(spec.Assumptions)
	spec.OperationTimings, spec.Seconds = run.Timings(j.board)

	outcome.Walk = &receipt.Walk{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.WalkKind,
		Metadata:   run.Named(receipt.Flux),
		Spec:       spec,
	}
	outcome.Seal()
	return outcome, nil
}

func (j *Job) addCluster(spec *receipt.WalkSpec, c *cluster) error {
	destination := receipt.Destination{Name: c.name}
	destination.Facts, destination.FactsCharts = run.FactsInputs(c.setup, j.Secrets)
	if c.setup.KubeVersion != spec.Versions.Kubernetes {
		destination.Kubernetes = c.setup.KubeVersion
	}

	spec.Destinations = append(spec.Destinations, destination)
	spec.Applications = append(spec.Applications, c.rows(spec.Findings)...)

	for _, u := range c.head.Units {
		if len(u.Assumed) > 0 {
			message := "rehearsed with " + strings.Join(u.Assumed, ", and with ")
			spec.Assumptions = append(spec.Assumptions, delivery.Assumption{Object: u.Ref(), Message: message})
		}

		for _, key := range u.MadeUpInputs {
			spec.Assumptions = append(spec.Assumptions, delivery.Assumption{
				Object:  object.Ref{APIVersion: "v1", Kind: key.Kind, Namespace: key.Namespace, Name: key.Name},
				Message: "its values are not known here, so made-up ones were read",
			})
		}
	}

	for _, p := range c.phases() {
		spec.Assumptions = append(spec.Assumptions, p.assumptions...)
		if p.isBase || !j.Artifacts {
			continue
		}

		setting := delivery.Setting{Leg: legs.Flux, Baseline: p.on.Setting.Baseline}
		made, err := run.Evidence(&delivery.Record{Setting: setting, Phase: p.name, After: p.settled}, j.Secrets)
		if err != nil {
			return err
		}

		for _, artifact := range made {
			artifact.Destination = c.name
			spec.Artifacts = append(spec.Artifacts, artifact)
		}
	}
	return nil
}

// lackingFacts suggests the facts that would clear a cluster's findings, or returns nil.
func (j *Job) lackingFacts(c *cluster) *facts.Facts {
	isElsewhere := func(f finding.Finding) bool { return f.Destination != c.name }

	lacks := run.Suggest(&c.setup.Facts, slices.DeleteFunc(slices.Clone(j.findings), isElsewhere))
	if lacks != nil && len(j.clusters) > 1 {
		lacks.Destination = c.name
	}
	return lacks
}

func (j *Job) recordInputs() receipt.WalkInputs {
	in := receipt.WalkInputs{
		Paths:        append([]string{}, j.Paths...),
		Files:        []receipt.File{},
		Sources:      run.SourceInputs(j.head.Fetcher),
		Order:        "dependsOn",
		Phases:       j.Phases,
		Offline:      j.Offline,
		ChangedSince: j.ChangedSince,
	}

	for _, c := range j.walked() {
		in.Files = append(in.Files, j.recordPlan(c.head))
		if c.base != nil {
			in.FromFiles = append(in.FromFiles, j.recordPlan(c.base))
		}
	}

	if j.base != nil {
		in.From = cmp.Or(j.base.Fetcher.Commit, j.From)
		in.FromSources = run.SourceInputs(j.base.Fetcher)
	}
	if j.Clusters != "" {
		in.Clusters = &receipt.File{Name: j.Clusters, SHA256: receipt.Digest(j.environment.Listed)}
	}
	if j.Config != "" {
		in.Waivers = &receipt.File{Name: j.Config, SHA256: receipt.Digest(j.waivers)}
	}
	return in
}

// recordPlan names an entry by the digest of all that its Kustomizations build, and of its charts.
func (j *Job) recordPlan(p *plan) receipt.File {
	var parts []any
	for _, u := range p.Units {
		if u.Release != nil {
			parts = append(parts, u.Release.Chart.SHA256)
			continue
		}

		for _, m := range u.Manifests {
			parts = append(parts, j.Secrets.Object(m.Object))
		}
	}
	return receipt.File{Name: p.revision.Shown(p.Dir), SHA256: receipt.Digest(parts)}
}

func (j *Job) notCovered() []string {
	gaps := append(j.NotCovered(nil), fluxrepo.OnlyLibraries,
		"the Secrets with which Flux logs in to a source or decrypts were not looked for")
	gaps = append(gaps, j.Notes()...)

	for _, c := range j.clusters {
		if !slices.Contains(j.walked(), c) {
			gaps = append(gaps, c.name+" was not walked: nothing that it gets has changed, or it is gone")
		}

		for _, one := range c.changes {
			if why, isFault := problemOf(one.after); why != "" && !isFault && !isReached(one) {
				gaps = append(gaps, "the change does not seem to reach this: "+j.Secrets.Text(why))
			}
		}
		gaps = append(gaps, c.setup.Facts.Notes...)
	}
	return run.Unique(gaps)
}
