package chart

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/experiment"
)

var phasesInOrder = []delivery.Phase{
	delivery.Install, delivery.Resync, delivery.Upgrade, delivery.Rollback, delivery.Takeover, delivery.Uninstall,
}

// judge checks every record, compares the legs, and comes to the verdict.
func (r *rehearsal) judge(ctx context.Context) error {
	if err := r.rendersSomewhere(); err != nil {
		return err
	}
	if err := r.evaluatePolicies(ctx); err != nil {
		return err
	}

	var found []finding.Finding
	for _, phase := range phasesInOrder {
		found = append(found, r.checkPhase(phase)...)
	}
	found = append(found, r.hiddenByHelm()...)

	for _, t := range r.tracks {
		found = append(found, t.leftoverFindings()...)
	}
	found = append(found, r.request.Images(ctx, r.request.Chart.PlainHTTP, r.recordsOf(delivery.Install)...)...)

	r.weigh(found)
	return nil
}

func (r *rehearsal) evaluatePolicies(ctx context.Context) error {
	var clusters [][]*delivery.Record
	for _, s := range r.played() {
		if !s.isBase {
			clusters = append(clusters, []*delivery.Record{s.record})
		}
	}
	return r.in.policies.Evaluate(ctx, clusters...)
}

// weigh adds findings to those so far, and comes to the verdict on all.
func (r *rehearsal) weigh(found []finding.Finding) {
	r.found = append(r.found, found...)
	r.verdict = diagnose.Judge(r.found, r.allowances())
}

func (r *rehearsal) allowances() diagnose.Allowances {
	return diagnose.Allowances{
		Waivers: r.in.waivers,
		Chart:   r.in.chart.release().Chart.Name,
		Base:    diagnose.Base{Revision: r.request.KnownAt, Judged: r.request.Known},
	}
}

// rendersSomewhere fails for a chart that needed a cluster to show that no leg can render it.
func (r *rehearsal) rendersSomewhere() error {
	message := ""
	for _, t := range r.tracks[:len(r.request.Legs)] {
		install := t.steps[0].record
		if install == nil || install.RenderError == "" {
			return nil
		}
		message = cmp.Or(message, install.RenderError)
	}
	return r.in.chart.CannotRender(message)
}

func (r *rehearsal) checkPhase(phase delivery.Phase) (found []finding.Finding) {
	for _, t := range r.tracks {
		for _, s := range t.steps {
			if s.phase == phase {
				s.found = r.checkStep(t, s)
				found = append(found, s.found...)
			}
		}
	}

	if phase == delivery.Install || phase == delivery.Upgrade {
		found = append(found, r.compareLegs(phase)...)
	}
	return found
}

func (r *rehearsal) checkStep(t *track, s *step) []finding.Finding {
	ofTrack := func(rule *rules.Rule, phase delivery.Phase, message string) []finding.Finding {
		f := finding.Finding{Phase: phase, Legs: []legs.Name{t.leg}, Cause: string(phase), Message: message}
		return []finding.Finding{rule.Complete(f)}
	}

	switch {
	case s.timedOut:
		return ofTrack(
			rules.TimedOut,
			s.phase,
			fmt.Sprintf("The %s had not ended after %s.", s.phase, r.request.Timeout),
		)
	case s.record == nil:
		return nil
	case s.checked != nil && len(s.record.PolicyResults) == 0:
		return *s.checked
	case !s.isBase:
		return rules.Check(s.record, s.subject.Lab)
	case r.follows(s.record, t.prepared()):
		return nil
	}

	base := s.subject.release().Chart
	message := fmt.Sprintf("The %s was not rehearsed, because %s %s does not install first.",
		t.prepared(), base.Name, base.Version)

	if causes := diagnose.Causes(rules.Check(s.record, s.subject.Lab)); len(causes) > 0 {
		message += " " + causes[0].Message
	}
	return ofTrack(rules.BaseFails, t.prepared(), message)
}

func (r *rehearsal) compareLegs(phase delivery.Phase) (found []finding.Finding) {
	lab := r.in.chart.Lab
	records := r.recordsOf(phase)

	for i, a := range records {
		for _, b := range records[i+1:] {
			pair := compare.Legs(a, b, generatedIn(lab, a, b))
			r.pairs = append(r.pairs, pair)
			found = append(found, rules.Differences(pair, lab)...)
		}
	}
	return found
}

// generatedIn excuses a field of two legs if it is generated, and that is all in which it differs.
func generatedIn(lab *experiment.Lab, a, b *delivery.Record) compare.IsGenerated {
	other := b.Conditions
	if a.Phase != delivery.Install {
		// Helm may keep what the install has generated, which the other rules judge.
		other = a.Conditions
		other.APIVersions = b.Conditions.APIVersions
	}

	return func(record *delivery.Record, key object.Key, path object.Path) bool {
		// What lookup kept under Helm was generated at the install.
		conditions := record.Conditions
		if conditions.Cluster != nil {
			conditions.Cluster = record.Baseline
		}

		// A chart may refuse to generate at an upgrade.
		asInstall := conditions
		asInstall.IsUpgrade = false
		asInstall.Revision = 1

		if len(lab.Generated(conditions, key, path)) == 0 && len(lab.Generated(asInstall, key, path)) == 0 {
			return false
		}
		return len(path) == 0 || !lab.DiffersPinned(a.Conditions, other, key, path)
	}
}

// hiddenByHelm finds the faults that Helm has hidden before any installer gets the render. Every leg has them.
func (r *rehearsal) hiddenByHelm() []finding.Finding {
	installs := r.recordsOf(delivery.Install)
	i := slices.IndexFunc(installs, func(record *delivery.Record) bool { return record.RenderError == "" })
	if i < 0 {
		return nil
	}
	return r.hiddenIn(installs[i])
}

func (r *rehearsal) hiddenIn(record *delivery.Record) []finding.Finding {
	var older *experiment.Lab
	if r.in.from != nil {
		older = r.in.from.Lab
	}

	found := r.in.chart.HiddenByHelm(record, older)
	for i := range found {
		found[i].Legs = r.request.Legs
	}
	return found
}
