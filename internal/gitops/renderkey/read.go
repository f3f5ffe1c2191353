package renderkey

import (
	"cmp"
	"path"
	"slices"

	"github.com/rehearse/rehearse/internal/sys/git"
)

// A tracer reaches files only through the functions here, so that whatever it has looked at is recorded as an input.

func (p Place) join(name string) Place { return Place{p.Ref, path.Join(p.Path, name)} }

func (t *tracer) tree(at Place) *git.Tree { return t.origins[at.Ref].Tree }

// record adds an input, and merges it with an earlier one at the same place.
func (t *tracer) record(in Input) {
	if known, ok := t.found[in.Place]; ok {
		in.Implicit = in.Implicit && known.Implicit
		in.ID = cmp.Or(in.ID, known.ID)
		in.Gains = slices.Concat(in.Gains, known.Gains)
	}
	t.found[in.Place] = in
}

// locate resolves a path, and returns where it ends. It records the symlinks on the way, and the .gitattributes files,
// by which git may convert a file. It does not record the end itself.
func (t *tracer) locate(at Place) (Place, git.Entry) {
	tree := t.tree(at)
	recordStep := func(step string, e git.Entry) {
		if e.Kind == git.Link {
			t.record(Input{Place: Place{at.Ref, step}, Kind: e.Kind, ID: e.ID})
			return
		}

		attributes, _ := tree.Child(e, ".gitattributes")
		if attributes.Kind != git.Absent {
			place := Place{at.Ref, path.Join(step, attributes.Name)}
			t.record(Input{Place: place, Kind: attributes.Kind, ID: attributes.ID, Implicit: true})
		}
	}

	end, e, err := tree.Resolve(at.Path, recordStep)
	if e.Kind == git.Submodule {
		err = errSubmodule
		t.Edits = true // the submodule may hold the source, with override files
	}

	t.check(at.Path, err)
	return Place{at.Ref, end}, e
}

// read records a file, or a folder with everything in it and everything that its symlinks lead to.
func (t *tracer) read(at Place) (Place, git.Entry) {
	at, e := t.locate(at)
	t.record(Input{Place: at, Kind: e.Kind, ID: e.ID})

	if e.Kind == git.Folder && t.firstVisit("links", at) {
		pointers, err := t.tree(at).Pointers(e)
		t.check(at.Path, err)
		for _, pointer := range pointers {
			t.read(at.join(pointer.Name))
		}
	}
	return at, e
}

// probe records a file that a tool looks for by itself. If the file is absent, the input is implicit.
func (t *tracer) probe(at Place) git.Entry {
	at, e := t.locate(at)
	t.record(Input{Place: at, Kind: e.Kind, ID: e.ID, Implicit: e.Kind == git.Absent})
	return e
}

// list records a file as read does. Of a folder it records only that it was listed, and not its content.
func (t *tracer) list(at Place) (Place, git.Entry) {
	at, e := t.locate(at)

	id := ""
	if e.Kind != git.Folder {
		id = e.ID
	}

	t.record(Input{Place: at, Kind: e.Kind, ID: id})
	return at, e
}

func (t *tracer) entries(at Place, folder git.Entry) []git.Entry {
	entries, err := t.tree(at).List(folder)
	t.check(at.Path, err)
	return entries
}

// derive returns what the function of makes of a file's content, cached under the name purpose. For anything but a
// file or a symlink it returns the zero value.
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

// maxLinkDepth is how many symlinks in a row linkChain follows.
const maxLinkDepth = 10

// linkChain returns a path that an Application gives and, if that is a symlink, each target in turn. Argo CD joins a
// symlink's target to the path as written, whereas the operating system first follows the symlinks in that path.
// The two may end in different places, so both count.
func (t *tracer) linkChain(at Place) (chain []Place) {
	for range maxLinkDepth {
		chain = append(chain, at)

		dir, folder := t.locate(Place{at.Ref, path.Dir(at.Path)})
		link, _ := t.tree(at).Child(folder, path.Base(at.Path))
		if link.Kind != git.Link {
			break
		}

		t.record(Input{Place: dir.join(link.Name), Kind: link.Kind, ID: link.ID})
		at = Place{at.Ref, path.Join(path.Dir(at.Path), t.text(at, link))}
	}
	return chain
}
