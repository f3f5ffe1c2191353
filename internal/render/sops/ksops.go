package sops

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// ksops is the configuration of a KSOPS generator.
type ksops struct {
	Metadata metadata `yaml:"metadata"`
	// Files hold whole objects.
	Files      []string     `yaml:"files"`
	SecretFrom []secretFrom `yaml:"secretFrom"`
}

// ReplaceKSOPS turns each KSOPS generator in a Kustomize generator-config file into configuration of Kustomize's
// builtin SecretGenerator or ConfigMapGenerator. Other documents stay.
//
// read gets the paths as written, and may return a file that is still encrypted or one that MakeUp has already
// replaced. replaced is nil if there is no KSOPS generator. files are the paths read, also with an error.
//
// The builtin generators write every entry under data, also those from stringData and binaryData.
func ReplaceKSOPS(config []byte, read func(path string) ([]byte, error)) (replaced []byte, files []string, err error) {
	documents := documentsWithKSOPS(config)
	if documents == nil {
		return nil, nil, nil
	}

	source := &reader{read: read}
	var results []*yaml.Node
	for _, document := range documents {
		if !isKSOPS(document) {
			results = append(results, document)
			continue
		}

		builtins, err := source.builtinsFor(document)
		if err != nil {
			return nil, source.paths, fmt.Errorf("KSOPS generator %s: %w", textAt(document, "metadata", "name"), err)
		}
		results = append(results, builtins...)
	}

	replaced, err = formatYAML(results)
	return replaced, source.paths, err
}

// documentsWithKSOPS returns all documents of a file if one is a KSOPS generator. Kustomize reports a file that does
// not parse.
func documentsWithKSOPS(config []byte) []*yaml.Node {
	text, err := userfile.Text(config)
	if err != nil || !bytes.Contains(text, []byte("ksops")) {
		return nil
	}

	documents, _ := parseDocuments(text)
	if !slices.ContainsFunc(documents, isKSOPS) {
		return nil
	}
	return documents
}

func isKSOPS(document *yaml.Node) bool {
	return textAt(document, "apiVersion") == "viaduct.ai/v1" && textAt(document, "kind") == "ksops"
}

// reader reads the files that generators name, and remembers their paths.
type reader struct {
	read  func(path string) ([]byte, error)
	paths []string
}

// plain returns a file with its values made up.
func (r *reader) plain(path string) ([]byte, error) {
	if !slices.Contains(r.paths, path) {
		r.paths = append(r.paths, path)
	}

	data, err := r.read(path)
	if err != nil {
		return nil, err
	}

	plain, encrypted, err := MakeUp(data)
	if !encrypted {
		return data, nil
	}
	return plain, err
}

// builtinsFor returns one builtin generator for each object that a KSOPS generator makes.
func (r *reader) builtinsFor(document *yaml.Node) (builtins []*yaml.Node, _ error) {
	var generator ksops
	if err := document.Decode(&generator); err != nil {
		return nil, fmt.Errorf("%w. Correct the generator", err)
	}

	objects, err := r.objectsOf(generator)
	if err != nil {
		return nil, err
	}

	for i, made := range objects {
		// Kustomize wants a name of its own for each configuration, even if two of them make the same object.
		id := fmt.Sprintf("ksops-%s-%s-%d", generator.Metadata.Namespace, generator.Metadata.Name, i)
		builtin, err := made.builtin(id)
		if err != nil {
			return nil, err
		}
		builtins = append(builtins, builtin)
	}
	return builtins, nil
}

func (r *reader) objectsOf(generator ksops) (objects []generated, _ error) {
	if generator.Files == nil && generator.SecretFrom == nil {
		return nil, errors.New("it has neither files nor secretFrom. List the encrypted files under one of them")
	}

	for _, path := range generator.Files {
		inFile, err := r.objectsIn(path)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		objects = append(objects, inFile...)
	}

	for _, from := range generator.SecretFrom {
		secret, err := r.secretOf(from)
		if err != nil {
			return nil, err
		}
		objects = append(objects, secret)
	}
	return objects, nil
}
