package discover_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/discover"
)

// settingsIn lays the settings of some files over one another.
func settingsIn(files map[string]string) apps.Settings {
	revision := fstest.MapFS{}
	for name, text := range files {
		revision[name] = &fstest.MapFile{Data: []byte(text)}
	}

	top := discover.Place{At: ".", Name: ".", Files: revision, Top: "/repository"}
	found := discover.Settings(top, slices.Sorted(maps.Keys(files)), nil)
	return (&apps.Environment{}).NewVersion(nil, found, nil).Settings
}

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: argocd-cm}\n" +
	"data: {url: x, kustomize.buildOptions: %s}\n"

func TestSettingsAreFoundAsPeopleKeepThem(t *testing.T) {
	const target = "patches:\n- target: {kind: ConfigMap, name: argocd-cm}\n  "
	const operation = `[{"op": "add", "path": "/data/kustomize.buildOptions", "value": "wanted"}]`
	wanted := fmt.Sprintf(configMap, "wanted")
	other := fmt.Sprintf(configMap, "other")

	for name, files := range map[string]map[string]string{
		"a ConfigMap":       {"cm.yaml": wanted},
		"saved on Windows":  {"cm.yaml": "\uFEFF" + strings.ReplaceAll(wanted, "\n", "\r\n")},
		"an inline patch":   {"kustomization.yaml": fmt.Sprintf("patches:\n- patch: %q", wanted)},
		"a JSON patch":      {"kustomization.yaml": target + "patch: '" + operation + "'"},
		"that in a file":    {"a/kustomization.yaml": target + "path: p.json", "a/p.json": operation},
		"a chart's values":  {"values.yaml": "configs:\n  cm:\n    kustomize.buildOptions: wanted"},
		"an umbrella's":     {"values.yaml": "argo-cd: {configs: {cm: {kustomize.buildOptions: wanted}}}"},
		"an old chart's":    {"values.yaml": "server: {config: {kustomize.buildOptions: wanted}}"},
		"inline values":     {"app.yaml": "helm:\n  values: |\n    configs:\n      cm: {kustomize.buildOptions: wanted}"},
		"over a base":       {"a/patch.yaml": wanted, "z/base/cm.yaml": other},
		"beside an example": {"a.yaml": wanted, "docs/z.yaml": other},
		"a generator": {
			"kustomization.yaml": "configMapGenerator: [{name: argocd-cm, literals: [kustomize.buildOptions=wanted]}]",
		},
	} {
		want := map[string]string{"kustomize.buildOptions": "wanted"}
		if got := settingsIn(files).Data; !maps.Equal(got, want) {
			t.Errorf("%s: got %v", name, got)
		}
	}

	another := strings.ReplaceAll(wanted, "argocd-cm", "argocd-cmd-params-cm")
	if got := settingsIn(map[string]string{"cm.yaml": another}).Data; len(got) > 0 {
		t.Errorf("another ConfigMap gives %v", got)
	}
}

func TestOnlyAPluginThatIsKustomizeIsMappedUnasked(t *testing.T) {
	for spec, want := range map[string]apps.Tool{
		`{generate: {command: [kustomize, build, --enable-helm]}}`:                        apps.Kustomize,
		`{generate: {command: [/bin/sh, -c], args: ["kustomize build . --enable-helm"]}}`: apps.Kustomize,
		`{generate: {command: [sh, -c], args: ["kustomize build . | envsubst"]}}`:         "",
		`{generate: {command: [kustomize, build, overlays/prod]}}`:                        "",
		`{init: {command: [./prepare]}, generate: {command: [kustomize, build]}}`:         "",
	} {
		plugin := "kind: ConfigManagementPlugin\nmetadata: {name: own}\nspec: " + spec
		if got := settingsIn(map[string]string{"plugin.yaml": plugin}).Plugins["own"]; got != want {
			t.Errorf("%s is mapped to %q", spec, got)
		}
	}
}
