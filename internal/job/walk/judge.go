package walk

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
)

// judge diagnoses every act on every cluster, and makes one finding of each cause.
func (r *walker) judge(ctx context.Context) error {
	var old []finding.Finding
	if r.since != nil && r.since.base != nil {
		own := len(r.findings)
		r.judgePlan(r.since.base)
		old = slices.Clone(r.findings[own:])
		r.findings = r.findings[:own]
	}

	if r.plan != nil {
		r.judgePlan(r.plan)
	}

	for _, a := range r.acts {
		found := append(r.diagnose(a), r.images(ctx, a)...)
		if a.base && r.since != nil {
			old = append(old, found...)
			found = nil
		} else if a.base {
			found = r.judgeBase(a, found)
		}

		r.findings = append(r.findings, found...)
		for _, check := range a.checks {
			record := &delivery.Record{Setting: delivery.Setting{Leg: check.Leg}, Phase: a.phase}
			record.Checks = []delivery.Check{check}

			for _, f := range rules.ExecFails.Run(rules.NewView(record, nil, rules.NoLab{})) {
				f.Destination = check.Destination
				r.findings = append(r.findings, f)
			}
		}
	}

	if r.plan != nil && !r.wavesOrdered() &&
		!slices.ContainsFunc(r.findings, func(f finding.Finding) bool { return f.Rule == rules.WavesIgnored.ID }) {
		r.report(rules.WavesIgnored, delivery.Install, nil, "Nothing waited for the sync waves, so they did not order the Applications. No sync depends on them.").Severity = finding.Note
	}

	verdict := diagnose.Judge(r.findings, diagnose.Allowances{
		Waivers: r.waivers,
		Base:    diagnose.Base{Revision: r.ChangedSince, Found: old},
	})
	r.result = verdict.Result
	r.findings = verdict.Findings

	for i := range r.findings {
		f := &r.findings[i]
		if e := r.entryOf(f.Record); e != nil {
			run.OfferFacts(&e.at.setup.Facts, f)
			r.locate(f, e)
		}
	}

	return nil
}

func (r *walker) images(ctx context.Context, a *act) []finding.Finding {
	var records []*delivery.Record
	for _, e := range a.entries {
		if e.record != nil && !e.removed &&
			(a.phase == delivery.Install || (a.phase == delivery.Upgrade && r.since != nil && !a.base)) {
			records = append(records, e.record)
		}
	}

	found := r.Images(ctx, r.PlainHTTP, records...)
	for i := range found {
		e := r.entryOf(found[i].Record)
		found[i].Applications, found[i].Destination = []string{e.label}, e.Cluster.Name
	}
	return found
}

func (r *walker) entryOf(record *delivery.Record) *entry {
	for _, a := range r.acts {
		if i := slices.IndexFunc(
			a.entries,
			func(e *entry) bool { return e.record == record && record != nil },
		); i >= 0 {
			return a.entries[i]
		}
	}
	return nil
}

func (r *walker) diagnose(a *act) (all []finding.Finding) {
	destinations := slices.SortedFunc(
		maps.Keys(a.after),
		func(x, y *destination) int { return strings.Compare(x.Name, y.Name) },
	)
	for _, d := range destinations {
		var members []*rules.Member
		for _, e := range a.entries {
			if e.Cluster.Server == d.Server {
				members = append(members, r.member(a, e, d))
			}
		}

		found, races := rules.CheckSet(members)
		for _, f := range found {
			f.Destination = d.Name
			f.Message = a.realNames(f.Message)
			all = append(all, f)
		}

		if !a.base && a.phase == delivery.Install {
			r.races = append(r.races, races...)
		}
	}

	a.found = all
	return all
}

func (r *walker) member(a *act, e *entry, d *destination) *rules.Member {
	m := &rules.Member{
		Name:    e.label,
		Record:  e.record,
		Interim: e.interim,
		Start:   a.before[d],
		Lab:     rules.NoLab{},
		Ranks:   e.ranks(a.awaits),
	}
	if e.record == nil {
		return m
	}
	if !e.removed {
		m.Lab = labs{r.subjects(e.app), e.origins}
	}

	m.CreatesNamespace = e.Spec.SyncPolicy != nil && e.Spec.SyncPolicy.SyncOptions.HasOption("CreateNamespace=true")
	for _, child := range slices.Concat(e.Children, e.Loops) {
		m.Children = append(m.Children, child.Holder)
	}
	return m
}

func (a *app) ranks(awaits func(*app) bool) []rules.Rank {
	rank := rules.Rank{
		Name:    a.label,
		Wave:    a.StartWave(),
		Awaited: awaits(a),
		CouldBe: a.parent == nil || a.SetName() == "",
	}
	if a.parent == nil {
		return []rules.Rank{rank}
	}
	rank.Among = a.parent.label
	return append(a.parent.ranks(awaits), rank)
}

// wavesOrdered reports whether every Application that has a sibling in a later wave was waited for.
func (r *walker) wavesOrdered() bool {
	return len(r.acts) == 0 || !slices.ContainsFunc(r.plan.apps, func(a *app) bool {
		return !r.acts[0].awaits(a) &&
			slices.ContainsFunc(r.plan.apps, func(b *app) bool { return b.parent == a.parent && b.Wave > a.Wave })
	})
}

// judgeBase says only which Applications an upgrade cannot be judged for.
func (r *walker) judgeBase(a *act, found []finding.Finding) (kept []finding.Finding) {
	for _, e := range a.entries {
		if e.record == nil || !e.record.Halted() {
			continue
		}

		message := fmt.Sprintf("The upgrade of %s starts from a version that does not install.", e.label)
		if i := slices.IndexFunc(found, func(f finding.Finding) bool {
			return f.Severity != finding.Note && slices.Contains(f.Applications, e.label)
		}); i >= 0 {
			message += " " + found[i].Message
		}

		f := e.finding(rules.BaseFails, delivery.Upgrade, message)
		f.Fix = "Walk the older set alone to see why."
		kept = append(kept, f)
	}
	return kept
}

// judgePlan finds what is wrong with the set itself.
func (r *walker) judgePlan(p *plan) {
	report := func(rule *rules.Rule, a *app, format string, args ...any) *finding.Finding {
		return r.report(rule, delivery.Install, a, fmt.Sprintf(format, args...))
	}
	for _, a := range p.apps {
		if by := a.Foreign(); by != "" {
			report(rules.NotRehearsed, a, "The Application %s is not rehearsed: it is rendered by %s.", a.label, by).Fix = "Walk an Application whose source is the rendered files."
		}
		if !a.Listed && len(p.Clusters) > 0 {
			report(
				rules.UnknownDestination,
				a,
				"The destination %s is not among the clusters that Argo CD is known to have.",
				cmp.Or(a.Spec.Destination.Name, a.Cluster.Server),
			)
		}

		for _, ancestor := range a.Loops {
			if lineage := a.Lineage()[len(ancestor.Lineage())-1:]; ancestor != a.Node {
				report(
					rules.ParentCycle,
					a,
					"The parents form a cycle: %s → %s.",
					strings.Join(lineage, " → "),
					ancestor.Name,
				)
			}
		}

		project := argo.OpenProject(a.Spec.GetProject())
		if i := slices.IndexFunc(
			p.Projects,
			func(have *v1alpha1.AppProject) bool { return have.Name == project.Name },
		); i >= 0 {
			project = p.Projects[i]
		} else if len(p.Projects) == 0 &&
			project.Name != "default" {
			f := report(
				rules.ProjectForbids,
				a,
				"The AppProject %s is not in the input, so it was taken to exist and to permit everything.",
				project.Name,
			)
			f.Severity = finding.Watch
			f.Fix = "Add the AppProject's file to the paths."
			continue
		}

		switch {
		case project.IsAppNamespacePermitted(a.Application.Application, r.head.ArgoNamespace()):
		case a.parent == nil && a.Namespace == argo.Namespace: // it may name none
		case a.parent == nil:
			f := report(
				rules.ProjectForbids,
				a,
				"The Application %s is in the namespace %s. An Argo CD in %s ignores it, unless that is among the sourceNamespaces of the project %s.",
				a.Name,
				a.Namespace,
				r.head.ArgoNamespace(),
				project.Name,
			)
			f.Severity = finding.Note
			f.Fix = "Check its metadata.namespace."
		case a.Namespace != a.parent.Namespace:
			report(rules.ProjectForbids, a, "Argo CD ignores the Application %s: %s puts it in the namespace %s, which is neither Argo CD's own, %s, nor among the sourceNamespaces of the project %s.",
				a.Name, a.parent.label, a.Namespace, r.head.ArgoNamespace(), project.Name).Fix = "Give it metadata.namespace: " + r.head.ArgoNamespace() + "."
		}
	}

	for _, set := range p.EmptyGenerators {
		f := report(rules.NotRehearsed, nil, "The ApplicationSet %s generates no Application.", set.Name)
		f.Object = &object.Ref{APIVersion: set.APIVersion, Kind: set.Kind, Namespace: set.Namespace, Name: set.Name}
		f.Fix = "Check its paths and selectors. A cluster generator needs --clusters."
	}
}
