package receipt

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Stored is the text of a stored receipt, with access to the files beside it.
type Stored struct {
	// Place names the receipt in messages.
	Place string
	// Dir is the receipt's folder, or "" if the receipt is not on disk.
	Dir  string
	Text []byte
	// File reads a file, given its path relative to the receipt.
	File func(path string) ([]byte, error)
}

// Open reads a receipt, given its file or its folder.
func Open(path string) (*Stored, error) {
	if userfile.IsDir(path) {
		path = filepath.Join(path, FileName)
	}

	dir := filepath.Dir(path)
	if !userfile.Exists(path) && IsUnfinished(dir) {
		return nil, fmt.Errorf("%s holds no receipt: the last run into it failed or has not finished. "+
			"Run it again", dir)
	}

	data, err := userfile.ReadBytes(path)
	if err != nil {
		return nil, err
	}

	readFile := func(name string) ([]byte, error) { return readInside(dir, name) }
	return &Stored{Place: path, Dir: dir, Text: normalizeText(data), File: readFile}, nil
}

// readInside reads a file that a receipt names. A receipt may come from anyone, so the name cannot lead out of dir,
// and the size is limited.
func readInside(dir, name string) ([]byte, error) {
	file, err := os.OpenInRoot(dir, name)
	if err != nil {
		return nil, err
	}
	defer file.Close()

	data, err := io.ReadAll(io.LimitReader(file, oci.MaxUnpacked))
	return normalizeText(data), err
}

// normalizeText undoes what git or an editor does to line endings and encodings. This restores what rehearse wrote,
// because its files hold no bare CR: YAML escapes that character.
func normalizeText(data []byte) []byte {
	text, err := userfile.Text(data)
	if err != nil {
		return data
	}
	return text
}

// InFiles returns the receipt among the files of an OCI artifact.
func InFiles(place string, files []oci.File) *Stored {
	readFile := func(name string) ([]byte, error) {
		for _, file := range files {
			if file.Name == name {
				return normalizeText(file.Data), nil
			}
		}
		return nil, fs.ErrNotExist
	}

	text, _ := readFile(FileName) // a missing receipt reads as empty, and then fails verification
	return &Stored{Place: place, Text: text, File: readFile}
}

// Kind returns the receipt's kind, or "" if the text is not YAML.
func (s *Stored) Kind() string {
	var header struct {
		Kind string `json:"kind"`
	}
	_ = yaml.Unmarshal(s.Text, &header)
	return header.Kind
}

// Decode unmarshals the receipt. It ignores unknown fields, which a later release may have added.
func (s *Stored) Decode(into any) error {
	if err := yaml.Unmarshal(s.Text, into); err != nil {
		return fmt.Errorf("%s is no receipt: %w", s.Place, err)
	}
	return nil
}
