package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// choice is a flag that takes one of a few words.
type choice[T ~string] struct {
	value   *T
	allowed []T
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(words(c.allowed), "|") }

func (c choice[T]) Set(word string) error {
	if !slices.Contains(c.allowed, T(word)) {
		return fmt.Errorf("%s", userfile.Suggest(word, words(c.allowed)))
	}
	*c.value = T(word)
	return nil
}

// choices is a flag that takes several of a few words. The value ends up in the order of allowed.
type choices[T ~string] struct {
	value   *[]T
	allowed []T
	// given is true once the flag has been used. Its first use replaces the default, and later ones add to the value.
	given bool
}

func (c *choices[T]) String() string { return strings.Join(words(*c.value), ",") }
func (c *choices[T]) Type() string   { return "list" }

func (c *choices[T]) Set(list string) error {
	if !c.given {
		*c.value = nil
		c.given = true
	}

	picked := *c.value
	for word := range strings.SplitSeq(list, ",") {
		var one T
		single := choice[T]{value: &one, allowed: c.allowed}
		if err := single.Set(strings.TrimSpace(word)); err != nil {
			return err
		}
		picked = append(picked, one)
	}

	*c.value = inOrder(c.allowed, picked)
	return nil
}

func words[T ~string](all []T) []string {
	texts := make([]string, len(all))
	for i, word := range all {
		texts[i] = string(word)
	}
	return texts
}

// inOrder returns the members of all that are in asked, each once and in the order of all.
func inOrder[T comparable](all, asked []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !slices.Contains(asked, one) })
}

// oneOf adds a flag that takes one of the allowed words, with shell completion.
func oneOf[T ~string](command *cobra.Command, value *T, name, short, usage string, allowed ...T) {
	command.Flags().VarP(choice[T]{value, allowed}, name, short, usage)
	complete(command, name, words(allowed), cobra.ShellCompDirectiveNoFileComp)
}

// someOf adds a flag that takes a comma-separated list of the allowed words, with shell completion.
func someOf[T ~string](command *cobra.Command, value *[]T, name, usage string, allowed []T) {
	usage += ": " + strings.Join(words(allowed), ", ")
	command.Flags().Var(&choices[T]{value: value, allowed: allowed}, name, usage)
	complete(command, name, words(allowed), cobra.ShellCompDirectiveNoFileComp)
}

// complete registers the shell completions of a flag.
func complete(command *cobra.Command, flag string, with []string, directive cobra.ShellCompDirective) {
	if err := command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(with, directive)); err != nil {
		panic(err) // the flag was defined just before
	}
}

func plainHTTPFlag(command *cobra.Command, value *bool) {
	command.Flags().BoolVar(value, "plain-http", false, "talk to registries without TLS; one on loopback needs no flag")
}

// explainFlagError adds help to a flag error: the nearest known flag if there is one, or else a pointer to --help.
func explainFlagError(command *cobra.Command, err error) error {
	if wrong, isUnknown := strings.CutPrefix(err.Error(), "unknown flag: "); isUnknown {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		if nearest, found := userfile.Nearest(wrong, known); found {
			return fmt.Errorf("%w. Did you mean %s?", err, nearest)
		}
	}
	return fmt.Errorf("%w\nSee `%s --help`", err, command.CommandPath())
}

// argsBetween accepts from least to most arguments. Its error says what the command takes, and shows an example.
func argsBetween(least, most int, takes, example string) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("%s takes %s, and got %d arguments. Try `%s %s`",
				command.Name(), takes, len(args), command.CommandPath(), example)
		}
		return nil
	}
}
