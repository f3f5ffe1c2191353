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
	// stopCleanup ends the shell that would remove the folder if this process were killed.
	stopCleanup func()

	mu       sync.Mutex
	children map[*Process]struct{}
	closed   bool
}

// NewWorkspace makes the folder, readable by this user alone.
func NewWorkspace() (*Workspace, error) {
	dir, err := makeTempDir()
	if err != nil {
		return nil, fmt.Errorf("cannot make a temporary folder: %w. Set TMPDIR to a folder that you can write", err)
	}
	return &Workspace{dir: dir, stopCleanup: startCleanup(dir), children: map[*Process]struct{}{}}, nil
}

// makeTempDir makes a folder and returns its absolute path, without links. Argo CD compares resolved paths with a
// checkout's top as it was given, and a Mac's TMPDIR lies behind a link.
func makeTempDir() (string, error) {
	dir, err := os.MkdirTemp("", "rehearse-")
	if err != nil {
		return "", err
	}

	dir, err = filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// cleanupScript waits for the end of its input, and then removes a folder. The pause lets the children, which also
// remove the folder, end first.
const cleanupScript = `read -r _; sleep 1; chmod -R u+rwx "$1"; rm -rf "$1"`

// startCleanup starts a shell that removes the folder if this process is killed while it has no child to do that.
// On a machine without a shell, it does nothing.
func startCleanup(dir string) (stopCleanup func()) {
	command := exec.Command("/bin/sh", "-c", cleanupScript, "rehearse-janitor", dir)
	command.Dir = "/"
	command.Env = []string{"PATH=/usr/bin:/bin"}
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}

	if _, err := command.StdinPipe(); err != nil {
		return func() {}
	}
	if err := command.Start(); err != nil {
		return func() {}
	}

	return func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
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
	defer w.stopCleanup()
	return removeAll(w.dir)
}

// removeAll is os.RemoveAll that also removes folders without permissions, such as those that Argo CD's repo-server
// locks.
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
