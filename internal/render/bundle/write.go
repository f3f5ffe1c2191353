package bundle

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

const (
	ignoreFile = SecretsDir + "/.gitignore"

	// journalFile lists the files that an unfinished render may have written. No index lists them yet.
	journalFile   = ".rendering"
	journalHeader = "# rehearse render has not finished here. Run it again.\n"
)

// sumLines matches the whole text of a secretSums file that rehearse wrote.
var sumLines = regexp.MustCompile(`^([0-9a-f]{64}  ` + SecretsDir + `/.*\n)*$`)

// Write puts the render into a folder, and removes those files of earlier renders that this one lacks.
// It never replaces a file that rehearse did not write.
func (b *Bundle) Write(dir string) (removed []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("%w. Give a folder that you can write", err)
	}

	unlock, err := userfile.LockIfAble(dir)
	if err != nil {
		return nil, err
	}
	defer unlock()

	earlier, err := earlierFiles(dir)
	if err != nil {
		return nil, err
	}
	if err := b.checkReplaceable(dir, setOf(earlier)); err != nil {
		return nil, err
	}

	journal := journalHeader + strings.Join(slices.Concat(earlier, b.files()), "\n")
	if err := userfile.WriteAtomic(filepath.Join(dir, journalFile), []byte(journal), 0o644); err != nil {
		return nil, err
	}

	if err := b.writeObjects(dir); err != nil {
		return nil, err
	}
	if removed, err = b.removeStale(dir, earlier); err != nil {
		return nil, err
	}
	if err := b.writeIndex(dir); err != nil {
		return nil, err
	}

	return removed, userfile.Remove(filepath.Join(dir, journalFile))
}

// earlierFiles lists the objects' files of the last render, and of any that was killed since.
func earlierFiles(dir string) ([]string, error) {
	index, err := readIndex(dir)
	if err != nil {
		return nil, fmt.Errorf("%w. Render into another folder", err)
	}

	var files []string
	if index != nil {
		files = index.files()
	}

	path := filepath.Join(dir, journalFile)
	if err := userfile.CheckReplaceable(path, startsWith(journalHeader)); err != nil {
		return nil, err
	}

	journal, _ := userfile.Read(path) // usually there is no journal
	for file := range strings.FieldsSeq(string(journal)) {
		text, err := userfile.Read(filepath.Join(dir, file))
		if isObjectFile(file) && err == nil && startsWith(header)(text) {
			files = append(files, file)
		}
	}
	return files, nil
}

func startsWith(prefix string) func([]byte) bool {
	return func(text []byte) bool { return bytes.HasPrefix(text, []byte(prefix)) }
}

// checkReplaceable fails if writing the render would replace a file that rehearse did not write.
func (b *Bundle) checkReplaceable(dir string, earlier map[string]bool) error {
	for _, m := range b.Manifests {
		if earlier[m.File] {
			continue
		}
		if err := userfile.CheckReplaceable(filepath.Join(dir, m.File), startsWith(header)); err != nil {
			return err
		}
	}

	if len(b.Secrets) == 0 {
		return nil
	}

	path := filepath.Join(dir, ignoreFile)
	if userfile.CheckReplaceable(path, ignoresAll) != nil {
		return fmt.Errorf("%s is not rehearse's, and may let git take the Secrets beside it. "+
			"Leave only the line * in it, or render into another folder", path)
	}
	return userfile.CheckReplaceable(filepath.Join(dir, secretSums), sumLines.Match)
}

// ignoresAll reports whether a .gitignore keeps every Secret's file from git.
func ignoresAll(text []byte) bool {
	patterns := strings.Fields(string(text))
	letsIn := func(pattern string) bool {
		return strings.HasPrefix(pattern, "!") && !strings.HasPrefix(pattern, "!.git")
	}
	return slices.Contains(patterns, "*") && !slices.ContainsFunc(patterns, letsIn)
}

func (b *Bundle) writeObjects(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, ManifestsDir), 0o755); err != nil {
		return fmt.Errorf("%w. Give a folder that you can write", err)
	}

	if len(b.Secrets) > 0 {
		if err := prepareSecrets(dir); err != nil {
			return err
		}
	}

	var sums []byte
	for _, m := range b.Manifests {
		mode := fs.FileMode(0o644)
		if m.Key().IsSecret() {
			mode = 0o600
			sums = fmt.Appendf(sums, "%s  %s\n", sum(m.Text), m.File)
		}
		if err := userfile.WriteAtomic(filepath.Join(dir, m.File), []byte(m.Text), mode); err != nil {
			return err
		}
	}

	path := filepath.Join(dir, secretSums)
	if sums != nil {
		return userfile.WriteAtomic(path, sums, 0o600)
	}

	// This render has no Secrets, so the digests that an earlier render left are stale.
	isOurs := userfile.CheckReplaceable(path, sumLines.Match) == nil
	if isOurs {
		return userfile.Remove(path)
	}
	return nil
}

// prepareSecrets creates the Secrets' folder, with a .gitignore that keeps its files out of git.
func prepareSecrets(dir string) error {
	if err := os.MkdirAll(filepath.Join(dir, SecretsDir), 0o700); err != nil {
		return err
	}

	path := filepath.Join(dir, ignoreFile)
	if text, _ := userfile.Read(path); ignoresAll(text) {
		return nil
	}
	return userfile.WriteAtomic(path, []byte("*\n"), 0o600)
}

// removeStale removes the files of earlier renders that this render lacks, and any half-written files.
func (b *Bundle) removeStale(dir string, earlier []string) (removed []string, err error) {
	kept := setOf(b.files())
	for _, file := range earlier {
		if kept[file] {
			continue
		}

		err := os.Remove(filepath.Join(dir, file))
		if err == nil {
			removed = append(removed, file)
		} else if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}

	for _, folder := range []string{".", ManifestsDir, SecretsDir} {
		err = errors.Join(err, userfile.RemovePartial(filepath.Join(dir, folder)))
	}
	return removed, err
}

func (b *Bundle) writeIndex(dir string) error {
	index, err := b.marshalWithDigest()
	if err != nil {
		return err
	}

	text, err := userfile.YAML(json.RawMessage(index))
	if err != nil {
		return err
	}
	return userfile.WriteAtomic(filepath.Join(dir, IndexFile), text, 0o644)
}

func setOf(files []string) map[string]bool {
	set := make(map[string]bool, len(files))
	for _, file := range files {
		set[file] = true
	}
	return set
}
