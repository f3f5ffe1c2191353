// Package suite rehearses many charts, each with each of its values files, and keeps one receipt for each run.
// It finds the charts, splits them into shards, skips those that have not changed, and gathers the shards' results.
// It leaves the rehearsal of one chart to job/run, and prints nothing but progress.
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
	// Name is unique in the suite, and safe to use as a folder's name.
	Name string
	// Path is a chart or a package. Base selects a package's base, and Values a chart's values file. Both may be empty.
	Path, Base, Values string
}

// find lists the jobs under some paths, sorted by name. A chart with files ci/*-values.yaml has one job for each
// file, as in chart-testing.
func find(paths, excluded []string) ([]Job, error) {
	byPath := map[string][]Job{}
	for _, root := range paths {
		if err := collectJobs(root, excluded, byPath); err != nil {
			return nil, err
		}
	}

	var all []Job
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		all = append(all, byPath[path]...)
	}

	nameAll(all)
	slices.SortFunc(all, func(a, b Job) int { return strings.Compare(a.Name, b.Name) })
	return all, nil
}

// collectJobs adds the jobs under root to byPath, by the absolute path of their chart or package.
// It does not look inside charts, packages or hidden folders.
func collectJobs(root string, excluded []string, byPath map[string][]Job) error {
	if _, err := os.Stat(root); err != nil {
		return fmt.Errorf("%s does not exist. Check the path", root)
	}
	if userfile.IsDir(root) {
		root += "/" // The slash makes WalkDir follow a symbolic link to a folder.
	}

	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}

		isRoot := path == root
		if !isRoot && strings.HasPrefix(entry.Name(), ".") {
			return skipEntry(entry)
		}

		path = filepath.Clean(path)
		jobs := jobsOf(path, isRoot)
		if jobs == nil {
			return nil
		}

		absolute, _ := filepath.Abs(path)
		if !slices.Contains(excluded, filepath.Base(absolute)) {
			byPath[absolute] = jobs
		}
		return skipEntry(entry)
	})
}

// skipEntry is what a walk returns to go on after an entry. For a file, fs.SkipDir would skip its siblings too.
func skipEntry(entry fs.DirEntry) error {
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

// jobsOf lists the jobs of the chart or package at a path, or returns nil if there is neither.
// A package's file, unlike its folder, counts only if the user named it.
func jobsOf(path string, named bool) (jobs []Job) {
	if _, err := os.Stat(filepath.Join(path, "Chart.yaml")); err == nil {
		files, _ := fs.Glob(os.DirFS(path), "ci/*-values.yaml")
		for _, file := range files {
			jobs = append(jobs, Job{Path: path, Values: filepath.Join(path, file)})
		}
		if len(jobs) == 0 {
			return []Job{{Path: path}}
		}
		return jobs
	}

	if file := packagefile.Find(path); file != "" && (named || userfile.IsDir(path)) {
		for _, base := range packagefile.Bases(file) {
			jobs = append(jobs, Job{Path: path, Base: base})
		}
		if len(jobs) == 0 {
			return []Job{{Path: path}} // The job's run reports what is wrong with the package.
		}
		return jobs
	}

	if strings.HasSuffix(path, ".tgz") && !userfile.IsDir(path) {
		return []Job{{Path: path}}
	}
	return nil
}

var unsafeInName = regexp.MustCompile(`[^\pL\pN._+-]+`)

// nameAll names each job after its folder, and after as many parent folders as it takes to make the name unique.
// Names that differ only in case count as the same.
func nameAll(jobs []Job) {
	depths := make([]int, len(jobs))
	for {
		uses := map[string]int{}
		for i := range jobs {
			jobs[i].Name = nameOf(jobs[i], depths[i], i)
			uses[strings.ToLower(jobs[i].Name)]++
		}
		if len(uses) == len(jobs) {
			return
		}

		for i := range jobs {
			if uses[strings.ToLower(jobs[i].Name)] > 1 {
				depths[i]++
			}
		}
	}
}

// nameOf builds a name from a job's folder, depth parent folders, and its base or values file.
// Once the parent folders are used up, the job's position in the suite makes the name unique.
func nameOf(job Job, depth, position int) string {
	absolute, _ := filepath.Abs(job.Path)
	parts := strings.Split(strings.TrimSuffix(absolute, ".tgz"), "/")
	name := strings.Join(parts[max(1, len(parts)-1-depth):], "-")

	// valuesName is "/" for a job without a values file.
	valuesName := strings.TrimSuffix(filepath.Base("/"+job.Values), "-values.yaml")
	if choice := cmp.Or(job.Base, valuesName); choice != "/" {
		name += "--" + choice
	}
	if depth > len(parts) {
		name += fmt.Sprint("-", position)
	}

	return strings.TrimLeft(unsafeInName.ReplaceAllString(name, "-"), ".")
}

// unknownCharts lists the charts that have settings in the config file, and that no job rehearses.
// It lists none if the name of any job's chart cannot be read.
func unknownCharts(config string, jobs []Job) []string {
	names := waiver.Charts(config)
	for _, job := range jobs {
		if len(names) == 0 {
			break
		}

		chartName := fetch.ChartName(job.Path)
		if chartName == "" {
			return nil
		}
		names = slices.DeleteFunc(names, func(name string) bool { return name == chartName })
	}
	return names
}
