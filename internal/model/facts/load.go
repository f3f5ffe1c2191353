package facts

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Layer is one --facts argument, by the digest of what it says.
type Layer struct {
	Name, SHA256 string
}

// Load lays each file or built-in set over the last, starting from the set "default".
// Documents for a destination are laid last, and only if it is among those given.
func Load(names []string, destinations ...string) (Facts, []Layer, error) {
	merged, _ := Builtin("default")
	var last []Facts
	if len(names) == 0 {
		names = []string{"default"}
	}

	var layers []Layer
	for _, name := range names {
		documents, err := read(name)
		if err != nil {
			return Facts{}, nil, err
		}

		canonical, err := yaml.Marshal(documents)
		if documents[0].Variant != "" {
			canonical, err = json.Marshal(
				[]any{documents[0].YAML(), documents[0].ByLeg, documents[0].NamedCRDs, documents[0].Extra},
			)
		}
		if err != nil {
			return Facts{}, nil, err
		}

		layers = append(layers, Layer{Name: name, SHA256: fmt.Sprintf("%x", sha256.Sum256(canonical))})
		for _, document := range documents {
			document.resolvePaths(filepath.Dir(name))
			switch {
			case document.Variant != "":
				merged.Require(document)
			case document.Legs != nil && document.Destination == "":
				merged.ByLeg = append(merged.ByLeg, document)
			case document.Destination == "":
				merged.Lay(document)
			case len(destinations) == 0:
				return Facts{}, nil, fmt.Errorf(
					"%s has facts for the destination %s, and only a walk has destinations. Take that key out",
					name,
					document.Destination,
				)
			case slices.Contains(destinations, document.Destination):
				last = append(last, document)
			}
		}
	}

	for _, document := range last {
		merged.Lay(document)
	}

	return merged, layers, nil
}

// Files lists the files and folders that layers of facts are, and those that they name.
func Files(layers []string) (paths []string, err error) {
	for _, layer := range layers {
		documents, unread := read(layer)
		paths = append(paths, layer)
		err = cmp.Or(err, unread)
		for _, document := range documents {
			document.resolvePaths(filepath.Dir(layer))
			paths = append(paths, document.Manifests...)
			for _, there := range document.Charts {
				paths = append(append(paths, there.Chart), there.Values...)
			}
		}
	}
	return paths, err
}

func read(name string) ([]Facts, error) {
	if builtin, ok := Builtin(name); ok {
		return []Facts{builtin}, nil
	}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(name, "./") {
		return nil, fmt.Errorf(
			"--facts %s is neither a file nor a built-in set. %s",
			name,
			userfile.Suggest(name, BuiltinNames),
		)
	}

	text, err := userfile.Read(name)
	if err != nil {
		return nil, err
	}

	if isVariant.Match(text) {
		variant, err := readVariant(name, text)
		return []Facts{variant}, err
	}

	documents, err := userfile.DecodeText[Facts](name, text, "Facts")
	if err != nil {
		return nil, err
	}
	if len(documents) == 0 {
		return nil, fmt.Errorf("%s is empty. Write facts in it, or leave --facts out", name)
	}

	for _, document := range documents {
		if err := document.validate(); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}

	return documents, nil
}

func (f *Facts) resolvePaths(dir string) {
	resolve := func(path string) string {
		if filepath.IsAbs(path) || strings.Contains(path, "://") {
			return path
		}
		resolved, _ := filepath.Abs(filepath.Join(dir, path))
		return resolved
	}

	for i := range f.Manifests {
		f.Manifests[i] = resolve(f.Manifests[i])
	}

	for i := range f.Charts {
		release := &f.Charts[i]
		if release.Repo == "" {
			release.Chart = resolve(release.Chart)
		}
		for j := range release.Values {
			release.Values[j] = resolve(release.Values[j])
		}
	}
}

// ReadManifests reads the objects in the files and folders that the facts name.
func (f *Facts) ReadManifests() ([]manifest.Manifest, error) {
	var all []manifest.Manifest
	for _, root := range f.Manifests {
		err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || (path != root && !manifest.IsFileName(path)) {
				return err
			}

			text, err := userfile.Read(path)
			if err != nil {
				return err
			}

			manifests, err := manifest.Parse(path, string(text))
			for _, m := range manifests {
				if ref := m.Ref(); ref.APIVersion == "" || ref.Kind == "" || ref.Name == "" {
					return fmt.Errorf("%s holds a document without apiVersion, kind or metadata.name", path)
				}
			}

			all = append(all, manifests...)
			return err
		})

		if err != nil {
			return nil, fmt.Errorf(
				"the facts' manifests: %w. Paths are relative to the Facts file, and must hold Kubernetes objects",
				err,
			)
		}
	}

	return all, nil
}
