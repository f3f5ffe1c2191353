// Package suite rehearses many charts, each with each of its values files, and keeps one receipt a run.
// It prints nothing but progress.
package suite

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/render/packagefile"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Job is one run of a suite.
type Job struct {
	// Name is unique, and fit to be a folder's.
	Name string
	// Path is a chart or a package. Base and Values are each a further choice, or empty.
	Path, Base, Values string
}

// find lists the jobs under some paths, by name. A chart with files ci/*-values.yaml has one for each, as under
// chart-testing.
func find(paths, excluded []string) ([]Job, error) {
	byPath := map[string][]Job{}
	for _, root := range paths {
		if _, err := os.Stat(root); err != nil {
			return nil, fmt.Errorf("%s does not exist. Check the path", root)
		}

		slash := ""
		if userfile.IsDir(root) {
			slash = "/"
		}

		top := root + slash // so that a link to a folder is followed
		if err := filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}

			var skip error
			if entry.IsDir() {
				skip = fs.SkipDir
			}

			isTop := path == top
			path = filepath.Clean(path)
			if !isTop && strings.HasPrefix(entry.Name(), ".") {
				return skip
			}

			jobs := jobsOf(path, isTop)
			if jobs == nil {
				return nil
			}
			if absolute, _ := filepath.Abs(path); !slices.Contains(excluded, filepath.Base(absolute)) {
				byPath[absolute] = jobs
			}
			return skip
		}); err != nil {
			return nil, err
		}
	}

	var all []Job
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		all = append(all, byPath[path]...)
	}

	if len(all) == 0 {
		return nil, fmt.Errorf(
			"there is no chart or package in %s. Give the folders that hold them",
			strings.Join(paths, ", "),
		)
	}

	nameAll(all)
	slices.SortFunc(all, func(a, b Job) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

func jobsOf(path string, named bool) (jobs []Job) {
	if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
		files, _ := fs.Glob(os.DirFS(path), "ci/*-values.yaml")
		for _, file := range files {
			jobs = append(jobs, Job{Path: path, Values: filepath.Join(path, file)})
		}
		return append(jobs, Job{Path: path})[:max(len(jobs), 1)]
	}

	if file := packagefile.Find(path); file != "" && (named || userfile.IsDir(path)) {
		for _, base := range packagefile.Bases(file) {
			jobs = append(jobs, Job{Path: path, Base: base})
		}
		return append(jobs, Job{Path: path})[:max(len(jobs), 1)] // its run says what is wrong with it
	}

	if strings.HasSuffix(path, ".tgz") && !userfile.IsDir(path) {
		return []Job{{Path: path}}
	}
	return nil
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN._+-]+`)

// nameAll names each job by as many of its folders as tell it from the others.
func nameAll(jobs []Job) {
	depths := make([]int, len(jobs))
	for {
		taken := map[string]int{}
		for i := range jobs {
			absolute, _ := filepath.Abs(jobs[i].Path)
			parts := strings.Split(strings.TrimSuffix(absolute, ".tgz"), "/")
			name := strings.Join(parts[max(1, len(parts)-1-depths[i]):], "-")
			if choice := cmp.Or(
				jobs[i].Base,
				strings.TrimSuffix(filepath.Base("/"+jobs[i].Values), "-values.yaml"),
			); choice != "/" {
				name += "--" + choice
			}
			if depths[i] > len(parts) {
				name += fmt.Sprint("-", i)
			}

			jobs[i].Name = strings.TrimLeft(unsafeInName.ReplaceAllString(name, "-"), ".")
			taken[strings.ToLower(jobs[i].Name)]++
		}

		if len(taken) == len(jobs) {
			return
		}

		for i := range jobs {
			if taken[strings.ToLower(jobs[i].Name)] > 1 {
				depths[i]++
			}
		}
	}
}

// unknownCharts lists the names with settings that no job has, if all jobs' names can be told.
func unknownCharts(config string, jobs []Job) []string {
	names := waiver.Charts(config)
	for i := 0; i < len(jobs) && len(names) > 0; i++ {
		own := fetch.ChartName(jobs[i].Path)
		names = slices.DeleteFunc(names, func(name string) bool { return own == "" || name == own })
	}
	return names
}
