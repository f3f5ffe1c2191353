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

// mostRemembered bounds what Objects holds on to, in results.
const mostRemembered = 500_000

// Objects reads a repository's objects through one git process, and remembers what was made of each, which
// holds for every commit that has it. It is safe for concurrent use.
type Objects struct {
	start func() *exec.Cmd

	reading sync.Mutex
	process *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader

	mu    sync.RWMutex
	known map[derived]any
}

type derived struct{ purpose, id string }

// Objects starts git when it is first needed. The caller closes it.
func (r *Repo) Objects(ctx context.Context) *Objects {
	return &Objects{
		known: map[derived]any{},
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
		_ = o.process.Wait() // it only reads
		o.process = nil
	}
}

// read returns an object's ID and content.
func (o *Objects) read(name string) (id string, data []byte, err error) {
	o.reading.Lock()
	defer o.reading.Unlock()
	if o.process == nil {
		process := o.start()
		in, noInput := process.StdinPipe()
		out, noOutput := process.StdoutPipe()
		if err := errors.Join(noInput, noOutput, process.Start()); err != nil {
			return "", nil, fmt.Errorf("cannot run git: %w", err)
		}
		o.process = process
		o.in = in
		o.out = bufio.NewReaderSize(out, 1<<16)
	}

	var header, kind string
	var size int
	_, err = io.WriteString(o.in, name+"\n")
	if err == nil {
		header, err = o.out.ReadString('\n')
	}
	if _, missing := fmt.Sscan(header, &id, &kind, &size); err == nil && missing != nil {
		return "", nil, fmt.Errorf("the repository lacks the object %s. Fetch it", name)
	}

	data = make([]byte, size+1)
	if err == nil {
		_, err = io.ReadFull(o.out, data)
	}

	if err != nil {
		o.stop()
		return "", nil, fmt.Errorf("git cat-file ended at the object %s: %w", name, err)
	}

	return id, data[:size], nil
}

func remember[T any](o *Objects, purpose, id string, derive func() (T, error)) (T, error) {
	o.mu.RLock()
	known, is := o.known[derived{purpose, id}]
	o.mu.RUnlock()
	if is {
		return known.(T), nil
	}

	made, err := derive()
	if err == nil {
		o.mu.Lock()
		defer o.mu.Unlock()
		if len(o.known) >= mostRemembered {
			clear(o.known)
		}
		o.known[derived{purpose, id}] = made
	}
	return made, err
}

// Derive returns what a pure function makes of a file's content. purpose names that function.
func Derive[T any](t *Tree, purpose string, file Entry, of func([]byte) T) (T, error) {
	return remember(t.objects, purpose, file.ID, func() (none T, _ error) {
		_, data, err := t.objects.read(file.ID)
		if err != nil {
			return none, err
		}
		return of(data), nil
	})
}

var kinds = map[string]Kind{"40000": Folder, "040000": Folder, "120000": Link, "160000": Submodule}

// list returns a folder's entries, by name.
func (o *Objects) list(id string) ([]Entry, error) {
	return remember(o, "entries", id, func() (entries []Entry, _ error) {
		_, data, err := o.read(id)
		for len(data) > 0 {
			head, rest, _ := bytes.Cut(data, []byte{0})
			if len(rest) < len(id)/2 {
				return nil, fmt.Errorf("the git object %s is no folder", id)
			}
			mode, name, _ := strings.Cut(string(head), " ")
			entries = append(entries, Entry{name, max(kinds[mode], File), hex.EncodeToString(rest[:len(id)/2])})
			data = rest[len(id)/2:]
		}

		slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
		return entries, err
	})
}
