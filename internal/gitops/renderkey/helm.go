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
const mostIgnored = 4 << 20

// helm takes the whole chart, unless no template can see its other files. Those are often other Applications' values.
func (t *tracer) helm(dir string) {
	can := t.values(dir)
	at, folder := t.list(Place{Path: dir})
	can |= t.chart(Place{Path: dir})
	if can&(runsText|holdsTemplate) == runsText|holdsTemplate {
		can |= seesFiles | seesCluster
	}

	t.SeesCluster = t.SeesCluster || can&seesCluster != 0
	templates, _ := t.tree(at).Child(folder, "templates")
	size := 0
	for _, e := range t.entries(at, folder) {
		if pointers, _ := t.tree(at).
			Pointers(e); slices.Contains(chartParts, e.Name) || e.Kind > git.Folder ||
			len(pointers) > 0 {
			t.read(at.join(e.Name))
		} else {
			size += t.size(at, e)
		}
	}

	if size > mostIgnored || (can&seesFiles != 0 && templates.Kind != git.Absent) {
		t.read(at)
	}
}

func (t *tracer) size(at Place, e git.Entry) (size int) {
	for _, below := range t.entries(at, e) {
		size += t.size(at, below)
		if size > mostIgnored {
			break
		}
	}
	return size + derive(t, "size", at, e, func(data []byte) int { return len(data) })
}

// metadata is what Chart.yaml or requirements.yaml says.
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

// chart says what the templates of a chart and of its dependencies can do, and follows those that it lacks.
func (t *tracer) chart(written Place) (can ability) {
	at, folder := t.locate(written)
	if !t.first("chart", written) {
		return 0
	}

	has := map[string]bool{}
	for _, e := range t.entries(at, folder) {
		if slices.Contains(chartParts, e.Name) && e.Name != "crds" {
			can |= t.scan(at.join(e.Name), e.Name, has, nil)
		}
	}

	if len(has) > 0 && t.ignoresSubchart(at) {
		clear(has)
	}

	for _, names := range [][2]string{{"Chart.yaml", "Chart.lock"}, {"requirements.yaml", "requirements.lock"}} {
		wanted := derive(t, "metadata", at, t.probe(at.join(names[0])), parseMetadata)
		locked := derive(t, "metadata", at, t.probe(at.join(names[1])), parseMetadata)
		t.check(at.join(names[0]).Path, cmp.Or(wanted.err, locked.err))
		complete := true
		for _, d := range wanted.Dependencies {
			complete = complete && has[d.Name]
		}

		for _, d := range slices.Concat(wanted.Dependencies, locked.Dependencies) {
			switch local, isLocal := strings.CutPrefix(d.Repository, "file://"); {
			case isLocal && path.IsAbs(local):
				t.check(local, git.ErrOutside)
			case isLocal:
				for _, base := range []Place{written, at} {
					end, _ := t.read(base.join(local))
					can |= t.chart(end)
				}
			case complete || d.Repository == "":
			case len(locked.Dependencies) == 0 && !IsVersion(d.Version):
				t.unpinned(fmt.Sprintf("the chart %s at %s", d.Name, cmp.Or(d.Version, "any version")))
				fallthrough
			default:
				t.Pins = append(t.Pins, d.Name+" "+d.Version)
				can = anything
			}
		}
	}

	return can
}

// ignoresSubchart reports whether .helmignore hides one, which Argo CD would then fetch.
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

// scan looks into a part of a chart, which is called name from the chart's top, and notes its subcharts in has.
func (t *tracer) scan(written Place, name string, has map[string]bool, above []Place) (can ability) {
	at, e := t.locate(written)
	if slices.Contains(above, at) {
		t.lost(written.Path + " cannot be followed: its links form a loop")
		return anything
	}

	for _, below := range t.entries(at, e) {
		can |= t.scan(at.join(below.Name), name+"/"+below.Name, has, append(slices.Clip(above), at))
	}

	can |= scanText(name) // a template can read its own name

	purpose, scanner := scannerFor(name)
	if scanner == nil {
		return can
	}

	found := derive(t, purpose, at, e, scanner)
	if strings.Count(name, "/") == map[string]int{"archive": 1, "name": 2}[purpose] &&
		!strings.HasPrefix(name, "charts/_") &&
		!strings.HasPrefix(name, "charts/.") {
		has[found.chart] = true
	}
	return can | found.can
}

// scanned is what a file of a chart can do, and the name of the chart that it is or describes.
type scanned struct {
	can   ability
	chart string
}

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

func scanArchive(data []byte) (all scanned) {
	files, err := oci.Unpack(bytes.NewReader(data))
	if err != nil {
		return scanned{can: anything}
	}

	for _, file := range files {
		all.can |= scanText(file.Name)
		if purpose, scanner := scannerFor(file.Name); purpose == "archive" {
			all.can = anything
		} else if scanner != nil {
			found := scanner(file.Data)
			all.can |= found.can
			if purpose == "name" && strings.Count(file.Name, "/") == 1 {
				all.chart = found.chart
			}
		}
	}
	return all
}
