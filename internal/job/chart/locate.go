package chart

import (
	"cmp"
	"context"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// locate points each finding at its template line and its value, and completes its fix.
func (r *rehearsal) locate(context.Context) error {
	for i := range r.verdict.Findings {
		f := &r.verdict.Findings[i]
		r.offerSwitches(f)
		run.OfferFacts(&r.in.setup.Facts, f)

		if f.Object != nil && f.Record != nil {
			r.locateObject(f)
		}
		if f.Source != nil && !f.Source.Outside {
			f.Source.File = r.subjectOf(f.Record).release().Chart.RealPath(f.Source.File)
		}
	}
	return nil
}

func (r *rehearsal) locateObject(f *finding.Finding) {
	record := f.Record
	key := f.ToChange().Object
	if !record.Brings(key) && record.Previous != nil {
		record = record.Previous
	}

	item, rendered := record.Item(key)
	if !rendered {
		return
	}

	s := r.subjectOf(record)
	source := cmp.Or(f.Source, &finding.Source{})
	source.File = item.File

	switch {
	case s.origin.folder != nil && !item.InList:
		source.Line = manifest.Document{Text: item.Text, Line: 1}.LineOf(f.ToChange().Path)
		if s.origin.edited {
			source.Line = 0 // the file may hold other documents before it
		}

	case f.IsSerious() && !item.FromCRDs(): // a note is not worth a render, and a file in crds/ is no template
		s.Lab.Trace(record.Conditions, f, source)
	}

	if source.File != "" {
		f.Source = source
	}
}

func (r *rehearsal) subjectOf(record *delivery.Record) *subject {
	for _, s := range r.played() {
		if s.record == record {
			return s.subject
		}
	}
	if r.containers != nil {
		return r.containers.subjectOf(record)
	}
	return r.in.chart
}
