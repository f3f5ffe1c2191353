package chart

import (
	"errors"
	"fmt"
	"regexp"

	"helm.sh/helm/v4/pkg/strvals"
)

// merge is Helm's MergeValues with two differences. It calls read for the files of --set-file, and its errors quote no
// value, because any value may be a password.
func merge(flags ValueFlags, read func(path string) ([]byte, error)) (Values, error) {
	for _, text := range flags.JSONValues {
		if _, err := (&ValueFlags{JSONValues: []string{text}}).MergeValues(nil); err != nil {
			return nil, malformed("--set-json", text, `Write a.b=JSON; a text needs its quotes, as in a.b='"c"'`)
		}
	}

	merged, err := (&ValueFlags{ValueFiles: flags.ValueFiles, JSONValues: flags.JSONValues}).MergeValues(nil)
	if err != nil {
		return nil, errors.New(
			"--set-json does not fit the values before it. Check that it takes no text for a map or a list",
		)
	}

	// An error in reading a file is kept apart from parse errors. It holds no value, so it may be shown.
	var readErr error
	fromFile := func(text string, into Values) error {
		return strvals.ParseIntoFile(text, into, func(path []rune) (any, error) {
			var data []byte
			data, readErr = read(string(path))
			return string(data), readErr
		})
	}

	const remedy = `Write values as Helm takes them, such as --set a.b=c. A comma in a value needs \, or --set-literal`
	setFlags := []struct {
		name  string
		texts []string
		parse func(string, Values) error
	}{
		{"--set", flags.Values, strvals.ParseInto},
		{"--set-string", flags.StringValues, strvals.ParseIntoString},
		{"--set-file", flags.FileValues, fromFile},
		{"--set-literal", flags.LiteralValues, strvals.ParseLiteralInto},
	}

	for _, flag := range setFlags {
		for _, text := range flag.texts {
			err := flag.parse(text, merged)
			if readErr != nil {
				return nil, fmt.Errorf("--set-file: %w", readErr)
			}
			if err != nil {
				return nil, malformed(flag.name, text, remedy)
			}
		}
	}

	return merged, nil
}

var firstKey = regexp.MustCompile(`^[\w.\[\]\\/-]+=`)

// malformed is the error for a flag that cannot be parsed. It quotes only the first key, and no value.
func malformed(flag, text, remedy string) error {
	return fmt.Errorf("%s %s… cannot be read. %s", flag, firstKey.FindString(text), remedy)
}
