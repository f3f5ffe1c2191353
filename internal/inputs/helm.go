package inputs

import (
	"bytes"
	"cmp"
	"fmt"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/argoproj/argo-cd/v3/pkg/apis/application/v1alpha1"
	"github.com/bmatcuk/doublestar/v4"
	"helm.sh/helm/v4/pkg/ignore"
	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/gitrepo"
	"github.com/rehearse/rehearse/internal/registry"
)

// chartParts are the names to which Helm gives a meaning. A template can get at the others only through .Files.
var chartParts = []string{"Chart.yaml", "Chart.lock", "requirements.yaml", "requirements.lock", "values.yaml", "values.schema.json", ".helmignore", "templates", "crds", "charts"}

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
		if pointers, _ := t.tree(at).Pointers(e); slices.Contains(chartParts, e.Name) || e.Kind > gitrepo.Folder || len(pointers) > 0 {
			t.read(at.join(e.Name))
		} else {
			size += t.size(at, e)
		}
	}
	if size > mostIgnored || (can&seesFiles != 0 && templates.Kind != gitrepo.Absent) {
		t.read(at)
	}
}

func (t *tracer) size(at Place, e gitrepo.Entry) (size int) {
	for _, below := range t.entries(at, e) {
		if size += t.size(at, below); size > mostIgnored {
			break
		}
	}
	return size + derive(t, "size", at, e, func(data []byte) int { return len(data) })
}

// HelmFiles lists a source's value files and file parameters, as they are written.
func HelmFiles(source *v1alpha1.ApplicationSource) []string {
	if source.Helm == nil {
		return nil
	}
	names := slices.Clone(source.Helm.ValueFiles)
	for _, parameter := range source.Helm.FileParameters {
		names = append(names, parameter.Path)
	}
	return names
}

// values follows the files that the Application gives Helm.
func (t *tracer) values(dir string) (can ability) {
	helm := cmp.Or(t.source.Helm, &v1alpha1.ApplicationSourceHelm{})
	can = scanData(fmt.Append(helm.ValuesYAML(), helm.Parameters))
	for _, name := range HelmFiles(t.source) {
		at := Place{Path: dir}
		if ref, rest, _ := strings.Cut(name, "/"); strings.HasPrefix(ref, "$") && t.request.RefSources[ref] != nil {
			target := t.request.RefSources[ref]
			if at, name = (Place{ref, "."}), "/"+rest; !t.enter(ref, target.Repo.Repo, target.TargetRevision) {
				can |= holdsTemplate
				continue
			}
		}
		name = t.expand(name)
		if address, err := url.Parse(name); err == nil && address.Scheme != "" {
			t.unpinned(sanitized(name))
			continue
		} else if t.tree(at) == nil {
			continue
		}
		if path.IsAbs(name) {
			at.Path = "."
		}
		for _, end := range t.named(at.join(name)) {
			for _, match := range t.glob(end) {
				_, file := t.read(match)
				can |= derive(t, "data", match, file, scanData)
			}
		}
	}
	return can
}

// glob returns the paths that a pattern may match, or the path itself if it is none.
func (t *tracer) glob(at Place) (matches []Place) {
	if !strings.ContainsAny(at.Path, "*?[") {
		return []Place{at}
	}
	base, pattern := doublestar.SplitPattern(at.Path)
	var walk func(inside string, above []Place)
	walk = func(inside string, above []Place) {
		end, folder := t.list(Place{at.Ref, path.Join(base, inside)})
		if slices.Contains(above, end) {
			t.lost(at.Path + " cannot be followed: its links form a loop")
			return
		}
		for _, e := range t.entries(end, folder) {
			name := path.Join(inside, e.Name)
			if matched, err := doublestar.Match(pattern, name); !t.check(at.Path, err) || matched {
				matches = append(matches, Place{at.Ref, path.Join(base, name)})
			}
			if e.Kind != gitrepo.File && (strings.Contains(pattern, "**") || strings.Count(name, "/") < strings.Count(pattern, "/")) {
				walk(name, append(slices.Clip(above), end))
			}
		}
	}
	walk(".", nil)
	if end, folder := t.locate(Place{at.Ref, base}); folder.Kind == gitrepo.Folder {
		t.note(Input{Place: end, Kind: folder.Kind, Gains: examples(pattern)})
	}
	return append(matches, at) // a file parameter is no pattern
}

var oneCharacter = regexp.MustCompile(`\?|\[[^]]*\]`)

// examples are some names that a pattern matches.
func examples(pattern string) (names []string) {
	for _, folders := range []string{"", "a/new/"} {
		for _, character := range "0159anz" {
			name := oneCharacter.ReplaceAllString(strings.NewReplacer("**/", folders, "*", "new").Replace(pattern), string(character))
			if matched, _ := doublestar.Match(pattern, name); matched {
				names = append(names, name)
			}
		}
	}
	return names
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
		if e.Name == "templates" || e.Name == "values.yaml" || e.Name == "charts" {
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
				t.check(local, gitrepo.ErrOutside)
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
				t.Pins, can = append(t.Pins, d.Name+" "+d.Version), anything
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
	purpose, scanner := scannerFor(name)
	if scanner == nil {
		return can
	}
	found := derive(t, purpose, at, e, scanner)
	if strings.Count(name, "/") == map[string]int{"archive": 1, "name": 2}[purpose] && !strings.HasPrefix(name, "charts/_") && !strings.HasPrefix(name, "charts/.") {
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
		return "name", func(data []byte) scanned { return scanned{scanData(data), parseMetadata(data).Name} }
	case path.Base(name) == "values.yaml":
		return "values", func(data []byte) scanned { return scanned{can: scanData(data)} }
	}
	return "", nil
}

func scanArchive(data []byte) (all scanned) {
	files, err := registry.Unpack(bytes.NewReader(data))
	if err != nil {
		return scanned{can: anything}
	}
	for _, file := range files {
		if purpose, scanner := scannerFor(file.Name); purpose == "archive" {
			all.can = anything
		} else if scanner != nil {
			found := scanner(file.Data)
			if all.can |= found.can; purpose == "name" && strings.Count(file.Name, "/") == 1 {
				all.chart = found.chart
			}
		}
	}
	return all
}
