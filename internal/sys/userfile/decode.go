package userfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Header starts each of rehearse's own files.
type Header struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

// list is Kubernetes' wrapper around several documents.
type list[T any] struct {
	Header   `yaml:",inline"`
	Metadata any `yaml:"metadata"`
	Items    []T `yaml:"items"`
}

// APIVersion is the version of rehearse's own formats.
const APIVersion = "rehearse/v1"

// Decode reads each document of a file of the given kind into a T, and refuses keys that T lacks.
// A document may leave its header out, but a header that is there must match.
func Decode[T any](path, kind string) ([]T, error) {
	text, err := Read(path)
	if err != nil {
		return nil, err
	}
	return DecodeText[T](path, text, kind)
}

// DecodeText is Decode for what is already in memory.
func DecodeText[T any](path string, text []byte, kind string) ([]T, error) {
	// Each document is read twice: leniently to check its header, and then strictly.
	lenient := yaml.NewDecoder(bytes.NewReader(text))
	strict := yaml.NewDecoder(bytes.NewReader(text))
	strict.KnownFields(true)

	var documents []T
	for {
		var outline *list[Header]
		err := lenient.Decode(&outline)
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err != nil {
			return nil, reword(path, err, reflect.TypeFor[T]())
		}
		if outline == nil { // an empty document
			outline = &list[Header]{}
		}

		if outline.Kind == "List" {
			if err := checkHeaders(path, kind, outline.Items...); err != nil {
				return nil, err
			}

			var all list[T]
			if err := strict.Decode(&all); err != nil {
				return nil, reword(path, err, reflect.TypeOf(all))
			}
			documents = append(documents, all.Items...)
			continue
		}

		if err := checkHeaders(path, kind, outline.Header); err != nil {
			return nil, err
		}

		var document *T
		if err := strict.Decode(&document); err != nil {
			return nil, reword(path, err, reflect.TypeFor[T]())
		}
		if document != nil {
			documents = append(documents, *document)
		}
	}
}

// checkHeaders refuses a header that names another kind or another API version.
func checkHeaders(path, kind string, headers ...Header) error {
	for _, h := range headers {
		wrongKind := h.Kind != "" && h.Kind != kind
		wrongVersion := h.APIVersion != "" && h.APIVersion != APIVersion
		if wrongKind || wrongVersion {
			return fmt.Errorf("%s is a %s of %s. It must start with \"apiVersion: %s\" and \"kind: %s\"",
				path, h.Kind, h.APIVersion, APIVersion, kind)
		}
	}
	return nil
}

var (
	atLine     = regexp.MustCompile(`^(?:yaml: )?line (\d+): (.*)`)
	unknownKey = regexp.MustCompile(`^field (.*) not found in type (\S+)$`)
	wrongType  = regexp.MustCompile("^cannot unmarshal !!(\\w+)(?: `.*`)? into (.*)$")
)

// reword turns the YAML library's errors into messages with the file, the line and the remedy. root is the type that
// was being decoded.
func reword(path string, err error, root reflect.Type) error {
	problems := []string{err.Error()}
	if typeError, ok := errors.AsType[*yaml.TypeError](err); ok {
		problems = typeError.Errors
	}

	var reworded []error
	for _, problem := range problems {
		place := path
		if match := atLine.FindStringSubmatch(problem); match != nil {
			place = path + ":" + match[1]
			problem = match[2]
		}

		if match := unknownKey.FindStringSubmatch(problem); match != nil {
			problem = fmt.Sprintf("unknown key %q. %s", match[1], Suggest(match[1], keysOf(root, match[2], nil)))
		} else if match := wrongType.FindStringSubmatch(problem); match != nil {
			problem = fmt.Sprintf("found %s. Write %s there", describe(match[1]), describe(match[2]))
		} else {
			problem = strings.TrimPrefix(problem, "yaml: ") + ". Correct the YAML"
		}

		reworded = append(reworded, fmt.Errorf("%s: %s", place, problem))
	}
	return errors.Join(reworded...)
}

// describe puts a YAML tag or the name of a Go type into a user's words.
func describe(kind string) string {
	switch {
	case kind == "seq" || strings.HasPrefix(kind, "[]") || strings.Contains(kind, "List["):
		return "a list"
	case kind == "str" || kind == "string":
		return "text"
	case kind == "bool":
		return "true or false"
	case kind == "int":
		return "a whole number"
	case kind == "float":
		return "a fraction"
	}
	return "keys with values"
}

// keysOf lists the keys of the struct type with the given name, which lies somewhere under t.
func keysOf(t reflect.Type, name string, visited []reflect.Type) []string {
	t = element(t)
	if t.Kind() != reflect.Struct || slices.Contains(visited, t) {
		return nil
	}

	var keys []string
	for _, field := range reflect.VisibleFields(t) {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if t.String() != name {
			keys = keysOf(field.Type, name, append(visited, t))
			if keys != nil {
				break
			}
		} else if key != "" && key != "-" {
			keys = append(keys, key)
		}
	}
	return keys
}
