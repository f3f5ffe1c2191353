package diagnose

import (
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/model/redact"
)

// colour matches the codes with which programs colour their logs.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// stackFrame matches a line of a stack trace of Go, Java or Node, which follows the error and would crowd it out.
var stackFrame = regexp.MustCompile(`^\s+(at \S|\.\.\. \d+ (more|common)|\S+\.(go|s):\d+)` +
	`|^(goroutine \d+ .*:|created by \S+.*|[\w./*()\[\]-]+\.[\w.\[\]]+\(.*\))$`)

// shownLog is what a finding shows of a log. The log is masked before it is cut, as a cut could leave part of a secret.
func shownLog(log string, secrets *redact.Redactor) string {
	const mostLines, longestLine = 10, 400

	var lines []string
	for line := range strings.Lines(secrets.Log(colour.ReplaceAllString(log, ""))) {
		line = strings.TrimRight(line, " \t\r\n")
		if line == "" || stackFrame.MatchString(line) {
			continue
		}

		runes := []rune(strings.ReplaceAll(line, "\t", "  "))
		if len(runes) > longestLine {
			runes = append(runes[:longestLine], '…')
		}
		lines = append(lines, string(runes))
	}
	return strings.Join(lines[max(0, len(lines)-mostLines):], "\n")
}
