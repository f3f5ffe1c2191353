package helmfile

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose"
	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
)

// judge checks each cluster's releases together, comes to the verdict, and points its findings at their files.
func (j *job) judge(ctx context.Context) error {
	found := unrunHooks(j.states)
	for _, c := range j.clusters {
		var records []*delivery.Record
		for _, r := range c.releases {
			records = append(records, r.record)
		}
		if err := j.policies.Evaluate(ctx, records); err != nil {
			return err
		}

		found = append(found, j.checkCluster(ctx, c)...)
	}

	j.verdict = diagnose.Judge(found, diagnose.Allowances{Waivers: j.waivers})

	for i := range j.verdict.Findings {
		f := &j.verdict.Findings[i]
		for _, c := range j.clusters {
			if c.name == f.Destination {
				run.OfferFacts(&c.setup.Facts, f)
			}
		}

		for _, r := range j.releases {
			if r.record != nil && r.record == f.Record {
				r.locate(f)
			}
		}
	}
	return nil
}

func (j *job) checkCluster(ctx context.Context, c *cluster) (found []finding.Finding) {
	var members []*rules.Release
	for _, r := range c.releases {
		members = append(members, j.member(ctx, r))
		found = append(found, r.found...)
	}

	ofRecords, races := rules.CheckReleases(members)
	j.races = append(j.races, races...)
	found = append(found, ofRecords...)

	for i := range found {
		found[i].Destination = c.name
	}
	return found
}

// member is a release as the rules see it.
func (j *job) member(ctx context.Context, r *release) *rules.Release {
	m := &rules.Release{
		Member: rules.Member{
			Name:             r.label,
			Record:           r.record,
			Ranks:            []rules.Rank{{Name: r.label, Wave: r.wave, Awaited: true}},
			CreatesNamespace: r.createsNamespace(),
		},
		ID:    r.namespace + "/" + r.name,
		Waits: r.waits(),
		// Its need is absent, or a hook did not run.
		LacksPreparation: len(r.found) > 0 || r.state.hasHooks(),
	}

	if r.record != nil {
		m.Lab = r.loaded.Lab
		m.Start = r.record.Baseline
		m.Found = slices.Concat(r.loaded.HiddenByHelm(r.record, nil), j.Images(ctx, j.PlainHTTP, r.record))
	}
	return m
}

// locate points a finding at its template line and its value.
func (r *release) locate(f *finding.Finding) {
	if f.Source != nil && f.Source.Outside {
		f.Source.Line = 0 // helmfile does not say from which file and line it has embedded a value
		return
	}

	var item delivery.Item
	if f.Object != nil {
		item, _ = r.record.Item(f.ToChange().Object)
	}

	if item.File != "" {
		f.Source = cmp.Or(f.Source, &finding.Source{})
		f.Source.File = item.File
		if f.IsSerious() && !item.FromCRDs() {
			r.loaded.Lab.Trace(r.record.Conditions, f, f.Source)
		}
	}

	if f.Source != nil && f.Source.File != "" {
		f.Source.File = filepath.Join(r.localChart, r.loaded.Release.Chart.RealPath(f.Source.File))
	}
}
