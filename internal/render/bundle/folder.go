package bundle

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// secretSums is the file with the digests of the Secrets' files. It is kept as private as the Secrets, because a short
// value could be guessed from its digest.
const secretSums = SecretsDir + "/.sha256"

// IsFolder reports whether a folder holds a render: one that rehearse wrote, or another with the same layout.
func IsFolder(dir string) bool {
	has := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}

	index, _ := readIndex(dir)
	return !has("Chart.yaml") && (index != nil || has(ManifestsDir))
}

// readIndex returns nil if the folder has no index.
func readIndex(dir string) (*Index, error) {
	path := filepath.Join(dir, IndexFile)
	if _, err := os.Stat(path); err != nil {
		return nil, nil //nolint:nilerr // a folder without an index is no error
	}

	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	return parseIndex(path, text)
}

// Strays reports whatever lies in manifests/ beside the objects' files. rehearse ships none of it, but another tool
// may.
func Strays(dir string) (damage []error) {
	err := fs.WalkDir(os.DirFS(dir), ManifestsDir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || entry.IsDir() || slices.Contains(desktopFiles, entry.Name()):
		case !entry.Type().IsRegular():
			damage = append(damage, oci.Damage{Place: dir + "/" + name, Problem: "it is a link, and a render has none"})
		case !manifest.IsFileName(name):
			damage = append(damage, oci.Damage{Place: dir + "/" + name, Problem: notInIndex})
		}
		return err
	})

	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		damage = append(damage, err)
	}
	return damage
}

// desktopFiles are the files that macOS and Windows leave in a folder that someone has looked at.
var desktopFiles = []string{".DS_Store", "Thumbs.db"}

const notInIndex = "it is not in the index, and a new render would leave it there: move it away"

// Read loads a folder as it is, and lists as damage each way in which it differs from its index. Missing Secrets are
// not damage.
func Read(dir string) (b *Bundle, damage []error, err error) {
	if !IsFolder(dir) {
		return nil, nil, fmt.Errorf("%s holds no render. Make one with `rehearse render CHART --out %[1]s`", dir)
	}
	if userfile.Exists(filepath.Join(dir, journalFile)) {
		return nil, nil, oci.Damage{Place: dir, Problem: "the last render into it has not finished. Render it again"}
	}

	index, err := readIndex(dir)
	if err != nil {
		return nil, nil, err
	}

	if index == nil {
		absolute, _ := filepath.Abs(dir)
		index = &Index{Namespace: "default", Origin: Origin{Name: filepath.Base(absolute)}}
		damage = append(damage, oci.Damage{Place: filepath.Join(dir, IndexFile), Problem: "it is missing"})
	}

	texts, err := readObjectFiles(dir)
	if err != nil {
		return nil, nil, err
	}

	sums, _ := userfile.Read(filepath.Join(dir, secretSums))
	b, more := assemble(dir, index, texts, string(sums))
	return b, append(damage, more...), nil
}

// readObjectFiles returns the text of each manifest in manifests/ and secrets/, by its path in the render's folder.
func readObjectFiles(dir string) (map[string]string, error) {
	texts := map[string]string{}
	read := func(name string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err == nil && (entry.IsDir() || !manifest.IsFileName(name)) {
			return nil
		}

		text, err := userfile.Read(filepath.Join(dir, name)) // git may have changed the file's line endings
		texts[name] = string(text)
		return err
	}

	for _, folder := range []string{ManifestsDir, SecretsDir} {
		if err := fs.WalkDir(os.DirFS(dir), folder, read); err != nil {
			return nil, err
		}
	}
	return texts, nil
}

// assemble parses a render's files, and checks them against its index. sums is the text of the secretSums file.
func assemble(place string, index *Index, texts map[string]string, sums string) (b *Bundle, damage []error) {
	report := func(file, problem string) {
		damage = append(damage, oci.Damage{Place: place + "/" + file, Problem: problem})
	}

	for _, entry := range index.Objects {
		if text, there := texts[entry.File]; !there {
			report(entry.File, "it is missing")
		} else if sum(text) != entry.SHA256 {
			report(entry.File, "it does not have the digest that the index gives")
		}
	}

	b = &Bundle{Index: *index}
	if index.changed {
		report(IndexFile, "it has changed since it was written: indexSHA256 is not its digest")
	}

	hasIndex := index.Kind != "" // Read makes up an index without a kind for a folder that has none
	listed := index.files()
	isListed := setOf(listed)
	hasSum := setOf(strings.Split(sums, "\n"))
	unlisted := slices.DeleteFunc(slices.Sorted(maps.Keys(texts)), func(file string) bool { return isListed[file] })

	for i, file := range slices.Concat(listed, unlisted) {
		text, there := texts[file]
		if i >= len(listed) && hasIndex {
			report(file, notInIndex)
		} else if there && strings.HasPrefix(file, SecretsDir) && !hasSum[sum(text)+"  "+file] {
			report(file, "it does not have the digest that "+secretSums+" gives")
		}

		manifests, err := manifest.Parse(file, text)
		b.Manifests = append(b.Manifests, manifests...)
		if err != nil {
			damage = append(damage, Unreadable{fmt.Errorf("%s/%w", place, err)})
		}
	}

	isComplete := len(damage) == 0 && hasIndex && len(b.Withheld()) == 0
	if isComplete && Digest(b.Namespace, b.Manifests) != index.SHA256 {
		report(IndexFile, "its sha256 is not that of the render")
	}

	return b, damage
}

// Unreadable is the damage of a file that cannot be parsed, so that its object is lost.
type Unreadable struct{ error }

// ReadIntact is Read for a caller that ships the render. Any damage is an error.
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
