package diagnose

import (
	"regexp"
	"strings"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
)

// colour matches the codes with which programs colour their logs.
var colour = regexp.MustCompile("\x1b\\[[0-9;]*m")

// stackFrame matches a line of a stack trace of Go, Java or Node, which follows the error and would crowd it out.
var stackFrame = regexp.MustCompile(`^\s+(at \S|\.\.\. \d+ (more|common)|\S+\.(go|s):\d+)` +
	`|^(goroutine \d+ .*:|created by \S+.*|[\w./*()\[\]-]+\.[\w.\[\]]+\(.*\))$`)

// maskedLog is a finding's log up to its cause. The whole log is masked, as a cut could leave part of a secret.
func maskedLog(f finding.Finding, secrets *redact.Redactor) string {
	mask := func(log string) string { return secrets.Log(colour.ReplaceAllString(log, "")) }

	whole := mask(f.Log)
	if f.LogEnd == 0 {
		return whole
	}

	// The two differ from the end of the cause on, or from the start of a secret that reaches over that end.
	start := mask(f.Log[:f.LogEnd])
	end := 0
	for end < min(len(whole), len(start)) && whole[end] == start[end] {
		end++
	}
	return whole[:end]
}

// lastLines is what a finding shows of a log.
func lastLines(log string) string {
	const mostLines, longestLine = 10, 400

	var lines []string
	for line := range strings.Lines(log) {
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
