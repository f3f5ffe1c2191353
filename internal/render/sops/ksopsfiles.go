package sops

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"go.yaml.in/yaml/v3"
)

// storedObject is a Secret or a ConfigMap in a file under a generator's `files`.
type storedObject struct {
	Kind       string   `yaml:"kind"`
	Metadata   metadata `yaml:"metadata"`
	Type       string   `yaml:"type"`
	Immutable  bool     `yaml:"immutable"`
	Data       texts    `yaml:"data"`
	StringData texts    `yaml:"stringData"`
	BinaryData texts    `yaml:"binaryData"`
}

// texts is a mapping whose values must be text. A builtin generator would turn a number into text, and so hide that
// the API server refuses the object.
type texts map[string]string

func (t *texts) UnmarshalYAML(node *yaml.Node) error {
	if err := node.Decode((*map[string]string)(t)); err != nil {
		return err
	}

	for _, key := range slices.Sorted(maps.Keys(*t)) {
		entry := field(node, key)
		if entry != nil && slices.Contains([]string{"!!int", "!!float", "!!bool"}, entry.Tag) {
			return fmt.Errorf("the value of %s is not text, so the API server refuses the object. "+
				"Put the value in quotes", key)
		}
	}
	return nil
}

// objectsIn returns the objects of a file under a generator's `files`.
func (r *reader) objectsIn(path string) ([]generated, error) {
	plain, err := r.plain(path)
	if err != nil {
		return nil, err
	}

	documents, err := parseDocuments(plain)
	if err != nil {
		return nil, fmt.Errorf("%w. Restore the file, and edit it only with sops", err)
	}
	return objectsAmong(documents)
}

func objectsAmong(documents []*yaml.Node) (objects []generated, _ error) {
	for _, document := range documents {
		found, err := objectsOfDocument(document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

func objectsOfDocument(document *yaml.Node) ([]generated, error) {
	if items := listItems(document); items != nil {
		return objectsAmong(items)
	}

	kind := textAt(document, "kind")
	hasGenerator := textAt(document, "apiVersion") == "v1" && (kind == "Secret" || kind == "ConfigMap")
	if !hasGenerator {
		return nil, fmt.Errorf("it holds %s, which is not a v1 Secret or ConfigMap, so %w. "+
			"Move the secret values to a Secret, and list the rest under resources",
			cmp.Or(kind, "a document without a kind"), ErrUnreadable)
	}

	var stored storedObject
	if err := document.Decode(&stored); err != nil {
		return nil, err
	}
	entries, err := stored.entries()
	if err != nil {
		return nil, err
	}

	return []generated{{
		kind:       stored.Kind,
		metadata:   stored.Metadata,
		secretType: stored.Type,
		immutable:  stored.Immutable,
		entries:    entries,
	}}, nil
}

// entries returns the object's values, decoded. As on the API server, stringData overrides data.
func (o storedObject) entries() (map[string]string, error) {
	encoded := o.Data
	literal := o.StringData
	if o.Kind == "ConfigMap" {
		encoded = o.BinaryData
		literal = o.Data
	}

	entries := map[string]string{}
	for _, key := range slices.Sorted(maps.Keys(encoded)) {
		decoded, err := base64.StdEncoding.DecodeString(encoded[key])
		if err != nil {
			return nil, fmt.Errorf("the value of %s is not base64, so the API server refuses the object. "+
				"Encode it", key)
		}
		entries[key] = string(decoded)
	}

	maps.Copy(entries, literal)
	return entries, nil
}
