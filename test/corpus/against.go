package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/go-cmp/cmp"
)

// timeFields are the fields of a receipt that hold a time, or a digest over one.
var timeFields = []string{"createdAt", "seconds", "operationTimings", "specSHA256", "headerSHA256"}

// temporary matches a folder that is made anew for each run of this program.
var temporary = regexp.MustCompile(`facts-\d+`)

// compareFolders requires that each receipt in the folder now equals its namesake in the folder before, apart from
// times.
func compareFolders(before, now string) error {
	files, err := filepath.Glob(filepath.Join(now, "*.json"))
	if err != nil || len(files) == 0 {
		return fmt.Errorf("there is no receipt in %s. Give -out with -against", now)
	}

	var failures []error
	for _, file := range files {
		name := filepath.Base(file)
		was, errBefore := readWithoutTimes(filepath.Join(before, name))
		is, errNow := readWithoutTimes(file)

		if err := errors.Join(errBefore, errNow); err != nil {
			failures = append(failures, err)
		} else if diff := cmp.Diff(was, is); diff != "" {
			failures = append(failures, fmt.Errorf("%s differs (-before +now):\n%s", name, diff))
		}
	}

	fmt.Printf("%d of %d receipts are as in %s\n", len(files)-len(failures), len(files), before)
	return errors.Join(failures...)
}

// readWithoutTimes returns nil for a run that printed no receipt.
func readWithoutTimes(file string) (any, error) {
	text, err := os.ReadFile(file)
	if err != nil || len(text) == 0 {
		return nil, err
	}

	text = temporary.ReplaceAll(text, []byte("facts"))
	text = randomSuffix.ReplaceAll(text, []byte("-test"))

	var receipt any
	if err := json.Unmarshal(text, &receipt); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return withoutTimes(receipt), nil
}

func withoutTimes(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for _, name := range timeFields {
			delete(value, name)
		}
		for name, field := range value {
			value[name] = withoutTimes(field)
		}
	case []any:
		for i, item := range value {
			value[i] = withoutTimes(item)
		}
		return slices.DeleteFunc(value, isStatusNormalization)
	}
	return value
}

// isStatusNormalization finds the note that two legs differ in an object's status. Whether they do depends on the
// second in which each wrote it.
func isStatusNormalization(item any) bool {
	fields, _ := item.(map[string]any)
	return fields["name"] == "status" && fields["why"] != nil
}
