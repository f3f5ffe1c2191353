package discover

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/kustomize"
)

// Settings finds Argo CD's settings among the files of a repository, whose top is given. A base comes before what is
// laid over it. Samples count only if a root lies among them.
func Settings(top Place, files []string, roots []*apps.Root) (all []apps.Settings) {
	for _, name := range files {
		file := top.join(name)
		if !manifest.IsFileName(name) || isSample(top, name, roots) || !file.marks().settings {
			continue
		}

		r := &settingsReader{file: file}
		r.Settings = apps.Settings{Data: map[string]string{}, Plugins: map[string]apps.Tool{}, Files: []string{name}}

		text, _ := file.text()
		r.readText(string(text), false)
		if len(r.Data)+len(r.Plugins) > 0 {
			all = append(all, r.Settings)
		}
	}

	slices.SortStableFunc(all, func(a, b apps.Settings) int { return layerOf(a.Files[0]) - layerOf(b.Files[0]) })
	return all
}

var sampleFolder = regexp.MustCompile(`^(.*/)?(docs?|examples?|samples?|tests?|testdata|e2e)/`)

func isSample(top Place, file string, roots []*apps.Root) bool {
	folder := sampleFolder.FindString(file)
	if folder == "" {
		return false
	}

	dir := top.join(folder).whole()
	return !slices.ContainsFunc(roots, func(root *apps.Root) bool { return apps.Within(root.At, dir) })
}

// layers match the files that others are laid over, lowest first: a vendored chart, a base, and a chart's own values.
var layers = []*regexp.Regexp{
	regexp.MustCompile(`./charts/.*values\.yaml$`),
	regexp.MustCompile(`(^|/)(bases?|common|upstream)/|(^|/)install\.yaml$`),
	regexp.MustCompile(`(^|/)values\.yaml$`),
	regexp.MustCompile(`(^|/)argocd-cm\.ya?ml$`),
	regexp.MustCompile(``),
}

func layerOf(file string) int {
	return slices.IndexFunc(layers, func(layer *regexp.Regexp) bool { return layer.MatchString(file) })
}

// decidingKey matches the keys of argocd-cm that change a render, a diff, a sync or a health check.
var decidingKey = regexp.MustCompile(`^(kustomize|helm|jsonnet|resource|application)\.|^installationID$`)

// settingsReader collects the settings of one file.
type settingsReader struct {
	apps.Settings
	file Place
}

// readText reads YAML. isPatch is true if it is known to be a patch of argocd-cm.
func (r *settingsReader) readText(text string, isPatch bool) {
	for _, document := range manifest.Split(text) {
		var value any
		if err := yaml.Unmarshal([]byte(document.Text), &value); err != nil {
			continue // it is a template, or its own render reports it
		}

		if isPatch {
			r.readPatch(value)
		} else {
			object.Walk(value, r.visit)
		}
	}
}

func textAt(value any, names ...string) string {
	text, _ := object.Fields(names...).Get(value).(string)
	return text
}

// visit looks at one value of a document, and reports whether to look inside it.
func (r *settingsReader) visit(at object.Path, value any) bool {
	const name = common.ArgoCDConfigMapName
	get := func(names ...string) any { return object.Fields(names...).Get(value) }

	// An inline patch, inline values or a ConfigMap's file is YAML inside YAML.
	if text, isText := value.(string); isText {
		if strings.Contains(text, ": ") && marksOf([]byte(text)).settings {
			r.readText(text, false)
		}
		return false
	}

	switch {
	case textAt(value, "kind") == "CustomResourceDefinition":
		return false
	case textAt(value, "kind") == "ConfigMap" && textAt(value, "metadata", "name") == name:
		r.setAll(get("data"))
	case textAt(value, "kind") == "ConfigManagementPlugin":
		r.addPlugin(textAt(value, "metadata", "name"), get("spec"))
	case textAt(value, "target", "name") == name:
		r.readText(textAt(value, "patch")+r.besideFile(textAt(value, "path")), true)
	case at.Under("configMapGenerator") && textAt(value, "name") == name:
		r.readGenerator(object.Convert[generator](value))
	}

	// The values of a chart that installs Argo CD.
	r.setAll(get("server", "config"))
	r.setAll(get("configs", "cm"))

	plugins, _ := get("configs", "cmp", "plugins").(map[string]any)
	for pluginName, spec := range plugins {
		r.addPlugin(pluginName, spec)
	}
	return true
}

// besideFile is the text of a file that this one names, or "".
func (r *settingsReader) besideFile(name string) string {
	if name == "" {
		return ""
	}

	text, _ := r.file.join("..").join(name).text()
	return string(text)
}

// readPatch reads a strategic merge patch or a JSON patch.
func (r *settingsReader) readPatch(patch any) {
	r.setAll(object.Fields("data").Get(patch))

	operations, _ := patch.([]any)
	for _, operation := range operations {
		pointer := textAt(operation, "path")
		value := object.Fields("value").Get(operation)

		if key, isEntry := strings.CutPrefix(pointer, "/data/"); isEntry {
			r.set(strings.NewReplacer("~1", "/", "~0", "~").Replace(key), value)
		} else if pointer == "/data" {
			r.setAll(value)
		}
	}
}

// generator is an entry of a kustomization's configMapGenerator.
type generator struct {
	Literals []string `json:"literals"`
	Files    []string `json:"files"`
}

func (r *settingsReader) readGenerator(g *generator) {
	for _, literal := range g.Literals {
		key, value, _ := strings.Cut(literal, "=")
		r.set(key, strings.Trim(value, `"'`))
	}

	for _, source := range g.Files {
		key, _, _ := strings.Cut(source, "=")
		r.set(filepath.Base(key), r.besideFile(kustomize.WithoutKey(source)))
	}
}

func (r *settingsReader) setAll(data any) {
	entries, _ := data.(map[string]any)
	for key, value := range entries {
		r.set(key, value)
	}
}

func (r *settingsReader) set(key string, value any) {
	text := fmt.Sprint(value)
	isEncrypted := strings.HasPrefix(text, "ENC[")
	if value != nil && decidingKey.MatchString(key) && !isEncrypted {
		r.Data[key] = text
	}
}

// pluginSpec is the part of a ConfigManagementPlugin that says what it runs.
type pluginSpec struct {
	Version  string        `json:"version"`
	Init     pluginCommand `json:"init"`
	Generate pluginCommand `json:"generate"`
}

type pluginCommand struct {
	Command []string `json:"command"`
	Args    []string `json:"args"`
}

func (c pluginCommand) String() string {
	return strings.TrimSpace(strings.Join(slices.Concat(c.Command, c.Args), " "))
}

// onlyKustomize matches a command that does nothing but build the source's folder.
var onlyKustomize = regexp.MustCompile(`^(\S*sh -c\s+)?(\S*/)?kustomize build` +
	`(\s+(\./?|--enable-(helm|alpha-plugins|exec)|--load-restrictor[= ]\w+))*$`)

// addPlugin maps a plugin to Kustomize if that is all that it runs.
func (r *settingsReader) addPlugin(name string, value any) {
	spec := object.Convert[pluginSpec](value)
	if spec.Init.String() != "" || !onlyKustomize.MatchString(spec.Generate.String()) {
		return
	}

	r.Plugins[name] = apps.Kustomize
	if spec.Version != "" {
		r.Plugins[name+"-"+spec.Version] = apps.Kustomize
	}
}

// GivenSettings reads the user's file with argocd-cm at one place.
func GivenSettings(file Place) (map[string]string, error) {
	text, err := file.text()
	if err != nil {
		return nil, err
	}
	return apps.ParseSettings(file.Name, text)
}
