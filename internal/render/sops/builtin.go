package sops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// With these annotations, the output of a plugin asks for what a builtin generator has options for.
const (
	behaviorAnnotation = "kustomize.config.k8s.io/behavior"
	hashAnnotation     = "kustomize.config.k8s.io/needs-hash"
)

type metadata struct {
	Name        string            `yaml:"name"`
	Namespace   string            `yaml:"namespace,omitempty"`
	Labels      map[string]string `yaml:"labels,omitempty"`
	Annotations map[string]string `yaml:"annotations,omitempty"`
}

// generated is a Secret or a ConfigMap that KSOPS would make.
type generated struct {
	kind       string
	metadata   metadata
	secretType string
	immutable  bool
	entries    map[string]string
}

// builtinConfig configures Kustomize's SecretGenerator or ConfigMapGenerator.
type builtinConfig struct {
	APIVersion string   `yaml:"apiVersion"`
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`

	Name      string         `yaml:"name"`
	Namespace string         `yaml:"namespace,omitempty"`
	Type      string         `yaml:"type,omitempty"`
	Behavior  string         `yaml:"behavior,omitempty"`
	Literals  []string       `yaml:"literals,omitempty"`
	Options   builtinOptions `yaml:"options"`
}

type builtinOptions struct {
	Labels                map[string]string `yaml:"labels,omitempty"`
	Annotations           map[string]string `yaml:"annotations,omitempty"`
	DisableNameSuffixHash bool              `yaml:"disableNameSuffixHash"`
	Immutable             bool              `yaml:"immutable,omitempty"`
}

// builtin returns the configuration, named id, with which Kustomize makes the object itself.
func (g generated) builtin(id string) (*yaml.Node, error) {
	if g.metadata.Name == "" {
		return nil, fmt.Errorf("one %s has no name. Give it metadata.name", g.kind)
	}

	needsHash, err := strconv.ParseBool(cmp.Or(g.metadata.Annotations[hashAnnotation], "false"))
	if err != nil {
		return nil, fmt.Errorf(`%s %s has %s: %q. Write "true" or "false"`,
			g.kind, g.metadata.Name, hashAnnotation, g.metadata.Annotations[hashAnnotation])
	}

	annotations := maps.Clone(g.metadata.Annotations)
	delete(annotations, behaviorAnnotation)
	delete(annotations, hashAnnotation)

	node := &yaml.Node{}
	err = node.Encode(builtinConfig{
		APIVersion: "builtin",
		Kind:       g.kind + "Generator",
		Metadata:   metadata{Name: id},
		Name:       g.metadata.Name,
		Namespace:  g.metadata.Namespace,
		Type:       g.secretType,
		Behavior:   g.metadata.Annotations[behaviorAnnotation],
		Literals:   g.literals(),
		Options: builtinOptions{
			Labels:                g.metadata.Labels,
			Annotations:           annotations,
			DisableNameSuffixHash: !needsHash,
			Immutable:             g.immutable,
		},
	})
	return node, err
}

// literals returns the entries as KEY="VALUE". Kustomize takes off one pair of quotes, and unescapes nothing.
// A configuration holds only text, so other bytes are replaced.
func (g generated) literals() (literals []string) {
	for _, key := range slices.Sorted(maps.Keys(g.entries)) {
		literals = append(literals, key+`="`+strings.ToValidUTF8(g.entries[key], "?")+`"`)
	}
	return literals
}
