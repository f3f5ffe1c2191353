package kind

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
)

// A cluster's name says which process has made it, so that a later run can tell whether that still lives.

// ownedName matches a name, with the place of the process and its ID.
var ownedName = regexp.MustCompile(`^rehearse-([0-9a-f]{8})-(\d+)-[a-z2-7]{4}$`)

// place stands for where a process ID means something. Several machines or containers may share one engine.
func place() string {
	host, _ := os.Hostname()
	namespace, _ := os.Readlink("/proc/self/ns/pid") // only Linux has them
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(host+namespace)))
}

func newName() string {
	return fmt.Sprintf("rehearse-%s-%d-%s", place(), os.Getpid(), strings.ToLower(rand.Text()[:4]))
}

// isOrphan reports whether a cluster is that of a run which is known to have ended.
func isOrphan(name string) bool {
	match := ownedName.FindStringSubmatch(name)
	if match == nil || match[1] != place() {
		return false
	}

	id, err := strconv.Atoi(match[2])
	return err == nil && errors.Is(syscall.Kill(id, 0), syscall.ESRCH)
}
