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

// ofArgoCD matches a file that may hold Argo CD's objects. Other files in a folder are none of our business.
var ofArgoCD = regexp.MustCompile(
	`argoproj\.io/v1alpha1|argocd\.argoproj\.io/secret-type|(?m:^kind: *["']?(Application|ApplicationSet|AppProject)["']?\s*$)`,
)

// Path is a file or a folder to read, and its name for people where that is another.
type Path struct {
	At, Name string
	// Files holds it, and is nil for the disk.
	Files fs.FS
	// Tolerate, if set, says of a fault in one of its files whether to go on without that.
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

// Read reads files, and folders to any depth but for the charts in them. The path "-" is standard input.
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
			err = fmt.Errorf(
				"%s is a chart. Give the Application that points to it, or pipe `helm template` in and give - as the path",
				root.Name,
			)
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
		switch name, path := entry.Name(), folder.join(entry.Name()); {
		case entry.IsDir():
			// A hidden folder that is committed is no tool's scratch.
			hidden := strings.HasPrefix(name, ".") && (folder.Files == nil || name == ".git")
			if !hidden && !path.join("Chart.yaml").Exists() && !path.join("receipt.yaml").Exists() &&
				(name != "templates" || !folder.join("Chart.yaml").Exists()) {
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

// parseFile returns no set for a file that is none of our business, or that is no YAML.
func parseFile(path Path, named bool) (*Set, error) {
	data, err := path.content()
	if err != nil {
		return nil, errors.New(strings.ReplaceAll(err.Error(), path.At, path.Name))
	}

	text, err := userfile.Text(data)
	if !named && !MayHold(text) && !MayHold(data) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", path.Name, err)
	}

	manifests, err := manifest.Parse(path.Name, string(text))
	if err != nil {
		return nil, fmt.Errorf("%w. Correct the YAML", err)
	}

	s := &Set{}
	file := File{Path: path.Name}
	for _, m := range manifests {
		ours, err := s.Add(m.Object, path.Name, text)
		if kind := m.Key().Kind; !ours && m.Key().Group == "" &&
			(kind == "Application" || kind == "ApplicationSet" || kind == "AppProject") {
			err = fmt.Errorf("%s: the %s %s needs \"apiVersion: %s/v1alpha1\"", path.Name, kind, m.Key().Name, Group)
		}
		if err != nil {
			return s, err
		} else if ours {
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
	return (bytes.Contains(text, []byte(Group)) || bytes.Contains(text, []byte("App"))) && ofArgoCD.Match(text)
}

// DropRepeats keeps one of two equal Applications, and refuses two of one name that differ.
func (s *Set) DropRepeats() (err error) {
	first := map[string]*Application{}
	s.Applications = slices.DeleteFunc(s.Applications, func(a *Application) bool {
		earlier := first[a.ID()]
		if earlier == nil {
			first[a.ID()] = a
		} else if !reflect.DeepEqual(earlier.Spec, a.Spec) && err == nil {
			err = fmt.Errorf(
				"%s and %s each define the Application %s, and they differ. Rename one, or take them one at a time",
				earlier.File,
				a.File,
				a.Name,
			)
		}
		return earlier != nil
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
		switch key := m.Key(); {
		case key.Kind == "ConfigMap" && (key.Name == common.ArgoCDConfigMapName || len(manifests) == 1),
			key.Kind == "" && object.Has(m.Object, "data"):
			return object.Entries(m.Object), nil
		case key.Kind == "":
			return object.Entries(&object.Object{Object: map[string]any{"data": m.Object.Object}}), nil
		}
	}
	return nil, fmt.Errorf(
		"%s holds no ConfigMap argocd-cm. Save `kubectl -n argocd get configmap argocd-cm -o yaml` in it",
		path,
	)
}
