package finding

import (
	"fmt"
	"strings"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// Lookup finds a rule by its ID.
func Lookup(id string) (*Rule, error) {
	var ids []string
	for _, rule := range Rules {
		ids = append(ids, string(rule.ID))
		if string(rule.ID) == id {
			return rule, nil
		}
	}

	if nearest, near := userfile.Nearest(id, ids); near {
		return nil, fmt.Errorf("there is no rule %q. Did you mean %q?", id, nearest)
	}
	return nil, fmt.Errorf("there is no rule %q. `rehearse explain` lists them", id)
}

// Manual is the page that describes every rule.
func Manual() string {
	var page strings.Builder
	page.WriteString(
		"# Rules\n\nEach finding has one of these IDs, and an ID never changes. `rehearse explain RULE` prints the same text.\n" +
			"This page is generated from `internal/finding/rules.go` by `make generate`.\n",
	)
	topic := ""
	for _, rule := range Rules {
		if rule.Topic != topic {
			topic = rule.Topic
			fmt.Fprintf(&page, "\n## %s\n", topic)
		}
		fmt.Fprintf(&page, "\n### %s\n\n`%s`. %s\n\nFix: %s\n", rule.ID, rule.Severity, rule.Meaning, rule.Remedy)
	}
	return page.String()
}
