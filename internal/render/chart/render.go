package chart

import (
	"context"
	"fmt"
	"io"
	"log"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"text/template"

	"helm.sh/helm/v4/pkg/action"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/kube"
	"helm.sh/helm/v4/pkg/postrenderer"
	releasev1 "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/klog/v2"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Release is a chart with everything that the user chose for it.
type Release struct {
	Chart           *Chart
	Values          Values
	Name, Namespace string
	// KubeVersion is what the cluster and every render report.
	KubeVersion          string
	SkipSchemaValidation bool
	// PostRenderer may be nil. Only the built-in Helm runs it.
	PostRenderer postrenderer.PostRenderer

	// Program renders where no cluster is at hand. It works in a folder under Scratch.
	Program Program
	Scratch string
}

// Mentions reports whether a word stands in a template, or in any values.
func (r *Release) Mentions(word string) bool {
	return strings.Contains(r.Chart.wholeText(), word) || strings.Contains(fmt.Sprint(r.Values), word)
}

// ActAsHelm gives Helm's packages what Helm's own main function and linker flags would.
var ActAsHelm = sync.OnceFunc(func() {
	kube.ManagedFieldsManager = "helm"
	common.DefaultCapabilities.HelmVersion.Version = buildinfo.Helm()
})

// Silence keeps Helm and client-go from logging to the terminal.
func Silence() {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	log.SetOutput(io.Discard)
	klog.SetSlogLogger(slog.Default())
}

// Offline is the conditions of `helm template --api-versions …`.
func Offline(apiVersions []string) manifest.Conditions {
	return manifest.Conditions{
		APIVersions: slices.Concat(common.DefaultCapabilities.APIVersions, apiVersions),
		Revision:    1,
	}
}

// Template renders as `helm template --include-crds` does. funcs replace the built-in Helm's template functions, and
// may be nil.
func (r *Release) Template(
	ctx context.Context, apiVersions []string, funcs template.FuncMap,
) ([]manifest.Manifest, error) {
	if !r.Program.IsBuiltin() {
		return r.templateByProgram(ctx, apiVersions)
	}

	ctx, done := limit.Render(ctx)
	defer done()

	return userfile.Interruptible(ctx, func() ([]manifest.Manifest, error) {
		loaded, err := r.Chart.Helm()
		if err != nil {
			return nil, err
		}

		config := action.NewConfiguration()
		config.CustomTemplateFuncs = Bounded(funcs)

		install := action.NewInstall(config)
		install.DryRunStrategy = action.DryRunClient
		install.Replace = true
		install.ReleaseName = r.Name
		install.Namespace = r.Namespace
		install.APIVersions = apiVersions
		install.SkipSchemaValidation = r.SkipSchemaValidation
		install.PostRenderer = r.PostRenderer
		install.KubeVersion, err = common.ParseKubeVersion(r.KubeVersion)
		if err != nil {
			return nil, err
		}

		rendered, err := install.RunWithContext(ctx, loaded, CopyValues(r.Values))
		if err != nil {
			return nil, err
		}
		return Manifests(rendered.(*releasev1.Release))
	})
}

// Manifests lists what a Helm release holds, in the order of `helm template`: crds/, objects, hooks.
func Manifests(release *releasev1.Release) ([]manifest.Manifest, error) {
	type source struct{ file, text string }
	var sources []source
	for _, crd := range crdFiles(release.Chart) {
		sources = append(sources, source{crd.Filename, string(crd.File.Data)})
	}

	var file string // a document without a Source comment comes from the same file as the one before it
	for _, document := range manifest.Split(release.Manifest) {
		text := document.Text
		if rest, named := strings.CutPrefix(text, "\n# Source: "); named {
			file, text, _ = strings.Cut(rest, "\n")
		}
		sources = append(sources, source{file, text})
	}

	for _, hook := range release.Hooks {
		sources = append(sources, source{hook.Path, hook.Manifest + "\n"})
	}

	var all []manifest.Manifest
	for _, s := range sources {
		_, inChart, _ := strings.Cut(s.file, "/")
		manifests, err := manifest.Parse(inChart, s.text)
		if err != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}

	if len(all) > limit.Objects {
		return nil, limit.Error{
			What:   fmt.Sprintf("a render of %d objects", len(all)),
			Limit:  fmt.Sprint(limit.Objects),
			Remedy: "Split the chart",
		}
	}

	return all, nil
}

func crdFiles(c *helmchart.Chart) []helmchart.CRD {
	if c == nil {
		return nil
	}
	return c.CRDObjects()
}
