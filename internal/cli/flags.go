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

// choices is a flag that takes several of a few words. They end up in the order of allowed.
type choices[T ~string] struct {
	value   *[]T
	allowed []T
	given   bool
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
		if err := (choice[T]{&one, c.allowed}).Set(strings.TrimSpace(word)); err != nil {
			return err
		}
		picked = append(picked, one)
	}

	*c.value = slices.DeleteFunc(slices.Clone(c.allowed), func(word T) bool { return !slices.Contains(picked, word) })
	return nil
}

func words[T ~string](all []T) []string {
	texts := make([]string, len(all))
	for i, word := range all {
		texts[i] = string(word)
	}
	return texts
}

func oneOf[T ~string](command *cobra.Command, value *T, name, short, usage string, allowed ...T) {
	command.Flags().VarP(choice[T]{value, allowed}, name, short, usage)
	complete(command, name, words(allowed), cobra.ShellCompDirectiveNoFileComp)
}

func someOf[T ~string](command *cobra.Command, value *[]T, name, usage string, allowed []T) {
	command.Flags().
		Var(&choices[T]{value: value, allowed: allowed}, name, usage+": "+strings.Join(words(allowed), ", "))
	complete(command, name, words(allowed), cobra.ShellCompDirectiveNoFileComp)
}

func complete(command *cobra.Command, flag string, with []string, directive cobra.ShellCompDirective) {
	if err := command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(with, directive)); err != nil {
		panic(err) // the flag was defined just before
	}
}

func explainFlag(command *cobra.Command, err error) error {
	if wrong, unknown := strings.CutPrefix(err.Error(), "unknown flag: "); unknown {
		var known []string
		command.Flags().VisitAll(func(flag *pflag.Flag) { known = append(known, "--"+flag.Name) })
		if nearest, near := userfile.Nearest(wrong, known); near {
			return fmt.Errorf("%w. Did you mean %s?", err, nearest)
		}
	}
	return fmt.Errorf("%w\nSee `%s --help`", err, command.CommandPath())
}

// inOrder is those of all that are asked for, each once.
func inOrder[T comparable](all, asked []T) []T {
	return slices.DeleteFunc(slices.Clone(all), func(one T) bool { return !slices.Contains(asked, one) })
}
