package sops

import (
	"encoding/base64"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maker replaces the encrypted values of a document in place.
type maker struct{ isJSON bool }

// textMaker makes up the text under a key.
type textMaker func(encrypted value, key string) string

func anyText(encrypted value, _ string) string { return encrypted.text() }

func base64Entry(encrypted value, key string) string {
	encrypted.length = base64.StdEncoding.DecodedLen(encrypted.length)
	return base64.StdEncoding.EncodeToString([]byte(encrypted.entry(key)))
}

// entryFields lists, by kind, the fields whose texts have a form of their own.
var entryFields = map[string]map[string]textMaker{
	"Secret":    {"data": base64Entry, "stringData": value.entry},
	"ConfigMap": {"binaryData": base64Entry},
}

func (m maker) document(document *yaml.Node) error {
	for _, item := range listItems(document) {
		if err := m.document(item); err != nil {
			return err
		}
	}

	for name, makeText := range entryFields[textAt(document, "kind")] {
		if err := m.node(field(document, name), name, makeText); err != nil {
			return err
		}
	}
	return m.node(document, "the document", anyText)
}

// node makes up all that is encrypted in the node under a key, and drops the comments.
func (m maker) node(node *yaml.Node, key string, makeText textMaker) error {
	if node == nil {
		return nil
	}

	node.HeadComment = ""
	node.LineComment = ""
	node.FootComment = ""
	if node.Kind == yaml.SequenceNode {
		node.Content = slices.DeleteFunc(node.Content, isCommentItem)
	}

	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			key = child.Value
		}
		if err := m.node(child, key, makeText); err != nil {
			return err
		}
	}

	if !isEncrypted(node.Value) {
		return nil
	}
	encrypted, err := parseValue(key, node.Value)
	if err != nil {
		return err
	}

	*node = m.scalar(encrypted, key, makeText)
	return nil
}

// isCommentItem reports whether an item is a comment in a list, which SOPS writes as an item of its own.
func isCommentItem(item *yaml.Node) bool {
	return isEncrypted(item.Value) && strings.HasSuffix(item.Value, ",type:"+string(typeComment)+"]")
}

func (m maker) scalar(encrypted value, key string, makeText textMaker) yaml.Node {
	tagged := func(tag, text string) yaml.Node { return yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: text} }

	// Some versions of SOPS call every number in JSON a float. A whole number passes as either.
	isWhole := encrypted.of == typeInt || (encrypted.of == typeFloat && m.isJSON)

	switch {
	case isWhole:
		return tagged("!!int", encrypted.whole())
	case encrypted.of == typeFloat:
		return tagged("!!float", encrypted.fraction())
	case encrypted.of == typeBool:
		return tagged("!!bool", encrypted.boolean())
	case encrypted.of == typeTime:
		return tagged("!!timestamp", encrypted.timestamp())
	}
	return tagged("!!str", makeText(encrypted, key))
}
