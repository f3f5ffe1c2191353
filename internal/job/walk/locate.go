package walk

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// locate points a finding at the file and the line that wrote its object: in a chart by experiment, and
// elsewhere by looking for a document of that kind and name.
func (r *walker) locate(f *finding.Finding, e *entry) {
	index := 0
	rendered := false
	if f.Object != nil {
		index, rendered = e.origins[f.Object.Key()]
	}
	if !rendered && (f.Source == nil || len(e.pointing.Sources) > 1) {
		return
	}

	local := e.pointing.Sources[index]
	place := cmp.Or(f.Source, &finding.Source{})
	if s := r.subjects(e.app)[index]; rendered && s == nil {
		place.File, place.Line = findDocument(filepath.Join(local.Root, local.Path), f.Object.Key(), f.Path)
	} else if rendered && f.Severity != finding.Note {
		s.Lab.Trace(f.Record.Conditions, f, place)
		place.File = s.Release.Chart.RealPath(place.File)
	}

	if place.File != "" {
		place.File, f.Source = filepath.ToSlash(filepath.Join(local.Path, place.File)), place
	}
}

// findDocument returns the one file under dir that defines the object, and the line of the field or of the nearest
// around it.
func findDocument(dir string, key object.Key, field object.Path) (file string, line int) {
	matches := 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !manifest.IsFileName(name) {
			return nil //nolint:nilerr // then there is no place to name
		}

		text, _ := userfile.Read(filepath.Join(dir, name))
		if !bytes.Contains(text, []byte(key.Name)) {
			return nil
		}

		for _, document := range manifest.Split(string(text)) {
			parsed, _ := manifest.Parse(name, document.Text)
			if len(parsed) == 1 && parsed[0].Key().Kind == key.Kind && parsed[0].Key().Name == key.Name &&
				cmp.Or(parsed[0].Key().Namespace, key.Namespace) == key.Namespace {
				file = name
				line = document.LineOf(field)
				matches = matches + 1
			}
		}
		return nil
	})

	if matches != 1 {
		return "", 0
	}
	return file, line
}
