package renderkey

import (
	"cmp"
	"path"
	"slices"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// These are the only ways in which a tracer gets at files, so that whatever it has looked at is an input.

func (p Place) join(name string) Place { return Place{p.Ref, path.Join(p.Path, name)} }

func (t *tracer) tree(at Place) *git.Tree { return t.origins[at.Ref].Tree }

func (t *tracer) note(in Input) {
	if known, is := t.found[in.Place]; is {
		in.Implicit = in.Implicit && known.Implicit
		in.ID = cmp.Or(in.ID, known.ID)
		in.Gains = slices.Concat(in.Gains, known.Gains)
	}
	t.found[in.Place] = in
}

// locate follows a path, and notes the links on the way, and the attributes by which git converts a file.
func (t *tracer) locate(at Place) (Place, git.Entry) {
	tree := t.tree(at)
	end, e, err := tree.Resolve(at.Path, func(passed string, e git.Entry) {
		if e.Kind == git.Link {
			t.note(Input{Place: Place{at.Ref, passed}, Kind: e.Kind, ID: e.ID})
		} else if attributes, _ := tree.Child(e, ".gitattributes"); attributes.Kind != git.Absent {
			t.note(
				Input{
					Place:    Place{at.Ref, path.Join(passed, attributes.Name)},
					Kind:     attributes.Kind,
					ID:       attributes.ID,
					Implicit: true,
				},
			)
		}
	})

	if e.Kind == git.Submodule {
		err = errSubmodule
		t.Edits = true // it may hold the source, with overrides
	}

	t.check(at.Path, err)
	return Place{at.Ref, end}, e
}

// read notes a file, or a folder with all in it and all that its links lead to.
func (t *tracer) read(at Place) (Place, git.Entry) {
	at, e := t.locate(at)
	t.note(Input{Place: at, Kind: e.Kind, ID: e.ID})
	if e.Kind == git.Folder && t.first("links", at) {
		pointers, err := t.tree(at).Pointers(e)
		t.check(at.Path, err)
		for _, pointer := range pointers {
			t.read(at.join(pointer.Name))
		}
	}
	return at, e
}

// probe is read for a file that a tool looks for by itself.
func (t *tracer) probe(at Place) git.Entry {
	at, e := t.locate(at)
	t.note(Input{Place: at, Kind: e.Kind, ID: e.ID, Implicit: e.Kind == git.Absent})
	return e
}

// list is read, but of a folder it notes only that it was listed.
func (t *tracer) list(at Place) (Place, git.Entry) {
	at, e := t.locate(at)
	id := ""
	if e.Kind != git.Folder {
		id = e.ID
	}
	t.note(Input{Place: at, Kind: e.Kind, ID: id})
	return at, e
}

func (t *tracer) entries(at Place, folder git.Entry) []git.Entry {
	entries, err := t.tree(at).List(folder)
	t.check(at.Path, err)
	return entries
}

// derive gives the zero value for anything but a file.
func derive[T any](t *tracer, purpose string, at Place, file git.Entry, of func([]byte) T) (made T) {
	if file.Kind == git.File || file.Kind == git.Link {
		var err error
		made, err = git.Derive(t.tree(at), purpose, file, of)
		t.check(at.Path, err)
	}
	return made
}

func (t *tracer) text(at Place, file git.Entry) string {
	return derive(t, "text", at, file, func(data []byte) string { return string(data) })
}

// named reads a path that an Application gives. If that is a link, Argo CD joins its target to the path as
// written, where the system would first follow the links in that; so both ends count.
func (t *tracer) named(at Place) (ends []Place) {
	for range 10 {
		ends = append(ends, at)
		dir, folder := t.locate(Place{at.Ref, path.Dir(at.Path)})
		link, _ := t.tree(at).Child(folder, path.Base(at.Path))
		if link.Kind != git.Link {
			break
		}
		t.note(Input{Place: dir.join(link.Name), Kind: link.Kind, ID: link.ID})
		at = Place{at.Ref, path.Join(path.Dir(at.Path), t.text(at, link))}
	}
	return ends
}
