package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rehearse/rehearse/internal/job/check"
	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/receipt"
)

// withdrawEarlier removes an earlier run's results from the --out folder, so that they are never taken for this
// run's. It must run before cobra parses the flags, because cobra gives up at the first wrong flag. Errors are ignored
// here: a run that gets as far as writing tries again, and reports the error then.
func withdrawEarlier(root *cobra.Command, args []string) {
	command, rest, err := root.Find(args)
	if err != nil {
		return
	}

	given, wantsHelp := peekFlags(command, rest)
	if wantsHelp || given["out"] == "" {
		return
	}

	switch command.Name() {
	case "chart", "walk":
		_ = receipt.Withdraw(given["out"])
	case "check":
		_ = check.Prepare(given["out"])
	case "suite":
		_ = suite.Withdraw(given["out"], given["shard"])
	}
}

// peekFlags returns the last value given for each flag. It sets no flag, and ignores unknown flags and wrong values.
func peekFlags(command *cobra.Command, args []string) (given map[string]string, wantsHelp bool) {
	flags := pflag.NewFlagSet(command.Name(), pflag.ContinueOnError)
	flags.AddFlagSet(command.Flags())
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true

	given = map[string]string{}
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		given[flag.Name] = value
		return nil
	})
	return given, errors.Is(err, pflag.ErrHelp)
}
