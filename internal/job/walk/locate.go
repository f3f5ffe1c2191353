package walk

import (
	"bytes"
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// locate points a finding at the file and the line that wrote its object. In a chart it finds them by experiment.
// In any other source it looks for a document of that kind and name.
func (w *walker) locate(f *finding.Finding, ar *appRun) {
	index := 0
	isRendered := false
	if f.Object != nil {
		index, isRendered = ar.origins[f.Object.Key()]
	}

	namesFileOfOnlySource := f.Source != nil && !rules.UnusedValue.Made(*f) && len(ar.local.Sources) <= 1
	if !isRendered && !namesFileOfOnlySource {
		return
	}

	local := ar.local.Sources[index]
	release := w.releasesOf(ar.app)[index]
	place := cmp.Or(f.Source, &finding.Source{})

	switch {
	case isRendered && release == nil:
		place.File, place.Line = findDocument(filepath.Join(local.Root, local.Path), f.Object.Key(), f.Path)
	case isRendered && f.Severity != finding.Note:
		release.Lab.Trace(f.Record.Conditions, f, place)
		place.File = release.Release.Chart.RealPath(place.File)
	}

	if place.File != "" {
		place.File = filepath.ToSlash(filepath.Join(local.Path, place.File))
		f.Source = place
	}
}

// findDocument returns the file under dir that defines an object, and the line of the field, or of the nearest field
// that encloses it. It returns nothing unless exactly one document matches.
func findDocument(dir string, key object.Key, field object.Path) (file string, line int) {
	matches := 0
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || !manifest.IsFileName(name) {
			return nil //nolint:nilerr // what cannot be read gives no place to name
		}

		text, _ := userfile.Read(filepath.Join(dir, name))
		if !bytes.Contains(text, []byte(key.Name)) {
			return nil
		}

		for _, document := range manifest.Split(string(text)) {
			parsed, _ := manifest.Parse(name, document.Text)
			if len(parsed) == 1 && defines(parsed[0].Key(), key) {
				file = name
				line = document.LineOf(field)
				matches++
			}
		}
		return nil
	})

	if matches != 1 {
		return "", 0
	}
	return file, line
}

// defines reports whether a document with the key written gives the object. The document may leave out the namespace.
func defines(written, key object.Key) bool {
	inNamespace := written.Namespace == "" || written.Namespace == key.Namespace
	return written.Kind == key.Kind && written.Name == key.Name && inNamespace
}
