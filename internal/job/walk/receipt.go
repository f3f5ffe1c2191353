package walk

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/util/git"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

func (r *walker) outcome() (_ *Outcome, err error) {
	spec := receipt.WalkSpec{
		Result:       r.result,
		Cluster:      r.ClusterName(),
		Context:      r.Context.Name,
		Checks:       run.MaskedChecks(r.checks(), r.secrets),
		Versions:     run.Versions(r.setup.KubeVersion),
		Inputs:       r.recordInputs(),
		Command:      run.MaskCommand(r.Command, r.secrets),
		WavesOrdered: r.wavesOrdered(),
		Races:        append([]finding.Race{}, r.races...),
		Findings:     diagnose.Masked(r.findings, r.secrets),
		Destinations: []receipt.Destination{},
		Applications: []receipt.Application{},
		NotCovered:   r.notCovered(),
	}

	outcome := &Outcome{}
	var assumptions []delivery.Assumption
	destinations := map[string]*destination{}
	for _, a := range r.acts {
		assumptions = append(assumptions, a.assumptions...)
		for d := range a.before {
			destinations[d.Name] = d
		}
	}

	for _, name := range slices.Sorted(maps.Keys(destinations)) {
		d := destinations[name]
		files, charts := run.FactsInputs(d.setup, r.secrets)
		spec.Destinations = append(
			spec.Destinations,
			receipt.Destination{Name: d.Name, Server: d.Server, Facts: files, FactsCharts: charts},
		)
		if lacks := run.Suggest(
			&d.setup.Facts,
			slices.DeleteFunc(slices.Clone(r.findings), func(f finding.Finding) bool { return f.Destination != name }),
		); lacks != nil {
			outcome.Lacks = append(outcome.Lacks, lacks)
			if len(destinations) > 1 || len(d.Facts) > 0 {
				lacks.Destination = name
			}
		}
	}

	for i := 0; r.plan != nil && i < len(r.plan.apps); i++ {
		spec.Applications = append(spec.Applications, r.recordApp(r.plan.apps[i], spec.Findings))
	}

	spec.Assumptions = run.Distinct(assumptions)
	if r.Artifacts {
		if spec.Artifacts, err = r.artifacts(); err != nil {
			return nil, err
		}
	}

	spec.OperationTimings, spec.Seconds = run.Timings(r.board)
	name, _ := filepath.Abs(append(slices.Clip(r.Paths), ".")[0])
	outcome.Walk = &receipt.Walk{APIVersion: userfile.APIVersion, Kind: receipt.WalkKind, Spec: spec,
		Metadata: run.Named(strings.TrimSuffix(filepath.Base(name), filepath.Ext(name)))}
	outcome.Seal()
	return outcome, nil
}

func (r *walker) recordInputs() receipt.WalkInputs {
	in := receipt.WalkInputs{
		Paths:   append([]string{}, r.Paths...),
		Order:   string(r.Order),
		Phases:  r.Phases,
		Offline: r.Offline,
	}
	in.Files, in.Sources = r.recordVersion(r.head)
	in.ChangedSince = r.ChangedSince
	if r.base != nil {
		in.From = cmp.Or(r.base.Fetcher.Commit, r.From)
		in.FromFiles, in.FromSources = r.recordVersion(r.base)
	}

	file := func(name string, content any) *receipt.File {
		if name == "" {
			return nil
		}
		return &receipt.File{Name: name, SHA256: receipt.Digest(content)}
	}

	in.Clusters, in.ArgoCDSettings, in.Waivers = file(
		r.Clusters,
		r.Listed,
	), file(
		r.Settings,
		r.ArgoCD,
	), file(
		r.Config,
		r.waivers,
	)
	return in
}

func (r *walker) recordVersion(v *apps.Version) (files []receipt.File, sources []receipt.SourceInput) {
	files = []receipt.File{}
	sources = []receipt.SourceInput{}
	for _, file := range v.Files {
		var masked []*object.Object
		for _, o := range file.Objects {
			masked = append(masked, r.secrets.Object(o))
		}
		files = append(files, receipt.File{Name: file.Path, SHA256: receipt.Digest(masked)})
	}

	for _, c := range v.Fetcher.Copies() {
		sources = append(
			sources,
			receipt.SourceInput{
				RepoURL:        git.SanitizeRepoURL(c.RepoURL),
				Chart:          c.Chart,
				TargetRevision: c.TargetRevision,
				Origin:         string(c.Origin),
				Use:            c.Use,
				Revision:       c.Revision,
				SHA256:         c.SHA256,
			},
		)
	}
	return files, sources
}

func (r *walker) recordApp(a *app, findings []finding.Finding) receipt.Application {
	var revisions []string
	for _, local := range a.pointing.Sources {
		revisions = append(revisions, local.Revision)
	}

	row := Describe(a.Application, a.Cluster.Name, revisions)
	if a.parent != nil {
		row.Parent = a.parent.label
	}

	own := finding.ForApplication(findings, a.label)
	for _, act := range r.acts {
		// A cause that hits several is told by this one's own object.
		for _, alone := range slices.Backward(diagnose.Masked(finding.ForApplication(act.found, a.label), r.secrets)) {
			if i := slices.IndexFunc(own, func(f finding.Finding) bool {
				return f.Rule == alone.Rule && f.Cause == alone.Cause && f.Phase == alone.Phase
			}); i >= 0 && !act.base {
				own[i].Message = alone.Message
			}
		}
	}

	for _, act := range r.acts {
		i := slices.IndexFunc(act.entries, func(e *entry) bool { return e.ID() == a.ID() && e.record != nil })
		if act.base || i < 0 || act.after == nil {
			continue
		}

		e := act.entries[i]
		phase := receipt.PhaseResult{
			Phase:  act.phase,
			Result: finding.Verdict(finding.InPhase(own, act.phase, finding.ForApplication(act.found, a.label))),
		}
		if status := e.statusWhenStuck(own); status != nil {
			phase.Sync = status.Sync
			phase.Health = status.Health
			if len(row.Phases) == 0 {
				row.Sync = status.Sync
				row.Health = status.Health
				row.Operation = status.Operation
				row.Step = e.step
				row.ObjectCount = len(e.record.Keys(delivery.Ordinary, delivery.Ignored))
			}
		}

		row.Phases = append(row.Phases, phase)
	}

	// A parent is no better than its children, and one that never got its turn is no pass.
	for _, under := range r.plan.apps {
		for _, f := range finding.ForApplication(findings, under.label) {
			if under != a && a.Above(under.Node) && f.Severity != finding.Note {
				f.Message = fmt.Sprintf("Its child %s: %s", under.label, f.Message)
				own = append(own, f)
			}
		}
	}

	if len(row.Phases) == 0 {
		own = append(
			own,
			slices.DeleteFunc(
				slices.Clone(findings),
				func(f finding.Finding) bool { return f.Rule != rules.TimedOut.ID },
			)...)
	}

	row.Judge(own)
	return row
}

// statusWhenStuck is the status that the user would see. One that waits for a later wave never gets further.
func (e *entry) statusWhenStuck(own []finding.Finding) *delivery.Reconciler {
	if e.interim != nil &&
		slices.ContainsFunc(own, func(f finding.Finding) bool { return f.Rule == rules.WaveOrder.ID }) {
		return e.interim.Reconciler
	}
	return e.status()
}

// Describe is an Application's row before anything is known of its state.
func Describe(a *apps.Application, cluster string, revisions []string) receipt.Application {
	row := receipt.Application{
		Name:                 a.Name,
		Namespace:            a.Namespace,
		Wave:                 a.Wave,
		ApplicationSet:       a.SetName(),
		Project:              a.Spec.GetProject(),
		Destination:          cluster,
		DestinationNamespace: a.Spec.Destination.Namespace,
		Sync:                 "Unknown",
		Health:               "Unknown",
		Sources:              []receipt.ApplicationSource{},
	}
	for i, s := range a.Spec.GetSources() {
		row.Sources = append(
			row.Sources,
			receipt.ApplicationSource{
				RepoURL:        git.SanitizeRepoURL(s.RepoURL),
				Chart:          s.Chart,
				Path:           s.Path,
				TargetRevision: s.TargetRevision,
			},
		)
		if i < len(revisions) {
			row.Sources[i].Revision = revisions[i]
		}
	}
	return row
}

func (r *walker) checks() (all []delivery.Check) {
	for _, a := range r.acts {
		all = append(all, a.checks...)
	}
	return all
}

func (r *walker) notCovered() []string {
	gaps := r.NotCovered(r.checks())
	gap := func(format string, names []string) {
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		if len(names) > 0 {
			gaps = append(gaps, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}

	var unplayed, left, manual, plain, halted, projects, rolling, branches []string
	for _, phase := range Phases {
		if !r.wants(phase) {
			unplayed = append(unplayed, string(phase))
		}
	}

	p := cmp.Or(r.plan, &plan{Tree: &apps.Tree{}})
	for _, n := range p.left {
		left = append(left, n.Name)
	}

	for _, a := range p.apps {
		if a.Spec.SyncPolicy == nil || !a.Spec.SyncPolicy.IsAutomatedSyncEnabled() {
			manual = append(manual, a.label)
		}
		if slices.ContainsFunc(a.pointing.Sources, func(l argo.Local) bool { return l.Plain }) {
			plain = append(plain, a.label)
		}
		if len(r.acts) > 1 && r.acts[1].phase == delivery.Resync && r.acts[1].entryOf(a) == nil {
			halted = append(halted, a.label)
		}
	}

	for _, project := range p.Projects {
		if spec := project.Spec; len(spec.SyncWindows) > 0 || project.EffectiveSourceIntegrity() != nil ||
			spec.PermitOnlyProjectScopedClusters {
			projects = append(projects, project.Name)
		}
	}

	for _, set := range p.Generators {
		if set.Spec.Strategy != nil && set.Spec.Strategy.RollingSync != nil {
			rolling = append(rolling, set.Name)
		}
	}

	for _, c := range r.head.Fetcher.Copies() {
		if c.Origin == fetch.WorkingTree && cmp.Or(c.TargetRevision, "HEAD") != "HEAD" {
			branches = append(branches, c.TargetRevision)
		}
	}

	gap("not asked for: %s", unplayed)
	gap("not picked, and so not walked: %s", left)
	gap("the working tree stood in for these branches, whether or not they exist: %s", branches)
	gap("not automated, and synced here as a person would: %s", manual)
	gap("the replacement is no chart, so the Helm settings were set aside: %s", plain)
	gap("no resync, as the install did not finish: %s", halted)
	gap("sync windows, signatures and project-scoped clusters were not checked in the projects %s", projects)
	gap("the steps of a rolling sync did not order the Applications of %s", rolling)
	gap("the kustomization was not applied to the Applications in %s", r.head.Unapplied)
	return slices.Concat(gaps, r.skipped, r.setup.Facts.Notes)
}

// artifacts are what each cluster held after each phase, and what Argo CD said of each Application.
func (r *walker) artifacts() (all []receipt.Artifact, err error) {
	for _, a := range r.acts {
		for _, d := range slices.SortedFunc(maps.Keys(a.after), func(x, y *destination) int { return strings.Compare(x.Name, y.Name) }) {
			whole := &delivery.Record{
				Setting: delivery.Setting{Leg: legs.ArgoCD, Baseline: d.stage.Setting.Baseline},
				Phase:   a.phase,
				After:   a.after[d],
			}
			records := []*delivery.Record{whole}
			names := []string{""}
			for _, e := range a.entries {
				if e.at == d && e.record != nil && e.record.Reconciler != nil {
					records = append(
						records,
						&delivery.Record{Setting: whole.Setting, Phase: a.phase, Reconciler: e.status()},
					)
					names = append(names, e.label)
				}
			}

			for i := 0; i < len(records) && !a.base; i++ {
				made, err := run.Evidence(records[i], r.secrets)
				if err != nil {
					return nil, err
				}
				for _, artifact := range made {
					artifact.Destination = d.Name
					artifact.Application = names[i]
					all = append(all, artifact)
				}
			}
		}
	}

	return all, nil
}
