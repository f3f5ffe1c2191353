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

// chartTesting is the part of chart-testing's ct.yaml that a suite takes. Its paths count from the working directory.
type chartTesting struct {
	ChartDirs    list   `json:"chart-dirs"`
	Excluded     list   `json:"excluded-charts"`
	Repos        list   `json:"chart-repos"`
	Remote       string `json:"remote"`
	TargetBranch string `json:"target-branch"`

	file    string
	ignored []string
}

// list may also be written as one text with commas.
type list []string

func (l *list) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*l = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' })
		return nil
	}
	return json.Unmarshal(data, (*[]string)(l))
}

// readChartTesting reads the file, or else the first that chart-testing would find here, if there is one.
func readChartTesting(file string) (ct chartTesting, _ error) {
	for _, name := range []string{"ct.yaml", "ct.yml", ".ct/ct.yaml"} {
		if _, err := os.Stat(name); err == nil {
			file = cmp.Or(file, name)
		}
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

	ct.ignored = slices.DeleteFunc(slices.Sorted(maps.Keys(keys)), func(key string) bool {
		return slices.Contains([]string{"chart-dirs", "excluded-charts", "chart-repos", "remote", "target-branch"}, key)
	})
	if i := slices.IndexFunc(ct.Repos, func(repo string) bool { return !strings.Contains(repo, "=") }); i >= 0 {
		return ct, fmt.Errorf("%s: chart-repos[%d] has no name. Write it as NAME=URL", file, i)
	}

	return ct, nil
}

func (ct chartTesting) aliases() map[string]string {
	urls := map[string]string{}
	for _, repo := range ct.Repos {
		name, url, _ := strings.Cut(repo, "=")
		urls[name] = url
	}
	return urls
}
