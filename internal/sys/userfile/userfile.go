// Package userfile reads the YAML and JSON files that people write, however their editor saved them,
// and turns a mistake in one into a message with the file, the line and the remedy. It also writes files
// among the user's own, and replaces none of those.
package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize bounds each file that is read.
const MaxSize = 64 << 20

// Read returns a file as UTF-8 with Unix line endings and no byte-order mark.
func Read(path string) ([]byte, error) {
	data, err := ReadBytes(path)
	if err != nil {
		return nil, err
	}
	text, err := Text(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return text, nil
}

// ReadBytes returns a file as it is. Reading a pipe or a terminal may never end, so an interrupt ends that wait.
func ReadBytes(path string) ([]byte, error) {
	if IsRemembered(path) {
		return Interruptible(Interrupted(), func() ([]byte, error) { return readOnce(path) })
	}
	if info, err := os.Stat(path); err != nil || info.Mode().IsRegular() {
		return readAll(path)
	}

	return Interruptible(Interrupted(), func() ([]byte, error) { return readAll(path) })
}

func readAll(path string) ([]byte, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s does not exist. Check the path", path)
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()

	data, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	if err != nil {
		return data, err
	}
	return data, CheckSize(path, len(data))
}

// CheckSize refuses a file that is too large.
func CheckSize(name string, size int) error {
	if size > MaxSize {
		return fmt.Errorf("%s is larger than %d MiB. Split it", name, MaxSize>>20)
	}
	return nil
}

// Text is Read for what is already in memory.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil || !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
		return nil, errors.New("it is not UTF-8, nor UTF-16 with a byte-order mark. Save it as UTF-8")
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), nil
}

// Exists reports whether there is anything at a path.
func Exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// IsDir reports whether there is a folder at a path.
func IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
