package receipt

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/sys/oci"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Stored is a receipt as it was found, and the files beside it.
type Stored struct {
	// Place names it in messages, and Dir is its folder if it is on disk.
	Place, Dir string
	Text       []byte
	File       func(path string) ([]byte, error)
}

// Open reads a receipt, given its file or its folder.
func Open(path string) (*Stored, error) {
	if userfile.IsDir(path) {
		path = filepath.Join(path, FileName)
	}

	dir := filepath.Dir(path)
	if !userfile.Exists(path) && IsUnfinished(dir) {
		return nil, fmt.Errorf(
			"%s holds no receipt: the last run into it failed or has not finished. Run it again",
			dir,
		)
	}

	data, err := userfile.ReadBytes(path)
	if err != nil {
		return nil, err
	}

	return &Stored{Place: path, Dir: dir, Text: asWritten(data), File: func(name string) ([]byte, error) {
		file, err := os.OpenInRoot(dir, name)
		if err != nil {
			return nil, err
		}
		defer file.Close()

		data, err := io.ReadAll(io.LimitReader(file, oci.MaxUnpacked))
		return asWritten(data), err
	}}, nil
}

// asWritten undoes what git or an editor does to line endings and encodings. Our files hold no bare CR,
// as YAML escapes it.
func asWritten(data []byte) []byte {
	text, err := userfile.Text(data)
	if err != nil {
		return data
	}
	return text
}

// InFiles is the receipt among an artifact's files.
func InFiles(place string, files []oci.File) *Stored {
	s := &Stored{Place: place, File: func(name string) ([]byte, error) {
		if i := slices.IndexFunc(files, func(file oci.File) bool { return file.Name == name }); i >= 0 {
			return asWritten(files[i].Data), nil
		}
		return nil, fs.ErrNotExist
	}}
	s.Text, _ = s.File(FileName) // an empty one does not verify
	return s
}

// Kind is empty if the text is no YAML.
func (s *Stored) Kind() string {
	var header struct {
		Kind string `json:"kind"`
	}
	_ = yaml.Unmarshal(s.Text, &header)
	return header.Kind
}

// Decode passes over the fields that a later release has added.
func (s *Stored) Decode(into any) error {
	if err := yaml.Unmarshal(s.Text, into); err != nil {
		return fmt.Errorf("%s is no receipt: %w", s.Place, err)
	}
	return nil
}
