package chart

import (
	"errors"
	"fmt"
	"regexp"

	"helm.sh/helm/v4/pkg/strvals"
)

// merge is Helm's MergeValues. It reads --set-file by read, and its errors quote no value, as any may be a password.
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

	var unread error
	fromFile := func(text string, into Values) error {
		return strvals.ParseIntoFile(text, into, func(path []rune) (any, error) {
			var data []byte
			data, unread = read(string(path))
			return string(data), unread
		})
	}

	const remedy = `Write values as Helm takes them, such as --set a.b=c. A comma in a value needs \, or --set-literal`
	for _, flag := range []struct {
		name  string
		texts []string
		parse func(string, Values) error
	}{
		{"--set", flags.Values, strvals.ParseInto},
		{"--set-string", flags.StringValues, strvals.ParseIntoString},
		{"--set-file", flags.FileValues, fromFile},
		{"--set-literal", flags.LiteralValues, strvals.ParseLiteralInto},
	} {
		for _, text := range flag.texts {
			err := flag.parse(text, merged)
			if unread != nil {
				return nil, fmt.Errorf("--set-file: %w", unread)
			}
			if err != nil {
				return nil, malformed(flag.name, text, remedy)
			}
		}
	}

	return merged, nil
}

var firstKey = regexp.MustCompile(`^[\w.\[\]\\/-]+=`)

func malformed(flag, text, remedy string) error {
	return fmt.Errorf("%s %s… cannot be read. %s", flag, firstKey.FindString(text), remedy)
}
