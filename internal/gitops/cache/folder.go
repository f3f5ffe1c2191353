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

// Options say where the folder is, and how many bytes it may hold. With none there is no folder.
type Options struct {
	Dir  string
	Size int64
}

type folder struct {
	Options
	// written counts the bytes since the last trim.
	written atomic.Int64
}

// Open returns a cache that works even with an error, which says why it has no folder.
func Open(options Options) (*Cache, error) {
	if options.Size <= 0 {
		return &Cache{}, nil
	}

	var err error
	if options.Dir == "" {
		options.Dir, err = os.UserCacheDir()
		options.Dir = filepath.Join(options.Dir, "rehearse")
	}

	options.Dir = filepath.Join(options.Dir, "renders")
	if err == nil {
		err = makePrivate(options.Dir)
	}
	if err != nil {
		return &Cache{}, fmt.Errorf("no render is cached on disk: %w. Give a folder of your own with --cache-dir", err)
	}
	return &Cache{folder: &folder{Options: options}}, nil
}

func makePrivate(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}

	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if owner, known := info.Sys().(*syscall.Stat_t); !info.IsDir() || (known && int(owner.Uid) != os.Geteuid()) {
		return fmt.Errorf("%s is a link, or belongs to another user", dir)
	}
	return os.Chmod(dir, 0o700)
}

func (f *folder) get(key string) []byte {
	file := filepath.Join(f.Dir, key)
	entry, err := os.ReadFile(file)
	if err == nil {
		_ = os.Chtimes(file, time.Time{}, time.Now()) // else it is only trimmed sooner
	}
	return entry
}

// put does not wait for the disk: an entry that a crash cuts short fails its digest.
func (f *folder) put(key string, entry []byte) {
	file, err := os.CreateTemp(f.Dir, ".new-")
	if err != nil {
		return
	}

	_, err = file.Write(entry)
	if errors.Join(err, file.Close()) != nil || os.Rename(file.Name(), filepath.Join(f.Dir, key)) != nil {
		_ = os.Remove(file.Name())
	}
	if f.written.Add(int64(len(entry))) > f.Size/10 {
		f.trim()
	}
}

// trim removes the entries that were used longest ago.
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
