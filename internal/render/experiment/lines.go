package experiment

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// Helm keeps no source map. So a copy of the chart gets a mark in each line that starts like YAML, saying
// which line it is, and the copy is rendered. A line is trusted only if the object, less its marks, is the real one.
var (
	keyLine  = regexp.MustCompile(`^\s*(?:- )?["']?([\w./-]+)["']?(?::\s|:$| ?=)`)
	itemLine = regexp.MustCompile(`^\s*- ["']?([A-Za-z/-][\w./-]*)`)
	mark     = regexp.MustCompile(`_Zq(\d+)L(\d+)qZ_`)
)

// Place is a line of a template. Line is 0 when only the file is certain.
type Place struct {
	File string
	Line int
}

// Locate finds the template line that wrote a field, or the nearest field around it. If text is not empty,
// it is the part of the field's value to look for.
func (l *Lab) Locate(conditions manifest.Conditions, key object.Key, path object.Path, text string) Place {
	real, rendered := l.find(l.run(trial{Conditions: conditions}), key)
	if !rendered {
		return Place{}
	}

	// Marks break a chart that reads its helpers' output as data. Then only the object's own file is marked.
	for _, only := range []string{"", real.File} {
		marked := l.run(
			trial{
				Conditions: conditions,
				label:      "marks in " + only,
				edit:       func(c *helmchart.Chart) { l.markTemplates(c, only) },
			},
		)
		for name, content := range marked.files {
			if _, file, _ := strings.Cut(name, "/"); file != real.File {
				continue
			}

			for _, document := range slices.Backward(manifest.Split(content)) {
				if found := markAt(document.Text, real, path, text); found != nil {
					file, _ := strconv.Atoi(found[1])
					line, _ := strconv.Atoi(found[2])
					return Place{File: l.markedFile(file), Line: line}
				}
			}
		}
	}
	return Place{File: real.File}
}

func (l *Lab) markTemplates(c *helmchart.Chart, only string) {
	eachTemplate(c, func(_ *helmchart.Chart, file string, data *[]byte) {
		if only != "" && file != only {
			return
		}

		l.mu.Lock()
		l.marked = append(l.marked, file)
		id := len(l.marked) - 1
		l.mu.Unlock()

		lines := strings.Split(string(*data), "\n")
		inAction := false
		for i, line := range lines {
			at := keyLine.FindStringSubmatchIndex(line)
			if at == nil {
				at = itemLine.FindStringSubmatchIndex(line)
			}
			if at != nil && !inAction {
				lines[i] = fmt.Sprintf("%s_Zq%dL%dqZ_%s", line[:at[3]], id, i+1, line[at[3]:])
			}
			if opens, closes := strings.LastIndex(line, "{{"), strings.LastIndex(line, "}}"); opens != closes {
				inAction = opens > closes
			}
		}

		*data = []byte(strings.Join(lines, "\n"))
	})
}

func (l *Lab) markedFile(id int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.marked[id]
}

// markAt returns the parts of the mark nearest to the path, if the marked document holds the real object.
func markAt(document string, real manifest.Manifest, path object.Path, text string) []string {
	clean, err := manifest.Parse("", mark.ReplaceAllString(document, ""))
	var root yaml.Node
	if err != nil || yaml.Unmarshal([]byte(document), &root) != nil {
		return nil
	}

	i := slices.IndexFunc(clean, func(m manifest.Manifest) bool { return m.Key() == real.Key() })
	if i < 0 || !sameButChecksums(object.AsStored(clean[i].Object), real.Object) {
		return nil
	}
	if len(path) == 0 {
		path = object.Fields("kind")
	}
	if real.Key().IsSecret() && path.Under("data") && path.Get(clean[i].Object.Object) == nil {
		path = object.Fields("stringData").Join(path[1:])
	}
	if clean[i].InList {
		path = object.Fields("items").Item(i, "").Join(path)
	}

	var nearest []string
	node := root.Content[0]
	for _, step := range path {
		label, inner := child(node, step)
		if inner == nil {
			return nearest
		}
		if found := mark.FindStringSubmatch(label); found != nil {
			nearest = found
		}
		node = inner
	}

	for line := range strings.Lines(node.Value) {
		if found := mark.FindStringSubmatch(line); found != nil && text != "" && strings.Contains(line, text) {
			return found
		}
	}

	return nearest
}

// child returns the node one step down, and the text that would carry its mark. Of two equal keys the later counts.
func child(node *yaml.Node, step object.Step) (label string, inner *yaml.Node) {
	if node.Kind == yaml.SequenceNode && step.Field == "" && step.Index < len(node.Content) {
		inner = node.Content[step.Index]
		if inner.Kind == yaml.MappingNode && len(inner.Content) > 0 {
			return inner.Content[0].Value, inner
		}
		return inner.Value, inner
	}

	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if mark.ReplaceAllString(node.Content[i].Value, "") == step.Field {
			label = node.Content[i].Value
			inner = node.Content[i+1]
		}
	}
	return label, inner
}

var digest = regexp.MustCompile(`^[0-9a-f]{32,128}$`)

// sameButChecksums overlooks digests, which change when the text that they sum is marked.
func sameButChecksums(a, b *object.Object) bool {
	blank := func(_ object.Path, text string) string { return digest.ReplaceAllString(text, "") }
	return reflect.DeepEqual(object.MapStrings(a.Object, blank), object.MapStrings(b.Object, blank))
}

// Trace adds to a source the line and the value that a finding's field comes from, as far as they can be found.
func (l *Lab) Trace(conditions manifest.Conditions, f *finding.Finding, source *finding.Source) {
	key := f.Object.Key()
	if place := l.Locate(conditions, key, f.Path, f.Text); place.File != "" {
		source.File = place.File
		source.Line = place.Line
	}
	if source.Value == "" && !key.IsSecret() {
		source.Value = l.Controls(conditions, key, f.Path, f.Text)
	}
}
