package sops

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
)

// secretFrom is a Secret that KSOPS fills from files.
type secretFrom struct {
	Metadata metadata `yaml:"metadata"`
	Type     string   `yaml:"type"`
	// Files and BinaryFiles each give one entry, as PATH or KEY=PATH. Envs are dotenv files.
	Files       []string `yaml:"files"`
	BinaryFiles []string `yaml:"binaryFiles"`
	Envs        []string `yaml:"envs"`
}

func (r *reader) secretOf(from secretFrom) (generated, error) {
	entries := map[string]string{}

	for _, source := range slices.Concat(from.BinaryFiles, from.Files) {
		key, file, hasKey := strings.Cut(source, "=")
		if !hasKey {
			file = source
			key = path.Base(source)
		}

		plain, err := r.plain(file)
		if err != nil {
			return generated{}, fmt.Errorf("%s: %w", file, err)
		}
		entries[key] = fileEntry(key, string(plain))
	}

	for _, file := range from.Envs {
		plain, err := r.plain(file)
		if err != nil {
			return generated{}, fmt.Errorf("%s: %w", file, err)
		}
		addVariables(entries, string(plain))
	}

	return generated{kind: "Secret", metadata: from.Metadata, secretType: from.Type, entries: entries}, nil
}

var madeUpText = regexp.MustCompile(`^[a-z][a-z0-9]{7,}$`)

// fileEntry gives a file that was encrypted as a whole the form that its key asks for, which MakeUp could not know.
func fileEntry(key, plain string) string {
	if !madeUpText.MatchString(plain) {
		return plain
	}
	return value{ciphertext: plain, length: len(plain)}.entry(key)
}

// addVariables adds the variables of a dotenv file to a Secret's entries.
func addVariables(entries map[string]string, dotenv string) {
	for line := range strings.Lines(dotenv) {
		name, text, isVariable := strings.Cut(strings.TrimSpace(line), "=")
		if !isVariable || strings.HasPrefix(name, "#") {
			continue
		}

		name = strings.TrimSpace(strings.TrimPrefix(name, "export "))
		entries[name] = strings.ReplaceAll(unquoted(strings.TrimSpace(text)), `\n`, "\n")
	}
}

func unquoted(text string) string {
	for _, quote := range []string{`"`, `'`} {
		if len(text) > 1 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			return text[1 : len(text)-1]
		}
	}
	return text
}
