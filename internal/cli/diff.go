package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newDiff() *cobra.Command {
	var results output
	var plainHTTP bool

	command := &cobra.Command{
		Use:   "diff REF [REVISION [REVISION]] | diff DIR|REF DIR|REF",
		Short: "Show how two revisions or renders differ, by object and field",
		Long: "Show how two revisions or renders differ, by object and field. " +
			"Those left out are the current revision and the one that the tag had before." + aboutRefs,
		Example: `  rehearse diff oci://registry.example/team/shop 1 2
  rehearse diff oci://registry.example/team/shop rendered`,
		Args: argsBetween(1, 3, "a reference and up to two revisions, or two renders",
			"oci://registry.example/team/shop 1 2"),
		RunE: func(command *cobra.Command, args []string) error {
			diff, err := publish.Diff(command.Context(), args, plainHTTP)
			if err != nil {
				return err
			}

			if diff.Note != "" {
				fmt.Fprintln(command.ErrOrStderr(), diff.Note)
			}
			return results.print(command, diff, func(style report.Style) string {
				return report.Changes(diff.From+" → "+diff.To, diff.Objects, style)
			})
		},
	}

	plainHTTPFlag(command, &plainHTTP)
	results.formatFlag(command)
	return command
}
