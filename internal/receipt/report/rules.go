package report

import (
	"fmt"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
)

// Rules lists every rule by topic.
func Rules(style Style) string {
	p := &page{Style: style}

	var topic rules.Topic
	for _, rule := range rules.All() {
		if rule.Topic != topic {
			topic = rule.Topic
			p.line(0, p.bold(string(topic)))
		}
		p.line(2, fmt.Sprintf("%-26s %s", rule.ID, p.dim(string(rule.Severity))))
	}
	return p.String()
}

// Rule says what one rule means, and shows its example.
func Rule(rule *rules.Rule, style Style) string {
	p := &page{Style: style}
	p.line(0, p.bold(string(rule.ID))+" "+p.dim("("+string(rule.Severity)+")"))
	p.paragraph(2, "", rule.Meaning)
	p.paragraph(2, "fix: ", rule.Remedy)

	example := rule.Example()
	p.blank()
	p.block(2, "wrong", example.Wrong)
	p.blank()
	p.block(2, "right", example.Right)
	return p.String()
}
