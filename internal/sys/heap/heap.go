// Package heap tunes the Go runtime's memory for a process that lives for seconds and allocates much. It does so when
// it is imported. It imports next to nothing, so that it comes before Kubernetes' packages, which allocate much as they
// initialise.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"unsafe"
)

const (
	// gcPercent is what GOGC would say. It is low because a run has six such processes.
	gcPercent = 70
	// floorSize counts as live, and so spares a small heap most collections.
	floorSize = 64 << 20
)

var floor []byte

func init() {
	runtime.MemProfileRate = 0 // nothing reads the samples

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		floor = untouched(floorSize)
		runtime.KeepAlive(floor)
	}

	preferHugePages()
}

// untouched allocates address space, and no memory. make would clear all of it if its first page had been used before.
// A Builder clears nothing.
func untouched(size int) []byte {
	var space strings.Builder
	space.Grow(size)
	space.WriteByte(0) // an empty string has no address

	return unsafe.Slice(unsafe.StringData(space.String()), size)
}
