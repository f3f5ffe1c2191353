package apps

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// argoCDMarker matches a file that may hold Argo CD's objects. The other files in a folder are skipped.
var argoCDMarker = regexp.MustCompile(`argoproj\.io/v1alpha1|argocd\.argoproj\.io/secret-type|` +
	`(?m:^kind: *["']?(Application|ApplicationSet|AppProject)["']?\s*$)`)

// Path is a file or a folder to read.
type Path struct {
	// At is where to read it, and Name is what messages call it.
	At, Name string
	// Files is the file system that holds it, or nil for the disk.
	Files fs.FS
	// Tolerate, if set, decides whether to skip a file that has an error. kustomized is true if a
	// kustomization.yaml lies beside the file.
	Tolerate func(fault error, kustomized bool) bool
}

func (p Path) join(name string) Path {
	p.At = filepath.Join(p.At, name)
	p.Name = filepath.Join(p.Name, name)
	return p
}

func (p Path) stat() (fs.FileInfo, error) {
	if p.Files == nil {
		return os.Stat(p.At)
	}
	return fs.Stat(p.Files, p.At)
}

// Exists reports whether there is anything at the path.
func (p Path) Exists() bool {
	_, err := p.stat()
	return err == nil
}

func (p Path) list() ([]fs.DirEntry, error) {
	if p.Files == nil {
		return os.ReadDir(p.At)
	}
	return fs.ReadDir(p.Files, p.At)
}

func (p Path) content() ([]byte, error) {
	if p.Files == nil {
		return userfile.ReadBytes(p.At)
	}
	return fs.ReadFile(p.Files, p.At)
}

// Read reads files, and folders to any depth. It skips the charts in a folder. The path "-" is standard input.
func Read(paths []Path) (*Set, error) {
	s := &Set{}
	seen := map[string]bool{}

	for _, root := range paths {
		info, err := root.stat()
		switch {
		case root.At == "-":
			err = s.readFile(Path{At: "/dev/stdin", Name: "standard input"}, true)
		case err != nil || !info.IsDir():
			err = s.readFile(root, true)
		case root.join("Chart.yaml").Exists() && root.Tolerate == nil:
			err = fmt.Errorf("%s is a chart. Give the Application that points to it, "+
				"or pipe `helm template` in and give - as the path", root.Name)
		default:
			err = s.readFolder(root, seen)
		}

		if err != nil {
			return nil, err
		}
	}

	return s, s.DropRepeats()
}

func (s *Set) readFolder(folder Path, seen map[string]bool) error {
	entries, err := folder.list()
	if err != nil {
		return fmt.Errorf("%s: %w", folder.Name, err)
	}

	for _, entry := range entries {
		name := entry.Name()
		path := folder.join(name)

		switch {
		case entry.IsDir():
			if !skipsFolder(folder, name) {
				err = s.readFolder(path, seen)
			}
		case folder.Files != nil && slices.Contains(kustomize.Names, name):
			s.Kustomizations = append(s.Kustomizations, folder.At)
		case !seen[path.At] && manifest.IsFileName(name) && path.Exists():
			seen[path.At] = true
			err = s.readFile(path, false)
		}
		if err != nil {
			return err
		}
	}

	return nil
}

// skipsFolder reports whether a subfolder of parent is hidden, a chart, a receipt, or a chart's templates.
func skipsFolder(parent Path, name string) bool {
	// On the disk a hidden folder may be a tool's scratch space. One that is committed is not, so it is read.
	hidden := strings.HasPrefix(name, ".") && (parent.Files == nil || name == ".git")
	if hidden {
		return true
	}

	folder := parent.join(name)
	if folder.join("Chart.yaml").Exists() || folder.join("receipt.yaml").Exists() {
		return true
	}
	return name == "templates" && parent.join("Chart.yaml").Exists()
}

// readFile adds a file's objects to the set. named is true if the user gave this very file, and not its folder.
func (s *Set) readFile(path Path, named bool) error {
	found, err := parseFile(path, named)
	if found == nil && err == nil {
		return nil
	}

	dir := path.join("..")
	kustomized := dir.join("kustomization.yaml").Exists()
	switch {
	case err != nil && path.Tolerate != nil && path.Tolerate(err, kustomized):
		return nil
	case err != nil && kustomized && found != nil:
		return fmt.Errorf("%w. If it is a patch, pipe `kustomize build` in and give - as the path", err)
	case err != nil:
		return err
	case kustomized && len(found.Files) > 0 && !slices.Contains(s.Unapplied, dir.Name):
		s.Unapplied = append(s.Unapplied, dir.Name)
	}

	s.Applications = append(s.Applications, found.Applications...)
	s.Generators = append(s.Generators, found.Generators...)
	s.Files = append(s.Files, found.Files...)
	s.Projects = append(s.Projects, found.Projects...)
	s.Clusters = append(s.Clusters, found.Clusters...)
	return nil
}

// parseFile returns no set for a file that is skipped, cannot be read or is not YAML. If one of the file's objects is
// invalid, it returns both a set and the error.
func parseFile(path Path, named bool) (*Set, error) {
	data, err := path.content()
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), path.At, path.Name))
	}

	text, err := userfile.Text(data)
	if !named && !MayHold(text) && !MayHold(data) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Name, err)
	}

	manifests, err := manifest.Parse(path.Name, string(text))
	if err != nil {
		return nil, fmt.Errorf("%w. Correct the YAML", err)
	}

	s := &Set{}
	file := File{Path: path.Name}
	for _, m := range manifests {
		added, err := s.Add(m.Object, path.Name, text)
		key := m.Key()
		if !added && key.Group == "" && slices.Contains(argoCDKinds, key.Kind) {
			return s, fmt.Errorf("%s: the %s %s needs \"apiVersion: %s/v1alpha1\"",
				path.Name, key.Kind, key.Name, Group)
		}
		if err != nil {
			return s, err
		}

		if added {
			file.Objects = append(file.Objects, m.Object)
		}
	}

	if len(file.Objects) > 0 {
		s.Files = []File{file}
	}
	return s, nil
}

// MayHold reports whether a text could hold any of Argo CD's objects.
func MayHold(text []byte) bool {
	// The plain search spares most files the slower regular expression.
	hasKeyword := bytes.Contains(text, []byte(Group)) || bytes.Contains(text, []byte("App"))
	return hasKeyword && argoCDMarker.Match(text)
}

// DropRepeats keeps the first Application of each ID. It returns an error if a later one has another spec.
func (s *Set) DropRepeats() (err error) {
	first := map[string]*Application{}
	s.Applications = slices.DeleteFunc(s.Applications, func(a *Application) bool {
		earlier := first[a.ID()]
		if earlier == nil {
			first[a.ID()] = a
			return false
		}

		if err == nil && !reflect.DeepEqual(earlier.Spec, a.Spec) {
			err = fmt.Errorf("%s and %s each define the Application %s, and they differ. "+
				"Rename one, or take them one at a time", earlier.File, a.File, a.Name)
		}
		return true
	})

	return err
}

// ReadSettings reads Argo CD's argocd-cm: a ConfigMap, or just its data.
func ReadSettings(path string) (map[string]string, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}

	manifests, err := manifest.Parse(path, string(text))
	if err != nil {
		return nil, err
	}

	for _, m := range manifests {
		key := m.Key()
		isArgoCDConfigMap := key.Kind == "ConfigMap" && (key.Name == common.ArgoCDConfigMapName || len(manifests) == 1)

		switch {
		case isArgoCDConfigMap, key.Kind == "" && object.Has(m.Object, "data"):
			return object.Entries(m.Object), nil
		case key.Kind == "":
			return object.Entries(&object.Object{Object: map[string]any{"data": m.Object.Object}}), nil
		}
	}

	return nil, fmt.Errorf("%s holds no ConfigMap argocd-cm. "+
		"Save `kubectl -n argocd get configmap argocd-cm -o yaml` in it", path)
}
