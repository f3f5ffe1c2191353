package fetch

import (
	"bytes"
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// ChartName is that of the chart in a folder, or empty.
func ChartName(dir string) string {
	metadata, _ := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml"))
	return cmp.Or(metadata, &helmchart.Metadata{}).Name
}

// LocalDependencies are the folders of a chart's file:// dependencies, by the names under which they render.
func LocalDependencies(dir string) map[string]string {
	folders := map[string]string{}
	metadata, err := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml"))
	for i := 0; err == nil && i < len(metadata.Dependencies); i++ {
		if d := metadata.Dependencies[i]; d != nil && folderOf(d, dir) != "" {
			folders[cmp.Or(d.Alias, d.Name)] = folderOf(d, dir)
		}
	}
	return folders
}

func folderOf(d *helmchart.Dependency, dir string) string {
	if folder, local := strings.CutPrefix(
		d.Repository,
		"file://",
	); local &&
		userfile.Exists(filepath.Join(dir, folder, "Chart.yaml")) {
		return filepath.Join(dir, folder)
	}
	return ""
}

// dropOutdated takes out of a loaded chart the archives that `helm dependency build` would replace.
func dropOutdated(c *helmchart.Chart, dir string) {
	c.Raw = slices.DeleteFunc(c.Raw, func(file *common.File) bool {
		if isArchive, _ := path.Match("charts/*.tgz", file.Name); !isArchive {
			return false
		}

		have, err := loader.LoadArchive(bytes.NewReader(file.Data))
		if err != nil || !isOutdated(have.Metadata, c, dir) {
			return false
		}

		c.SetDependencies(slices.DeleteFunc(slices.Clone(c.Dependencies()), func(d *helmchart.Chart) bool {
			return d.Name() == have.Name() && d.Metadata.Version == have.Metadata.Version
		})...)
		return true
	})
}

// isOutdated is true of a copy of a folder, which may have changed since, and of a version that is not asked for.
func isOutdated(have *helmchart.Metadata, c *helmchart.Chart, dir string) bool {
	for _, asked := range [][]*helmchart.Dependency{c.Metadata.Dependencies, cmp.Or(c.Lock, &helmchart.Lock{}).Dependencies} {
		asked = slices.DeleteFunc(
			slices.Clone(asked),
			func(d *helmchart.Dependency) bool { return d == nil || d.Name != have.Name || d.Repository == "" },
		)
		if len(asked) > 0 && !slices.ContainsFunc(asked, func(d *helmchart.Dependency) bool {
			wanted, err := semver.NewConstraint(d.Version)
			version, invalid := semver.NewVersion(have.Version)
			return folderOf(d, dir) == "" && (err != nil || invalid != nil || wanted.Check(version))
		}) {
			return true
		}
	}
	return false
}
