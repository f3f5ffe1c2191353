package fluxwalk

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/gitops/fluxrepo"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// locate points a finding at the file and the line that wrote its object. For a chart that is not in the repository,
// that is the HelmRelease.
func (c *cluster) locate(ctx context.Context, f *finding.Finding) {
	p, u := c.unitOf(f)
	if u == nil {
		return
	}

	place := cmp.Or(f.Source, &finding.Source{})
	field := finding.Field{Object: u.Key()}
	if f.Object != nil {
		field = f.ToChange()
	}

	if release := p.releases[u]; release != nil && field.Object != u.Key() && f.Record != nil {
		if item, isRendered := f.Record.Item(field.Object); isRendered {
			place.File = item.File
			if f.IsSerious() && !item.FromCRDs() {
				release.Lab.Trace(f.Record.Conditions, f, place)
			}
		}
	}

	switch {
	case u.Release != nil && u.Dir != "" && place.File != "" && !place.Outside:
		place.File = path.Join(u.Dir, u.Release.Chart.RealPath(place.File))
	case u.IsRelease() && field.Object != u.Key():
		place.File = u.File
		place.Line = lineOf(p.revision.Read(ctx, u.File), valueField(u, place.Value))
	default:
		place.File = p.fileOf(u, field.Object)
		place.Line = lineOf(p.revision.Read(ctx, place.File), field)
	}

	place.Outside = false
	f.Source = place
	if place.File == "" && place.Value == "" {
		f.Source = nil
	}
}

// unitOf is the unit in which a finding was made.
func (c *cluster) unitOf(f *finding.Finding) (*plan, *fluxrepo.Unit) {
	for _, p := range c.phases() {
		for _, r := range p.played() {
			if r.record == f.Record {
				return r.plan, r.Unit
			}
		}
	}

	for _, u := range c.head.Units {
		writesIt := f.Object != nil && (f.Object.Key() == u.Key() || u.Origins[f.Object.Key()] != "")
		if writesIt && slices.Contains(f.Applications, u.Label) {
			return c.head, u
		}
	}
	return nil, nil
}

// fileOf is where a unit or one of its objects is written.
func (p *plan) fileOf(u *fluxrepo.Unit, key object.Key) string {
	if other := p.Find(key); other != nil && other.File != "" {
		return other.File
	}

	unplaced := key
	unplaced.Namespace = ""
	return cmp.Or(u.Origins[key], u.Origins[unplaced])
}

// valueField is where a HelmRelease sets a value that --set would spell so.
func valueField(u *fluxrepo.Unit, value string) finding.Field {
	field := finding.Field{Object: u.Key()}
	if value != "" {
		field.Path = object.Fields("spec", "values").Field(strings.Split(value, ".")...)
	}
	return field
}

// lineOf is the line of a field, or of the nearest that encloses it. It is 0 unless exactly one document fits.
func lineOf(text []byte, field finding.Field) (line int) {
	matches := 0

	for _, document := range manifest.Split(string(text)) {
		parsed, _ := manifest.Parse("", document.Text)
		if len(parsed) != 1 {
			continue
		}

		if written := parsed[0].Key(); written.Kind == field.Object.Kind && written.Name == field.Object.Name {
			line = document.LineOf(field.Path)
			matches++
		}
	}

	if matches != 1 {
		return 0
	}
	return line
}
