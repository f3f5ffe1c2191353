package run

import (
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
)

// memoryPerCluster is a generous share for one control plane with a large chart on it, and its part of Argo CD.
const memoryPerCluster = 700 << 20

// RoomForClusters is how many clusters a walk may keep at once. Each counts for half of memoryPerCluster, because most
// hold far less than a large chart.
var RoomForClusters = sync.OnceValue(func() int { return max(2, int(availableMemory()/(memoryPerCluster/2))) })

var memAvailable = regexp.MustCompile(`MemAvailable:\s+(\d+) kB`)

// availableMemory is the least of the memory that Linux reports as available and the limits of this process's cgroup.
// On other systems it is 1 TiB, which stands for plenty.
func availableMemory() int64 {
	available := int64(1) << 40
	if info, err := os.ReadFile("/proc/meminfo"); err == nil {
		if match := memAvailable.FindSubmatch(info); match != nil {
			kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
			available = kilobytes << 10
		}
	}

	files := []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}
	if own, err := os.ReadFile("/proc/self/cgroup"); err == nil {
		if _, path, found := strings.Cut(string(own), "0::"); found {
			files = append(files, "/sys/fs/cgroup"+strings.TrimSpace(path)+"/memory.max")
		}
	}

	for _, file := range files {
		text, _ := os.ReadFile(file)
		if limit, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			available = min(available, limit)
		}
	}
	return available
}
