package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/object"
)

// longestArgument is the most bytes that Linux takes in one argument or variable, with its closing zero.
const longestArgument = 128 << 10

// setAtRunTime stands for the value of a variable that only a running pod knows, such as its name.
const setAtRunTime = "x"

// variable is one entry of a container's environment.
type variable struct {
	value string
	path  object.Path
}

// environment is a container's variables. It is open if a source could not be read, which may add any.
type environment struct {
	variables map[string]variable
	open      bool
}

func (t *Template) environmentOf(c Container, read ConfigReader) environment {
	env := environment{variables: map[string]variable{}}

	for i, from := range c.EnvFrom {
		source := object.Core("Secret", t.Namespace, "")
		if from.SecretRef != nil {
			source.Name = from.SecretRef.Name
		} else if from.ConfigMapRef != nil {
			source = object.Core("ConfigMap", t.Namespace, from.ConfigMapRef.Name)
		}

		// Facts need not list a Secret's keys, and a pod may fill in an object that is empty.
		entries, _ := read(source)
		env.open = env.open || len(entries) == 0

		for name, value := range entries {
			env.variables[from.Prefix+name] = variable{value, c.Path.Field("envFrom").Item(i, "")}
		}
	}

	for i, own := range c.Env {
		value := env.expand(own.Value)
		if own.ValueFrom != nil {
			value = t.valueFrom(own.ValueFrom, read)
		}
		env.variables[own.Name] = variable{value, c.Path.Field("env").Item(i, "name="+own.Name)}
	}
	return env
}

func (t *Template) valueFrom(from *corev1.EnvVarSource, read ConfigReader) string {
	var entries map[string]string
	var key string

	switch {
	case from.SecretKeyRef != nil:
		entries, _ = read(object.Core("Secret", t.Namespace, from.SecretKeyRef.Name))
		key = from.SecretKeyRef.Key
	case from.ConfigMapKeyRef != nil:
		entries, _ = read(object.Core("ConfigMap", t.Namespace, from.ConfigMapKeyRef.Name))
		key = from.ConfigMapKeyRef.Key
	}

	if value, known := entries[key]; known {
		return value
	}
	return setAtRunTime
}

// expand substitutes each $(NAME) that has a value. It stops growing where a process could no longer take the result.
func (e environment) expand(text string) string {
	for _, name := range variablesIn(text) {
		if known, has := e.variables[name]; has && len(text) < longestArgument {
			text = strings.Replace(text, "$("+name+")", known.value, 1)
		}
	}
	return text
}

func (e environment) mayDefine(name string) bool {
	known, has := e.variables[name]
	if has {
		return known.value != ""
	}

	// A kubelet adds variables for each Service.
	return e.open || strings.Contains(name, "_SERVICE_") || strings.Contains(name, "_PORT")
}

// fault finds a variable that no process can be given.
func (e environment) fault() *Fault {
	for _, name := range slices.Sorted(maps.Keys(e.variables)) {
		known := e.variables[name]

		switch {
		case strings.ContainsRune(known.value, 0):
			message := fmt.Sprintf("the variable %s holds a zero byte, which no environment can", name)
			return &Fault{Reason: RunError, Path: known.path, Message: message, Fix: "Mount binary data as a file."}

		case len(name)+len("=")+len(known.value) >= longestArgument:
			message := fmt.Sprintf("the variable %s is longer than the 128 KiB that Linux takes", name)
			return &Fault{Reason: RunError, Path: known.path, Message: message, Fix: "Mount it as a file."}
		}
	}
	return nil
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
