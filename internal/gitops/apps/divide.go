package apps

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/object"
)

// This file tells the Argo CDs of one repository apart.

// Conflict is two roots that cannot belong to one Argo CD.
type Conflict struct {
	A, B *Root
	// Both is what each of them has, such as "the Application dns".
	Both string
}

func (c Conflict) String() string {
	return fmt.Sprintf("%s and %s each have %s", c.A.Name, c.B.Name, c.Both)
}

// Scopes are the files and folders that each hold the roots of one Argo CD. Their zero value knows of one Argo CD.
type Scopes struct{ paths []string }

// Learn separates the two roots of each conflict, at the point where their paths part. If both lie in folders there,
// each folder beside those that holds Applications is taken for one more Argo CD.
func (s *Scopes) Learn(conflicts []Conflict, versions ...*Version) (learnt bool) {
	known := len(s.paths)
	for _, c := range conflicts {
		if s.areParted(c) {
			continue
		}

		shared := filepath.Dir(c.A.Key())
		for !Within(filepath.Dir(c.B.Key()), shared) {
			shared = filepath.Dir(shared)
		}

		parted := []*Root{c.A, c.B}
		if isFolderIn(shared, c.A) && isFolderIn(shared, c.B) {
			for _, v := range versions {
				parted = append(parted, v.siblings(shared)...)
			}
		}

		for _, root := range parted {
			s.add(stepToward(shared, root))
		}
		if s.of(c.A) == s.of(c.B) {
			s.add(c.A.Key()) // one lies in the other
			s.add(c.B.Key())
		}
	}
	return len(s.paths) > known
}

// areParted reports whether no Argo CD has both roots of a conflict. One without a name is shared by all.
func (s *Scopes) areParted(c Conflict) bool {
	first := s.nameOf(c.A)
	second := s.nameOf(c.B)
	return first != second && first != "" && second != ""
}

func (s *Scopes) add(path string) {
	if !slices.Contains(s.paths, path) {
		s.paths = append(s.paths, path)
	}
}

// stepToward is the entry of dir that is the root, or leads to it.
func stepToward(dir string, root *Root) string {
	rest, _ := filepath.Rel(dir, root.Key())
	first, _, _ := strings.Cut(rest, "/")
	return filepath.Join(dir, first)
}

func isFolderIn(dir string, root *Root) bool {
	return root.Kind == Kustomization || stepToward(dir, root) != root.Key()
}

// siblings are the applied roots with Applications that lie in folders of dir.
func (v *Version) siblings(dir string) []*Root {
	return slices.DeleteFunc(slices.Clone(v.Roots), func(root *Root) bool {
		hasApplications := root.Kind == Chart || len(root.Holders()) > 0
		return !hasApplications || !v.IsApplied(root) || !Within(root.Key(), dir) || !isFolderIn(dir, root)
	})
}

// of is the innermost scope of a root, or "" for one that all Argo CDs share.
func (s *Scopes) of(root *Root) (scope string) {
	for _, path := range s.paths {
		if Within(root.Key(), path) && len(path) > len(scope) {
			scope = path
		}
	}
	return scope
}

// nameOf is the name of a root's Argo CD: what the user calls it, or the shortest end of its scope that is unique.
func (s *Scopes) nameOf(root *Root) string {
	scope := s.of(root)
	if scope == "" {
		return root.ArgoCD
	}

	name := filepath.Base(scope)
	isTaken := func(other string) bool { return other != scope && strings.HasSuffix(other, "/"+name) }
	for dir := filepath.Dir(scope); dir != "/" && slices.ContainsFunc(s.paths, isTaken); dir = filepath.Dir(dir) {
		name = filepath.Base(dir) + "/" + name
	}

	name = valuesFileName.ReplaceAllString(name, "$1$2")
	return strings.TrimPrefix(root.ArgoCD+"/"+name, "/")
}

// valuesFileName matches what a file's name has beside the name of its Argo CD.
var valuesFileName = regexp.MustCompile(`(^|/)(?:values[-_.])?([^/]+?)(?:[-_.]values)?\.(?:ya?ml|json)$`)

// Names lists the Argo CDs of some versions. It has one empty name if there is only one.
func (s *Scopes) Names(versions ...*Version) (names []string) {
	for _, v := range versions {
		for _, root := range v.Roots {
			if name := s.nameOf(root); name != "" && v.IsApplied(root) {
				names = append(names, name)
			}
		}
	}

	if len(names) == 0 {
		return []string{""}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

// Part is the version of one of the Argo CDs that Names lists. It has that one's roots, and the shared ones.
func (s *Scopes) Part(v *Version, name string, all []string) *Version {
	if name == "" {
		return v
	}

	part := &Version{
		Name:      name,
		Fetcher:   v.Fetcher,
		env:       v.env,
		found:     v.found,
		standings: maps.Clone(v.standings),
		clusters:  slices.Clone(v.env.Listed),
		dropped:   map[object.Key]bool{},
		settled:   true,
		divided:   true,
	}
	part.pickSettings(all)

	hasOwn := false
	for _, root := range v.Roots {
		isOwn := s.nameOf(root) == name
		hasOwn = hasOwn || isOwn

		// Each keeps the roots that parents deliver, for the names of their files.
		if isOwn || s.nameOf(root) == "" || !v.IsApplied(root) {
			part.Roots = append(part.Roots, root)
		}
	}

	if !hasOwn {
		part.Roots = nil // this revision lacks that Argo CD
	}
	return part
}
