package helmfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Output is what `helmfile build` has printed.
type Output struct {
	// Path is as the user gave it, and is - for standard input.
	Path string
	Text []byte
}

var (
	// Each document of helmfile's names its file, and none is a Kubernetes object.
	helmfileKey   = regexp.MustCompile(`(?m)^"?filepath"? *:`)
	kubernetesKey = regexp.MustCompile(`(?m)^"?(apiVersion|kind)"? *:`)

	// sourceComment matches the comment above a document, which has the helmfile's whole path.
	sourceComment = regexp.MustCompile(`^#\s+Source: (.+)$`)
	// quotedValue matches the start of a value that a YAML error quotes. It may be a secret.
	quotedValue = regexp.MustCompile(" `[^`]*`")
)

// Find returns helmfile's output if the path holds that, and else nil. The path can be read again afterwards.
func Find(path string) *Output {
	file := path
	if path == "-" {
		file = userfile.StandardInput
	}

	info, err := os.Stat(file)
	if err != nil || (!info.Mode().IsRegular() && !userfile.IsRemembered(file)) {
		return nil
	}

	text, err := userfile.Read(file)
	if err != nil || !helmfileKey.Match(text) || kubernetesKey.Match(text) {
		return nil
	}
	return &Output{Path: path, Text: text}
}

// Name is what messages call the output.
func (o *Output) Name() string {
	if o.Path == "-" {
		return "standard input"
	}
	return o.Path
}

// states reads the helmfiles, in the order in which helmfile syncs them.
func (o *Output) states() (all []*state, _ error) {
	lines := strings.Split(string(o.Text), "\n")
	decoder := yaml.NewDecoder(bytes.NewReader(o.Text))

	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all, nil
		}

		var s *state
		if err == nil {
			err = document.Decode(&s)
		}
		if err != nil {
			return nil, o.damaged(quotedValue.ReplaceAllString(err.Error(), ""))
		}
		if s == nil {
			continue // an empty document
		}

		line := document.Content[0].Line
		if problem := s.problem(); problem != "" {
			return nil, o.damaged(fmt.Sprintf("the document at line %d %s", line, problem))
		}

		s.path = o.locate(s.FilePath, sourceAbove(lines[:min(line-1, len(lines))]))
		all = append(all, s)
	}
}

func (o *Output) damaged(problem string) error {
	return fmt.Errorf("%s: %s. Give what `helmfile build --embed-values` prints on standard output, as it is",
		o.Name(), problem)
}

// problem says why helmfile cannot have printed the state, or returns "".
func (s *state) problem() string {
	switch {
	case s.FilePath == "":
		return "has no filepath"
	case slices.ContainsFunc(s.Releases, func(r spec) bool { return r.Name == "" }):
		return "has a release without a name"
	}
	return ""
}

// sourceAbove returns the path in the comment with which the lines end, or "".
func sourceAbove(lines []string) string {
	for _, line := range slices.Backward(lines) {
		line = strings.TrimSpace(line)
		if match := sourceComment.FindStringSubmatch(line); match != nil {
			return match[1]
		}
		if line != "" {
			break
		}
	}
	return ""
}

// locate finds a helmfile. helmfile may have entered its folder, and then only the comment names that. Saved output
// may come from another machine, where the comment leads nowhere.
func (o *Output) locate(filePath, source string) string {
	besideOutput := filepath.Join(filepath.Dir(o.Path), filePath)

	for _, path := range []string{source, filePath, besideOutput} {
		if path != "" && userfile.Exists(path) {
			return shortened(path)
		}
	}
	return filePath
}

// shortened makes a path relative if it lies under the working directory.
func shortened(path string) string {
	here, _ := os.Getwd() // without it the path stays as it is

	relative, err := filepath.Rel(here, path)
	if err != nil || !filepath.IsLocal(relative) {
		return path
	}
	return relative
}

// resolve turns a path of the helmfile's into one from the working directory.
func (s *state) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(s.path), path)
}
