// Package proctree finds the processes of a run and their memory, for tests and benchmarks.
// It reads /proc, so on other systems than Linux it finds none.
package proctree

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
)

// Process is one running process.
type Process struct {
	PID  int
	Args string
}

// Under lists the processes whose TMPDIR is dir or lies inside it. Every child of a run has such a TMPDIR,
// also once its parent is gone.
func Under(dir string) []Process {
	entries, _ := os.ReadDir("/proc")
	var found []Process
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}

		environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
		if bytes.Contains(environment, []byte("TMPDIR="+dir)) {
			args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
			found = append(found, Process{PID: pid, Args: string(bytes.ReplaceAll(args, []byte{0}, []byte{' '}))})
		}
	}
	return found
}

var pss = regexp.MustCompile(`(?m)^Pss:\s+(\d+) kB`)

// PSS is the proportional set size of the processes in bytes: what they share is counted once.
func PSS(processes []Process) (total int64) {
	for _, process := range processes {
		summary, _ := os.ReadFile(fmt.Sprintf("/proc/%d/smaps_rollup", process.PID))
		if match := pss.FindSubmatch(summary); match != nil {
			kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			total += kilobytes << 10
		}
	}
	return total
}
