package rules

import (
	"fmt"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/manifest"
	"github.com/rehearse/rehearse/internal/model/object"
)

// What parsing YAML loses or respells. These rules read a document as it is written.

// walkMappings visits each mapping of an item's document, with the keys and the values that it is written with.
func walkMappings(v View, item delivery.Item, visit func(path object.Path, keys, values []*yaml.Node)) {
	if item.File == "" {
		return
	}

	root := v.documentOf(item)
	if root == nil {
		return
	}

	manifest.WalkNodes(root, nil, func(path object.Path, node *yaml.Node) {
		if node.Kind != yaml.MappingNode {
			return
		}

		var keys, values []*yaml.Node
		for pair := range slices.Chunk(node.Content, 2) {
			keys = append(keys, pair[0])
			values = append(values, pair[1])
		}
		visit(path, keys, values)
	})
}

// eachDocument is eachText for a check of a whole document. The items of a List share one, so only the first of them
// is checked.
func eachDocument(check func(View, delivery.Item) []Finding) func(View) []Finding {
	return func(v View) []Finding {
		last := ""

		return eachText(func(v View, item delivery.Item) []Finding {
			if item.Text == last {
				return nil
			}

			last = item.Text
			return check(v, item)
		})(v)
	}
}

func orTop(path object.Path) string {
	if len(path) == 0 {
		return "its top level"
	}
	return path.String()
}

var SpellingChanged = define(Rule{
	ID:       "spelling-changed",
	Severity: finding.Watch,
	Topic:    mechanics,
	Meaning: "YAML reads an unquoted `Off`, `NO`, `1.10` or `0755` as a boolean or a number, so the cluster gets " +
		"`false`, `1.1` or `493` in a key or in text, and nothing refuses that.",
	Remedy: "Put it in quotes.",
	Check:  eachDocument(booleanKeys),
})

func booleanKeys(v View, item delivery.Item) (found []Finding) {
	walkMappings(v, item, func(path object.Path, keys, _ []*yaml.Node) {
		for _, key := range keys {
			if key.Style != 0 || !manifest.ReadsAsBoolean(key.Value) {
				continue
			}

			found = append(found, Finding{
				Cause:  item.Key().String() + key.Value,
				Object: new(item.Ref()),
				Path:   path.Field(key.Value),
				Message: fmt.Sprintf("%s has the unquoted key %s in %s, which YAML reads as a boolean: "+
					`the cluster gets "true" or "false" instead.`, item.Ref(), key.Value, orTop(path)),
			})
		}
	})
	return found
}

// Respelt is the finding about a value that YAML changed on its way from a values file into a field. No installer ever
// sees the value as it was written, so the respelling must come from an experiment.
func Respelt(r manifest.Respelling, record *delivery.Record) Finding {
	placed := manifest.Place([]manifest.Manifest{r.Manifest}, record.Namespace, record.After.Kinds.Namespaced)
	ref := placed[0].Ref()

	what := fmt.Sprintf("%s gets %s in %s, but the values say %s", ref, r.Read, r.Path, r.Written)
	if ref.Key().IsSecret() {
		what = fmt.Sprintf("%s gets another text in %s than the values give", ref, r.Path)
	}

	return SpellingChanged.In(record, Finding{
		Cause:   r.Value,
		Object:  &ref,
		Path:    r.Path,
		Source:  &finding.Source{Value: r.Value},
		Message: what + ": unquoted, YAML does not read that as text.",
		Fix:     fmt.Sprintf("Put %s in quotes in the values.", r.Value),
	})
}

var DuplicateYAMLKey = define(Rule{
	ID:       "duplicate-yaml-key",
	Severity: finding.Watch,
	Topic:    mechanics,
	Meaning: "A map gives one key twice, and the later value wins without a warning. It is `blocked` if the object " +
		"is then refused, and a `note` if both values are the same.",
	Remedy: "Give the key once.",
	Check:  eachDocument(duplicateKeys),
})

func duplicateKeys(v View, item delivery.Item) (found []Finding) {
	walkMappings(v, item, func(path object.Path, keys, values []*yaml.Node) {
		// Two objects without --- between them repeat every key. One finding is enough for that.
		joinsObjects := len(path) == 0 && countKey(keys, "metadata") > 1

		seen := map[string]*yaml.Node{}
		for i, node := range keys {
			key := node.Value
			earlier, twice := seen[key]
			seen[key] = values[i]

			if twice && key != "<<" && (!joinsObjects || key == "metadata") {
				found = append(found, duplicateKey(item, path, key, earlier, values[i]))
			}
		}
	})
	return found
}

func countKey(keys []*yaml.Node, name string) (count int) {
	for _, key := range keys {
		if key.Value == name {
			count++
		}
	}
	return count
}

func duplicateKey(item delivery.Item, path object.Path, key string, earlier, later *yaml.Node) Finding {
	// What does not decode stays nil.
	var lost, kept any
	_ = earlier.Decode(&lost)
	_ = later.Decode(&kept)

	ref := item.Ref()
	at := path.Field(key)
	f := Finding{Cause: item.Key().String() + at.String(), Object: &ref, Path: at}
	lostName, isNamed := object.Fields("name").Get(lost).(string)

	switch {
	case isNamed && key == "metadata" && len(path) == 0:
		f.Severity = finding.Blocked
		f.Message = fmt.Sprintf("%s and %s are one YAML document, with no --- between them, so %[1]s is never created.",
			lostName, ref)
		f.Fix = "Put a line with --- between the objects."

	case lost == nil || reflect.DeepEqual(lost, kept):
		f.Severity = finding.Note
		f.Cause = key
		f.Message = fmt.Sprintf(
			"%s gives the key %s twice in %s. Nothing is lost, but Kustomize and Flux refuse such YAML.",
			ref, key, orTop(path))

	default:
		f.Message = fmt.Sprintf("%s gives the key %s twice in %s, and the later value wins: %s, not %s.",
			ref, key, orTop(path), show(item.Key(), at, kept), show(item.Key(), at, lost))
	}
	return f
}
