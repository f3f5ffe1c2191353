package packagefile

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/bundle"
	"github.com/rehearse/rehearse/internal/render/kustomize"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// build runs Kustomize on a base and its components, over a copy of the package in memory. It also returns the
// package's digest.
func build(file string, base part, components []part) (_ []manifest.Manifest, digest string, err error) {
	files, digest, err := load(filepath.Dir(file))
	if err != nil {
		return nil, "", err
	}

	var top struct {
		Resources  []string `json:"resources"`
		Components []string `json:"components,omitempty"`
	}
	for i, p := range append([]part{base}, components...) {
		dir := path.Join("/package", p.Path)
		if !filepath.IsLocal(p.Path) || !files.IsDir(dir) {
			return nil, "", fmt.Errorf("the path %s of %s is no folder in the package", p.Path, p.Name)
		}

		if i > 0 {
			top.Components = append(top.Components, ".."+dir)
			continue
		}

		top.Resources = []string{".." + dir}
		if !slices.ContainsFunc(kustomize.Names, func(name string) bool { return files.Exists(path.Join(dir, name)) }) {
			// A base that is only rendered files.
			names, _ := files.ReadDir(dir)
			listing, _ := json.Marshal(
				map[string][]string{
					"resources": slices.DeleteFunc(
						slices.Sorted(slices.Values(names)),
						func(name string) bool { return !manifest.IsFileName(name) },
					),
				},
			)
			err = files.WriteFile(path.Join(dir, kustomize.Names[0]), listing)
		}
	}

	text, _ := json.Marshal(top) // they are strings
	if err := errors.Join(err, files.WriteFile("/top/"+kustomize.Names[0], text)); err != nil {
		return nil, "", err
	}

	built, err := kustomize.Build(files, "/top", false)
	if remote, is := errors.AsType[kustomize.Remote](err); is {
		return nil, "", fmt.Errorf(
			"%s, and that is not supported. Copy it into the package",
			strings.TrimPrefix(remote.Error(), "package/"),
		)
	} else if err != nil {
		return nil, "", fmt.Errorf(
			"the base %s does not build: %s",
			base.Name,
			strings.ReplaceAll(err.Error(), "/package/", ""),
		)
	}

	objects, err := manifest.Parse(base.Path, string(built))
	return objects, digest, err
}

func load(dir string) (filesys.FileSystem, string, error) {
	root, err := os.OpenRoot(dir) // no link leads out of it
	if err != nil {
		return nil, "", err
	}
	defer root.Close()
	files := filesys.MakeFsInMemory()
	sum := sha256.New()
	room := oci.MaxUnpacked
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && (strings.HasPrefix(entry.Name(), ".") || receipt.IsFolder(filepath.Join(dir, name)) || userfile.Exists(filepath.Join(dir, name, bundle.IndexFile))):
			return fs.SkipDir // our own results may lie there
		}

		if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
			return nil //nolint:nilerr // Kustomize says so if it is needed
		} else if room -= int(info.Size()); room < 0 {
			return fmt.Errorf("the package is larger than %d MiB. Give it a folder of its own", oci.MaxUnpacked>>20)
		}

		data, err := root.ReadFile(name)
		if text, notText := userfile.Text(data); notText == nil && manifest.IsFileName(name) {
			data = text
		}

		fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256(data), name)
		// A name that it does not take is one that no kustomization here can load.
		_ = files.WriteFile(path.Join("/package", name), data)
		return err
	})

	return files, fmt.Sprintf("%x", sum.Sum(nil)), err
}
