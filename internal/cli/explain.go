package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/diagnose/rules"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newExplain() *cobra.Command {
	command := &cobra.Command{
		Use:     "explain [RULE]",
		Short:   "Say what a rule means and how to fix it, or list the rules",
		Example: "  rehearse explain\n  rehearse explain hook-order",
		Args:    cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			out := command.OutOrStdout()
			text := report.Rules(styleOf(out))
			if len(args) == 1 {
				rule, err := rules.Lookup(args[0])
				if err != nil {
					return err
				}
				text = report.Rule(rule, styleOf(out))
			}

			_, err := fmt.Fprint(out, text)
			return err
		},
	}

	for _, rule := range rules.All() {
		command.ValidArgs = append(command.ValidArgs, string(rule.ID))
	}
	return command
}
