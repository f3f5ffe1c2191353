package cache

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// Options say where the folder is, and how many bytes it may hold. With a size of zero there is no folder.
type Options struct {
	Dir  string
	Size int64
	// Off is --no-cache. There is then no folder either.
	Off bool
}

type folder struct {
	Options
	// written counts the bytes since the last trim.
	written atomic.Int64
}

// Open always returns a cache that works. An error says why that cache has no folder.
func Open(options Options) (*Cache, error) {
	if options.Size <= 0 || options.Off {
		return &Cache{}, nil
	}

	dir, err := makeRendersDir(options.Dir)
	if err != nil {
		return &Cache{}, fmt.Errorf("nothing is cached on disk: %w. Give a folder of your own with --cache-dir", err)
	}

	options.Dir = dir
	return &Cache{folder: &folder{Options: options}}, nil
}

// makeRendersDir creates the folder for the entries under parent, which defaults to our part of the user's cache.
func makeRendersDir(parent string) (string, error) {
	if parent == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		parent = filepath.Join(userCache, "rehearse")
	}

	dir := filepath.Join(parent, "renders")
	return dir, makePrivate(dir)
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}

	owner, known := info.Sys().(*syscall.Stat_t)
	isForeign := known && int(owner.Uid) != os.Geteuid()
	if !info.IsDir() || isForeign {
		return fmt.Errorf("%s is a link, or belongs to another user", dir)
	}
	return os.Chmod(dir, 0o700)
}

func (f *folder) get(key string) []byte {
	file := filepath.Join(f.Dir, key)
	entry, err := os.ReadFile(file)
	if err == nil {
		// Mark the entry as used. If that fails, the entry is only trimmed sooner.
		_ = os.Chtimes(file, time.Time{}, time.Now())
	}
	return entry
}

// put does not wait for the disk: an entry that a crash cuts short fails its digest.
func (f *folder) put(key string, entry []byte) {
	file, err := os.CreateTemp(f.Dir, ".new-")
	if err != nil {
		return
	}

	if err := writeAndRename(file, entry, filepath.Join(f.Dir, key)); err != nil {
		_ = os.Remove(file.Name())
	}

	written := f.written.Add(int64(len(entry)))
	if written > f.Size/10 {
		f.trim()
	}
}

// writeAndRename fills and closes a temporary file, and then moves it to path.
func writeAndRename(file *os.File, entry []byte, path string) error {
	_, writeErr := file.Write(entry)
	if err := errors.Join(writeErr, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

// trim removes the least recently used entries until the rest fit in the folder's size.
func (f *folder) trim() {
	f.written.Store(0)

	entries, _ := os.ReadDir(f.Dir)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}

	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	room := f.Size
	for _, info := range files {
		room -= info.Size()
		if room < 0 {
			_ = os.Remove(filepath.Join(f.Dir, info.Name())) // another process may have been faster
		}
	}
}
