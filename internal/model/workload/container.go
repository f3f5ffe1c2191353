package workload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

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
		return &Fault{
			Reason: ConfigError,
			Path:   c.Path.Field("resources", "limits", "memory"),
			Message: fmt.Sprintf(
				"no process starts within the memory limit %s, which counts bytes; Mi is for mebibytes",
				limit,
			),
		}
	}

	for i, env := range c.Env {
		if from := cmp.Or(
			env.ValueFrom,
			&corev1.EnvVarSource{},
		).ResourceFieldRef; from != nil &&
			from.ContainerName != "" &&
			!slices.ContainsFunc(
				t.Containers(),
				func(other Container) bool { return other.Name == from.ContainerName },
			) {
			return &Fault{
				Reason: ConfigError,
				Path:   c.Path.Field("env").Item(i, "name="+env.Name),
				Message: fmt.Sprintf(
					"%s is read from the container %s, which the pod lacks",
					env.Name,
					from.ContainerName,
				),
			}
		}
	}

	for i, mount := range c.VolumeMounts {
		if path := c.expand(
			mount.SubPathExpr,
		); strings.HasPrefix(path, "/") ||
			slices.Contains(strings.Split(path, "/"), "..") {
			return &Fault{
				Reason:  ConfigError,
				Path:    c.Path.Field("volumeMounts").Item(i, "").Field("subPathExpr"),
				Message: "subPathExpr leads out of its volume",
			}
		}
		for _, name := range variablesIn(mount.SubPathExpr) {
			if !c.mayDefine(name) {
				return &Fault{Reason: ConfigError, Path: c.Path.Field("volumeMounts").Item(i, "").Field("subPathExpr"),
					Message: fmt.Sprintf("subPathExpr uses the variable %s, which has no value", name)}
			}
		}
	}

	return nil
}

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
	return path, nonRoot != nil && *nonRoot && user != nil && *user == 0
}

// expand puts in the variables whose values the container spells out.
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
	for _, rest := range strings.Split(strings.ReplaceAll(expression, "$$", ""), "$(")[1:] {
		if name, _, closed := strings.Cut(rest, ")"); closed {
			names = append(names, name)
		}
	}
	return names
}
