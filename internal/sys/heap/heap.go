// Package heap tunes the Go runtime's memory for a process that lives for seconds and allocates much. It does so when
// it is imported. It imports next to nothing, so that it comes before Kubernetes' packages, which allocate much as they
// initialise.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

const (
	// gcPercent is what GOGC would say. It is low because a run has six such processes.
	gcPercent = 70
	// floorSize counts as live, and so spares a small heap most collections.
	floorSize = 64 << 20
)

// floor takes no memory, because it is never touched. The runtime would clear it if it did not come fresh from the
// system, so it is made first.
var floor []byte

func init() {
	runtime.MemProfileRate = 0 // nothing reads the samples

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
		floor = make([]byte, floorSize)
		runtime.KeepAlive(floor)
	}

	preferHugePages()
}
