package chart

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/cli/values"
	"helm.sh/helm/v4/pkg/getter"

	"github.com/rehearse/rehearse/internal/model/object"
	"github.com/rehearse/rehearse/internal/sys/limit"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Values are a chart's values. They have no schema that we know, so they stay untyped.
type Values = map[string]any

// ValueFlags are Helm's -f, --set and related flags.
type ValueFlags = values.Options

// ValuesFile is one -f argument.
type ValuesFile struct {
	Path   string
	Text   []byte
	Values Values
}

// ReadValues merges the flags as Helm does, and also returns each file on its own.
func ReadValues(ctx context.Context, flags ValueFlags, scratch string) (Values, []ValuesFile, error) {
	getters := getter.All(userSettings())
	paths := flags.ValueFiles
	flags.ValueFiles = nil

	var files []ValuesFile
	for _, path := range paths {
		data, err := readFlagFile(ctx, path, getters)
		if err != nil {
			return nil, nil, err
		}

		data, err = userfile.Text(data)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", path, err)
		}

		parsed, err := loader.LoadValues(bytes.NewReader(data))
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w. A values file must be YAML with keys at its top", path, err)
		}
		files = append(files, ValuesFile{Path: path, Text: data, Values: parsed})

		// Helm gets a copy, because it merges files only by their paths, and standard input can be read only once.
		dir, err := os.MkdirTemp(scratch, "values-")
		if err != nil {
			return nil, nil, err
		}
		defer os.RemoveAll(dir)

		copyPath := filepath.Join(dir, "values.yaml")
		flags.ValueFiles = append(flags.ValueFiles, copyPath)
		if err := os.WriteFile(copyPath, data, 0o600); err != nil {
			return nil, nil, err
		}
	}

	merged, err := merge(flags, func(path string) ([]byte, error) { return readFlagFile(ctx, path, getters) })
	if err != nil {
		return nil, nil, err
	}

	return merged, files, limit.Depth("the values", merged)
}

// readFlagFile reads a file, a URL or standard input, as Helm's flags name them.
func readFlagFile(ctx context.Context, path string, getters getter.Providers) ([]byte, error) {
	if strings.TrimSpace(path) == "-" {
		path = "/dev/stdin"
	}

	scheme, _, isURL := strings.Cut(path, "://")
	if !isURL {
		return userfile.Interruptible(ctx, func() ([]byte, error) { return userfile.ReadBytes(path) })
	}

	source, err := getters.ByScheme(scheme)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}

	fetch := func() (*bytes.Buffer, error) { return source.Get(path, getter.WithURL(path)) }
	body, err := userfile.Interruptible(ctx, fetch)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %s: %w", path, err)
	}
	return body.Bytes(), userfile.CheckSize(path, body.Len())
}

// CopyValues is a deep copy, because Helm changes the values that it is given.
func CopyValues(v Values) Values {
	copied, _ := object.MapStrings(v, func(_ object.Path, text string) string { return text }).(map[string]any)
	return copied
}

// SetPath is the path to a value as --set takes it.
func SetPath(path object.Path) string {
	escaper := strings.NewReplacer(`\`, `\\`, ".", `\.`, ",", `\,`, "=", `\=`, "[", `\[`)

	var text strings.Builder
	for i, step := range path {
		if step.Field == "" {
			fmt.Fprintf(&text, "[%d]", step.Index)
			continue
		}
		if i > 0 {
			text.WriteByte('.')
		}
		text.WriteString(escaper.Replace(step.Field))
	}
	return text.String()
}
