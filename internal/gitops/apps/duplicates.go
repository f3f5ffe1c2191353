package apps

import (
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
)

// This file handles two Applications of one name.

// areOfTwoArgoCDs reports whether two Applications of one name differ because their roots are meant for two Argo CDs.
func (b *treeBuilder) areOfTwoArgoCDs(known, other *Node) bool {
	first := known.Root
	second := other.Root
	if first.Key() == second.Key() || reflect.DeepEqual(known.Spec, other.Spec) {
		return false
	}

	isNamedFile := func(root *Root) bool { return root.Named && root.Kind == FileRoot }
	isOthersParent := func(c claim) bool { return c.node == other.Parent }
	switch {
	case isNamedFile(first) && (isNamedFile(second) || known.Parent == nil) && first.ArgoCD == second.ArgoCD:
		return false // the user has put them together
	case known.Parent == nil && slices.ContainsFunc(b.claims.on(first), isOthersParent):
		return false // the parent delivers that very file, and changes it
	case known.Parent == nil && other.Parent == nil && areSideBySide(first, second):
		return b.isParent(first) && b.isParent(second) // anything else is a file that was copied and not renamed
	}
	return true
}

func areSideBySide(a, b *Root) bool {
	return a.Kind == FileRoot && b.Kind == FileRoot && a.ArgoCD == b.ArgoCD && filepath.Dir(a.At) == filepath.Dir(b.At)
}

func (b *treeBuilder) conflict(first, second *Root, both string) {
	b.Conflicts = append(b.Conflicts, Conflict{A: first, B: second, Both: both})
}

// mergeDuplicate handles a second definition of the Application that the tree already has as known.
func (b *treeBuilder) mergeDuplicate(known, second *Node) {
	parent := second.Parent
	conflicts := !reflect.DeepEqual(known.Spec, second.Spec) && b.replaced[second.ID()] == nil
	definedSideBySide := parent == nil || (known.Parent == parent && known.Holder != second.Holder)

	switch {
	case definedSideBySide:
		if conflicts {
			err := fmt.Errorf("%s and %s each define the Application %s, and they differ. Rename one",
				known.File, second.File, second.Name)
			b.addGaps([]Gap{second.invalid(err)}, parent)
		}
	case known.Parent == nil && conflicts:
		// The parent's version wins over the one that the user gave.
		b.replaced[second.ID()] = second.Application
		b.restart = true
	case known.Above(parent):
		parent.Loops = append(parent.Loops, known)
	case known.Parent == nil:
		known.Parent = parent
		known.Wave = second.Wave
		known.HolderWave = second.HolderWave
	}
}
