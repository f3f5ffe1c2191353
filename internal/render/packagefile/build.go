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
	if err := writeTopKustomization(files, base, components); err != nil {
		return nil, "", err
	}

	built, err := kustomize.Build(files, "/top", false)
	if remote, is := errors.AsType[kustomize.Remote](err); is {
		problem := strings.TrimPrefix(remote.Error(), "package/")
		return nil, "", fmt.Errorf("%s, and that is not supported. Copy it into the package", problem)
	}
	if err != nil {
		problem := strings.ReplaceAll(err.Error(), "/package/", "")
		return nil, "", fmt.Errorf("the base %s does not build: %s", base.Name, problem)
	}

	objects, err := manifest.Parse(base.Path, string(built))
	return objects, digest, err
}

// writeTopKustomization writes the kustomization in /top that combines a base with its components.
func writeTopKustomization(files filesys.FileSystem, base part, components []part) error {
	var top struct {
		Resources  []string `json:"resources"`
		Components []string `json:"components,omitempty"`
	}

	baseDir, err := base.folderIn(files)
	if err != nil {
		return err
	}
	top.Resources = []string{".." + baseDir}
	baseErr := ensureKustomization(files, baseDir)

	for _, component := range components {
		dir, err := component.folderIn(files)
		if err != nil {
			return err
		}
		top.Components = append(top.Components, ".."+dir)
	}

	text, _ := json.Marshal(top) // strings always marshal
	return errors.Join(baseErr, files.WriteFile("/top/"+kustomize.Names[0], text))
}

// folderIn returns the folder of a base or a component in the in-memory copy of its package.
func (p part) folderIn(files filesys.FileSystem) (string, error) {
	dir := path.Join("/package", p.Path)
	if !filepath.IsLocal(p.Path) || !files.IsDir(dir) {
		return "", fmt.Errorf("the path %s of %s is no folder in the package", p.Path, p.Name)
	}
	return dir, nil
}

// ensureKustomization gives a base that holds only rendered files a kustomization that lists them.
func ensureKustomization(files filesys.FileSystem, dir string) error {
	exists := func(name string) bool { return files.Exists(path.Join(dir, name)) }
	if slices.ContainsFunc(kustomize.Names, exists) {
		return nil
	}

	names, _ := files.ReadDir(dir)
	resources := slices.Sorted(slices.Values(names))
	resources = slices.DeleteFunc(resources, func(name string) bool { return !manifest.IsFileName(name) })

	listing, _ := json.Marshal(map[string][]string{"resources": resources})
	return files.WriteFile(path.Join(dir, kustomize.Names[0]), listing)
}

// load copies a package's folder into memory, under /package. It also returns the digest of the files.
func load(dir string) (filesys.FileSystem, string, error) {
	root, err := os.OpenRoot(dir) // so that no link leads out of the package
	if err != nil {
		return nil, "", err
	}
	defer root.Close()

	files := filesys.MakeFsInMemory()
	sum := sha256.New()
	bytesLeft := oci.MaxUnpacked
	err = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." {
			if strings.HasPrefix(entry.Name(), ".") || holdsResults(filepath.Join(dir, name)) {
				return fs.SkipDir
			}
		}

		info, err := root.Stat(name)
		if err != nil || !info.Mode().IsRegular() {
			return nil //nolint:nilerr // Kustomize reports the file if it needs it
		}

		bytesLeft -= int(info.Size())
		if bytesLeft < 0 {
			return fmt.Errorf("the package is larger than %d MiB. Give it a folder of its own", oci.MaxUnpacked>>20)
		}

		data, err := root.ReadFile(name)
		if text, textErr := userfile.Text(data); textErr == nil && manifest.IsFileName(name) {
			data = text
		}

		fmt.Fprintf(sum, "%x  %s\n", sha256.Sum256(data), name)
		// If the in-memory file system refuses the name, no kustomization here can load the file anyway.
		_ = files.WriteFile(path.Join("/package", name), data)
		return err
	})

	return files, fmt.Sprintf("%x", sum.Sum(nil)), err
}

// holdsResults reports whether a folder holds a receipt or a render. rehearse may have written one inside a package.
func holdsResults(dir string) bool {
	return receipt.IsFolder(dir) || userfile.Exists(filepath.Join(dir, bundle.IndexFile))
}
