package workload

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Fault is why a kubelet, the container runtime or a provisioner would refuse.
type Fault struct {
	// Reason is the kubelet's word for it.
	Reason, Message string
	Path            object.Path
	// Fix may be empty where correcting the field is all.
	Fix string
}

// A kubelet's reasons for a container that waits.
const (
	InvalidImageName = "InvalidImageName"
	ConfigError      = "CreateContainerConfigError"
	RunError         = "RunContainerError"
	FailedMount      = "FailedMount"
)

// leastMemory is far less than a container runtime needs to start any process.
const leastMemory = 128 << 10

// Fault returns what is wrong with the container itself, or nil.
func (t *Template) Fault(c Container, read ConfigReader) *Fault {
	if _, err := reference.ParseNormalizedNamed(c.Image); err != nil {
		return &Fault{
			Reason:  InvalidImageName,
			Path:    c.Path.Field("image"),
			Message: fmt.Sprintf("image name %q does not parse: %v", c.Image, err),
		}
	}

	if path, conflict := t.rootConflict(c); conflict {
		return &Fault{Reason: ConfigError, Path: path, Message: "runAsUser is 0, which runAsNonRoot forbids"}
	}

	if limit := c.Resources.Limits.Memory(); limit.Sign() > 0 && limit.Value() < leastMemory {
		message := fmt.Sprintf("no process starts within the memory limit %s, which counts bytes; Mi is for mebibytes",
			limit)

		// The volume of the account's token is in memory and gets the same limit, so that fails first.
		return &Fault{Reason: FailedMount, Path: c.Path.Field("resources", "limits", "memory"), Message: message}
	}

	env := t.environmentOf(c, read)
	fault := cmp.Or(t.resourceFieldFault(c), c.subPathFault(env))
	if fault != nil || t.isForWindows() {
		return fault
	}
	return cmp.Or(t.mountFault(c, read), env.fault(), t.processFault(c, read))
}

func (t *Template) isForWindows() bool {
	declares := t.Spec.OS != nil && t.Spec.OS.Name == corev1.Windows
	return declares || t.Spec.NodeSelector[corev1.LabelOSStable] == string(corev1.Windows)
}

func (t *Template) hasContainer(name string) bool {
	return slices.ContainsFunc(t.Containers(), func(c Container) bool { return c.Name == name })
}

// resourceFieldFault finds a variable that is read from the resources of a container that does not exist.
func (t *Template) resourceFieldFault(c Container) *Fault {
	for i, env := range c.Env {
		if env.ValueFrom == nil || env.ValueFrom.ResourceFieldRef == nil {
			continue
		}

		source := env.ValueFrom.ResourceFieldRef.ContainerName
		if source != "" && !t.hasContainer(source) {
			message := fmt.Sprintf("%s is read from the container %s, which the pod lacks", env.Name, source)
			return &Fault{Reason: ConfigError, Path: c.Path.Field("env").Item(i, "name="+env.Name), Message: message}
		}
	}
	return nil
}

// rootConflict reports whether the container is to run both as user 0 and as non-root, and where the user is set.
func (t *Template) rootConflict(c Container) (object.Path, bool) {
	var nonRoot *bool
	var user *int64
	path := t.Path.Field("spec", "securityContext", "runAsUser")
	if pod := t.Spec.SecurityContext; pod != nil {
		nonRoot = pod.RunAsNonRoot
		user = pod.RunAsUser
	}

	if own := c.SecurityContext; own != nil {
		if own.RunAsNonRoot != nil {
			nonRoot = own.RunAsNonRoot
		}
		if own.RunAsUser != nil {
			user = own.RunAsUser
			path = c.Path.Field("securityContext", "runAsUser")
		}
	}

	forbidsRoot := nonRoot != nil && *nonRoot
	runsAsRoot := user != nil && *user == 0
	return path, forbidsRoot && runsAsRoot
}
