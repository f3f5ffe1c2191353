package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/manifest"
	"github.com/rehearse/rehearse/internal/registry"
	"github.com/rehearse/rehearse/internal/userfile"
)

// secretSums holds the digests of the Secrets' files. It is as private as they are, as a short value could be guessed from them.
const secretSums = SecretsDir + "/.sha256"

// IsFolder reports whether a folder holds a render, of ours or with the same two folders.
func IsFolder(dir string) bool {
	has := func(name string) bool { _, err := os.Stat(filepath.Join(dir, name)); return err == nil }
	index, _ := readIndex(dir)
	return !has("Chart.yaml") && (index != nil || has(ManifestsDir))
}

// readIndex returns nil if there is none.
func readIndex(dir string) (*Index, error) {
	path := filepath.Join(dir, IndexFile)
	if _, err := os.Stat(path); err != nil {
		return nil, nil //nolint:nilerr // so there is none
	}
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseIndex(path, text)
}

func parseIndex(place string, text []byte) (*Index, error) {
	index := &Index{}
	if err := yaml.Unmarshal(text, index); err != nil || index.Kind != Kind || index.APIVersion != userfile.APIVersion {
		return nil, registry.Damage{Place: place, Problem: "it is no index that `rehearse render` wrote"}
	}
	index.changed = index.IndexSHA256 != sealOf(text)
	for _, file := range index.files() {
		if dir, name := path.Split(file); (dir != ManifestsDir+"/" && dir != SecretsDir+"/") || !filepath.IsLocal(name) {
			return nil, registry.Damage{Place: place, Problem: fmt.Sprintf("its file %q escapes the render's folders", file)}
		}
	}
	return index, nil
}

// files lists the objects' files in the order of the render.
func (i *Index) files() (all []string) {
	for _, entry := range i.Objects {
		all = append(all, entry.File)
	}
	for _, secret := range slices.Backward(i.Secrets) {
		all = slices.Insert(all, min(max(secret.After, 0), len(all)), secret.File)
	}
	return all
}

// Write puts the render into a folder, and removes those files of the last render that this one lacks.
// It replaces no file that is not rehearse's.
func (b *Bundle) Write(dir string) (removed []string, err error) {
	earlier, err := readIndex(dir)
	if err != nil {
		return nil, fmt.Errorf("%w. Render into another folder", err)
	}
	ours := cmp.Or(earlier, &Index{}).files()
	for _, m := range b.Manifests {
		if text, err := os.ReadFile(filepath.Join(dir, m.File)); err == nil && !slices.Contains(ours, m.File) && !bytes.HasPrefix(text, []byte(header)) {
			return nil, fmt.Errorf("%s exists, and rehearse did not write it. Move it, or render into another folder", filepath.Join(dir, m.File))
		}
	}
	if err := b.writeObjects(dir); err != nil {
		return nil, err
	}
	// Before the index, which alone knows them.
	kept := b.files()
	for _, stale := range slices.DeleteFunc(ours, func(file string) bool { return slices.Contains(kept, file) }) {
		if err := os.Remove(filepath.Join(dir, stale)); err == nil {
			removed = append(removed, stale)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	index, err := b.sealed()
	if err == nil {
		index, err = yaml.JSONToYAML(index)
	}
	if err != nil {
		return nil, err
	}
	return removed, userfile.WriteWhole(filepath.Join(dir, IndexFile), index, 0o644)
}

func (b *Bundle) writeObjects(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, ManifestsDir), 0o755); err != nil {
		return fmt.Errorf("%w. Give a folder that you can write", err)
	}
	if len(b.Secrets) > 0 {
		if err := errors.Join(os.MkdirAll(filepath.Join(dir, SecretsDir), 0o700), userfile.WriteWhole(filepath.Join(dir, SecretsDir, ".gitignore"), []byte("*\n"), 0o600)); err != nil {
			return err
		}
	}
	var sums []byte
	for _, m := range b.Manifests {
		mode := fs.FileMode(0o644)
		if m.Key().IsSecret() {
			mode, sums = 0o600, fmt.Appendf(sums, "%s  %s\n", sum(m.Text), m.File)
		}
		if err := userfile.WriteWhole(filepath.Join(dir, m.File), []byte(m.Text), mode); err != nil {
			return err
		}
	}
	if sums == nil {
		_ = os.Remove(filepath.Join(dir, secretSums)) // there may be none
		return nil
	}
	return userfile.WriteWhole(filepath.Join(dir, secretSums), sums, 0o600)
}

// Read takes a folder as it is, and lists how that differs from what its index says. Secrets may be missing.
func Read(dir string) (b *Bundle, damage []error, err error) {
	if !IsFolder(dir) {
		return nil, nil, fmt.Errorf("%s holds no render. Make one with `rehearse render CHART --out %[1]s`", dir)
	}
	index, err := readIndex(dir)
	if err != nil {
		return nil, nil, err
	}
	if index == nil {
		absolute, _ := filepath.Abs(dir)
		index = &Index{Namespace: "default", Origin: Origin{Name: filepath.Base(absolute)}}
		damage = append(damage, registry.Damage{Place: filepath.Join(dir, IndexFile), Problem: "it is missing"})
	}
	texts := map[string]string{}
	for _, folder := range []string{ManifestsDir, SecretsDir} {
		if err := fs.WalkDir(os.DirFS(dir), folder, func(name string, entry fs.DirEntry, err error) error {
			if errors.Is(err, fs.ErrNotExist) || (err == nil && (entry.IsDir() || !manifest.IsFileName(name))) {
				return nil
			}
			text, err := userfile.Read(filepath.Join(dir, name)) // git may have changed its line endings
			texts[name] = string(text)
			return err
		}); err != nil {
			return nil, nil, err
		}
	}
	sums, _ := os.ReadFile(filepath.Join(dir, secretSums))
	b, more := assemble(dir, index, texts, string(sums))
	return b, append(damage, more...), nil
}

// assemble parses a render's files, and checks them against its index.
func assemble(place string, index *Index, texts map[string]string, sums string) (b *Bundle, damage []error) {
	report := func(file, problem string) {
		damage = append(damage, registry.Damage{Place: place + "/" + file, Problem: problem})
	}
	for _, entry := range index.Objects {
		if text, there := texts[entry.File]; !there {
			report(entry.File, "it is missing")
		} else if sum(text) != entry.SHA256 {
			report(entry.File, "it does not have the digest that the index gives")
		}
	}
	if b = (&Bundle{Index: *index}); index.changed {
		report(IndexFile, "it has changed since it was written: indexSHA256 is not its digest")
	}
	listed := index.files()
	unlisted := slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(file string) bool { return slices.Contains(listed, file) })
	for i, file := range slices.Concat(listed, unlisted) {
		text, there := texts[file]
		if i >= len(listed) && index.Kind != "" {
			report(file, "it is not in the index, and a new render would leave it there: move it away")
		} else if there && strings.HasPrefix(file, SecretsDir) && !strings.Contains(sums, sum(text)+"  "+file+"\n") {
			report(file, "it does not have the digest that "+secretSums+" gives")
		}
		manifests, err := manifest.Parse(file, text)
		if b.Manifests = append(b.Manifests, manifests...); err != nil {
			damage = append(damage, Unreadable{fmt.Errorf("%s/%w", place, err)})
		}
	}
	if len(damage) == 0 && index.Kind != "" && len(b.Withheld()) == 0 && Digest(b.Namespace, b.Manifests) != index.SHA256 {
		report(IndexFile, "its sha256 is not that of the render")
	}
	return b, damage
}

// Unreadable is damage that leaves no object.
type Unreadable struct{ error }

// ReadIntact is Read for a caller that ships the render.
func ReadIntact(dir string) (*Bundle, error) {
	b, damage, err := Read(dir)
	if len(damage) > 0 {
		return nil, fmt.Errorf("%w\nThe folder is not as it was rendered. Render it again", errors.Join(damage...))
	}
	return b, err
}

// ReadWhole is Read for a caller that takes edits as they are, but must not miss an object.
func ReadWhole(dir string) (*Bundle, error) {
	b, damage, err := Read(dir)
	if unreadable, is := errors.AsType[Unreadable](errors.Join(damage...)); is {
		return nil, unreadable
	}
	return b, err
}
