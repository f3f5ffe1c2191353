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

// ChartName returns the name of the chart in a folder, or "" if there is none.
func ChartName(dir string) string {
	metadata, _ := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml"))
	if metadata == nil {
		return ""
	}
	return metadata.Name
}

// LocalDependencies are the folders of a chart's file:// dependencies, by the names under which they render.
func LocalDependencies(dir string) map[string]string {
	folders := map[string]string{}
	metadata, err := chartutil.LoadChartfile(filepath.Join(dir, "Chart.yaml"))
	if err != nil {
		return folders
	}

	for _, d := range metadata.Dependencies {
		if d == nil {
			continue
		}
		if folder := folderOf(d, dir); folder != "" {
			folders[cmp.Or(d.Alias, d.Name)] = folder
		}
	}

	return folders
}

// folderOf returns the folder of a file:// dependency of the chart in dir. It returns "" for any other dependency,
// and if the folder holds no chart.
func folderOf(d *helmchart.Dependency, dir string) string {
	folder, isFileURL := strings.CutPrefix(d.Repository, "file://")
	if isFileURL && userfile.Exists(filepath.Join(dir, folder, "Chart.yaml")) {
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

// isOutdated reports whether the archived subchart have must be replaced in the chart c. It must if it is the copy
// of a folder, which may have changed since, or if Chart.yaml or Chart.lock asks for another version.
func isOutdated(have *helmchart.Metadata, c *helmchart.Chart, dir string) bool {
	unrelated := func(d *helmchart.Dependency) bool {
		return d == nil || d.Name != have.Name || d.Repository == ""
	}

	satisfied := func(d *helmchart.Dependency) bool {
		if folderOf(d, dir) != "" {
			return false
		}

		constraint, constraintErr := semver.NewConstraint(d.Version)
		version, versionErr := semver.NewVersion(have.Version)
		return constraintErr != nil || versionErr != nil || constraint.Check(version)
	}

	lock := cmp.Or(c.Lock, &helmchart.Lock{})
	for _, declared := range [][]*helmchart.Dependency{c.Metadata.Dependencies, lock.Dependencies} {
		asked := slices.DeleteFunc(slices.Clone(declared), unrelated)
		if len(asked) > 0 && !slices.ContainsFunc(asked, satisfied) {
			return true
		}
	}

	return false
}
