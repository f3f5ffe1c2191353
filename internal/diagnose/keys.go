package diagnose

import (
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// duplicateKeys reads a document as it is written, for the keys that parsing loses or respells.
func (s *scene) duplicateKeys(item delivery.Item) {
	var document yaml.Node
	if item.File == "" || s.checkedText == item.Text || yaml.Unmarshal([]byte(item.Text), &document) != nil ||
		len(document.Content) == 0 {
		return
	}

	s.checkedText = item.Text // the items of a List share one
	manifest.WalkNodes(document.Content[0], nil, func(path object.Path, node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}

		first := map[string]*yaml.Node{}
		joined := len(path) == 0 && countKey(node, "metadata") > 1
		for i := 0; i+1 < len(node.Content); i += 2 {
			key := node.Content[i].Value
			value := node.Content[i+1]
			if node.Content[i].Style == 0 && manifest.ReadsAsBoolean(key) {
				s.report(
					finding.SpellingChanged,
					item.Key().String()+key,
					item.Ref(),
					path.Field(key),
					fmt.Sprintf(
						"%s has the unquoted key %s in %s, which YAML reads as a boolean: the cluster gets \"true\" or \"false\" instead.",
						item.Ref(),
						key,
						orTop(path),
					),
					finding.SpellingChanged.Remedy,
				)
			}

			earlier, twice := first[key]
			first[key] = value
			if !twice || key == "<<" || (joined && key != "metadata") {
				continue
			}

			var a, b any
			_ = earlier.Decode(&a)
			_ = value.Decode(&b) // what does not decode differs
			at := path.Field(key)
			f := s.report(
				finding.DuplicateYAMLKey,
				item.Key().String()+at.String(),
				item.Ref(),
				at,
				fmt.Sprintf(
					"%s gives the key %s twice in %s, and the later value wins: %s, not %s.",
					item.Ref(),
					key,
					orTop(path),
					show(item.Key(), at, b),
					show(item.Key(), at, a),
				),
				finding.DuplicateYAMLKey.Remedy,
			)
			if lost, named := object.Fields("name").Get(a).(string); named && key == "metadata" && len(path) == 0 {
				f.Severity = finding.Blocked
				f.Fix = "Put a line with --- between the objects."
				f.Message = fmt.Sprintf(
					"%s and %s are one YAML document, with no --- between them, so %[1]s is never created.",
					lost,
					item.Ref(),
				)
			} else if reflect.DeepEqual(a, b) || a == nil {
				f.Severity = finding.Note
				f.Cause = key
				f.Message = fmt.Sprintf(
					"%s gives the key %s twice in %s. Nothing is lost, but Kustomize and Flux refuse such YAML.",
					item.Ref(),
					key,
					orTop(path),
				)
			}
		}
	})
}

func orTop(path object.Path) string {
	if len(path) == 0 {
		return "its top level"
	}
	return path.String()
}

func countKey(node *yaml.Node, key string) (count int) {
	for i := 0; i < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			count++
		}
	}
	return count
}
