package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/setup"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newInit() *cobra.Command {
	request := setup.Request{CI: setup.Detect}

	command := &cobra.Command{
		Use:   "init [PATH...]",
		Short: "Write .rehearse.yaml from what the repository has, and a job for its CI",
		Long: `Write .rehearse.yaml with the roots and the charts that are found and the flags that you give, and a job
that runs ` + "`rehearse check`" + ` for each pull request. A file that exists is kept.`,
		Example: "  rehearse init\n  rehearse init --clusters clusters.yaml --ci gitlab",
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args

			return withPool(command, func(pool *run.Pool) error {
				said, err := setup.Run(command.Context(), pool, request)
				for _, sentence := range said {
					fmt.Fprintln(command.OutOrStdout(), report.Printable(sentence))
				}
				return err
			})
		},
	}

	command.Flags().SortFlags = false
	oneOf(command, &request.CI, "ci", "", "where pull requests are checked",
		setup.Detect, setup.GitHub, setup.GitLab, setup.NoCI)
	applicationSourceFlags(command, &request.Input)
	targetFlags(command, &request.Target)
	cacheFlags(command, &request.Cache)
	return command
}
