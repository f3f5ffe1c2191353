package apps

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/common"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Settings are what is known of how one Argo CD is set up.
type Settings struct {
	// Data is that of argocd-cm.
	Data map[string]string
	// Plugins maps the config management plugins that only run Kustomize to it.
	Plugins map[string]Tool
	// Files are the repository's files that they come from.
	Files []string
}

// settingsFor lays the settings of the repository's files over one another. It passes over the files of other Argo CDs,
// and lays those of this one last. A file belongs to an Argo CD if its path holds that one's name.
func settingsFor(name string, others []string, found []Settings) Settings {
	var shared, own []Settings
	for _, s := range found {
		isFor := func(argoCD string) bool { return mentions(s.Files[0], argoCD) }
		if isFor(name) {
			own = append(own, s)
		} else if !slices.ContainsFunc(others, isFor) {
			shared = append(shared, s)
		}
	}

	all := Settings{Data: map[string]string{}, Plugins: map[string]Tool{}}
	for _, s := range slices.Concat(shared, own) {
		maps.Copy(all.Data, s.Data)
		maps.Copy(all.Plugins, s.Plugins)
		if len(s.Data) > 0 {
			all.Files = append(all.Files, s.Files...)
		}
	}
	return all
}

var wordBreak = regexp.MustCompile(`[^\pL\pN]+`)

// mentions reports whether a path holds a name as whole words.
func mentions(file, name string) bool {
	words := func(text string) string { return " " + wordBreak.ReplaceAllString(text, " ") + " " }
	return name != "" && strings.Contains(words(file), words(name))
}

// ReadSettings reads Argo CD's argocd-cm: a ConfigMap, or just its data.
func ReadSettings(path string) (map[string]string, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	return ParseSettings(path, text)
}

// ParseSettings is ReadSettings for a file that has been read.
func ParseSettings(path string, text []byte) (map[string]string, error) {
	manifests, err := manifest.Parse(path, string(text))
	if err != nil {
		return nil, err
	}

	for _, m := range manifests {
		key := m.Key()
		isArgoCDConfigMap := key.Kind == "ConfigMap" && (key.Name == common.ArgoCDConfigMapName || len(manifests) == 1)

		switch {
		case isArgoCDConfigMap, key.Kind == "" && object.Has(m.Object, "data"):
			return object.Entries(m.Object), nil
		case key.Kind == "":
			return object.Entries(&object.Object{Object: map[string]any{"data": m.Object.Object}}), nil
		}
	}

	return nil, fmt.Errorf("%s holds no ConfigMap argocd-cm. "+
		"Save `kubectl -n argocd get configmap argocd-cm -o yaml` in it", path)
}

// WithSettings is the same environment with another content of the Settings file.
func (s *Environment) WithSettings(data map[string]string) *Environment {
	other := *s
	other.ArgoCD = data
	return &other
}
