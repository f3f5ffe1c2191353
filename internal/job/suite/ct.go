package suite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// chartTesting is the part of chart-testing's ct.yaml that a suite uses. Its paths are relative to the working
// directory.
type chartTesting struct {
	ChartDirs    list   `json:"chart-dirs"`
	Excluded     list   `json:"excluded-charts"`
	Repos        list   `json:"chart-repos"`
	Remote       string `json:"remote"`
	TargetBranch string `json:"target-branch"`

	file string
	// ignored lists the file's keys that are not among usedKeys.
	ignored []string
}

var usedKeys = []string{"chart-dirs", "excluded-charts", "chart-repos", "remote", "target-branch"}

// list is a list of strings that may also be written as one string, separated by commas or spaces.
type list []string

func (l *list) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*l = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		return nil
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// findChartTesting returns the first file that chart-testing would find in the working directory, or "".
func findChartTesting() string {
	for _, name := range []string{"ct.yaml", "ct.yml", ".ct/ct.yaml"} {
		if _, err := os.Stat(name); err == nil {
			return name
		}
	}
	return ""
}

// ChartDirs are the folders in which chart-testing's file says that the charts are, if there is such a file.
func ChartDirs() []string {
	ct, _ := readChartTesting("") // a suite reports what is wrong with it
	return ct.ChartDirs
}

// readChartTesting reads the given file, or else the one that chart-testing would find. There need not be one.
func readChartTesting(file string) (ct chartTesting, _ error) {
	if file == "" {
		file = findChartTesting()
	}
	ct.file = file
	if file == "" {
		return ct, nil
	}

	text, err := userfile.Read(file)
	if err != nil {
		return ct, err
	}

	var keys map[string]json.RawMessage
	if err := cmp.Or(yaml.Unmarshal(text, &keys), yaml.Unmarshal(text, &ct)); err != nil {
		return ct, fmt.Errorf("%s: %w. Correct the YAML", file, err)
	}

	isUsed := func(key string) bool { return slices.Contains(usedKeys, key) }
	ct.ignored = slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), isUsed)

	for i, repo := range ct.Repos {
		if !strings.Contains(repo, "=") {
			return ct, fmt.Errorf("%s: chart-repos[%d] has no name. Write it as NAME=URL", file, i)
		}
	}
	return ct, nil
}

// aliases maps the name of each chart repository to its URL.
func (ct chartTesting) aliases() map[string]string {
	urls := map[string]string{}
	for _, repo := range ct.Repos {
		name, url, _ := strings.Cut(repo, "=")
		urls[name] = url
	}
	return urls
}
