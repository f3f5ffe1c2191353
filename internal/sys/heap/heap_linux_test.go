package heap

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"unsafe"
)

var allocated []byte

func TestLaterAllocationsLieInTheMarkedHeap(t *testing.T) {
	allocated = make([]byte, 32<<20)

	isMarked := slices.Contains(flagsAt(t, uintptr(unsafe.Pointer(&allocated[len(allocated)/2]))), "hg")
	if isMarked != mayAskForHugePages() {
		t.Errorf("the allocation is marked for huge pages: %t", isMarked)
	}
}

func TestUntouchedSpaceTakesNoMemoryWhereTheHeapWasUsed(t *testing.T) {
	const size = 512 << 20

	allocated = make([]byte, 32<<20)
	allocated = nil
	runtime.GC()

	allocated = untouched(size)

	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil || usage.Maxrss<<10 > size/2 {
		t.Errorf("the process has held %d KiB: %v", usage.Maxrss, err)
	}
}

// flagsAt returns those of the mapping that holds an address.
func flagsAt(t *testing.T, address uintptr) []string {
	mappings, err := os.Open("/proc/self/smaps")
	if err != nil {
		t.Fatal(err)
	}
	defer mappings.Close()

	holdsIt := false
	for lines := bufio.NewScanner(mappings); lines.Scan(); {
		var start, end uintptr
		if _, err := fmt.Sscanf(lines.Text(), "%x-%x", &start, &end); err == nil {
			holdsIt = start <= address && address < end
		}

		if flags, found := strings.CutPrefix(lines.Text(), "VmFlags:"); found && holdsIt {
			return strings.Fields(flags)
		}
	}

	t.Fatal("no mapping holds the address")
	return nil
}
