package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"github.com/rehearse/rehearse/internal/diagnose/compare"
)

// changeMarks gives the sign and the colour of each way in which an object can change.
var changeMarks = map[string]struct{ sign, color string }{
	"added":   {"+", ansiGreen},
	"removed": {"-", ansiRed},
	"changed": {"~", ansiYellow},
}

// Changes lists how two renders differ.
func Changes(heading string, changes []compare.ObjectChange, style Style) string {
	count := "nothing"
	if len(changes) > 0 {
		count = Count(len(changes), "object")
	}

	p := &page{Style: style}
	p.title(heading, count+" changed")
	p.changes(2, changes)
	return p.String()
}

func (p *page) changes(indent int, changes []compare.ObjectChange) {
	for _, change := range changes {
		mark := changeMarks[change.Change]
		p.line(indent, p.paint(mark.color, mark.sign+" "+change.Object.String()))
		for _, field := range change.Fields {
			p.fieldChange(indent+4, field.Field, field.From, field.To)
		}
	}
}

// fieldChange writes a field's old and new value on one line. Text of several lines gets a unified diff instead.
func (p *page) fieldChange(indent int, field string, from, to any) {
	fromText, isText := from.(string)
	toText, _ := to.(string)
	isMultiline := isText && strings.Contains(fromText+toText, "\n")
	if !isMultiline {
		p.line(indent, Printable(fmt.Sprintf("%s: %s → %s", field, asJSON(from), asJSON(to))))
		return
	}

	diff, _ := difflib.GetUnifiedDiffString(difflib.UnifiedDiff{
		A:       difflib.SplitLines(fromText),
		B:       difflib.SplitLines(toText),
		Context: 1,
	})
	p.line(indent, Printable(field+":"))
	for line := range strings.Lines(diff) {
		p.line(indent+2, Printable(strings.TrimSuffix(line, "\n")))
	}
}

// asJSON returns a field's value as one line of JSON, or "absent" for nil.
func asJSON(value any) string {
	if value == nil {
		return "absent"
	}

	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // the value was decoded from JSON, so it encodes
	return strings.TrimSpace(text.String())
}
