package walk

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// outcome makes the receipt of a walk that has been judged.
func (w *walker) outcome() (_ *Outcome, err error) {
	spec := receipt.WalkSpec{
		Result:       w.result,
		Cluster:      w.ClusterName(),
		Context:      w.Context.Name,
		Checks:       run.MaskedChecks(w.allChecks(), w.secrets),
		Versions:     run.Versions(w.setup.KubeVersion),
		Inputs:       w.recordInputs(),
		Command:      run.MaskCommand(w.Command, w.secrets),
		WavesOrdered: w.wavesOrdered(),
		Races:        append([]finding.Race{}, w.races...),
		Findings:     diagnose.Masked(w.findings, w.secrets),
		Applications: []receipt.Application{},
		NotCovered:   w.notCovered(),
	}

	destinations := w.usedDestinations()
	spec.Destinations = w.recordDestinations(destinations)
	outcome := &Outcome{Lacks: w.lackingFacts(destinations)}

	if w.plan != nil {
		for _, a := range w.plan.apps {
			spec.Applications = append(spec.Applications, w.applicationRow(a, spec.Findings))
		}
	}

	spec.Assumptions = run.Distinct(w.allAssumptions())
	if w.Artifacts {
		if spec.Artifacts, err = w.artifacts(); err != nil {
			return nil, err
		}
	}
	spec.OperationTimings, spec.Seconds = run.Timings(w.board)

	outcome.Walk = &receipt.Walk{
		APIVersion: userfile.APIVersion,
		Kind:       receipt.WalkKind,
		Metadata:   run.Named(w.receiptName()),
		Spec:       spec,
	}
	outcome.Seal()
	return outcome, nil
}

// receiptName is the name of the first path, or else of the working directory, without an extension.
func (w *walker) receiptName() string {
	path := "."
	if len(w.Paths) > 0 {
		path = w.Paths[0]
	}

	path, _ = filepath.Abs(path)
	return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
}

func (w *walker) allChecks() (all []delivery.Check) {
	for _, pr := range w.phaseRuns {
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
		all = append(all, receipt.Destination{Name: d.Name, Server: d.Server, Facts: files, FactsCharts: charts})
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

func (w *walker) recordInputs() receipt.WalkInputs {
	in := receipt.WalkInputs{
		Paths:        append([]string{}, w.Paths...),
		Order:        string(w.Order),
		Phases:       w.Phases,
		Offline:      w.Offline,
		ChangedSince: w.ChangedSince,
	}

	in.Files, in.Sources = w.recordVersion(w.head)
	if w.base != nil {
		in.From = cmp.Or(w.base.Fetcher.Commit, w.From)
		in.FromFiles, in.FromSources = w.recordVersion(w.base)
	}

	in.Clusters = optionalFile(w.Clusters, w.Listed)
	in.ArgoCDSettings = optionalFile(w.Settings, w.ArgoCD)
	in.Waivers = optionalFile(w.Config, w.waivers)
	return in
}

// optionalFile records a file with the digest of what was read from it. It returns nil if no file was given.
func optionalFile(name string, content any) *receipt.File {
	if name == "" {
		return nil
	}
	return &receipt.File{Name: name, SHA256: receipt.Digest(content)}
}

func (w *walker) recordVersion(v *apps.Version) ([]receipt.File, []receipt.SourceInput) {
	files := []receipt.File{}
	for _, file := range v.Files {
		var masked []*object.Object
		for _, o := range file.Objects {
			masked = append(masked, w.secrets.Object(o))
		}
		files = append(files, receipt.File{Name: file.Path, SHA256: receipt.Digest(masked)})
	}

	sources := []receipt.SourceInput{}
	for _, c := range v.Fetcher.Copies() {
		sources = append(sources, receipt.SourceInput{
			RepoURL:        git.SanitizeRepoURL(c.RepoURL),
			Chart:          c.Chart,
			TargetRevision: c.TargetRevision,
			Origin:         string(c.Origin),
			Use:            c.Use,
			Revision:       c.Revision,
			SHA256:         c.SHA256,
		})
	}
	return files, sources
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
			artifact.Destination = d.Name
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
		if err := add(ar.label, record); err != nil {
			return nil, err
		}
	}
	return all, nil
}
