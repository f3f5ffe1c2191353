package sops

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"

	"go.yaml.in/yaml/v3"
)

// parseDocuments returns the top node of each document that is not empty. JSON is read as YAML.
func parseDocuments(text []byte) (documents []*yaml.Node, _ error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, err
		}

		if top := document.Content[0]; top.Tag != "!!null" {
			documents = append(documents, top)
		}
	}
}

// keyIndex returns the position of a key among a mapping's nodes, or -1.
func keyIndex(mapping *yaml.Node, key string) int {
	if mapping == nil || mapping.Kind != yaml.MappingNode {
		return -1
	}

	for i := 0; i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
}

// field returns the node at a path of keys, or nil.
func field(node *yaml.Node, path ...string) *yaml.Node {
	for _, key := range path {
		i := keyIndex(node, key)
		if i < 0 {
			return nil
		}
		node = node.Content[i+1]
	}
	return node
}

// textAt returns the scalar at a path of keys, or "".
func textAt(node *yaml.Node, path ...string) string {
	if found := field(node, path...); found != nil {
		return found.Value
	}
	return ""
}

func dropField(mapping *yaml.Node, key string) {
	if i := keyIndex(mapping, key); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

// formatYAML never returns nil without an error.
func formatYAML(documents []*yaml.Node) ([]byte, error) {
	text := []byte{}
	for i, document := range documents {
		formatted, err := yaml.Marshal(document)
		if err != nil {
			return nil, err
		}

		if i > 0 {
			text = append(text, "---\n"...)
		}
		text = append(text, formatted...)
	}
	return text, nil
}

// formatJSON writes a document that was read from JSON. It keeps the order of the keys and the spelling of numbers.
func formatJSON(document *yaml.Node) ([]byte, error) {
	var text bytes.Buffer
	if err := json.Indent(&text, appendJSON(nil, document), "", "\t"); err != nil {
		return nil, err
	}
	return append(text.Bytes(), '\n'), nil
}

func appendJSON(text []byte, node *yaml.Node) []byte {
	if node.Tag == "!!str" || node.Tag == "!!timestamp" {
		quoted, _ := json.Marshal(node.Value) // any string can be written
		return append(text, quoted...)
	}
	if node.Kind == yaml.ScalarNode {
		return append(text, node.Value...)
	}

	brackets := "[]"
	if node.Kind == yaml.MappingNode {
		brackets = "{}"
	}

	text = append(text, brackets[0])
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 1 {
			text = append(text, ':')
		} else if i > 0 {
			text = append(text, ',')
		}
		text = appendJSON(text, child)
	}
	return append(text, brackets[1])
}
