package setup

import (
	"cmp"
	"fmt"
	"path"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/diagnose/waiver"
	"github.com/rehearse/rehearse/internal/gitops/apps"
	"github.com/rehearse/rehearse/internal/gitops/fetch"
	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/fluxwalk"
	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// maxFiles is how many roots in one folder are listed by name. With more, the folder is listed.
const maxFiles = 3

// found is what a repository has, in the words of the settings file. Its paths count from the repository's top.
type found struct {
	waiver.Repository
	facts []string
	// charts are the names of the charts that no Application delivers.
	charts []string
	// unmapped are the plugins that nothing stands in for. open says what else is not rehearsed yet.
	unmapped, open []string
	applications   int
	// flux is nil without Flux. It needs no settings.
	flux *fluxwalk.Job
}

func describe(request affected.Request, surveys []*affected.Survey, flux *fluxwalk.Job) (*found, error) {
	repo := surveys[0].Fetcher.Repo
	inside := func(path string) string {
		if relative, inRepo := repo.Rel(path); inRepo && path != "" {
			return relative
		}
		return path
	}

	f := &found{flux: flux, Repository: waiver.Repository{
		Exclude:        request.Exclude,
		Sources:        inside(request.Sources),
		Clusters:       inside(request.Clusters),
		Elements:       inside(request.Elements),
		ArgoCDSettings: inside(request.Settings),
		Offline:        request.Offline,
		PlainHTTP:      request.PlainHTTP,
		Plugins:        map[string]string{},
	}}

	for _, url := range slices.Concat(request.RepoURLs, surveys[0].Fetcher.Mirrors()) {
		f.RepoURLs = append(f.RepoURLs, fetch.Shown(url))
	}
	for _, pair := range request.Plugins {
		name, tool, _ := strings.Cut(pair, "=")
		f.Plugins[name] = tool
	}
	for _, layer := range request.Facts {
		if !facts.IsBuiltin(layer, layer) {
			layer = inside(layer)
		}
		f.facts = append(f.facts, layer)
	}

	for _, v := range surveys {
		f.addRoots(v, inside)
		f.addOpen(v)
		f.applications += len(v.Nodes)
	}

	if err := f.addCharts(request, surveys); err != nil {
		return nil, err
	}
	if len(f.Roots)+len(f.charts) == 0 && flux == nil {
		return nil, fmt.Errorf(
			"there is no Helm chart and no Argo CD Application in %s, and nothing of Flux's, so nothing was written",
			repo.Dir,
		)
	}
	return f, nil
}

// addRoots lists the roots that a person applies, and that give something.
func (f *found) addRoots(v *affected.Survey, inside func(string) string) {
	filesIn := map[string]int{}
	roots := slices.DeleteFunc(slices.Clone(v.Version.Roots), func(root *apps.Root) bool {
		leadsTo := func(n *apps.Node) bool { return n.Root == root }
		isGap := func(gap apps.Gap) bool { return gap.Root == root }
		givesNothing := root.Kind == apps.Chart &&
			!slices.ContainsFunc(v.Nodes, leadsTo) && !slices.ContainsFunc(v.Gaps, isGap)
		return givesNothing || !v.Version.IsApplied(root)
	})

	for _, root := range roots {
		if root.Kind == apps.FileRoot {
			filesIn[filepath.Dir(root.At)]++
		}
	}

	for _, root := range roots {
		entry := waiver.Root{Path: inside(root.At), ArgoCD: v.Version.Name}
		if dir := filepath.Dir(root.At); root.Kind == apps.FileRoot && filesIn[dir] > maxFiles {
			entry.Path = inside(dir)
		}
		for _, file := range root.Values {
			entry.Values = append(entry.Values, inside(file))
		}

		// A chart that is listed without values stands for each of its values files.
		if root.Kind == apps.Chart && len(root.Values) == 0 {
			entry.Values = ownValues(root, inside)
		}

		if !slices.ContainsFunc(f.Roots, func(known waiver.Root) bool { return reflect.DeepEqual(known, entry) }) {
			f.Roots = append(f.Roots, entry)
		}
	}
}

func ownValues(chart *apps.Root, inside func(string) string) []string {
	if userfile.Exists(chart.Key()) {
		return []string{inside(chart.Key())}
	}
	return nil
}

func (f *found) addOpen(v *affected.Survey) {
	for _, n := range v.Nodes {
		for _, source := range n.Spec.GetSources() {
			if source.Plugin != nil {
				f.unmapped = append(f.unmapped, cmp.Or(source.Plugin.Name, "*"))
			}
		}
	}
	f.unmapped = slices.Compact(slices.Sorted(slices.Values(f.unmapped)))

	for _, gap := range v.Gaps {
		f.open = append(f.open, gap.Message+" "+gap.Fix)
	}
}

func (f *found) addCharts(request affected.Request, surveys []*affected.Survey) error {
	files, err := surveys[0].Files()
	byArgoCD := affected.DeliveredCharts(surveys...)
	isDelivered := func(dir string) bool { return byArgoCD(dir) || (f.flux != nil && f.flux.Delivers(dir)) }

	var dirs []string
	for _, file := range files {
		if dir := path.Dir(file); path.Base(file) == "Chart.yaml" && !request.Excludes(dir) {
			dirs = append(dirs, dir)
		}
	}

	for _, dir := range dirs {
		holdsIt := func(other string) bool { return other != dir && (other == "." || apps.Within(dir, other)) }
		name := fetch.ChartName(filepath.Join(surveys[0].Fetcher.Repo.Dir, dir))
		if name != "" && !isDelivered(dir) && !slices.ContainsFunc(dirs, holdsIt) && !slices.Contains(f.charts, name) {
			f.charts = append(f.charts, name)
		}
	}
	return err
}

func (f *found) summary() string {
	summary := fmt.Sprintf("%s with %s, and %s that no Application delivers", report.Count(len(f.Roots), "root"),
		report.Count(f.applications, "Application"), report.Count(len(f.charts), "chart"))

	if f.flux != nil {
		summary += ". Flux delivers from " + report.Some(f.flux.EntryDirs())
	}
	if open := len(f.unmapped) + len(f.open); open > 0 {
		summary += fmt.Sprintf(". Its comments name %d more that cannot be rehearsed yet", open)
	}
	return summary
}

// text is the settings file.
func (f *found) text() string {
	var out strings.Builder
	config := waiver.Config{Header: userfile.Header{APIVersion: userfile.APIVersion, Kind: "Config"}}
	config.Repository = f.Repository
	config.Facts = f.facts
	config.Charts = map[string]waiver.Settings{}
	for _, name := range f.charts {
		config.Charts[name] = waiver.Settings{Namespace: "default"}
	}

	out.WriteString("# Settings for `rehearse check`. Without `roots`, the whole repository is searched each time.\n" +
		"# A chart may also have `values`, `facts` and `syncOptions`.\n" +
		"# `facts` at the top says what your clusters have.\n")

	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	_ = encoder.Encode(config) // these types always encode

	if len(f.unmapped) > 0 {
		out.WriteString(
			"\n# These plugins do not run here. Under `plugins`, map each to kustomize, helm or directory,\n" +
				"# if one of those renders the same:\n",
		)
	}
	for _, name := range f.unmapped {
		fmt.Fprintf(&out, "#   %q: kustomize\n", name)
	}

	for _, sentence := range f.open {
		fmt.Fprintf(&out, "\n# %s\n", strings.Join(strings.Fields(report.Printable(sentence)), " "))
	}
	return out.String()
}
