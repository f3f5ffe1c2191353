package check

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// checkCharts rehearses the changed charts that no Application has been rehearsed with.
func (c *checker) checkCharts(ctx context.Context, bar *progress.Bar) error {
	head := c.surveyed.Comparisons[0].Head
	picker := c.newPicker()

	request := suite.Request{
		Target:       c.Target,
		Paths:        c.chartPaths(),
		Config:       c.ChartConfig,
		Phases:       []delivery.Phase{delivery.Install, delivery.Resync},
		ChangedSince: c.base.Commit,
		BaseName:     c.base.Name,
		Cache:        c.Cache,
		Shard:        suite.Shard{Index: 1, Of: 1},
		PlainHTTP:    c.PlainHTTP,
		Fetch:        fetch.Options{Replacements: head.Fetcher.Replacements, Offline: c.Offline},
		Skip:         picker.skips,
		MayBeEmpty:   true,
	}
	request.Facts = c.ChartFacts
	if filepath.Dir(c.Config) != "." {
		request.Config = c.Config // a chart would not find it
	}
	if c.Out != "" {
		request.Out = filepath.Join(c.Out, chartsFolder)
	}

	_, runs, err := suite.Run(ctx, c.pool, request, bar)
	if err != nil {
		return err
	}

	c.result.ChartCount = len(picker.taken)
	for _, r := range runs {
		c.addChartRun(r)
	}
	c.noteUnread(picker.taken)
	return nil
}

// chartPaths are the folders to search for charts.
func (c *checker) chartPaths() []string {
	paths := c.Paths
	if len(paths) == 0 {
		paths = suite.ChartDirs()
	}
	if len(paths) == 0 {
		return []string{c.repo.Shortest()}
	}

	// A path may be gone with the change.
	return slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return !userfile.Exists(path) })
}

func (c *checker) addChartRun(r receipt.Run) {
	c.result.Runs = append(c.result.Runs, r)

	if r.Chart != nil && r.Chart.Spec.Upgrade != nil {
		c.addImages(r.Name, r.Chart.Spec.Upgrade.Images)
	}

	if r.Error != "" {
		left := receipt.NotRendered{Name: r.Name, Reason: r.Error, Reached: true}
		if r.WorkedAtBase {
			left.Result = finding.ResultBlocked
		}
		c.result.NotJudged = slices.Insert(c.result.NotJudged, 0, left)
	}
}

// noteUnread names the changed YAML files that have reached neither an Application nor a chart.
func (c *checker) noteUnread(charts map[string]bool) {
	var unread []string
	for _, file := range c.surveyed.Comparisons[0].Unexplained {
		holdsFile := func(dir string) bool { return dir == "." || apps.Within(file, dir) }
		if c.flux != nil && c.flux.Reads(file) {
			continue
		}
		if manifest.IsFileName(file) && !slices.ContainsFunc(slices.Collect(maps.Keys(charts)), holdsFile) {
			unread = append(unread, file)
		}
	}

	c.result.Notes = append(c.result.Notes, affected.WhyUnread(unread, c.surveyed.Comparisons)...)
}

// picker chooses the charts that are rehearsed by themselves.
type picker struct {
	*checker
	isDelivered func(dir string) bool
	// withSettings are the names of the charts that the settings file has something for.
	withSettings []string
	// taken holds the folder of each chart that is not skipped, from the top of the repository.
	taken map[string]bool
}

func (c *checker) newPicker() *picker {
	var surveys []*affected.Survey
	for _, one := range c.surveyed.Comparisons {
		surveys = append(surveys, one.Head)
	}

	p := &picker{checker: c, isDelivered: affected.DeliveredCharts(surveys...), taken: map[string]bool{}}
	if c.Config != "" {
		p.withSettings = waiver.Charts(c.Config)
	}
	return p
}

func (p *picker) skips(job suite.Job) bool {
	dir, _ := p.repo.Rel(job.Path)
	name := fetch.ChartName(job.Path)

	// An archive has been published, and what git ignores is no part of a change.
	i, _ := slices.BinarySearch(p.files, dir+"/")
	isTracked := dir == "." || (i < len(p.files) && strings.HasPrefix(p.files[i], dir+"/"))

	hasOwnValues := job.Values != "" || slices.Contains(p.withSettings, name)
	isDelivered := p.isDelivered(dir) || (p.flux != nil && p.flux.Delivers(dir))
	if !isTracked || p.Excludes(dir) || p.Excludes(name) || (isDelivered && !hasOwnValues) {
		return true
	}

	p.taken[dir] = true
	return false
}
