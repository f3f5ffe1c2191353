package fetch

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"

	"github.com/rehearse/rehearse/internal/sys/git"
)

func copyFolder(from, to string) error {
	from, err := filepath.EvalSymlinks(from)
	if err != nil {
		return err
	}

	// If the temporary folder lies inside from, the walk must skip it, or it would copy its own output.
	scratch := filepath.Dir(to)
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (entry.Name() == ".git" || path == scratch):
			return fs.SkipDir
		case entry.IsDir():
			return nil
		}
		return git.CopyFile(path, filepath.Join(to, path[len(from):]), entry.Type())
	})
}

func writeFiles(dir string, files iter.Seq2[string, []byte]) error {
	for name, data := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return err
		}
		if err := os.WriteFile(path, data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

// digestOf hashes the names and contents of all files under root. For a symlink it hashes the target's name.
func digestOf(root string) (string, error) {
	sum := sha256.New()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}

		if target, err := os.Readlink(path); err == nil {
			fmt.Fprintf(sum, "%q  %q\n", target, path[len(root):])
			return nil
		}

		data, err := os.ReadFile(path)
		fmt.Fprintf(sum, "%x  %q\n", sha256.Sum256(data), path[len(root):])
		return err
	})
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// Files fetches a source, and returns its files. No link can lead out of them.
func (f *Fetcher) Files(ctx context.Context, address Address) (fs.FS, error) {
	copied, err := f.Fetch(ctx, address)
	if err != nil {
		return nil, err
	}

	root, err := os.OpenRoot(copied.Root)
	if err != nil {
		return nil, err
	}
	return root.FS(), nil
}
