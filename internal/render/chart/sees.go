package chart

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	helmchart "helm.sh/helm/v4/pkg/chart/v2"
)

// capabilities matches each way in which a template gets at .Capabilities, with the member that it asks for.
var capabilities = regexp.MustCompile(`Capabilities(\.APIVersions\.Has\b|\.KubeVersion|\.HelmVersion)?`)

// MaySee lists those API versions that the chart could ask .Capabilities about: the ones whose group it or the
// values spell out, or all if it does more than ask by name.
func (c *Chart) MaySee(versions []string, values string) []string {
	text := c.text() + values
	asks := false
	for _, match := range capabilities.FindAllStringSubmatch(text, -1) {
		if match[1] == "" {
			return versions
		}
		asks = asks || strings.HasSuffix(match[1], "Has")
	}

	spelt := map[string]bool{}
	return slices.DeleteFunc(slices.Clone(versions), func(version string) bool {
		group, _, _ := strings.Cut(version, "/")
		if _, known := spelt[group]; !known {
			spelt[group] = asks && strings.Contains(text, group)
		}
		return !spelt[group]
	})
}

// templateText is all that may run as a template in a chart and its subcharts.
func templateText(c *helmchart.Chart, into *strings.Builder) {
	for _, file := range slices.Concat(c.Templates, c.Files) {
		if bytes.Contains(file.Data, []byte("{{")) {
			// A comment that speaks of .Capabilities reads nothing.
			for _, action := range actions.FindAll(file.Data, -1) {
				if !comment.Match(action) {
					into.Write(action)
				}
			}
		}
	}

	fmt.Fprint(into, c.Values)
	for _, subchart := range c.Dependencies() {
		templateText(subchart, into)
	}
}

var (
	actions = regexp.MustCompile("(?s)\\{\\{(?:-? ?/\\*.*?\\*/ ?-?|(?:\"(?:[^\"\\\\\\n]|\\\\.)*\"|`[^`]*`|.)*?)\\}\\}")
	comment = regexp.MustCompile(`^\{\{-? ?/\*`)
)
