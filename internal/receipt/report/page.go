package report

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// Style is what the reader's terminal can show.
type Style struct {
	Color bool
	// Width is where lines wrap. At 0 they do not, so that a log can be searched.
	Width int
}

type page struct {
	Style
	strings.Builder
}

// Printable spells out control characters, so that a chart's text cannot drive a terminal, nor the runner of a CI.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(fmt.Sprintf("%q", r), "'"))
		}
	}

	text = out.String()
	if strings.Contains(text, "::") || strings.Contains(text, "##") {
		return runnerCommand.ReplaceAllString(text, `$1$3\$2$4`)
	}
	return text
}

// runnerCommand matches what GitHub's and Azure's runners obey in a log.
var runnerCommand = regexp.MustCompile(`(?m)(?:(^\s*:)(:))|(##(?:vso)?)(\[)`)

func (p *page) paint(code, text string) string {
	text = Printable(text)
	if !p.Color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) bold(text string) string { return p.paint("1", text) }
func (p *page) dim(text string) string  { return p.paint("2", text) }

func (p *page) verdict(word string, width int) string {
	code := map[string]string{"pass": "1;32", "watch": "1;33", "blocked": "1;31", "waived": "2"}[strings.ToLower(word)]
	return p.paint(code, fmt.Sprintf("%-*s", width, word))
}

func (p *page) blank() { p.WriteByte('\n') }

func (p *page) line(indent int, text string) {
	p.WriteString(strings.Repeat(" ", indent) + text + "\n")
}

// paragraph wraps text under a label.
func (p *page) paragraph(indent int, label, text string) {
	current := ""
	lead := label
	if label != "" {
		lead = p.dim(label)
	}

	for _, word := range strings.Fields(Printable(text)) {
		if p.Width > 0 && current != "" && indent+len(label)+len(current)+1+len(word) > p.Width {
			p.line(indent, lead+current)
			current = ""
			lead = strings.Repeat(" ", len(label))
		}
		current = strings.TrimPrefix(current+" "+word, " ")
	}

	p.line(indent, lead+current)
}

// block shows text that is meant to be copied.
func (p *page) block(caption, text string) {
	p.line(7, p.dim(caption+":"))
	for line := range strings.Lines(text) {
		p.line(9, p.paint("36", strings.TrimSuffix(line, "\n")))
	}
}

// Some names the first three, and counts the rest.
func Some(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}
