package helmfile

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/rehearse/rehearse/internal/render/chart"
)

// escapeForSet keeps Helm from reading a name or a value as a list. helmfile escapes these characters and no others.
var escapeForSet = strings.NewReplacer("{", `\{`, "}", `\}`, ",", `\,`)

// values merges a release's values as Helm would from the files and flags that helmfile gives it.
func (r *release) values(ctx context.Context, scratch string) (chart.Values, []chart.ValuesFile, error) {
	dir, err := os.MkdirTemp(scratch, "release-")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)

	flags := chart.ValueFlags{Values: setFlags(r.spec.Set), StringValues: setFlags(r.spec.SetString)}
	for _, a := range r.spec.Set {
		if a.Value == "" && a.File != "" {
			flags.FileValues = append(flags.FileValues, escapeForSet.Replace(a.Name)+"="+r.state.resolve(a.File))
		}
	}

	for i, values := range r.spec.Values {
		if values.Kind == yaml.ScalarNode {
			continue // an empty file, or one that is not embedded
		}

		path := filepath.Join(dir, fmt.Sprintf("values-%d.yaml", i+1))
		if err := writeValues(path, &values); err != nil {
			return nil, nil, err
		}
		flags.ValueFiles = append(flags.ValueFiles, path)
	}

	merged, files, err := chart.ReadValues(ctx, flags, dir)
	for i := range files {
		files[i].Path = r.state.path
	}
	return merged, files, err
}

func writeValues(path string, values *yaml.Node) error {
	text, err := yaml.Marshal(values)
	if err != nil {
		return err
	}
	return os.WriteFile(path, text, 0o600)
}

// setFlags are the arguments of --set or --set-string. As in helmfile, an entry with an empty value sets nothing.
func setFlags(assignments []assignment) (flags []string) {
	for _, a := range assignments {
		name := escapeForSet.Replace(a.Name)

		switch {
		case a.Value != "":
			flags = append(flags, name+"="+escapeForSet.Replace(a.Value))
		case a.File == "" && len(a.Values) > 0:
			var items []string
			for _, item := range a.Values {
				items = append(items, escapeForSet.Replace(item))
			}
			flags = append(flags, name+"={"+strings.Join(items, ",")+"}")
		}
	}
	return flags
}
