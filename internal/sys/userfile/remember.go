package userfile

import (
	"bytes"
	"strings"
	"sync"
)

// StandardInput is the path by which standard input is read.
const StandardInput = "/dev/stdin"

// remembered holds, by path, the function that reads an inherited pipe once.
var remembered sync.Map

// IsRemembered reports whether a path is standard input or a shell's <(...). Each read of one gives the same bytes,
// although the pipe itself can be read only once.
func IsRemembered(path string) bool {
	return path == StandardInput || strings.HasPrefix(path, "/dev/fd/")
}

func readOnce(path string) ([]byte, error) {
	read, _ := remembered.LoadOrStore(path, sync.OnceValues(func() ([]byte, error) { return readAll(path) }))

	data, err := read.(func() ([]byte, error))()
	return bytes.Clone(data), err
}
