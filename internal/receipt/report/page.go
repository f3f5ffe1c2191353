package report

import (
	"fmt"
	"regexp"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Style is what the reader's terminal can show, and how much the reader wants.
type Style struct {
	Color bool
	// Width is the column at which lines wrap. At 0 they do not wrap, so that a log can be searched.
	Width int
	// Notes lists each note. Otherwise one line counts them.
	Notes bool
}

// page builds text for a terminal, line by line.
type page struct {
	Style
	strings.Builder
	// mergesPastes is true if one paste at the end stands for those of the findings.
	mergesPastes bool
}

// The ANSI codes of the colours and weights in use.
const (
	ansiBold       = "1"
	ansiDim        = "2"
	ansiRed        = "31"
	ansiGreen      = "32"
	ansiYellow     = "33"
	ansiCyan       = "36"
	ansiBoldRed    = "1;31"
	ansiBoldGreen  = "1;32"
	ansiBoldYellow = "1;33"
)

var verdictColors = map[string]string{
	"pass":    ansiBoldGreen,
	"watch":   ansiBoldYellow,
	"blocked": ansiBoldRed,
	"waived":  ansiDim,
}

// Printable escapes control characters and CI commands, so that text from a chart can control neither a terminal nor
// a CI runner.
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

// runnerCommand matches the start of a command that GitHub's or Azure's runner obeys when it appears in a log.
var runnerCommand = regexp.MustCompile(`(?m)(?:(^\s*:)(:))|(##(?:vso)?)(\[)`)

// paint makes text printable, and colours it if the terminal can show colours.
func (p *page) paint(code, text string) string {
	text = Printable(text)
	if !p.Color {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}

func (p *page) bold(text string) string { return p.paint(ansiBold, text) }
func (p *page) dim(text string) string  { return p.paint(ansiDim, text) }

// verdict colours a result or a severity, and pads it to width.
func (p *page) verdict(word string, width int) string {
	return p.paint(verdictColors[strings.ToLower(word)], fmt.Sprintf("%-*s", width, word))
}

func (p *page) blank() { p.WriteByte('\n') }

func (p *page) line(indent int, text string) {
	p.WriteString(strings.Repeat(" ", indent) + text + "\n")
}

// title writes the first line of a report: its subject in bold, then dimmed details.
func (p *page) title(subject, details string) {
	p.line(0, p.bold(subject)+p.dim("  "+details))
}

// paragraph writes text after a label, and wraps it so that further lines start where the text did.
func (p *page) paragraph(indent int, label, text string) {
	prefix := label
	if label != "" {
		prefix = p.dim(label)
	}

	current := ""
	for _, word := range strings.Fields(Printable(text)) {
		widthWithWord := indent + len(label) + len(current) + 1 + len(word)
		if p.Width > 0 && current != "" && widthWithWord > p.Width {
			p.line(indent, prefix+current)
			current = ""
			prefix = strings.Repeat(" ", len(label))
		}
		current = strings.TrimPrefix(current+" "+word, " ")
	}

	p.line(indent, prefix+current)
}

// list writes items under a heading. It writes nothing if there are no items.
func (p *page) list(heading string, items []string) {
	if len(items) > 0 {
		p.blank()
		p.line(0, p.bold(heading))
	}
	for _, item := range items {
		p.paragraph(2, "- ", item)
	}
}

// block writes text that is meant to be copied, if there is any.
func (p *page) block(indent int, caption, text string) {
	if text != "" {
		p.line(indent, p.dim(caption+":"))
	}
	for line := range strings.Lines(text) {
		p.line(indent+2, p.paint(ansiCyan, strings.TrimSuffix(line, "\n")))
	}
}

// Table aligns rows in columns. The first row is the heading. The cells are made printable in place.
func Table(rows [][]string, style Style) string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = strings.ReplaceAll(Printable(row[i]), "\n", " ")
		}
		fmt.Fprintln(columns, strings.Join(row, "\t"))
	}
	_ = columns.Flush() // writing to memory cannot fail

	heading, rest, _ := strings.Cut(text.String(), "\n")
	p := &page{Style: style}
	return p.dim(heading) + "\n" + rest
}

// Some lists the first three names, and counts the rest.
func Some(names []string) string {
	if len(names) > 3 {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:3], ", "), len(names)-3)
	}
	return strings.Join(names, ", ")
}

// Count returns a number with its noun, in the singular or the plural.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
