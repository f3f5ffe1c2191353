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

// Helm keeps no source map. So in a copy of the chart, each line that starts like YAML gets a mark with its file and
// line number, and the copy is rendered. A mark is trusted only if the object, without its marks, equals the real one.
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
	actual, rendered := l.find(l.run(trial{Conditions: conditions}), key)
	if !rendered {
		return Place{}
	}

	// Marks break a chart that reads its helpers' output as data. Then only the object's own file is marked.
	for _, only := range []string{"", actual.File} {
		marked := l.run(trial{
			Conditions: conditions,
			label:      "marks in " + only,
			edit:       func(c *helmchart.Chart) { l.markTemplates(c, only) },
		})

		for name, content := range marked.files {
			if _, file, _ := strings.Cut(name, "/"); file != actual.File {
				continue
			}

			for _, candidate := range slices.Backward(l.markedObjects(content)[actual.Key()]) {
				if found := candidate.markAt(actual, path, text); found != nil {
					file, _ := strconv.Atoi(found[1])
					line, _ := strconv.Atoi(found[2])
					return Place{File: l.markedFile(file), Line: line}
				}
			}
		}
	}
	return Place{File: actual.File}
}

// markTemplates marks the lines of the template named only, or of every template if only is empty.
func (l *Lab) markTemplates(c *helmchart.Chart, only string) {
	eachTemplate(c, func(_ *helmchart.Chart, file string, data *[]byte) {
		if only != "" && file != only {
			return
		}

		id := l.addMarkedFile(file)
		*data = []byte(markLines(string(*data), id))
	})
}

// markLines puts a mark after the first word of each line that starts like YAML and is not inside a template action.
func markLines(template string, fileID int) string {
	lines := strings.Split(template, "\n")
	inAction := false
	for i, line := range lines {
		match := keyLine.FindStringSubmatchIndex(line)
		if match == nil {
			match = itemLine.FindStringSubmatchIndex(line)
		}
		if match != nil && !inAction {
			wordEnd := match[3]
			lines[i] = fmt.Sprintf("%s_Zq%dL%dqZ_%s", line[:wordEnd], fileID, i+1, line[wordEnd:])
		}

		lastOpen := strings.LastIndex(line, "{{")
		lastClose := strings.LastIndex(line, "}}")
		if lastOpen != lastClose { // they are equal only if the line has neither
			inAction = lastOpen > lastClose
		}
	}

	return strings.Join(lines, "\n")
}

// addMarkedFile returns the number by which marks refer to a file.
func (l *Lab) addMarkedFile(file string) int {
	l.mu.Lock()
	defer l.mu.Unlock()

	l.marked = append(l.marked, file)
	return len(l.marked) - 1
}

func (l *Lab) markedFile(id int) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.marked[id]
}

// markedObject is an object of a marked render.
type markedObject struct {
	document string
	// clean is the object without its marks, and index its place in the document.
	clean manifest.Manifest
	index int
}

// markedObjects indexes the marked render of a template. That is parsed once, however many findings point into it.
func (l *Lab) markedObjects(content string) map[object.Key][]markedObject {
	l.mu.Lock()
	defer l.mu.Unlock()

	if objects, known := l.parsedMarks[content]; known {
		return objects
	}

	objects := map[object.Key][]markedObject{}
	for _, document := range manifest.Split(content) {
		clean, err := manifest.Parse("", mark.ReplaceAllString(document.Text, ""))
		if err != nil {
			continue
		}

		for i, m := range clean {
			objects[m.Key()] = append(objects[m.Key()], markedObject{document: document.Text, clean: m, index: i})
		}
	}

	l.parsedMarks[content] = objects
	return objects
}

// markAt returns the submatches of the mark nearest to the path, if this is the real object.
func (m markedObject) markAt(actual manifest.Manifest, path object.Path, text string) []string {
	var root yaml.Node
	if yaml.Unmarshal([]byte(m.document), &root) != nil ||
		!sameButChecksums(object.AsStored(m.clean.Object), actual.Object) {
		return nil
	}

	// The path is into the stored object. Translate it to the document as the template wrote it.
	if len(path) == 0 {
		path = object.Fields("kind")
	}
	if actual.Key().IsSecret() && path.Under("data") && path.Get(m.clean.Object.Object) == nil {
		path = object.Fields("stringData").Join(path[1:])
	}
	if m.clean.InList {
		path = object.Fields("items").Item(m.index, "").Join(path)
	}

	return nearestMark(root.Content[0], path, text)
}

// nearestMark follows a path down from a node, and returns the submatches of the last mark on the way. If a marked
// line of the field's value contains text, the mark of that line wins.
func nearestMark(node *yaml.Node, path object.Path, text string) []string {
	var nearest []string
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

	if node.Kind != yaml.MappingNode {
		return "", nil
	}

	for i := 0; i+1 < len(node.Content); i += 2 {
		if mark.ReplaceAllString(node.Content[i].Value, "") == step.Field {
			label = node.Content[i].Value
			inner = node.Content[i+1]
		}
	}
	return label, inner
}

var digest = regexp.MustCompile(`^[0-9a-f]{32,128}$`)

// sameButChecksums compares two objects and ignores digests, which change when the text that they cover is marked.
func sameButChecksums(a, b *object.Object) bool {
	blank := func(_ object.Path, text string) string { return digest.ReplaceAllString(text, "") }
	return reflect.DeepEqual(object.MapStrings(a.Object, blank), object.MapStrings(b.Object, blank))
}

// Trace adds to a source the line and the value that a finding's field comes from, as far as they can be found.
func (l *Lab) Trace(conditions manifest.Conditions, f *finding.Finding, source *finding.Source) {
	field := f.ToChange()
	if place := l.Locate(conditions, field.Object, field.Path, f.Text); place.File != "" {
		source.File = place.File
		source.Line = place.Line
	}

	for _, text := range l.partsOf(conditions, field, f.Text) {
		if source.Value == "" && !field.Object.IsSecret() {
			source.Value = l.Controls(conditions, field.Object, field.Path, text)
		}
	}
}

// partsOf lists the texts that a value may have given to a field, the likeliest first. Charts put an image's name
// together from a tag and a repository.
func (l *Lab) partsOf(conditions manifest.Conditions, field finding.Field, text string) []string {
	if field.Path.Last() != "image" || text != "" {
		return []string{text}
	}

	m, rendered := l.find(l.run(trial{Conditions: conditions}), field.Object)
	if !rendered {
		return nil
	}

	image, _ := field.Path.Get(m.Object.Object).(string)
	parts := []string{""}
	if colon := strings.LastIndex(image, ":"); colon > strings.LastIndex(image, "/") {
		parts = append(parts, image[colon+1:])
		image = image[:colon]
	}

	_, withoutRegistry, _ := strings.Cut(image, "/")
	return append(parts, image, withoutRegistry)
}
