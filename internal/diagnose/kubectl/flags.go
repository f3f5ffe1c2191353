package kubectl

import (
	"slices"
	"strings"
)

var (
	// takeValue are the flags whose value may be the next word.
	takeValue = []string{
		"-c", "-f", "-k", "-l", "-n", "-o", "-p", "-s", "--as", "--container", "--context", "--field-selector",
		"--filename", "--for", "--from", "--from-file", "--from-literal", "--grace-period", "--image", "--kubeconfig",
		"--namespace", "--output", "--patch", "--raw", "--replicas", "--request-timeout", "--selector", "--server",
		"--sort-by", "--subresource", "--tail", "--template", "--timeout", "--token", "--type",
	}
	// otherIdentity are those with which a command does not act as the pod's account.
	otherIdentity = []string{"--as", "--context", "--kubeconfig", "--server", "--token", "-s"}
	// withoutOperands are those with which the operands do not say what is asked.
	withoutOperands = []string{"--dry-run", "--filename", "--local", "--raw", "--subresource", "-f", "-k"}
)

// commandLine is a command's words, sorted into flags and operands.
type commandLine struct {
	operands []string
	flags    map[string]string
}

func parse(words []string) commandLine {
	line := commandLine{flags: map[string]string{}}

	for i := 0; i < len(words) && words[i] != "--"; i++ {
		word := words[i]
		flag, value, hasValue := strings.Cut(word, "=")

		switch {
		case !strings.HasPrefix(word, "-"):
			line.operands = append(line.operands, word)
		case !strings.HasPrefix(word, "--") && len(flag) > len("-n"):
			line.flags[word[:2]] = word[2:]
		case !hasValue && slices.Contains(takeValue, flag) && i+1 < len(words):
			i++
			line.flags[flag] = words[i]
		default:
			line.flags[flag] = value
		}
	}
	return line
}

func (l commandLine) hasAny(flags ...string) bool {
	return slices.ContainsFunc(flags, func(flag string) bool {
		_, has := l.flags[flag]
		return has
	})
}

// usage finds the subcommand, of one word or of two, and returns the operands that follow it.
func (l commandLine) usage() (_ usage, operands []string, known bool) {
	for length := min(2, len(l.operands)); length > 0; length-- {
		if how, known := usages[strings.Join(l.operands[:length], " ")]; known {
			return how, l.operands[length:], true
		}
	}
	return usage{}, nil, false
}
