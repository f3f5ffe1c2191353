package git

import (
	"bufio"
	"bytes"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"strings"
	"sync"
)

// Kind is what an entry of a folder is.
type Kind int

// The kinds.
const (
	Absent Kind = iota
	File
	Folder
	Link
	Submodule
)

// Entry is one name in a folder, and the ID of its git object.
type Entry struct {
	Name string
	Kind Kind
	ID   string
}

// maxCached is the number of results at which Objects empties its cache.
const maxCached = 500_000

// Objects reads a repository's objects through one git process. It caches what is derived from each object, and a
// cached result is valid for every commit that has the object. It is safe for concurrent use.
type Objects struct {
	start func() *exec.Cmd

	reading sync.Mutex
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader

	mu    sync.RWMutex
	cache map[cacheKey]any
}

// cacheKey names what was derived, and from which object.
type cacheKey struct{ purpose, id string }

// Objects starts git when it is first needed. The caller closes it.
func (r *Repo) Objects(ctx context.Context) *Objects {
	return &Objects{
		cache: map[cacheKey]any{},
		start: func() *exec.Cmd { return r.command(ctx, "--no-replace-objects", "cat-file", "--batch") },
	}
}

// Close ends the git process.
func (o *Objects) Close() {
	o.reading.Lock()
	defer o.reading.Unlock()

	o.stop()
}

func (o *Objects) stop() {
	if o.process != nil {
		_ = o.process.Process.Kill()
		_ = o.process.Wait() // killing it loses nothing, as it only reads
		o.process = nil
	}
}

// ensureStarted starts the git process unless it is running. The caller holds o.reading.
func (o *Objects) ensureStarted() error {
	if o.process != nil {
		return nil
	}

	process := o.start()
	in, inErr := process.StdinPipe()
	out, outErr := process.StdoutPipe()
	startErr := process.Start()
	if err := errors.Join(inErr, outErr, startErr); err != nil {
		return fmt.Errorf("cannot run git: %w", err)
	}

	o.process = process
	o.in = in
	o.out = bufio.NewReaderSize(out, 1<<16)
	return nil
}

// read returns an object's ID and content.
func (o *Objects) read(name string) (id string, data []byte, err error) {
	o.reading.Lock()
	defer o.reading.Unlock()

	if err := o.ensureStarted(); err != nil {
		return "", nil, err
	}

	// A process whose pipe has failed is stopped, so that the next read starts a new one.
	abort := func(err error) error {
		o.stop()
		return fmt.Errorf("git cat-file ended at the object %s: %w", name, err)
	}

	if _, err := io.WriteString(o.in, name+"\n"); err != nil {
		return "", nil, abort(err)
	}
	header, err := o.out.ReadString('\n')
	if err != nil {
		return "", nil, abort(err)
	}

	var kind string
	var size int
	if _, err := fmt.Sscan(header, &id, &kind, &size); err != nil {
		return "", nil, fmt.Errorf("the repository lacks the object %s. Fetch it", name)
	}

	data = make([]byte, size+1) // a newline follows the content
	if _, err := io.ReadFull(o.out, data); err != nil {
		return "", nil, abort(err)
	}
	return id, data[:size], nil
}

// cached returns the cached result for a purpose and an object, or calls derive. Errors are not cached.
func cached[T any](o *Objects, purpose, id string, derive func() (T, error)) (T, error) {
	key := cacheKey{purpose, id}

	o.mu.RLock()
	hit, found := o.cache[key]
	o.mu.RUnlock()
	if found {
		return hit.(T), nil
	}

	result, err := derive()
	if err != nil {
		return result, err
	}

	o.mu.Lock()
	defer o.mu.Unlock()

	if len(o.cache) >= maxCached {
		clear(o.cache)
	}
	o.cache[key] = result
	return result, nil
}

// Derive returns what a pure function makes of a file's content. purpose names that function.
func Derive[T any](t *Tree, purpose string, file Entry, of func([]byte) T) (T, error) {
	return cached(t.objects, purpose, file.ID, func() (none T, _ error) {
		_, data, err := t.objects.read(file.ID)
		if err != nil {
			return none, err
		}
		return of(data), nil
	})
}

// kinds maps git's file modes to kinds. Any other mode is that of a file.
var kinds = map[string]Kind{"40000": Folder, "040000": Folder, "120000": Link, "160000": Submodule}

// list returns a folder's entries, by name.
func (o *Objects) list(id string) ([]Entry, error) {
	return cached(o, "entries", id, func() (entries []Entry, _ error) {
		_, data, err := o.read(id)

		// Each entry is "MODE NAME", a zero byte, and then an ID in binary.
		idSize := len(id) / 2
		for len(data) > 0 {
			head, rest, _ := bytes.Cut(data, []byte{0})
			if len(rest) < idSize {
				return nil, fmt.Errorf("the git object %s is no folder", id)
			}

			mode, name, _ := strings.Cut(string(head), " ")
			kind, isSpecial := kinds[mode]
			if !isSpecial {
				kind = File
			}

			entries = append(entries, Entry{Name: name, Kind: kind, ID: hex.EncodeToString(rest[:idSize])})
			data = rest[idSize:]
		}

		slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
		return entries, err
	})
}
