package rules

import (
	"fmt"
	"strings"
)

// Manual is the page that describes every rule.
func Manual() string {
	var page strings.Builder
	page.WriteString("# Rules\n\n" +
		"Each finding has one of these IDs, and an ID never changes. `rehearse explain RULE` prints the same text,\n" +
		"with a wrong and a right example.\n" +
		"This page is generated from `internal/diagnose/rules` by `make generate`.\n")

	var topic Topic
	for _, rule := range All() {
		if rule.Topic != topic {
			topic = rule.Topic
			fmt.Fprintf(&page, "\n## %s\n", topic)
		}
		fmt.Fprintf(&page, "\n### %s\n\n`%s`. %s\n\nFix: %s\n", rule.ID, rule.Severity, rule.Meaning, rule.Remedy)
	}
	return page.String()
}
