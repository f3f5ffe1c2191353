package apps

import (
	"path"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"golang.org/x/sync/errgroup"

	"github.com/rehearse/rehearse/internal/model/object"
)

// This file tells the roots that a person applies from those that a parent delivers.

// standing is what is known of a root.
type standing int

const (
	// presumed is a root that no Application has been seen to point to.
	presumed standing = iota
	// held lies in an Application's source, so it counts only as far as that Application delivers it.
	held
	// confirmed is a root although it lies there.
	confirmed
)

// IsApplied reports whether a person applies a root, as far as the last tree has shown.
func (v *Version) IsApplied(root *Root) bool { return v.standings[root] != held }

// activeSets builds the roots that are not held, side by side.
func (v *Version) activeSets() (map[*Root]*Set, error) {
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))

	built := make([]*Set, len(v.Roots))
	for i, root := range v.Roots {
		if v.IsApplied(root) {
			group.Go(func() (err error) {
				built[i], err = root.objects()
				return err
			})
		}
	}
	err := group.Wait()

	sets := map[*Root]*Set{}
	for i, root := range v.Roots {
		sets[root] = built[i]
	}
	return sets, err
}

// claims finds Applications by the folders of their sources on this machine.
type claims map[string][]claim

type claim struct {
	app    *Application
	source v1alpha1.ApplicationSource
	// from is the root that leads to the Application. node is nil until the tree has it.
	from *Root
	node *Node
}

func (v *Version) addClaims(to claims, app *Application, from *Root, node *Node) {
	for _, source := range app.Spec.GetSources() {
		v.Fetcher.Recognize(AddressOf(source), pathsNamedBy(app.Spec, source)...)

		isOnlyRef := source.Path == "" && app.Spec.HasMultipleSources()
		if dir := v.Fetcher.OnDisk(AddressOf(source), source.Path); dir != "" && source.Chart == "" && !isOnlyRef {
			to[dir] = append(to[dir], claim{app: app, source: source, from: from, node: node})
		}
	}
}

// pathsNamedBy lists the paths that a spec names in the repository of one of its sources.
func pathsNamedBy(spec v1alpha1.ApplicationSpec, source v1alpha1.ApplicationSource) []string {
	if source.Ref == "" {
		return []string{source.Path}
	}
	return ReadsOf(spec)
}

// on lists the claims that cover a root, other than those of the Applications that the root itself leads to.
func (c claims) on(root *Root) (covering []claim) {
	for dir := root.At; ; dir = filepath.Dir(dir) {
		for _, one := range c[dir] {
			if one.from != root && one.takesValuesOf(root) {
				covering = append(covering, one)
			}
		}

		// A source may take a file from any depth. What is built counts only as the source itself.
		if root.Kind != FileRoot || dir == filepath.Dir(dir) {
			return covering
		}
	}
}

// takesValuesOf is false for a chart with a values file that the source does not name. Someone else may apply that.
func (c claim) takesValuesOf(root *Root) bool {
	// The values for chart-testing only stand in for those of a real source.
	if len(root.Values) == 0 || c.source.Plugin != nil || filepath.Dir(root.Values[0]) == filepath.Join(root.At, "ci") {
		return true
	}

	isRootsFile := func(file string) bool {
		matches, _ := path.Match(path.Base(file), filepath.Base(root.Key()))
		return matches
	}
	return c.source.Helm != nil && slices.ContainsFunc(c.source.Helm.ValueFiles, isRootsFile)
}

// hold holds each presumed root that a claim covers, and reports whether there was one.
func (v *Version) hold(c claims) (changed bool) {
	for _, root := range v.Roots {
		if !v.settled && v.standings[root] == presumed && !root.Named && len(c.on(root)) > 0 {
			v.standings[root] = held
			changed = true
		}
	}
	return changed
}

// holdClaimed holds the roots that an Application in a file points to, before anything is built.
func (v *Version) holdClaimed() {
	c := claims{}
	for _, root := range v.Roots {
		if root.Outside {
			v.standings[root] = held
			continue
		}

		for _, app := range root.Applications {
			v.addClaims(c, app, root, nil)
		}
	}
	v.hold(c)
	v.holdUnlisted()
}

// holdUnlisted holds the files beside a kustomization that loads other Applications, and not theirs.
func (v *Version) holdUnlisted() {
	for _, root := range v.Roots {
		if root.Kind == FileRoot && !root.Named && v.kustomizationBeside(root) != nil {
			v.standings[root] = held
		}
	}
}

func (v *Version) kustomizationBeside(file *Root) *Root {
	for _, root := range v.Roots {
		if root.Kind == Kustomization && root.At == filepath.Dir(file.At) && len(root.Holders()) > 0 {
			return root
		}
	}
	return nil
}

// isParent reports whether a root's files hold an Application that points to another root.
func (v *Version) isParent(root *Root) bool {
	c := claims{}
	for _, app := range root.Applications {
		v.addClaims(c, app, root, nil)
	}

	isCovered := func(other *Root) bool { return len(c.on(other)) > 0 }
	return slices.ContainsFunc(v.Roots, isCovered)
}

// reinstate confirms some held roots that no parent accounts for, and reports whether there were any. It takes those
// first that are most likely to account for the others: parents in files, and then other parents.
func (b *treeBuilder) reinstate() bool {
	var fileParents, builtParents, others []*Root
	for _, root := range b.Roots {
		switch {
		case b.settled || root.Outside || b.IsApplied(root) || b.isDelivered(root):
		case b.isParent(root) && root.Kind == FileRoot:
			fileParents = append(fileParents, root)
		case b.isParent(root):
			builtParents = append(builtParents, root)
		case b.passedOverBy(root) == "":
			others = append(others, root)
		}
	}

	for _, roots := range [][]*Root{fileParents, builtParents, others} {
		for _, root := range roots {
			b.standings[root] = confirmed
		}
		if len(roots) > 0 {
			return true
		}
	}
	return false
}

// isDelivered reports whether the tree has what a held root would give.
func (b *treeBuilder) isDelivered(root *Root) bool {
	covering := b.claims.on(root)
	switch root.Kind {
	case Chart:
		return len(covering) > 0
	case Kustomization:
		return slices.ContainsFunc(covering, func(c claim) bool { return b.rendered[c.node] })
	}

	isMissing := func(key object.Key) bool {
		bringsIt := func(c claim) bool { return b.brings[c.node][withoutNamespace(key)] }
		return !slices.ContainsFunc(covering, bringsIt) && !b.dropped[key]
	}
	return !slices.ContainsFunc(root.keys(), isMissing)
}

// withoutNamespace is a key as both a file and a render have it. A parent may give the object its namespace.
func withoutNamespace(key object.Key) object.Key {
	key.Namespace = ""
	return key
}

// passedOverBy names the parent or the kustomization that delivers other objects of Argo CD's from where a file lies.
// The top of the repository does not count, since everything lies there.
func (b *treeBuilder) passedOverBy(file *Root) string {
	if file.Kind != FileRoot {
		return ""
	}

	for _, c := range b.claims.on(file) {
		if len(b.brings[c.node]) > 0 && filepath.Clean("/"+c.source.Path) != "/" {
			return "the Application " + c.app.Name
		}
	}

	if root := b.kustomizationBeside(file); root != nil {
		return "the kustomization in " + root.Name
	}
	return ""
}

// noteHeld says which files are left out, and adds the faults of those that no parent reports.
func (b *treeBuilder) noteHeld() {
	for _, root := range b.Roots {
		if root.Outside && len(b.claims.on(root)) == 0 && !b.divided {
			b.Outside = append(b.Outside, root)
			continue
		}
		if b.IsApplied(root) || root.Kind != FileRoot {
			continue
		}

		by := b.passedOverBy(root)
		if by != "" && !b.isDelivered(root) {
			b.note("%s is left out: %s does not deliver it", root.Name, by)
		}

		hasFailed := func(c claim) bool { return !b.rendered[c.node] }
		isAnothers := b.divided && len(b.claims.on(root)) == 0
		if by == "" && !isAnothers && !slices.ContainsFunc(b.claims.on(root), hasFailed) {
			b.addGaps(root.Gaps, nil)
		}
	}
}

// Drop leaves out, wherever a person would apply them, the objects that a parent has stopped delivering. It reports
// whether any was not left out yet.
func (v *Version) Drop(holders []object.Key) bool {
	known := len(v.dropped)
	for _, key := range holders {
		v.dropped[key] = true
	}
	return len(v.dropped) > known
}

// Settle makes the roots of the last tree final, so that a tree with fewer renders has the same ones.
func (v *Version) Settle() { v.settled = true }

// writtenIn returns the file from which a parent has an object, or "" if that is not known.
func (b *treeBuilder) writtenIn(parent *Node, key object.Key) string {
	for _, one := range b.written[key] {
		isParents := func(c claim) bool { return c.node == parent }
		if slices.ContainsFunc(b.claims.on(one.root), isParents) {
			return one.file
		}
	}
	return ""
}

// writing is one place where an object is written.
type writing struct {
	root *Root
	file string
}

func (v *Version) writings() map[object.Key][]writing {
	all := map[object.Key][]writing{}
	for _, root := range v.Roots {
		for _, app := range root.Applications {
			all[app.Holder] = append(all[app.Holder], writing{root, app.File})
		}
		for _, set := range root.Generators {
			all[set.Key()] = append(all[set.Key()], writing{root, set.File})
		}
	}
	return all
}
