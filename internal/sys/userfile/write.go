package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
)

const partialPrefix = ".writing-"

var partialName = regexp.MustCompile(`^` + regexp.QuoteMeta(partialPrefix) + `\d+$`)

// WriteAtomic replaces a file in one step, so that no reader ever sees a part of it.
func WriteAtomic(path string, content []byte, mode fs.FileMode) error {
	if err := writeAndRename(path, content, mode); err != nil {
		return fmt.Errorf("cannot write %s: %w. Check the folder's permissions and free space", path, err)
	}
	return nil
}

func writeAndRename(path string, content []byte, mode fs.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), partialPrefix)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())

	_, writeErr := file.Write(content)
	chmodErr := file.Chmod(mode)
	closeErr := file.Close()
	if err := errors.Join(writeErr, chmodErr, closeErr); err != nil {
		return err
	}

	return os.Rename(file.Name(), path)
}

// WriteNew creates a file, and fails if anything has its name.
func WriteNew(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return fmt.Errorf("%w. Name a new file in a folder that you can write", err)
	}

	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

// CheckReplaceable refuses a path that holds something that rehearse did not write. isOurs judges a file by its text.
// An empty file may be replaced, as nothing is lost. A link may not, because rehearse writes no links.
func CheckReplaceable(path string, isOurs func(text []byte) bool) error {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return fmt.Errorf("%w. Name a place that you can write", err)
	}

	if info.Mode().IsRegular() {
		text, err := Read(path)
		if err == nil && (len(bytes.TrimSpace(text)) == 0 || isOurs(text)) {
			return nil
		}
	}
	return fmt.Errorf("%s exists, and rehearse did not write it. Move it away, or write somewhere else", path)
}

// RemovePartial removes what a killed WriteAtomic has left in a folder. The caller holds the Lock.
func RemovePartial(dir string) error {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}

	for _, entry := range entries {
		if partialName.MatchString(entry.Name()) {
			err = errors.Join(err, Remove(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

// Remove removes a file, if there is one.
func Remove(path string) error {
	err := os.Remove(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
