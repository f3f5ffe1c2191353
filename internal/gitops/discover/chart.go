package discover

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/model/manifest"
)

// chartFile is the part of Chart.yaml that matters here.
type chartFile struct {
	Name         string `json:"name"`
	Type         string `json:"type"`
	Dependencies []struct {
		Repository string `json:"repository"`
	} `json:"dependencies"`
}

// chart is a chart that may make Applications.
type chart struct {
	chartFile
	dir Place
	// folders are those of its file:// dependencies.
	folders []Place
	// variants are its other values files.
	variants []Place
	// withApplications counts those of its templates that hold Argo CD's objects, and templates counts all.
	withApplications, templates int
}

// chartRoots are the roots of a chart that may make Applications: one with the values that the user gives, or else one
// for its own values and one for each other values file that it has.
func (s *Search) chartRoots(f *found, dir Place) (roots []*apps.Root) {
	c := readChart(dir)
	named := dir.At == f.top.At && f.isNamed

	if named && len(f.given.Values) > 0 {
		var values []Place
		for _, file := range f.given.Values {
			values = append(values, s.Locate(file))
		}
		roots = []*apps.Root{s.chartRoot(c, values)}
	} else if c.mayMakeApplications() && c.Type != "library" {
		roots = []*apps.Root{s.chartRoot(c, nil)}
		for _, file := range c.variants {
			if !s.excludes(file) {
				roots = append(roots, s.chartRoot(c, []Place{file}))
			}
		}
	}

	for _, root := range roots {
		root.Named = named
	}
	for _, folder := range c.folders {
		f.used[folder.whole()] = true
	}
	return roots
}

func readChart(dir Place) *chart {
	c := &chart{dir: dir}
	text, _ := dir.join("Chart.yaml").text()
	_ = yaml.Unmarshal(text, &c.chartFile) // the render reports what is wrong with it

	c.withApplications, c.templates = countTemplates(dir)
	for _, dependency := range c.Dependencies {
		if folder, isLocal := strings.CutPrefix(dependency.Repository, "file://"); isLocal {
			c.folders = append(c.folders, dir.join(folder))

			withApplications, all := countTemplates(dir.join(folder))
			c.withApplications += withApplications
			c.templates += all
		}
	}

	c.variants = append(filesIn(dir, variantName.MatchString), filesIn(dir.join("ci"), variantName.MatchString)...)
	for _, name := range valuesFolders {
		c.variants = append(c.variants, filesIn(dir.join(name), manifest.IsFileName)...)
	}
	return c
}

func filesIn(dir Place, isWanted func(name string) bool) (files []Place) {
	entries, _ := dir.list()
	for _, entry := range entries {
		if !entry.IsDir() && isWanted(entry.Name()) {
			files = append(files, dir.join(entry.Name()))
		}
	}
	return files
}

// valuesFolders are where people keep a chart's values for each environment.
var valuesFolders = []string{"values", "env", "envs", "environments"}

var variantName = regexp.MustCompile(`^(values.+|.+values)\.ya?ml$`)

// countTemplates counts the templates of a chart and of its unpacked subcharts: those with Argo CD's objects, and all.
func countTemplates(dir Place) (withApplications, all int) {
	var count func(folder Place, inTemplates bool)
	count = func(folder Place, inTemplates bool) {
		entries, _ := folder.list()
		for _, entry := range entries {
			place := folder.join(entry.Name())

			switch {
			case entry.IsDir():
				count(place, inTemplates || entry.Name() == "templates")
			case inTemplates && place.marks().applications:
				withApplications++
				all++
			case inTemplates && manifest.IsFileName(entry.Name()):
				all++
			}
		}
	}

	count(dir.join("templates"), true)
	count(dir.join("charts"), false)
	return withApplications, all
}

func (c *chart) mayMakeApplications() bool {
	describesApplications := func(file Place) bool { return file.marks().sources }
	return c.withApplications > 0 || describesApplications(c.dir.join("values.yaml")) ||
		slices.ContainsFunc(c.variants, describesApplications)
}

func (s *Search) chartRoot(c *chart, values []Place) *apps.Root {
	root := &apps.Root{Set: &apps.Set{}, Kind: apps.Chart, Name: c.dir.Name, At: c.dir.whole()}
	for _, folder := range c.folders {
		root.Reads = append(root.Reads, folder.whole())
	}
	for _, file := range values {
		root.Values = append(root.Values, file.whole())
	}
	if len(values) > 0 {
		root.Name += " with " + values[len(values)-1].Name
	}

	root.Build = sync.OnceValues(func() (*apps.Set, error) { return s.buildChart(root, c, values) })
	return root
}

func (s *Search) buildChart(root *apps.Root, c *chart, files []Place) (*apps.Set, error) {
	const fix = "Give it as the PATH with its values, as in `-f values-prod.yaml`, or leave it out with --exclude."

	values, err := mergedValues(files)
	if err != nil {
		gap := rootGap(root, apps.Invalid, "cannot take its values: "+err.Error(), "")
		return &apps.Set{Gaps: []apps.Gap{gap}}, nil //nolint:nilerr // the user's fault, and so a result
	}

	builder := s.builderOf(c.dir, root)
	builder.Spec.Source.Helm = &v1alpha1.ApplicationSourceHelm{ReleaseName: c.Name, Values: values}

	set, err := s.build(root, builder, fix)
	if err != nil {
		return nil, err
	}

	hasOtherValues := len(files) == 0 && len(c.variants) > 0
	isForApplications := c.withApplications > 0 && 2*c.withApplications >= c.templates
	isEmpty := len(set.Holders())+len(set.Projects)+len(set.Clusters)+len(set.Gaps) == 0

	switch {
	case hasOtherValues && len(set.Gaps) > 0 && !s.gaveApplications(root):
		return &apps.Set{}, nil // its own values are only what the others share
	case isEmpty && isForApplications && len(c.variants) == 0:
		set.Gaps = []apps.Gap{rootGap(root, apps.Unjudged, "makes none with these values", fix)}
	}
	return set, nil
}

// gaveApplications reports whether a root gave Applications before the change.
func (s *Search) gaveApplications(root *apps.Root) bool {
	earlier := s.earlier(root.Key())
	if earlier == nil || earlier.Build == nil {
		return false
	}

	set, err := earlier.Build()
	return err == nil && len(set.Holders()) > 0
}

// mergedValues lays values files over one another as Helm does, and returns them as one text.
func mergedValues(files []Place) (string, error) {
	if len(files) == 0 {
		return "", nil
	}

	merged := map[string]any{}
	for _, file := range files {
		text, err := file.text()
		if err != nil {
			return "", err
		}

		values, err := loader.LoadValues(bytes.NewReader(text))
		if err != nil {
			return "", fmt.Errorf("%s: %w. Correct the YAML", file.Name, err)
		}
		merged = loader.MergeMaps(merged, values)
	}

	text, err := yaml.Marshal(merged)
	return string(text), err
}
