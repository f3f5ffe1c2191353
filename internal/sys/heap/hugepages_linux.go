package heap

import (
	"bytes"
	"os"
	"runtime/debug"
	"syscall"
)

// hugeSize is how much of the heap may get huge pages. It is address space, and takes no memory until it is used.
const hugeSize = 1 << 30

// preferHugePages asks for huge pages where Linux gives them only on request, as many distributions have it. Page
// faults otherwise take a fifth of a run's processor time on a virtual machine.
//
// The runtime has no such setting. But it never unmaps its heap, and uses the lowest free addresses first. So this
// marks one large allocation, and frees it for all later ones.
func preferHugePages() {
	if !mayAskForHugePages() {
		return
	}

	percent := debug.SetGCPercent(-1)
	defer debug.SetGCPercent(percent)

	_ = syscall.Madvise(untouched(hugeSize), syscall.MADV_HUGEPAGE) // a refusal costs only time
	debug.FreeOSMemory()
}

func mayAskForHugePages() bool {
	mode, _ := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	overcommit, _ := os.ReadFile("/proc/sys/vm/overcommit_memory")

	countsAddressSpace := bytes.HasPrefix(overcommit, []byte("2"))
	return bytes.Contains(mode, []byte("[madvise]")) && !countsAddressSpace
}
