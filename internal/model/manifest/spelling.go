package manifest

import (
	"regexp"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/object"
)

var oldBoolean = regexp.MustCompile(`^(y|Y|yes|Yes|YES|n|N|no|No|NO|on|On|ON|off|Off|OFF)$`)

// ReadsAsBoolean reports whether an unquoted word, such as yes or off, is a boolean in YAML 1.1. Helm and kubectl
// read that version. The words true and false themselves do not count.
func ReadsAsBoolean(word string) bool { return oldBoolean.MatchString(word) }

// Respelling is a chart value that is spelt differently in a rendered field than in its values file.
type Respelling struct {
	// Value is the value's path, as --set spells it.
	Value, Written, Read string
	Manifest             Manifest
	Path                 object.Path
}

// WalkNodes visits a YAML document as it is written, with its repeated keys and its spellings.
func WalkNodes(node *yaml.Node, path object.Path, visit func(object.Path, *yaml.Node)) {
	visit(path, node)
	for i, child := range node.Content {
		if node.Kind == yaml.SequenceNode {
			WalkNodes(child, path.Item(i, ""), visit)
		} else if i%2 == 1 {
			WalkNodes(child, path.Field(node.Content[i-1].Value), visit)
		}
	}
}

// LineOf returns the line of a field in the document's file. If the document lacks the field, it returns the line
// of the nearest enclosing field.
func (d Document) LineOf(field object.Path) (line int) {
	var root yaml.Node
	if yaml.Unmarshal([]byte(d.Text), &root) != nil || len(root.Content) == 0 {
		return 0
	}

	WalkNodes(root.Content[0], nil, func(at object.Path, node *yaml.Node) {
		if len(at) <= len(field) && at.Overlaps(field) {
			line = d.Line + node.Line - 1
		}
	})
	return line
}
