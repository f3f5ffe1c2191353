package experiment

import (
	"bytes"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Where a value that does nothing is written, and what was likely meant.

// addNearest names the key that was likely meant, or else those that are read beside it.
func (l *Lab) addNearest(value *manifest.IdleValue, s suspect) {
	p := l.prepared()
	parent := s.key[:len(s.key)-1]
	siblings := p.index.Under(parent)

	if s.meant != nil {
		value.Meant = chart.SetPath(s.meant)
		return
	}
	if name, near := nearestName(s.key.Last(), siblings); near {
		value.Meant = chart.SetPath(parent.Field(name))
		return
	}
	if alias := p.aliases[s.key.Last()]; alias != "" && len(parent) == 0 {
		value.Meant = alias
		return
	}
	if nested := object.Fields(strings.Split(s.key.Last(), ".")...); len(nested) > 1 && p.names(parent.Join(nested)) {
		value.Meant = chart.SetPath(parent.Join(nested))
		return
	}
	if moved := p.atOtherLevel(s); moved != nil {
		value.Meant = chart.SetPath(moved)
		return
	}

	value.LacksCondition = s.key.Last() == "enabled" && slices.ContainsFunc(p.index.On, isKeyOf(parent))

	slices.SortStableFunc(siblings, func(a, b string) int {
		return userfile.Distance(s.key.Last(), a) - userfile.Distance(s.key.Last(), b)
	})
	for _, name := range siblings[:min(len(siblings), 3)] {
		value.Beside = append(value.Beside, chart.SetPath(parent.Field(name)))
	}
}

func (p *prepared) names(path object.Path) bool { return p.index.Named(path) == len(path) }

// forDependency returns the top key as it would reach a dependency, for a value that the chart sets under none: at the
// top, under a slip for the dependency's name, or under a name that an alias has replaced. The dependency must read
// that value, and have another.
func (p *prepared) forDependency(leaf object.Path, value any) object.Path {
	if p.index.Named(leaf) > 0 || leaf.Under("global") {
		return nil
	}

	wouldChange := func(moved object.Path) bool {
		have := moved.Get(p.values)
		return have != nil && p.names(moved) && !sameValue(value, have)
	}

	for _, dependency := range p.enabled.Dependencies() {
		own := object.Fields(dependency.Name())
		_, isSlip := nearestName(leaf[0].Field, []string{dependency.Name()})

		if (isSlip || p.aliases[leaf[0].Field] == dependency.Name()) && wouldChange(own.Join(leaf[1:])) {
			return own
		}
		if wouldChange(own.Join(leaf)) {
			return own.Join(leaf[:1])
		}
	}
	return nil
}

// nearestName finds a name that differs only by a slip, or in how its words are joined.
func nearestName(wrong string, names []string) (string, bool) {
	joined := strings.NewReplacer("_", "", "-", "")
	plain := func(name string) string { return strings.ToLower(joined.Replace(name)) }
	distance := func(name string) int { return userfile.Distance(plain(wrong), plain(name)) }

	if len(names) == 0 {
		return "", false
	}

	nearest := slices.MinFunc(names, func(a, b string) int { return distance(a) - distance(b) })
	return nearest, distance(nearest) <= min((len(nearest)+1)/3, 2)
}

// atOtherLevel finds the end of a suspect's path further up or further down among the keys that are read.
func (p *prepared) atOtherLevel(s suspect) object.Path {
	leaf := s.leaves[0]

	for cut := range min(len(s.key)+1, len(leaf)) {
		above := leaf[:cut]
		end := leaf[cut:]
		if len(end) == 1 && cut > 0 && end.Last() == "enabled" {
			break // every part has one
		}

		for _, parent := range p.index.Keys() {
			moved := parent.Join(end)
			key := moved[:len(parent)+max(1, len(s.key)-cut)]

			// Under a value that is printed whole any key counts as named, so there the chart must have it.
			isKnown := slices.Contains(p.index.Under(key[:len(key)-1]), key.Last()) || key.Get(p.values) != nil
			if isKnown && parent.Overlaps(above) && p.names(moved) {
				return key
			}
		}
	}
	return nil
}

// addPlace adds the last file that gives a suspect, and the line of its key. It reports whether a YAML anchor stands
// under that key, for which people make up keys.
func (l *Lab) addPlace(value *manifest.IdleValue, s suspect, files []chart.ValuesFile) (holdsAnchor bool) {
	if s.inChart {
		files = nil
		for name, data := range l.release.Chart.Files() {
			if name == "values.yaml" {
				files = append(files, chart.ValuesFile{Path: name, Text: data})
			}
		}
	}

	for _, file := range files {
		if !s.inChart && s.key.Get(file.Values) == nil {
			continue
		}

		value.File = file.Path
		value.Line = 0

		decoder := yaml.NewDecoder(bytes.NewReader(file.Text))
		for document := new(yaml.Node); decoder.Decode(document) == nil; document = new(yaml.Node) {
			if line, inner := keyAt(document.Content[0], s.key); inner != nil {
				value.Line = line
				holdsAnchor = holdsAnchor || hasAnchor(inner)
			}
		}
	}
	return holdsAnchor
}

// keyAt follows a path, and returns the line of its last key and the node of that key's value.
func keyAt(node *yaml.Node, path object.Path) (line int, value *yaml.Node) {
	for _, step := range path {
		if node.Kind == yaml.AliasNode {
			node = node.Alias
		}

		parent := node
		if _, node = child(parent, step); node == nil {
			return 0, nil
		}

		line = node.Line
		if parent.Kind == yaml.MappingNode {
			line = parent.Content[slices.Index(parent.Content, node)-1].Line
		}
	}
	return line, node
}

func hasAnchor(node *yaml.Node) bool {
	return node.Anchor != "" || slices.ContainsFunc(node.Content, hasAnchor)
}
