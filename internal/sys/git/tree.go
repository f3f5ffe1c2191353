package git

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Tree is the files of one commit, or of one folder in it. Paths in it have slashes, and its top is ".".
type Tree struct {
	objects *Objects
	Top     Entry
}

// Tree returns the files of a commit or of a tree object.
func (o *Objects) Tree(id string) (*Tree, error) {
	return cached(o, "top", id, func() (*Tree, error) {
		top, _, err := o.read(id + "^{tree}")
		return &Tree{o, Entry{".", Folder, top}}, err
	})
}

// Under is the tree that has a folder of this one as its top.
func (t *Tree) Under(folder Entry) *Tree { return &Tree{t.objects, Entry{".", Folder, folder.ID}} }

// List returns a folder's entries, by name. Anything else has none.
func (t *Tree) List(folder Entry) ([]Entry, error) {
	if folder.Kind != Folder {
		return nil, nil
	}
	return t.objects.list(folder.ID)
}

// Child returns one entry of a folder, which is of the kind Absent if there is none.
func (t *Tree) Child(folder Entry, name string) (Entry, error) {
	entries, err := t.List(folder)
	byName := func(e Entry, name string) int { return strings.Compare(e.Name, name) }
	if i, found := slices.BinarySearchFunc(entries, name, byName); found {
		return entries[i], nil
	}
	return Entry{Name: name}, err
}

// Target is the text of a link.
func (t *Tree) Target(link Entry) (string, error) {
	return Derive(t, "text", link, func(data []byte) string { return string(data) })
}

// ErrOutside is the error for a path that leaves the tree.
var ErrOutside = errors.New("it leads out of the repository")

// maxLinks is the number of links after which Linux gives up on a path.
const maxLinks = 40

// Resolve follows a path as the system would in a checkout, and returns where it ends. If visit is not nil, it is
// called for each folder and link on the way. A path that leads into a submodule ends at the submodule.
func (t *Tree) Resolve(name string, visit func(at string, e Entry)) (at string, _ Entry, _ error) {
	stack := []Entry{t.Top}
	rest := strings.Split(name, "/")
	links := 0
	at = "."

	for len(rest) > 0 {
		part := rest[0]
		here := stack[len(stack)-1]
		rest = rest[1:]
		switch {
		case here.Kind == Submodule:
			return at, here, nil
		case here.Kind != Folder:
			return path.Join(at, part, path.Join(rest...)), Entry{}, nil
		case part == "" || part == ".":
			continue
		case part == ".." && len(stack) == 1:
			return at, Entry{}, ErrOutside
		}

		if visit != nil {
			visit(at, here)
		}

		if part == ".." {
			stack = stack[:len(stack)-1]
			at = path.Dir(at)
			continue
		}

		next, err := t.Child(here, part)
		if err != nil {
			return at, Entry{}, err
		}

		if next.Kind != Link {
			stack = append(stack, next)
			at = path.Join(at, part)
			continue
		}

		if visit != nil {
			visit(path.Join(at, part), next)
		}

		target, err := t.Target(next)
		links++
		switch {
		case err != nil:
			return at, Entry{}, err
		case path.IsAbs(target):
			return at, Entry{}, ErrOutside
		case links > maxLinks:
			return at, Entry{}, fmt.Errorf("the link %s is part of a loop", path.Join(at, part))
		}

		rest = append(strings.Split(target, "/"), rest...)
	}

	return at, stack[len(stack)-1], nil
}

// Pointers lists the links and submodules at any depth under a folder. Their names are paths relative to the folder.
func (t *Tree) Pointers(folder Entry) ([]Entry, error) {
	if folder.Kind != Folder {
		return nil, nil
	}

	return cached(t.objects, "pointers", folder.ID, func() (all []Entry, _ error) {
		entries, err := t.List(folder)
		for _, e := range entries {
			if e.Kind == Link || e.Kind == Submodule {
				all = append(all, e)
			}

			below, err := t.Pointers(e)
			if err != nil {
				return nil, err
			}

			for _, pointer := range below {
				all = append(all, Entry{e.Name + "/" + pointer.Name, pointer.Kind, pointer.ID})
			}
		}
		return all, err
	})
}

// Differing lists the files that differ between two entries at one path. If one entry is absent, that is every file
// of the other.
func (t *Tree) Differing(at string, a, b Entry) (files []string, err error) {
	if a.ID == b.ID && a.Kind == b.Kind {
		return nil, nil
	}

	isLeaf := func(e Entry) bool { return e.Kind != Folder && e.Kind != Absent }
	if isLeaf(a) || isLeaf(b) {
		files = append(files, at)
	}

	pairs := map[string][2]Entry{}
	for i, side := range []Entry{a, b} {
		entries, err := t.List(side)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			pair := pairs[e.Name]
			pair[i] = e
			pairs[e.Name] = pair
		}
	}

	for name, pair := range pairs {
		below, err := t.Differing(path.Join(at, name), pair[0], pair[1])
		files = append(files, below...)
		if err != nil {
			return nil, err
		}
	}

	slices.Sort(files)
	return files, nil
}

// Known returns what Tree has returned before, without asking git.
func (o *Objects) Known(id string) (*Tree, bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()

	tree, found := o.cache[cacheKey{"top", id}].(*Tree)
	return tree, found
}
