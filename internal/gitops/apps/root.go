package apps

import (
	"path/filepath"
	"strings"
)

// RootKind is what a root is made of.
type RootKind string

// The kinds of root.
const (
	FileRoot      RootKind = "file"
	Kustomization RootKind = "kustomization"
	Chart         RootKind = "chart"
)

// Root is something that holds Argo CD's objects, and that a person may apply by hand. Whether it is one, or is
// delivered by a parent, shows only as the tree is built.
type Root struct {
	// Set holds a file's objects. For a kustomization it holds those of the files that it loads, as they are written.
	*Set
	Kind RootKind
	// Name is its path in messages. At is its whole path in the working tree, even if it is read from a commit.
	Name, At string
	// Values are the whole paths of a chart's values files, other than its own values.yaml.
	Values []string
	// Reads are the whole paths of the other files and folders that it is built from.
	Reads []string
	// Named is true if the user gave this very root, and not a folder to search.
	Named bool
	// Outside is true if the settings file lists the roots, and not this one. It counts only if a parent delivers it.
	Outside bool
	// ArgoCD is the Argo CD that the user says it belongs to.
	ArgoCD string
	// Build is nil for a file. An error means that it could not be tried. It works only once.
	Build func() (*Set, error)
}

// Key tells roots apart, and places them in the repository.
func (r *Root) Key() string {
	if r.Kind == Chart && len(r.Values) > 0 {
		return filepath.Join(r.At, filepath.Base(r.Values[len(r.Values)-1]))
	}
	if r.Kind == Chart {
		return filepath.Join(r.At, "values.yaml")
	}
	return r.At
}

// objects are what applying the root gives.
func (r *Root) objects() (*Set, error) {
	if r.Build == nil {
		return r.Set, nil
	}
	return r.Build()
}

// Within reports whether a path is a folder, or lies in it.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
