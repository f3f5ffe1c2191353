// Package child runs parts of this same binary as child processes. Kubernetes and Argo CD keep global
// state and call os.Exit, so each gets a process, a private folder, a log file and one TLS port on
// loopback. A child never outlives its parent, even when that is killed.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// Workspace is the private temporary folder of one run, and the children that live in it.
type Workspace struct {
	dir string
	// dismiss ends the janitor.
	dismiss func()

	mu       sync.Mutex
	children map[*Process]struct{}
	closed   bool
}

// NewWorkspace makes the folder, readable by this user alone.
func NewWorkspace() (*Workspace, error) {
	dir, err := os.MkdirTemp("", "rehearse-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}

	if err == nil {
		// Argo CD holds resolved paths against a checkout's top as it is given, and a Mac's TMPDIR lies behind a link.
		dir, err = filepath.EvalSymlinks(dir)
	}

	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder: %w. Set TMPDIR to a folder that you can write", err)
	}
	return &Workspace{dir: dir, dismiss: startJanitor(dir), children: map[*Process]struct{}{}}, nil
}

// janitor waits for the end of its input. The pause lets children, which also remove the folder, end first.
const janitor = `read -r _; sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"`

// startJanitor sees to the folder if this process is killed while it has no child. A machine without a shell does
// without.
func startJanitor(dir string) (dismiss func()) {
	command := exec.Command("/bin/sh", "-c", janitor, "rehearse-janitor", dir)
	command.Dir = "/"
	command.Env = []string{"PATH=/usr/bin:/bin"}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := command.StdinPipe(); err != nil || command.Start() != nil {
		return func() {}
	}
	return func() { _, _ = command.Process.Kill(), command.Wait() }
}

// Dir is the folder's path.
func (w *Workspace) Dir() string { return w.dir }

// Close ends every child and removes the folder.
func (w *Workspace) Close() error {
	w.mu.Lock()
	w.closed = true
	children := w.children
	w.children = nil
	w.mu.Unlock()

	var stopping sync.WaitGroup
	for process := range children {
		stopping.Go(process.Stop)
	}

	stopping.Wait()
	defer w.dismiss()
	return removeAll(w.dir)
}

// removeAll also removes folders without permissions, such as those that Argo CD's repo-server locks.
func removeAll(dir string) error {
	var err error
	for range 5 { // a dying grandchild may still add a file
		err = os.RemoveAll(dir)
		if err == nil {
			return nil
		}

		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, walkErr error) error {
			if walkErr == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700)
			}
			return nil
		})
	}
	return errors.Join(fmt.Errorf("cannot remove the temporary folder %s", dir), err)
}
