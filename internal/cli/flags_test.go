package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// twoMeanings lists the flags that may take different things in different commands, each with the reason. Mostly, a
// tool that users know has a flag of the same name.
var twoMeanings = map[string]string{
	"base":   "a package's base, as in Kustomize; a revision, as in a pull request",
	"repo":   "a chart repository, as in Helm; a checkout, as in git",
	"from":   "the older chart or the older set",
	"out":    "a folder, but the one file of `facts`",
	"output": "some commands have more forms",
}

func TestAFlagTakesTheSameInEveryCommand(t *testing.T) {
	takes := map[string]string{}
	for _, command := range newRoot().Commands() {
		command.Flags().VisitAll(func(flag *pflag.Flag) {
			what, _ := pflag.UnquoteUsage(flag)
			what += " -" + flag.Shorthand

			earlier, seen := takes[flag.Name]
			mayDiffer := twoMeanings[flag.Name] != ""
			if seen && earlier != what && !mayDiffer {
				t.Errorf("--%s takes %s in %s, and %s elsewhere", flag.Name, what, command.Name(), earlier)
			}
			takes[flag.Name] = what
		})
	}
}

// shownCommand matches a rehearse command in a code block or in backticks, and captures its arguments.
var shownCommand = regexp.MustCompile("(?m)(?:^[ $]*|`)rehearse ([a-z]+(?: [^`#>|&\n]*)?)")

func TestCommandsInTheDocsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	var text strings.Builder
	for _, page := range append(pages, "../../README.md") {
		content, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		text.Write(content)
	}

	for _, command := range newRoot().Commands() {
		text.WriteString("\n" + command.Example + "\n")
	}

	shown := shownCommand.FindAllStringSubmatch(text.String(), -1)
	for _, match := range shown {
		command, args, err := newRoot().Find(strings.Fields(match[1]))
		if err == nil && !slices.Contains(args, "--help") {
			err = command.ParseFlags(args)
		}
		if err == nil {
			continue
		}

		// Prose may name a flag without its value, and cobra adds the completion command only when it executes.
		lacksValue := strings.Contains(err.Error(), "needs an argument")
		if !lacksValue && match[1] != "completion" {
			t.Errorf("rehearse %s: %v", match[1], err)
		}
	}

	if len(shown) < 50 {
		t.Errorf("only %d commands were found", len(shown))
	}
}
