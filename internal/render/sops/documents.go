package sops

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// makeUpDocuments is MakeUp for YAML and JSON.
func makeUpDocuments(text []byte) (plain []byte, encrypted bool, err error) {
	documents, err := parseDocuments(text)
	if err != nil || !slices.ContainsFunc(documents, needsKey) {
		return nil, false, nil //nolint:nilerr // Whatever reads the file reports that it does not parse.
	}

	isJSON := json.Valid(text)
	for _, document := range documents {
		if !needsKey(document) {
			continue
		}

		dropField(document, "sops")
		if err := checkIdentity(document); err != nil {
			return nil, true, err
		}
		if err := (maker{isJSON: isJSON}).document(document); err != nil {
			return nil, true, err
		}
	}

	switch {
	case !isJSON:
		plain, err = formatYAML(documents)
	case isBinaryForm(documents[0]):
		plain = []byte(textAt(documents[0], "data"))
	default:
		plain, err = formatJSON(documents[0])
	}
	return plain, true, err
}

// needsKey reports whether a document must be decrypted before it is delivered.
func needsKey(document *yaml.Node) bool {
	kind := textAt(document, "kind")
	isForOperator := !isEncrypted(kind) && strings.Contains(kind, "Sops")
	return isEncrypted(textAt(document, "sops", "mac")) && !isForOperator
}

// isBinaryForm reports whether a JSON document is how SOPS keeps a file of any other format: as one text under data.
func isBinaryForm(document *yaml.Node) bool {
	data := field(document, "data")
	return len(document.Content) == 2 && data != nil && data.Tag == "!!str"
}

// identity lists the fields that say which object a document is.
var identity = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}}

// checkIdentity fails for a Kubernetes object, or a list with one, of which it cannot be told which it is.
func checkIdentity(document *yaml.Node) error {
	hasType := field(document, "apiVersion") != nil && field(document, "kind") != nil
	hasBody := field(document, "metadata") != nil || field(document, "items") != nil
	if !hasType || !hasBody {
		return nil
	}

	for _, path := range identity {
		if isEncrypted(textAt(document, path...)) {
			return fmt.Errorf("its %s is encrypted, so %w. "+
				"Set encrypted_regex: ^(data|stringData)$ in .sops.yaml, and encrypt the file again",
				strings.Join(path, "."), ErrUnreadable)
		}
	}

	for _, item := range listItems(document) {
		if err := checkIdentity(item); err != nil {
			return err
		}
	}
	return nil
}

// listItems returns the objects of a List. Any other document has none.
func listItems(document *yaml.Node) []*yaml.Node {
	items := field(document, "items")
	if items == nil || !strings.HasSuffix(textAt(document, "kind"), "List") {
		return nil
	}
	return items.Content
}
