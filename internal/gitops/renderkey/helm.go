package renderkey

import (
	"bytes"
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/sys/git"
	"github.com/rehearse/rehearse/internal/sys/oci"
)

// chartParts are the names to which Helm gives a meaning. A template can get at the others only through .Files.
var chartParts = []string{
	"Chart.yaml",
	"Chart.lock",
	"requirements.yaml",
	"requirements.lock",
	"values.yaml",
	"values.schema.json",
	".helmignore",
	"templates",
	"crds",
	"charts",
}

// mostIgnored is the size up to which a chart's other files cannot make Helm refuse to load it.
const maxIgnoredSize = 4 << 20

// helm records the whole chart, unless no template can see the files outside chartParts. Those files are often the
// values of other Applications, which should not change this one's key.
func (t *tracer) helm(dir string) {
	can := t.values(dir)
	at, folder := t.list(Place{Path: dir})
	can |= t.chart(Place{Path: dir})

	// A template that tpl runs from data was not scanned, so it may do anything.
	if can&runsText != 0 && can&holdsTemplate != 0 {
		can |= seesFiles | seesCluster
	}
	if can&seesCluster != 0 {
		t.SeesCluster = true
	}

	templates, _ := t.tree(at).Child(folder, "templates")
	ignoredSize := 0
	for _, e := range t.entries(at, folder) {
		pointers, _ := t.tree(at).Pointers(e)
		pointsElsewhere := e.Kind == git.Link || e.Kind == git.Submodule || len(pointers) > 0
		if slices.Contains(chartParts, e.Name) || pointsElsewhere {
			t.read(at.join(e.Name))
		} else {
			ignoredSize += t.size(at, e)
		}
	}

	templatesSeeFiles := can&seesFiles != 0 && templates.Kind != git.Absent
	if ignoredSize > maxIgnoredSize || templatesSeeFiles {
		t.read(at)
	}
}

// size adds up the bytes of a file or a folder. It stops counting once it is over maxIgnoredSize.
func (t *tracer) size(at Place, e git.Entry) (size int) {
	for _, below := range t.entries(at, e) {
		size += t.size(at, below)
		if size > maxIgnoredSize {
			break
		}
	}
	return size + derive(t, "size", at, e, func(data []byte) int { return len(data) })
}

// metadata is what Chart.yaml, requirements.yaml or one of their lock files says.
type metadata struct {
	Name         string `json:"name"`
	Dependencies []struct {
		Name       string `json:"name"`
		Version    string `json:"version"`
		Repository string `json:"repository"`
	} `json:"dependencies"`
	err error
}

func parseMetadata(data []byte) (m metadata) {
	m.err = yaml.Unmarshal(data, &m)
	return m
}

// chart returns what the templates of a chart and of its dependencies can do. It also follows the dependencies that
// are not in charts/.
func (t *tracer) chart(written Place) (can ability) {
	at, folder := t.locate(written)
	if !t.firstVisit("chart", written) {
		return 0
	}

	vendored := map[string]bool{}
	for _, e := range t.entries(at, folder) {
		if slices.Contains(chartParts, e.Name) && e.Name != "crds" {
			can |= t.scan(at.join(e.Name), e.Name, vendored, nil)
		}
	}

	if len(vendored) > 0 && t.ignoresSubchart(at) {
		clear(vendored)
	}

	can |= t.dependencies(written, at, "Chart.yaml", "Chart.lock", vendored)
	can |= t.dependencies(written, at, "requirements.yaml", "requirements.lock", vendored)
	return can
}

// dependencies follows those that a chart declares in one file and its lock file, and returns what they can do.
// written is the chart's place as it was given, and at is that place resolved. vendored names the subcharts in charts/.
func (t *tracer) dependencies(written, at Place, file, lockFile string, vendored map[string]bool) (can ability) {
	wanted := derive(t, "metadata", at, t.probe(at.join(file)), parseMetadata)
	locked := derive(t, "metadata", at, t.probe(at.join(lockFile)), parseMetadata)
	t.check(at.join(file).Path, cmp.Or(wanted.err, locked.err))

	allVendored := true
	for _, d := range wanted.Dependencies {
		allVendored = allVendored && vendored[d.Name]
	}

	for _, d := range slices.Concat(wanted.Dependencies, locked.Dependencies) {
		folder, isLocal := strings.CutPrefix(d.Repository, "file://")

		switch {
		case isLocal && path.IsAbs(folder):
			t.check(folder, git.ErrOutside)
		case isLocal:
			for _, base := range []Place{written, at} {
				resolved, _ := t.read(base.join(folder))
				can |= t.chart(resolved)
			}
		case allVendored || d.Repository == "":
			// Argo CD fetches nothing for it.
		default:
			if len(locked.Dependencies) == 0 && !IsVersion(d.Version) {
				t.markUnpinned(fmt.Sprintf("the chart %s at %s", d.Name, cmp.Or(d.Version, "any version")))
			}
			t.Pins = append(t.Pins, d.Name+" "+d.Version)
			t.Charts = append(t.Charts, RemoteChart{Repo: d.Repository, Name: d.Name, Version: d.Version})
			can = anything // its templates are not here to be scanned
		}
	}

	return can
}

// ignoresSubchart reports whether .helmignore may hide a subchart, which Argo CD would then fetch.
func (t *tracer) ignoresSubchart(at Place) bool {
	rules, err := ignore.Parse(strings.NewReader(t.text(at, t.probe(at.join(".helmignore")))))
	if err != nil {
		return true
	}

	names := []string{"charts"}
	for _, e := range t.entries(t.locate(at.join("charts"))) {
		names = append(names, "charts/"+e.Name)
	}

	return slices.ContainsFunc(names, func(name string) bool {
		info, err := t.tree(at).Stat(at.join(name).Path)
		return err != nil || rules.Ignore(name, info)
	})
}

// scan returns what a file or folder of a chart can do, and adds the subcharts that it finds to vendored. name is the
// path from the chart's top. ancestors are the folders above, by which a loop of symlinks is found.
func (t *tracer) scan(written Place, name string, vendored map[string]bool, ancestors []Place) (can ability) {
	at, e := t.locate(written)
	if slices.Contains(ancestors, at) {
		t.markIncomplete(written.Path + " cannot be followed: its links form a loop")
		return anything
	}

	for _, child := range t.entries(at, e) {
		can |= t.scan(at.join(child.Name), name+"/"+child.Name, vendored, append(slices.Clip(ancestors), at))
	}

	can |= scanText(name) // a template can read its own name

	purpose, scanner := scannerFor(name)
	if scanner == nil {
		return can
	}

	found := derive(t, purpose, at, e, scanner)
	helmSkips := strings.HasPrefix(name, "charts/_") || strings.HasPrefix(name, "charts/.")
	if strings.Count(name, "/") == subchartDepth(purpose) && !helmSkips {
		vendored[found.chart] = true
	}
	return can | found.can
}

// subchartDepth is the number of slashes in the name of a file that stands for a direct subchart, by the purpose of
// the file's scanner.
func subchartDepth(purpose string) int {
	switch purpose {
	case "archive":
		return 1 // charts/NAME.tgz
	case "name":
		return 2 // charts/NAME/Chart.yaml
	default:
		return 0
	}
}

// scanned is what a file of a chart can do, and the name of the chart that it is or describes.
type scanned struct {
	can   ability
	chart string
}

// scannerFor returns the function that scans a file of a chart, and the name under which its results are cached.
// The function is nil for a file that needs no scan.
func scannerFor(name string) (purpose string, _ func([]byte) scanned) {
	switch {
	case strings.Contains("/"+name, "/templates/"):
		return "template", func(data []byte) scanned { return scanned{can: scanTemplate(data)} }
	case strings.HasSuffix(name, ".tgz"):
		return "archive", scanArchive
	case path.Base(name) == "Chart.yaml":
		return "name", func(data []byte) scanned { return scanned{scanYAML(data), parseMetadata(data).Name} }
	case path.Base(name) == "values.yaml" || path.Base(name) == "requirements.yaml":
		return "values", func(data []byte) scanned { return scanned{can: scanYAML(data)} }
	}
	return "", nil
}

// scanArchive scans a packaged chart. It does not unpack an archive within the archive, which may thus do anything.
func scanArchive(data []byte) (all scanned) {
	files, err := oci.Unpack(bytes.NewReader(data))
	if err != nil {
		return scanned{can: anything}
	}

	for _, file := range files {
		all.can |= scanText(file.Name)

		purpose, scanner := scannerFor(file.Name)
		if purpose == "archive" {
			all.can = anything
			continue
		}
		if scanner == nil {
			continue
		}

		found := scanner(file.Data)
		all.can |= found.can
		if purpose == "name" && strings.Count(file.Name, "/") == 1 {
			all.chart = found.chart
		}
	}

	return all
}
