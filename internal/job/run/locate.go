package run

import (
	"cmp"
	"context"
	"slices"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// locate points each finding at its template line and its value, and writes out the facts that it lacks.
func (r *run) locate(context.Context) error {
	for i := range r.findings {
		f := &r.findings[i]
		OfferFacts(&r.in.setup.Facts, f)
		if f.Object != nil && f.Record != nil {
			r.locateOne(f)
		}
		if f.Source != nil {
			f.Source.File = r.subjectOf(f.Record).Release.Chart.RealPath(f.Source.File)
		}
	}
	return nil
}

func (r *run) locateOne(f *finding.Finding) {
	record := f.Record
	key := f.Object.Key()
	item, rendered := record.Item(key)
	if !rendered && record.Previous != nil {
		record = record.Previous
		item, rendered = record.Item(key)
	}

	if !rendered {
		return
	}

	source := cmp.Or(f.Source, &finding.Source{})
	// A note is not worth a render, and a file in crds/ is no template.
	if r.subjectOf(record).origin.folder != nil && !item.InList {
		source.File = item.File
		source.Line = manifest.Document{Text: item.Text, Line: 1}.LineOf(f.Path)
		if r.subjectOf(record).origin.edited {
			source.Line = 0 // the file may hold other documents before it
		}
	} else if source.File = item.File; f.Severity != finding.Note && !item.FromCRDs() {
		r.subjectOf(record).lab.Trace(record.Conditions, f, source)
	}

	if source.File != "" {
		f.Source = source
	}
}

func (r *run) subjectOf(record *delivery.Record) *subject {
	for _, t := range r.tracks {
		if i := slices.IndexFunc(t.steps, func(s *step) bool { return s.record == record }); i >= 0 {
			return t.steps[i].subject
		}
	}
	return r.in.chart
}
