package apps

import (
	"cmp"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"

	"github.com/rehearse/rehearse/internal/gitops/argo"
)

// Tool is a renderer of ours that can stand in for a config management plugin.
type Tool string

// The tools.
const (
	Kustomize Tool = "kustomize"
	Helm      Tool = "helm"
	Directory Tool = "directory"
)

// Tools lists the tools.
var Tools = []Tool{Kustomize, Helm, Directory}

// ParsePlugins reads the NAME=TOOL pairs of --plugin.
func ParsePlugins(pairs []string) (map[string]Tool, error) {
	plugins := map[string]Tool{}
	for _, pair := range pairs {
		name, tool, _ := strings.Cut(pair, "=")
		if !slices.Contains(Tools, Tool(tool)) {
			return nil, fmt.Errorf("the plugin %s is mapped to %q. Write NAME=TOOL, with one of %v", name, tool, Tools)
		}
		plugins[name] = Tool(tool)
	}
	return plugins, nil
}

// toolFor is the tool that stands in for a plugin, or "". The user's word goes before the repository's.
func (v *Version) toolFor(plugin string) Tool {
	return cmp.Or(v.env.plugins[plugin], v.env.plugins["*"], v.Settings.Plugins[plugin])
}

// secretsScheme matches what helm-secrets puts before a values file: its scheme, and the place of a key.
var secretsScheme = regexp.MustCompile(`^(secrets\+[a-z-]+-import[a-z-]*://[^?]*\?|secrets://)(\w+!)?`)

// adapt returns the Application with sources that render here: without a plugin that is mapped to a tool, and without
// helm-secrets. It returns the Application itself if it has neither.
func (v *Version) adapt(app *Application) *Application {
	spec := app.Spec.DeepCopy()
	sources := []*v1alpha1.ApplicationSource{spec.Source}
	for i := range spec.Sources {
		sources = append(sources, &spec.Sources[i])
	}

	adapted := *app
	for _, source := range sources {
		if source == nil {
			continue
		}
		dropSecretsSchemes(source.Helm)

		if source.Plugin != nil && v.toolFor(source.Plugin.Name) != "" {
			tool := v.toolFor(source.Plugin.Name)
			adapted.Adapted = append(adapted.Adapted, fmt.Sprintf("%s in place of %s", tool, pluginName(source)))
			renderWith(tool, source)
		}
	}

	if reflect.DeepEqual(*spec, app.Spec) {
		return app
	}
	adapted.Application = app.DeepCopy()
	adapted.Spec = *spec
	return &adapted
}

func dropSecretsSchemes(helm *v1alpha1.ApplicationSourceHelm) {
	if helm == nil {
		return
	}
	for i, file := range helm.ValueFiles {
		helm.ValueFiles[i] = secretsScheme.ReplaceAllString(file, "")
	}
}

func renderWith(tool Tool, source *v1alpha1.ApplicationSource) {
	source.Plugin = nil

	switch tool {
	case Kustomize:
		source.Kustomize = &v1alpha1.ApplicationSourceKustomize{Version: argo.ByHand}
	case Helm:
		source.Helm = &v1alpha1.ApplicationSourceHelm{}
	case Directory:
		source.Directory = &v1alpha1.ApplicationSourceDirectory{Recurse: true}
	}
}

func pluginName(source *v1alpha1.ApplicationSource) string {
	return strings.TrimSpace("the config management plugin " + source.Plugin.Name)
}

// Foreign names the tool that renders the Application if that tool does not run here, and says what to do about it.
// Otherwise both are empty.
func (a *Application) Foreign() (tool, fix string) {
	if a.Spec.SourceHydrator != nil {
		return "the source hydrator", "Walk an Application whose source is the rendered files."
	}

	for _, s := range a.Spec.GetSources() {
		if s.Plugin != nil {
			const format = "If one of %v renders the same, map the plugin to it, as in --plugin '%s=kustomize'."
			return pluginName(&s), fmt.Sprintf(format, Tools, cmp.Or(s.Plugin.Name, "*"))
		}
	}
	return "", ""
}
