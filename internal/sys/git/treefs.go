package git

import (
	"errors"
	"io/fs"
	"time"
)

// A Tree is a file system for fs.Stat, fs.ReadDir and fs.ReadFile, and so for fs.WalkDir.

// Open is not offered, as a file is only ever read whole.
func (t *Tree) Open(name string) (fs.File, error) {
	return nil, &fs.PathError{Op: "open", Path: name, Err: errors.ErrUnsupported}
}

func (t *Tree) find(name string) (Entry, error) {
	_, e, err := t.Resolve(name, nil)
	if err == nil && e.Kind == Absent {
		err = fs.ErrNotExist
	}
	if err != nil {
		return e, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	return e, nil
}

// Stat implements fs.StatFS.
func (t *Tree) Stat(name string) (fs.FileInfo, error) {
	e, err := t.find(name)
	return info{e}, err
}

// ReadDir implements fs.ReadDirFS.
func (t *Tree) ReadDir(name string) (all []fs.DirEntry, err error) {
	folder, err := t.find(name)
	if err != nil {
		return nil, err
	}

	entries, err := t.List(folder)
	for _, e := range entries {
		all = append(all, fs.FileInfoToDirEntry(info{e}))
	}
	return all, err
}

// ReadFile implements fs.ReadFileFS.
func (t *Tree) ReadFile(name string) ([]byte, error) {
	file, err := t.find(name)
	if err != nil {
		return nil, err
	}
	if file.Kind != File {
		return nil, &fs.PathError{Op: "read", Path: name, Err: errors.New("it is a folder")}
	}

	_, data, err := t.objects.read(file.ID)
	return data, err
}

type info struct{ entry Entry }

func (i info) Name() string       { return i.entry.Name }
func (i info) Size() int64        { return 0 }
func (i info) ModTime() time.Time { return time.Time{} }
func (i info) IsDir() bool        { return i.Mode().IsDir() }
func (i info) Sys() any           { return nil }

func (i info) Mode() fs.FileMode {
	switch i.entry.Kind {
	case Folder, Submodule:
		return fs.ModeDir
	case Link:
		return fs.ModeSymlink
	default:
		return 0
	}
}
