package workload

import (
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/rehearse/rehearse/internal/model/object"
)

// Fault is why a kubelet would refuse to create a container, whatever the cluster holds.
type Fault struct {
	// Reason is the kubelet's word for it.
	Reason, Message string
	Path            object.Path
}

// Kubelet's reasons for a waiting container.
const (
	InvalidImageName = "InvalidImageName"
	ConfigError      = "CreateContainerConfigError"
)

// leastMemory is far less than a container runtime needs to start any process.
const leastMemory = 128 << 10

// Fault returns what is wrong with the container itself, or nil.
func (t *Template) Fault(c Container) *Fault {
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
		return &Fault{Reason: ConfigError, Path: c.Path.Field("resources", "limits", "memory"), Message: message}
	}

	if fault := t.resourceFieldFault(c); fault != nil {
		return fault
	}
	return c.subPathFault()
}

// resourceFieldFault finds a variable that is read from the resources of a container that does not exist.
func (t *Template) resourceFieldFault(c Container) *Fault {
	for i, env := range c.Env {
		if env.ValueFrom == nil || env.ValueFrom.ResourceFieldRef == nil {
			continue
		}

		source := env.ValueFrom.ResourceFieldRef.ContainerName
		isSource := func(other Container) bool { return other.Name == source }
		if source != "" && !slices.ContainsFunc(t.Containers(), isSource) {
			message := fmt.Sprintf("%s is read from the container %s, which the pod lacks", env.Name, source)
			return &Fault{Reason: ConfigError, Path: c.Path.Field("env").Item(i, "name="+env.Name), Message: message}
		}
	}
	return nil
}

// subPathFault finds a subPathExpr that leaves its volume, or that uses a variable without a value.
func (c Container) subPathFault() *Fault {
	for i, mount := range c.VolumeMounts {
		fault := func(message string) *Fault {
			path := c.Path.Field("volumeMounts").Item(i, "").Field("subPathExpr")
			return &Fault{Reason: ConfigError, Path: path, Message: message}
		}

		subPath := c.expand(mount.SubPathExpr)
		if strings.HasPrefix(subPath, "/") || slices.Contains(strings.Split(subPath, "/"), "..") {
			return fault("subPathExpr leads out of its volume")
		}

		for _, name := range variablesIn(mount.SubPathExpr) {
			if !c.mayDefine(name) {
				return fault(fmt.Sprintf("subPathExpr uses the variable %s, which has no value", name))
			}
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

// expand substitutes the variables that have a literal value in the container.
func (c Container) expand(expression string) string {
	for _, env := range slices.Backward(c.Env) {
		if env.Value != "" {
			expression = strings.ReplaceAll(expression, "$("+env.Name+")", env.Value)
		}
	}
	return expression
}

func (c Container) mayDefine(variable string) bool {
	for _, env := range c.Env {
		if env.Name == variable && (env.Value != "" || env.ValueFrom != nil) {
			return true
		}
	}
	return len(c.EnvFrom) > 0
}

func variablesIn(expression string) []string {
	var names []string
	withoutEscapes := strings.ReplaceAll(expression, "$$", "")
	for _, rest := range strings.Split(withoutEscapes, "$(")[1:] {
		if name, _, closed := strings.Cut(rest, ")"); closed {
			names = append(names, name)
		}
	}
	return names
}
