// Package kubectl finds the plain kubectl commands in a container's command line, and says what each asks of the API
// server. It runs nothing. What it cannot read for certain, it leaves out.
package kubectl

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// Unknown stands for a word, or a part of one, that only the running shell knows.
const Unknown = "\x00"

// Command is the words that follow kubectl.
type Command struct {
	Words []string
	// InScript is true if a shell runs it, which may go on when it fails.
	InScript bool
	// inLoop is true if the script tries it again and again.
	inLoop bool
}

var shells = []string{"ash", "bash", "dash", "ksh", "sh", "zsh"}

// CommandsIn lists the commands of a command line. read returns a script that the container has mounted, or "".
// The error is for a shell script that names kubectl, and does not parse.
func CommandsIn(line []string, read func(file string) string) ([]Command, error) {
	if len(line) == 0 {
		return nil, nil
	}

	program := path.Base(line[0])
	arguments := line[1:]

	switch {
	case program == "kubectl":
		return []Command{{Words: withoutVariables(arguments)}}, nil
	case program == "env":
		return CommandsIn(arguments, read)
	case !slices.Contains(shells, program):
		return commandsInProgram(read(line[0]))
	}

	for i, argument := range arguments {
		takesScript := strings.HasPrefix(argument, "-") && !strings.HasPrefix(argument, "--") &&
			strings.Contains(argument, "c")
		if takesScript {
			// A kubelet takes $$( for an escaped $(.
			return commandsInScript(strings.ReplaceAll(firstOperand(arguments[i+1:]), "$$(", "$("))
		}
		if script := read(argument); script != "" {
			return commandsInScript(script)
		}
	}
	return nil, nil
}

// commandsInProgram reads a file that is run by itself, unless its first line names an interpreter that is no shell.
func commandsInProgram(text string) ([]Command, error) {
	firstLine, _, _ := strings.Cut(text, "\n")
	interpreter, hasOne := strings.CutPrefix(firstLine, "#!")

	isShell := func(word string) bool { return slices.Contains(shells, path.Base(word)) }
	if hasOne && !slices.ContainsFunc(strings.Fields(interpreter), isShell) {
		return nil, nil
	}
	return commandsInScript(text)
}

func firstOperand(arguments []string) string {
	for _, argument := range arguments {
		if !strings.HasPrefix(argument, "-") {
			return argument
		}
	}
	return ""
}

// withoutVariables marks the words in which a kubelet substitutes a variable.
func withoutVariables(words []string) []string {
	words = slices.Clone(words)
	for i, word := range words {
		if known, _, hasVariable := strings.Cut(word, "$("); hasVariable {
			words[i] = known + Unknown
		}
	}
	return words
}

// namesKubectl matches the word in a line that is no comment.
var namesKubectl = regexp.MustCompile(`(?m)^[ \t]*([^#\s].*)?\bkubectl\b`)

// unparsed gives only the line of a parser's error, whose text may quote a script from a Secret.
func unparsed(err error) error {
	if at, hasPlace := errors.AsType[syntax.ParseError](err); hasPlace {
		return fmt.Errorf("the script does not parse at its line %d", at.Pos.Line())
	}
	return errors.New("the script does not parse as Bash")
}

func commandsInScript(script string) (commands []Command, _ error) {
	// A script that names a kubeconfig may not act as the pod's account.
	if !namesKubectl.MatchString(script) || strings.Contains(script, "KUBECONFIG") {
		return nil, nil
	}

	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		return nil, unparsed(err)
	}

	var loopEnd uint
	syntax.Walk(file, func(node syntax.Node) bool {
		switch node := node.(type) {
		case *syntax.WhileClause:
			loopEnd = max(loopEnd, node.DoPos.Offset())

		case *syntax.FuncDecl:
			return strings.Count(script, node.Name.Value) > 1 // one that nothing calls asks nothing

		case *syntax.BinaryCmd:
			if node.Op == syntax.OrStmt && isTrue(node.Y) {
				return false // it is allowed to fail
			}

		case *syntax.CallExpr:
			words := wordsOf(node)
			if len(words) > 0 && words[0] == "exec" {
				words = words[1:]
			}
			if len(words) > 1 && path.Base(words[0]) == "kubectl" {
				commands = append(
					commands,
					Command{Words: words[1:], InScript: true, inLoop: node.Pos().Offset() < loopEnd},
				)
			}
		}
		return true
	})

	// Such a script has another identity, or another cluster.
	if slices.ContainsFunc(commands, func(c Command) bool { return c.Words[0] == "config" }) {
		return nil, nil
	}
	return commands, nil
}

func isTrue(statement *syntax.Stmt) bool {
	call, isCall := statement.Cmd.(*syntax.CallExpr)
	return isCall && len(call.Args) == 1 && slices.Contains([]string{"true", ":"}, call.Args[0].Lit())
}

func wordsOf(call *syntax.CallExpr) (words []string) {
	for _, word := range call.Args {
		words = append(words, textOf(word.Parts))
	}
	return words
}

func textOf(parts []syntax.WordPart) string {
	var text strings.Builder
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			text.WriteString(part.Value)
		case *syntax.SglQuoted:
			text.WriteString(part.Value)
		case *syntax.DblQuoted:
			text.WriteString(textOf(part.Parts))
		default:
			text.WriteString(Unknown)
		}
	}
	return text.String()
}
