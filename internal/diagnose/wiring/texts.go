package wiring

import (
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/model/workload"
)

// Text is something that a pod's containers are told: a command line, a variable, or an entry that they read.
type Text struct {
	// In is the workload, ConfigMap or Secret that holds it, and Path where.
	In   object.Ref
	Path object.Path
	// Name is that of the variable or the entry. A command line has none.
	Name, Value string
}

// Texts lists all that a workload's containers are told.
func (g *Graph) Texts(template *workload.Template) []Text {
	all, known := g.texts[template]
	if known {
		return all
	}

	for _, container := range template.Containers() {
		all = append(all, textsOf(template.Owner, container)...)
	}

	for _, need := range slices.Concat(template.Needs(), g.namedConfig(template, all)) {
		all = append(all, g.textsIn(need)...)
	}

	g.texts[template] = all
	return all
}

// namedConfig lists the release's ConfigMaps whose names a pod is told. It reads those through the API.
func (g *Graph) namedConfig(template *workload.Template, told []Text) (needs []workload.Need) {
	if g.rendered == nil {
		g.rendered = g.record.Keys(delivery.Ordinary)
	}

	for _, key := range g.rendered {
		names := func(text Text) bool { return workload.Mentions(text.Value, key.Name) }
		if key.Is("", "ConfigMap") && key.Namespace == template.Namespace && slices.ContainsFunc(told, names) {
			needs = append(needs, workload.Need{Object: key})
		}
	}
	return needs
}

func textsOf(owner object.Ref, c workload.Container) (all []Text) {
	addLine := func(words []string, field ...string) {
		if len(words) > 0 {
			all = append(all, Text{In: owner, Path: c.Path.Field(field...), Value: strings.Join(words, " ")})
		}
	}
	addProbe := func(probe *corev1.Probe, field string) {
		if probe != nil && probe.Exec != nil {
			addLine(probe.Exec.Command, field, "exec", "command")
		}
	}

	for i, variable := range c.Env {
		at := c.Path.Field("env").Item(i, "name="+variable.Name).Field("value")
		all = append(all, Text{In: owner, Path: at, Name: variable.Name, Value: variable.Value})
	}

	addLine(c.Command, "command")
	addLine(c.Args, "args")
	addProbe(c.ReadinessProbe, "readinessProbe")
	addProbe(c.StartupProbe, "startupProbe")
	addProbe(c.LivenessProbe, "livenessProbe")
	return all
}

func (g *Graph) textsIn(need workload.Need) (all []Text) {
	entries, _ := g.Entries(need.Object)

	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if len(need.Keys) == 0 || slices.Contains(need.Keys, key) {
			holder := object.RefOf(g.Find(need.Object))
			all = append(all, Text{In: holder, Path: object.Fields("data", key), Name: key, Value: entries[key]})
		}
	}
	return all
}
