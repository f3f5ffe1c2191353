package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/affected"
	"github.com/rehearse/rehearse/internal/job/paths"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newAffected() *cobra.Command {
	var request affected.Request
	var results output
	var base, head, config string
	var withDiff, strict bool

	command := &cobra.Command{
		Use:   "affected [PATH...] --base REV",
		Short: "List the Applications that a range of commits changes, and how",
		Long: "List the Applications that differ between two revisions, and through which files. " +
			"Without a PATH, they are\n" +
			"looked for in the whole repository. Exit code 1 means that the change keeps one from rendering.\n" +
			"What could not be rendered is listed apart. Flux's Kustomizations and HelmReleases are listed too.",
		Example: `  rehearse affected --base origin/main
  rehearse affected apps/ --base HEAD~1 --head HEAD --diff -o markdown`,
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			if base == "" {
				return errors.New("affected needs the revision to compare with. " +
					"Add --base REV, such as --base origin/main")
			}
			if err := applySettings(command, &config, &request.Input, &request.Target); err != nil {
				return err
			}

			if !strict {
				results.failOn = finding.ResultBlocked
			}

			return withPool(command, func(pool *run.Pool) error {
				outcome, err := findAffected(command.Context(), pool, request, base, head, withDiff)
				if err != nil {
					return err
				}

				return results.conclude(command, outcome.Result, outcome, func(style report.Style) string {
					if results.format == "markdown" {
						return report.AffectedMarkdown(outcome)
					}
					return report.Affected(outcome, style)
				})
			})
		},
	}

	flags := command.Flags()
	flags.StringVar(&base, "base", "", "the git `REV`ision before the change")
	flags.StringVar(&base, "changed-since", "", "the same `REV`ision, under the name that walk and suite give it")
	flags.StringVar(&head, "head", "", "the git `REV`ision after it (default: the working tree)")
	flags.BoolVar(&withDiff, "diff", false, "also show how each changes, by object and field")
	flags.BoolVar(&strict, "strict", false, "exit 3 if anything could not be rendered")
	renderSetFlags(command, &request, &config)
	results.formatFlag(command, "markdown")
	return command
}

func newPaths() *cobra.Command {
	var request affected.Request
	var results output
	var write bool
	var config string

	command := &cobra.Command{
		Use:   "paths [PATH...]",
		Short: "Derive and audit each Application's manifest-generate-paths",
		Long: `Derive each Application's ` + paths.Annotation + ` from what it reads, and audit
the present ones by Argo CD's own matching. Exit code 1 means that one is too narrow, and so serves stale manifests.`,
		Example: "  rehearse paths\n  rehearse paths apps/ --write",
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			if err := applySettings(command, &config, &request.Input, &request.Target); err != nil {
				return err
			}

			return withPool(command, func(pool *run.Pool) error {
				outcome, err := paths.Audit(command.Context(), pool, request, write)
				if err != nil {
					return err
				}

				return results.conclude(command, outcome.Result, outcome, func(style report.Style) string {
					return report.Paths(outcome, style)
				})
			})
		},
	}

	flags := command.Flags()
	flags.BoolVar(&write, "write", false, "set the derived annotations in the files, keeping comments and layout")
	renderSetFlags(command, &request, &config)
	results.verdictFlags(command)
	return command
}

// renderSetFlags adds the flags that `affected` and `paths` need to render a set of Applications.
func renderSetFlags(command *cobra.Command, request *affected.Request, config *string) {
	command.Flags().SortFlags = false
	applicationSourceFlags(command, &request.Input)
	targetFlags(command, &request.Target)
	cacheFlags(command, &request.Cache)
	configFlag(command, config)
	helmFlag(command, &request.Helm)
}
