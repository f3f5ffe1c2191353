package run

import (
	"cmp"
	"context"
	"fmt"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/compare"
	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/experiment"
)

// judge diagnoses every record, compares the legs, and makes one finding of each cause.
func (r *run) judge(ctx context.Context) error {
	if err := r.rendersSomewhere(); err != nil {
		return err
	}

	r.results = map[*step][]finding.Finding{}
	var all []finding.Finding
	for _, phase := range []delivery.Phase{delivery.Install, delivery.Resync, delivery.Upgrade, delivery.Rollback, delivery.Takeover, delivery.Uninstall} {
		for _, t := range r.tracks {
			for _, s := range t.steps {
				if s.phase == phase {
					r.results[s] = r.diagnose(t, s)
					all = append(all, r.results[s]...)
				}
			}
		}

		if phase == delivery.Install || phase == delivery.Upgrade {
			all = append(all, r.compareLegs(phase)...)
		}
	}

	all = append(all, r.unseenFaults()...)
	for _, t := range r.tracks {
		if first := t.steps[0].record; first != nil {
			all = append(all, diagnose.NotClean(first, t.doubtful)...)
		}
	}

	var installs []*delivery.Record
	for _, s := range r.played {
		if s.phase == delivery.Install && !s.base {
			installs = append(installs, s.record)
		}
	}

	all = append(all, r.request.Images(ctx, r.request.Chart.PlainHTTP, installs...)...)
	r.findings = waiver.Apply(r.in.waivers, r.in.chart.Release.Chart.Name, diagnose.Conclude(all))
	r.findings = waiver.Old(r.findings, r.request.Known, r.request.KnownAt)
	return nil
}

// unseenFaults are those that Helm has hidden before any installer gets the render, so that every leg has them.
func (r *run) unseenFaults() (found []finding.Finding) {
	main := r.in.chart
	var texts [][]byte
	for name, data := range main.Release.Chart.Files() {
		if name == "values.yaml" {
			texts = append(texts, data)
		}
	}

	for _, file := range main.files {
		texts = append(texts, file.Text)
	}

	for _, s := range r.played {
		if s.phase != delivery.Install || s.base || s.record.RenderError != "" {
			continue
		}
		found = diagnose.UnknownHooks(main.lab.OddHooks(s.record.Conditions), s.record)
		for _, respelling := range main.lab.Respellings(s.record.Conditions, texts) {
			found = append(found, diagnose.Respelt(respelling, s.record)...)
		}
		break
	}

	for i := range found {
		found[i].Legs = r.request.Legs
	}

	return found
}

// rendersSomewhere fails for a chart that needed a cluster to show that no leg can render it.
func (r *run) rendersSomewhere() error {
	message := ""
	for _, t := range r.tracks[:len(r.request.Legs)] {
		install := t.steps[0].record
		if install == nil || install.RenderError == "" {
			return nil
		}
		message = cmp.Or(message, install.RenderError)
	}
	return cannotRender(r.in.chart, message)
}

func (r *run) diagnose(t *track, s *step) []finding.Finding {
	own := func(rule *finding.Rule, phase delivery.Phase, message string) []finding.Finding {
		return []finding.Finding{
			{
				Rule:     rule.ID,
				Severity: rule.Severity,
				Phase:    phase,
				Legs:     []delivery.Leg{t.leg},
				Cause:    string(phase),
				Message:  message,
				Fix:      rule.Remedy,
			},
		}
	}
	switch {
	case s.timedOut:
		return own(finding.TimedOut, s.phase, fmt.Sprintf("The %s had not ended after %s.", s.phase, r.request.Timeout))
	case s.record == nil, s.base && r.follows(s.record, t.steps[1].phase):
		return nil
	}

	found := diagnose.Delivery(s.record, s.subject.lab)
	if !s.base {
		return found
	}

	next := t.steps[1].phase
	reason := ""
	if causes := diagnose.Conclude(found); len(causes) > 0 {
		reason = " " + causes[0].Message
	}
	return own(
		finding.BaseFails,
		next,
		fmt.Sprintf(
			"The %s was not rehearsed, because %s %s does not install first.%s",
			next,
			s.subject.Release.Chart.Name,
			s.subject.Release.Chart.Version,
			reason,
		),
	)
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
		return len(lab.Generated(conditions, key, path)) > 0 &&
			(len(path) == 0 || !lab.DiffersPinned(a.Conditions, other, key, path))
	}
}

func (r *run) compareLegs(phase delivery.Phase) (found []finding.Finding) {
	var records []*delivery.Record
	for _, s := range r.played {
		if s.phase == phase && !s.base {
			records = append(records, s.record)
		}
	}

	lab := r.in.chart.lab
	for i, a := range records {
		for _, b := range records[i+1:] {
			pair := compare.Legs(a, b, generatedIn(lab, a, b))
			r.pairs = append(r.pairs, pair)
			found = append(found, diagnose.Differences(pair, lab)...)
		}
	}
	return found
}
