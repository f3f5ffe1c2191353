package userfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	yamlv3 "go.yaml.in/yaml/v3"
	"sigs.k8s.io/yaml"
)

// notForYAML matches the characters that JSON may hold unescaped, but that a YAML reader refuses or takes for a
// line break.
var notForYAML = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// EscapeJSON spells JSON so that it means the same to a YAML reader.
func EscapeJSON(text []byte) []byte {
	return notForYAML.ReplaceAllFunc(text, func(character []byte) []byte {
		code, _ := utf8.DecodeRune(character)
		return fmt.Appendf(nil, `\u%04x`, code)
	})
}

// YAML writes a value by its JSON tags. Use it in place of sigs.k8s.io/yaml's Marshal, which reads its own
// JSON as YAML on the way, and so turns U+0085 into a space and fails on DEL.
func YAML(value any) ([]byte, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return yaml.JSONToYAML(EscapeJSON(text))
}

// HasMoreDocuments reports whether anything but comments and empty documents follows the first YAML document.
// That matters because Unmarshal reads only the first document, while other programs read them all.
func HasMoreDocuments(text []byte) bool {
	decoder := yamlv3.NewDecoder(bytes.NewReader(text))
	var first yamlv3.Node
	if decoder.Decode(&first) != nil {
		return false
	}

	for {
		var next any
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return false
		}
		if err != nil || next != nil {
			return true
		}
	}
}
