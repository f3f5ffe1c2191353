package fluxwalk

import (
	"context"
	"fmt"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/model/toolkit"
)

// judge diagnoses every phase on every cluster, and makes one finding of each cause.
func (j *Job) judge(ctx context.Context) error {
	var found, old []finding.Finding

	for _, c := range j.walked() {
		for _, p := range c.phases() {
			if err := j.diagnose(ctx, c, p); err != nil {
				return err
			}

			switch {
			case !p.isBase:
				found = append(found, j.judged(c, p.found)...)
			case j.ChangedSince != "":
				old = append(old, p.found...)
			default:
				found = append(found, c.baseFailures(p)...)
			}
		}

		if c.timedOut {
			message := fmt.Sprintf("The walk of %s had not ended after %s.", c.name, j.Timeout)
			timedOut := rules.TimedOut.Complete(finding.Finding{Message: message})
			found = append(found, c.complete(delivery.Install, timedOut))
		}
	}

	base := diagnose.Base{Revision: j.ChangedSince, Found: slices.DeleteFunc(old, rules.NotRehearsed.Made)}
	j.findings = diagnose.Judge(found, diagnose.Allowances{Waivers: j.waivers, Base: base}).Findings

	for i := range j.findings {
		f := &j.findings[i]
		for _, c := range j.walked() {
			if c.name == f.Destination {
				run.OfferFacts(&c.setup.Facts, f)
				c.locate(ctx, f)
			}
		}
	}
	return nil
}

// complete makes a finding one of a phase on the cluster.
func (c *cluster) complete(name delivery.Phase, f finding.Finding) finding.Finding {
	f.Phase = name
	f.Legs = []legs.Name{legs.Flux}
	f.Destination = c.name
	return f
}

func (j *Job) diagnose(ctx context.Context, c *cluster, p *phase) error {
	var records []*delivery.Record
	for _, r := range p.played() {
		records = append(records, r.record)
	}
	if err := j.policies.Evaluate(ctx, records); err != nil {
		return err
	}

	bringsPlan := p.name == delivery.Install || p.name == delivery.Upgrade
	var units, removed []*rules.FluxUnit

	for _, r := range p.runs {
		u := p.member(r)
		if bringsPlan {
			u.Found = slices.Concat(r.Faults, j.inRender(ctx, p, r))
		}
		if r.record != nil || bringsPlan {
			units = append(units, u)
		}
	}
	for _, r := range p.removed {
		removed = append(removed, p.member(r))
	}

	if bringsPlan {
		addFound(units, rules.Dependencies(p.plan.Set, p.plan.isGiven))
	}
	if p.name == delivery.Upgrade {
		addFound(units, c.ofChange())
	}

	found, races := rules.CheckFlux(units, removed)
	if p.name == delivery.Install && !p.isBase {
		j.races = append(j.races, races...)
	}

	for _, f := range found {
		p.found = append(p.found, c.complete(p.name, p.plan.ifPartial(f)))
	}
	return nil
}

// addFound gives each finding to the unit that it names.
func addFound(units []*rules.FluxUnit, found []finding.Finding) {
	for _, u := range units {
		u.Found = append(u.Found, finding.ForApplication(found, u.Name)...)
	}
}

// member is a run as the rules take it.
func (p *phase) member(r *unitRun) *rules.FluxUnit {
	u := &rules.FluxUnit{
		Member: rules.Member{
			Name:             r.Label,
			Record:           r.record,
			Interim:          r.interim,
			Lab:              rules.NoLab{},
			Start:            p.before,
			CreatesNamespace: createsNamespace(r.Unit),
		},
		Unit:        r.Unit.Unit,
		Inputs:      r.Inputs,
		Stuck:       r.stuck,
		MadeUp:      r.MadeUp,
		LacksValues: r.LacksValues,
	}

	if release := r.plan.releases[r.Unit]; release != nil {
		u.Lab = release.Lab
	}
	return u
}

// inRender finds the faults that leave no trace on the cluster.
func (j *Job) inRender(ctx context.Context, p *phase, r *unitRun) (found []finding.Finding) {
	if r.record == nil || r.record.RenderError != "" || p.name != delivery.Install {
		return nil
	}

	found = j.Images(ctx, j.PlainHTTP, r.record)
	if release := r.plan.releases[r.Unit]; release != nil {
		found = append(found, release.HiddenByHelm(r.record, nil)...)
	}
	return found
}

// ifPartial makes a doubt of what HelmReleases lack, if nothing says what else their cluster gets.
func (p *plan) ifPartial(f finding.Finding) finding.Finding {
	if p.IsPartial && f.Severity == finding.Blocked && toolkit.IsOfFlux(f.Needs) {
		f.Severity = finding.Watch
		f.Message += " No Kustomization was found, so the cluster may get it from elsewhere."
	}
	return f
}

// baseFailures reports only the units of the base that could not be applied. Their upgrade cannot be judged.
func (c *cluster) baseFailures(p *phase) (failures []finding.Finding) {
	for _, r := range p.runs {
		if r.status.Health != delivery.Degraded {
			continue
		}

		message := fmt.Sprintf("The upgrade of %s starts from a version that does not install.", r.Label)
		own := finding.ForApplication(p.found, r.Label)
		if i := slices.IndexFunc(own, finding.Finding.IsSerious); i >= 0 {
			message += " " + own[i].Message
		}

		failures = append(failures, c.complete(delivery.Upgrade, rules.BaseFails.Complete(finding.Finding{
			Cause:        r.Label,
			Applications: []string{r.Label},
			Message:      message,
			Fix:          "Walk the older version alone to see why.",
		})))
	}
	return failures
}
