package walk

import (
	"bytes"
	"cmp"
	"io/fs"
	"path/filepath"
	"slices"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// locate points a finding at the file and the line that wrote its object. In a chart it finds them by experiment.
// In any other source it looks for a document of that kind and name.
func (w *walker) locate(f *finding.Finding, ar *appRun) {
	index := 0
	isRendered := false
	if f.Object != nil {
		index, isRendered = ar.origins[f.ToChange().Object]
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
		place.File, place.Line = findDocument(local, f.ToChange().Object, f.ToChange().Path)
	case isRendered && f.Severity != finding.Note:
		release.Lab.Trace(f.Record.Conditions, f, place)
		place.File = release.Release.Chart.RealPath(place.File)
	}

	if place.File != "" {
		place.File = filepath.ToSlash(filepath.Join(local.Path, place.File))
		f.Source = place
	}
}

// findDocument returns the file of a source that defines an object, from the source's folder, and the line of the
// field, or of the nearest field that encloses it. It returns nothing unless exactly one document matches.
func findDocument(local argo.Local, key object.Key, field object.Path) (file string, line int) {
	dir := filepath.Join(local.Root, local.Path)
	matches := 0

	for _, path := range documentFiles(local.Root, dir) {
		text, _ := userfile.Read(path) // what cannot be read gives no place to name
		if !bytes.Contains(text, []byte(key.Name)) {
			continue
		}

		for _, document := range manifest.Split(string(text)) {
			parsed, _ := manifest.Parse(path, document.Text)
			if len(parsed) == 1 && defines(parsed[0].Key(), key) {
				file, _ = filepath.Rel(dir, path)
				line = document.LineOf(field)
				matches++
			}
		}
	}

	if matches != 1 {
		return "", 0
	}
	return file, line
}

// documentFiles are the manifests under a folder of a copy, and those that a kustomization there takes from elsewhere.
func documentFiles(root, dir string) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && manifest.IsFileName(path) {
			files = append(files, path)
		}
		return nil
	})

	copied := &fetch.Copy{Root: root}
	for _, path := range kustomize.Follow(copied.Read, dir).Files {
		if _, err := copied.Read(path); err == nil && !slices.Contains(files, path) {
			files = append(files, path)
		}
	}
	return files
}

// locateInChange points a finding at a line that the change has added, if one holds the very text that is at fault.
// That is where the fault came in, and often the only place of it that lies in the repository.
func (w *walker) locateInChange(f *finding.Finding, ar *appRun) {
	if w.change == nil || !f.Counts() || rules.UnusedValue.Made(*f) {
		return
	}

	text := cmp.Or(f.Needs.Name, f.Text)
	if text == "" && f.Object != nil && len(f.Path) > 0 {
		if item, isRendered := ar.record.Item(f.Object.Key()); isRendered {
			text, _ = f.Path.Get(item.Object.Object).(string)
		}
	}

	known := cmp.Or(f.Source, &finding.Source{})
	var texts []string
	if text != "" {
		texts = append(texts, text)
	}

	// A change of one line is the place of any new fault that has no other in the repository.
	if !w.change.Head.HasFile(known.File) {
		texts = append(texts, "")
	}

	for _, text := range texts {
		if file, line := w.change.AddedLine(ar.ID(), text); file != "" {
			f.Source = &finding.Source{File: file, Line: line, Value: known.Value}
			return
		}
	}
}

// defines reports whether a document with the key written gives the object. The document may leave out the namespace.
func defines(written, key object.Key) bool {
	inNamespace := written.Namespace == "" || written.Namespace == key.Namespace
	return written.Kind == key.Kind && written.Name == key.Name && inNamespace
}
