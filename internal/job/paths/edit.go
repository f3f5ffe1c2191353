package paths

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/gitops/argo"
	"github.com/rehearse/rehearse/internal/model/object"
)

var errLayout = errors.New("its file's encoding or layout allows no safe edit. Set the annotation by hand")

// Set gives an object in a YAML text the annotation, and leaves every other byte as it is. It parses the edited
// text again, and fails unless the edit changed the annotation and nothing else.
func Set(text string, holder object.Key, value string) (string, error) {
	keys := []string{"metadata", "annotations", Annotation}
	if holder.Kind == "ApplicationSet" {
		keys = slices.Concat([]string{"spec", "template"}, keys)
	}

	documents, err := parse(text)
	if err != nil || !utf8.ValidString(text) {
		return "", errLayout
	}

	found := find(documents, holder)
	if found == nil {
		return "", errLayout
	}

	// The candidates come from the nodes' positions in the text, so they must be made before put changes the nodes.
	candidates := candidateEdits(text, found, keys, strconv.Quote(value))
	put(found, keys, value)

	for _, candidate := range candidates {
		edited, err := parse(candidate)
		if err == nil && reflect.DeepEqual(decodeAll(edited), decodeAll(documents)) {
			return candidate, nil
		}
	}
	return "", errLayout
}

// parse returns the root node of each document in a text.
func parse(text string) (documents []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		document := &yaml.Node{}
		err := decoder.Decode(document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

// decodeAll returns each document's value, or the error that decoding it gave.
func decodeAll(documents []*yaml.Node) []any {
	all := make([]any, len(documents))
	for i, document := range documents {
		if err := document.Decode(&all[i]); err != nil {
			all[i] = err
		}
	}
	return all
}

// field returns the key and the value of a mapping's field. If there is no such field, both are empty nodes.
func field(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	if mapping.Kind != yaml.MappingNode {
		return &yaml.Node{}, &yaml.Node{}
	}

	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == name {
			return mapping.Content[i], mapping.Content[i+1]
		}
	}
	return &yaml.Node{}, &yaml.Node{}
}

// find returns the node of an object, which may be an item of a List, or nil.
func find(nodes []*yaml.Node, holder object.Key) *yaml.Node {
	for _, node := range nodes {
		if isObject(node, holder) {
			return node
		}

		_, items := field(node, "items")
		if item := find(items.Content, holder); item != nil {
			return item
		}
	}
	return nil
}

func isObject(node *yaml.Node, key object.Key) bool {
	_, kind := field(node, "kind")
	_, metadata := field(node, "metadata")
	_, name := field(metadata, "name")
	_, namespace := field(metadata, "namespace")
	return kind.Value == key.Kind && name.Value == key.Name && cmp.Or(namespace.Value, argo.Namespace) == key.Namespace
}

// put sets a value under a path of keys. It copies each nested mapping on the path, so that an alias of such a
// mapping keeps its old value.
func put(mapping *yaml.Node, keys []string, value string) {
	_, old := field(mapping, keys[0])
	fresh := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
	if len(keys) > 1 {
		fresh = &yaml.Node{Kind: yaml.MappingNode, Content: slices.Clone(cmp.Or(old.Alias, old).Content)}
		put(fresh, keys[1:], value)
	}

	if i := slices.Index(mapping.Content, old); i >= 0 {
		mapping.Content[i] = fresh
	} else {
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: keys[0]}, fresh)
	}
}

// candidateEdits returns edited texts that may have the quoted value under a path of keys, the least changed first.
func candidateEdits(text string, mapping *yaml.Node, keys []string, quoted string) []string {
	_, value := field(mapping, keys[0])
	switch {
	case value.Kind == yaml.MappingNode && len(keys) > 1:
		return candidateEdits(text, value, keys[1:], quoted)
	case value.Kind != 0:
		return replaceValue(text, value, flowValue(keys[1:], quoted))
	case mapping.Style&yaml.FlowStyle != 0:
		return []string{insertInFlow(text, mapping, keys[0], flowValue(keys[1:], quoted))}
	default:
		return insertInBlock(text, mapping, keys, quoted)
	}
}

// flowValue nests a value under some keys in flow style, as in {"a": {"b": value}}.
func flowValue(keys []string, value string) string {
	for _, name := range slices.Backward(keys) {
		value = fmt.Sprintf("{%q: %s}", name, value)
	}
	return value
}

// replaceValue returns the candidates for replacing an existing value. The parser does not say where a value ends,
// so there is one candidate for each possible end within a few lines.
func replaceValue(text string, old *yaml.Node, replacement string) (candidates []string) {
	start := offset(text, old.Line, old.Column)
	if start > 0 && text[start-1] == ':' {
		replacement = " " + replacement
	}

	lastEnd := min(len(text), start+len(old.Value)*3+200)
	for end := start; end <= lastEnd; end++ {
		candidates = append(candidates, text[:start]+replacement+text[end:])
	}
	return candidates
}

// insertInFlow adds a field at the start of a mapping in flow style.
func insertInFlow(text string, mapping *yaml.Node, key, value string) string {
	at := offset(text, mapping.Line, mapping.Column)
	at += strings.Index(text[at:], "{") + 1

	comma := ""
	if len(mapping.Content) > 0 {
		comma = ", "
	}
	return fmt.Sprintf("%s%q: %s%s%s", text[:at], key, value, comma, text[at:])
}

// insertInBlock returns the candidates for adding nested keys to a mapping in block style.
func insertInBlock(text string, mapping *yaml.Node, keys []string, quoted string) (candidates []string) {
	newline := "\n"
	if strings.Contains(text, "\r\n") {
		newline = "\r\n"
	}

	// New annotations go next to the last key of the metadata. Anything else goes next to the first key.
	neighbor := mapping.Content[0]
	if keys[0] == "annotations" && len(mapping.Content) > 2 {
		neighbor = mapping.Content[len(mapping.Content)-2]
	}

	indent := strings.Repeat(" ", neighbor.Column-1)
	var lines []string
	for depth, name := range keys {
		lines = append(lines, indent+strings.Repeat("  ", depth)+name+":")
	}
	block := strings.Join(lines, newline) + " " + quoted + newline

	// The block fits after the neighbor if that takes one line. Otherwise it goes before the neighbor, and if
	// possible before the comment above it.
	aboveComment := neighbor.Line - strings.Count(neighbor.HeadComment, "#")
	for _, line := range []int{neighbor.Line + 1, aboveComment, neighbor.Line} {
		if at := offset(text, line, 1); at == 0 || text[at-1] == '\n' {
			candidates = append(candidates, text[:at]+block+text[at:])
		}
	}
	return candidates
}

// offset converts the parser's line and column, which count from 1 and in runes, to a byte offset in the text.
func offset(text string, line, column int) int {
	lines := strings.SplitAfter(text, "\n")
	index := max(0, min(line-1, len(lines)-1))
	runes := []rune(lines[index])

	linesBefore := strings.Join(lines[:index], "")
	runesBefore := runes[:min(column-1, len(runes))]
	return len(linesBefore) + len(string(runesBefore))
}
