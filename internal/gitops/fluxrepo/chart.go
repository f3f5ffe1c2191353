package fluxrepo

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/fluxcd/pkg/chartutil"
	sourcev1 "github.com/fluxcd/source-controller/api/v1"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// This file finds a HelmRelease's chart. A method that returns nil has reported why.

func (r *rendering) chartOf(ctx context.Context) *chart.Chart {
	template := object.Map(r.self, "spec", "chart", "spec")

	if object.String(r.self, "spec", "chart", "kind") == sourcev1.OCIRepositoryKind {
		described := &object.Object{Object: map[string]any{"spec": template}}
		described.SetKind(sourcev1.OCIRepositoryKind)
		return r.chartInArtifact(ctx, described)
	}

	source := r.sourceOf(r.self)
	switch {
	case source == nil:
		return nil
	case template != nil:
		return r.helmChart(ctx, object.Convert[sourcev1.HelmChartSpec](template), source)
	case source.GetKind() != sourcev1.HelmChartKind:
		return r.chartInArtifact(ctx, source)
	}

	spec := object.Convert[sourcev1.HelmChartSpec](object.Map(source, "spec"))
	if source = r.sourceOf(source); source == nil {
		return nil
	}
	return r.helmChart(ctx, spec, source)
}

// chartInArtifact is an OCIRepository's chart. Its version gets a part of the artifact's digest.
func (r *rendering) chartInArtifact(ctx context.Context, source *object.Object) *chart.Chart {
	loaded, copied := r.fetchChart(ctx, addressOf(source))
	if loaded == nil {
		return nil
	}
	return r.withBuild(loaded, shortRevision(copied.Revision))
}

func (r *rendering) helmChart(ctx context.Context, spec *sourcev1.HelmChartSpec, source *object.Object) *chart.Chart {
	if source.GetKind() != sourcev1.HelmRepositoryKind {
		return r.chartInFiles(ctx, spec, source)
	}

	address := fetch.ChartAddress(object.String(source, "spec", "url"), spec.Chart, cmp.Or(spec.Version, "*"))
	loaded, _ := r.fetchChart(ctx, address)
	if loaded == nil {
		return nil
	}

	files := maps.Collect(loaded.Files())
	loaded = r.withValuesFiles(loaded, spec, func(name string) ([]byte, bool) {
		data, exists := files[name]
		return data, exists
	})
	return r.withBuild(loaded, buildOf(spec, ""))
}

func (r *rendering) fetchChart(ctx context.Context, address fetch.Address) (*chart.Chart, *fetch.Copy) {
	r.Source = receipt.ApplicationSource{
		RepoURL:        fetch.Shown(address.RepoURL),
		Chart:          address.Chart,
		TargetRevision: address.TargetRevision,
	}

	copied, err := r.Fetcher.Fetch(ctx, address)
	if err != nil {
		r.failToFetch(err)
		return nil, nil
	}

	r.Source.Revision = copied.Revision
	loaded := r.load(ctx, copied, copied.Root)

	if r.inRepository && copied.Origin == fetch.Replaced {
		place := r.placeOf(ctx, address)
		if inner := filepath.Join(place, address.Chart); place != "" && len(r.Read(ctx, inner+"/Chart.yaml")) > 0 {
			place = inner
		}
		r.noteFiles(loaded, place)
	}
	return loaded, copied
}

func (r *rendering) chartInFiles(
	ctx context.Context,
	spec *sourcev1.HelmChartSpec,
	source *object.Object,
) *chart.Chart {
	files := r.filesOf(ctx, source, clean(spec.Chart))
	if files == nil {
		return nil
	}

	dir := filepath.Join(files.dir, clean(spec.Chart))
	r.Dir = r.shownIn(files, dir)
	if !userfile.Exists(dir) {
		r.failToRender(fmt.Sprintf("%s has no chart at %s", object.KeyOf(source), spec.Chart))
		return nil
	}

	loaded := r.load(ctx, &fetch.Copy{Root: files.dir}, dir)
	if loaded == nil {
		return nil
	}
	r.noteFiles(loaded, r.Dir)

	loaded = r.withValuesFiles(loaded, spec, func(name string) ([]byte, bool) {
		whole := filepath.Join(files.dir, name)
		r.Files = append(r.Files, r.shownIn(files, whole))

		data, err := userfile.Read(whole)
		return data, err == nil
	})

	return r.withBuild(loaded, buildOf(spec, files.Revision))
}

// noteFiles says that a chart lies in a folder of the repository at hand, unless that is empty.
func (r *rendering) noteFiles(loaded *chart.Chart, dir string) {
	if loaded == nil || dir == "" {
		return
	}

	r.Dir = dir
	r.Files = append(r.Files, dir)
	for name := range loaded.Files() {
		r.Files = append(r.Files, filepath.Join(dir, name))
	}
}

func (r *rendering) load(ctx context.Context, copied *fetch.Copy, dir string) *chart.Chart {
	if err := r.Fetcher.Complete(ctx, copied, dir); err != nil {
		r.failToFetch(err)
		return nil
	}

	loaded, err := chart.Load(ctx, chart.Source{Ref: dir}, r.Scratch)
	if err != nil {
		// The last sentence gives advice about our command line.
		why, _, _ := strings.CutLast(strings.ReplaceAll(err.Error(), dir, "its chart"), ". ")
		r.failToRender(why)
		return nil
	}

	loaded.Ref = cmp.Or(r.Source.Chart, r.Source.Path, r.Source.RepoURL)
	return loaded
}

// withValuesFiles puts the merged files in the place of the chart's values.yaml.
func (r *rendering) withValuesFiles(
	loaded *chart.Chart, spec *sourcev1.HelmChartSpec, read func(name string) ([]byte, bool),
) *chart.Chart {
	if len(spec.ValuesFiles) == 0 {
		return loaded
	}

	merged := common.Values{}
	for _, name := range spec.ValuesFiles {
		data, exists := read(clean(name))
		if !exists && !spec.IgnoreMissingValuesFiles {
			r.failToRender("its source has no values file " + name)
			return nil
		}

		values, err := common.ReadValues(data)
		if err != nil {
			r.failToRender(fmt.Sprintf("%s: %v", name, err))
			return nil
		}
		merged = chartutil.MergeMaps(merged, values)
	}

	changed := r.with(loaded, "values.yaml", merged)
	if changed != nil {
		changed.SHA256 = receipt.Digest([]any{loaded.SHA256, merged})
	}
	return changed
}

func shortRevision(revision string) string {
	return fmt.Sprintf("%.12s", strings.TrimPrefix(revision, "sha256:"))
}

// buildOf is what source-controller adds to the version of a chart that it packs.
func buildOf(spec *sourcev1.HelmChartSpec, revision string) string {
	var parts []string
	if revision != "" && spec.ReconcileStrategy == sourcev1.ReconcileStrategyRevision {
		parts = append(parts, shortRevision(revision))
	}
	if len(spec.ValuesFiles) > 0 {
		parts = append(parts, "1") // the generation of a new HelmChart
	}
	return strings.Join(parts, ".")
}

// withBuild ends a chart's version with a plus and a build, which templates then see.
func (r *rendering) withBuild(loaded *chart.Chart, build string) *chart.Chart {
	if loaded == nil || build == "" {
		return loaded
	}

	metadata := &helmchart.Metadata{}
	err := yaml.Unmarshal(maps.Collect(loaded.Files())["Chart.yaml"], metadata)

	version, notSemantic := semver.NewVersion(loaded.Version)
	if err = cmp.Or(err, notSemantic); err != nil {
		r.failToRender("its chart's version: " + err.Error())
		return nil
	}

	release, _, _ := strings.Cut(version.String(), "+")
	metadata.Version = release + "+" + build
	return r.with(loaded, "Chart.yaml", metadata)
}

func (r *rendering) with(loaded *chart.Chart, name string, content any) *chart.Chart {
	data, err := yaml.Marshal(content)
	if err == nil {
		loaded, err = loaded.With(name, data)
	}

	if err != nil {
		r.failToRender(err.Error())
		return nil
	}
	return loaded
}
