package workload

import (
	"fmt"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// Mounts that the API server accepts, and that a kubelet or the container runtime refuses.

// replaceableInProc are the only places inside /proc that runc mounts over.
var replaceableInProc = []string{
	"/proc/cpuinfo", "/proc/diskstats", "/proc/loadavg", "/proc/meminfo", "/proc/net/dev", "/proc/slabinfo",
	"/proc/stat", "/proc/swaps", "/proc/sys/crypto/fips_enabled", "/proc/sys/kernel/ns_last_pid", "/proc/uptime",
}

func (t *Template) mountFault(c Container, read ConfigReader) *Fault {
	mounts := t.MountsOf(c)

	for _, mount := range mounts {
		fault := func(message, fix string) *Fault {
			return &Fault{Reason: RunError, Path: mount.Path.Field("mountPath"), Message: message, Fix: fix}
		}

		isHostsProc := mount.At == "/proc" && mount.Volume.HostPath != nil
		isInProc := strings.HasPrefix(mount.At+"/", "/proc/") && !slices.Contains(replaceableInProc, mount.At)
		outer, isNested := enclosing(mounts, path.Dir(mount.At))

		switch {
		case mount.At == "/":
			return fault(
				fmt.Sprintf("the mountPath of %s is /, and the runtime mounts nothing over the root", mount.Name),
				"Mount it in a folder, or mount single files with subPath.",
			)

		case isInProc && !isHostsProc:
			return fault(fmt.Sprintf("the mountPath %s is inside /proc, where the runtime mounts nothing", mount.At),
				"Mount it elsewhere, such as under /host.")

		case !isNested:

		case t.isFile(outer, read):
			return fault(fmt.Sprintf("the mountPath %s is under %s, which is a file", mount.At, outer.At),
				"Mount a folder there, without subPath.")

		case isWritten(outer.Volume) && outer.SubPath == "" && outer.SubPathExpr == "" && t.isFile(mount, read):
			message := fmt.Sprintf("the file %s is mounted inside the volume %s at %s. "+
				"A kubelet makes a folder for each mount there, and no file can be mounted on a folder",
				mount.At, outer.Name, outer.At)
			return fault(message, "Join both in one projected volume, or mount each file with subPath.")
		}
	}
	return nil
}

// isFile reports whether a mount is known to be of a single file.
func (t *Template) isFile(mount Mount, read ConfigReader) bool {
	if host := mount.Volume.HostPath; host != nil && host.Type != nil {
		files := []corev1.HostPathType{corev1.HostPathFile, corev1.HostPathFileOrCreate, corev1.HostPathSocket}
		return slices.Contains(files, *host.Type)
	}
	if mount.SubPath == "" {
		return false
	}

	_, isFile := t.folderOf(mount.Volume, read).files[path.Clean(mount.SubPath)]
	return isFile
}

// subPathFault finds a subPathExpr that leaves its volume, or that uses a variable without a value.
func (c Container) subPathFault(env environment) *Fault {
	for i, mount := range c.VolumeMounts {
		fault := func(message string) *Fault {
			at := c.Path.Field("volumeMounts").Item(i, "").Field("subPathExpr")
			return &Fault{Reason: ConfigError, Path: at, Message: message}
		}

		for _, name := range variablesIn(mount.SubPathExpr) {
			if !env.mayDefine(name) {
				return fault(fmt.Sprintf("subPathExpr uses the variable %s, which has no value", name))
			}
		}

		subPath := env.expand(mount.SubPathExpr)
		if strings.HasPrefix(subPath, "/") || slices.Contains(strings.Split(subPath, "/"), "..") {
			return fault("subPathExpr leads out of its volume")
		}
	}
	return nil
}

// tokenFolder is where a pod gets its account's token. In nearly every image /var/run is a link to /run.
const tokenFolder = "/run/secrets/kubernetes.io/serviceaccount"

// MountOverToken finds a read-only volume above the token's folder that a kubelet does not know to be so. The runtime
// cannot make that folder in it.
func (t *Template) MountOverToken(c Container) (Mount, bool) {
	mount, found := enclosing(t.MountsOf(c), path.Dir(tokenFolder))
	return mount, found && isWritten(mount.Volume)
}

// MountOver finds the mount that holds a place in a container.
func (t *Template) MountOver(c Container, place string) (Mount, bool) {
	return enclosing(t.MountsOf(c), place)
}
