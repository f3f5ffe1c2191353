package platform

import (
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

	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/object"
	"github.com/rehearse/rehearse/internal/userfile"
)

// ofArgoCD matches a file that may hold Argo CD's objects. Other files in a folder are none of our business.
var ofArgoCD = regexp.MustCompile(`argoproj\.io/v1alpha1|argocd\.argoproj\.io/secret-type|(?m:^kind: *["']?(Application|ApplicationSet|AppProject)["']?\s*$)`)

// Path is a file or a folder to read, and its name for people where that is another.
type Path struct{ At, Name string }

// Read reads files, and folders to any depth but for the charts in them. The path "-" is standard input.
func Read(paths []Path) (*Set, error) {
	s := &Set{}
	seen := map[string]bool{}
	for _, root := range paths {
		info, err := os.Stat(root.At)
		switch {
		case root.At == "-":
			err = s.readFile(Path{"/dev/stdin", "standard input"}, true)
		case err != nil || !info.IsDir():
			err = s.readFile(root, true)
		case exists(filepath.Join(root.At, "Chart.yaml")):
			err = fmt.Errorf("%s is a chart. Give the Application that points to it, or pipe `helm template` in and give - as the path", root.Name)
		default:
			err = s.readFolder(root, seen)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, s.dropRepeats()
}

func (s *Set) readFolder(root Path, seen map[string]bool) error {
	return fs.WalkDir(os.DirFS(root.At), ".", func(inside string, entry fs.DirEntry, err error) error {
		path := Path{filepath.Join(root.At, inside), filepath.Join(root.Name, inside)}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", root.Name, err)
		case entry.IsDir() && inside != "." && (strings.HasPrefix(entry.Name(), ".") || exists(filepath.Join(path.At, "Chart.yaml")) || exists(filepath.Join(path.At, "receipt.yaml"))):
			return fs.SkipDir
		case entry.IsDir() || seen[path.At] || !manifest.IsFileName(inside) || !exists(path.At):
			return nil
		}
		seen[path.At] = true
		return s.readFile(path, false)
	})
}

func (s *Set) readFile(path Path, named bool) error {
	data, err := userfile.ReadBytes(path.At)
	if err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), path.At, path.Name))
	}
	text, err := userfile.Text(data)
	if !named && !ofArgoCD.Match(text) && !ofArgoCD.Match(data) {
		return nil
	} else if err != nil {
		return fmt.Errorf("%s: %w", path.Name, err)
	}
	manifests, err := manifest.Parse(path.Name, string(text))
	if err != nil {
		return fmt.Errorf("%w. Correct the YAML", err)
	}
	kustomized := exists(filepath.Join(filepath.Dir(path.At), "kustomization.yaml"))
	file := File{Path: path.Name}
	for _, m := range manifests {
		ours, err := s.Add(m.Object, path.Name, text)
		if kind := m.Key().Kind; !ours && m.Key().Group == "" && (kind == "Application" || kind == "ApplicationSet" || kind == "AppProject") {
			err = fmt.Errorf("%s: the %s %s needs \"apiVersion: %s/v1alpha1\"", path.Name, kind, m.Key().Name, Group)
		}
		if err != nil && kustomized {
			return fmt.Errorf("%w. If it is a patch, pipe `kustomize build` in and give - as the path", err)
		} else if err != nil {
			return err
		}
		if ours {
			file.Objects = append(file.Objects, m.Object)
		}
	}
	if len(file.Objects) > 0 {
		if s.Files = append(s.Files, file); kustomized && !slices.Contains(s.Unapplied, filepath.Dir(path.Name)) {
			s.Unapplied = append(s.Unapplied, filepath.Dir(path.Name))
		}
	}
	return nil
}

// dropRepeats keeps one of two equal Applications, and refuses two of one name that differ.
func (s *Set) dropRepeats() (err error) {
	first := map[string]*Application{}
	s.Applications = slices.DeleteFunc(s.Applications, func(a *Application) bool {
		earlier := first[a.ID()]
		if earlier == nil {
			first[a.ID()] = a
		} else if !reflect.DeepEqual(earlier.Spec, a.Spec) && err == nil {
			err = fmt.Errorf("%s and %s each define the Application %s, and they differ. Rename one, or take them one at a time", earlier.File, a.File, a.Name)
		}
		return earlier != nil
	})
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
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
		case key.Kind == "ConfigMap" && (key.Name == common.ArgoCDConfigMapName || len(manifests) == 1), key.Kind == "" && object.Has(m.Object, "data"):
			return object.Entries(m.Object), nil
		case key.Kind == "":
			return object.Entries(&object.Object{Object: map[string]any{"data": m.Object.Object}}), nil
		}
	}
	return nil, fmt.Errorf("%s holds no ConfigMap argocd-cm. Save `kubectl -n argocd get configmap argocd-cm -o yaml` in it", path)
}
