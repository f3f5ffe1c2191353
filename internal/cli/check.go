package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/check"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/export"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/forge"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

// commentKey tells the comment of a check from any other on a pull request.
const commentKey = "check"

func newCheck() *cobra.Command {
	var request check.Request
	var results output
	var comment bool

	command := &cobra.Command{
		Use:   "check [PATH...]",
		Short: "Rehearse what a pull request changes, in any repository",
		Long: `Find the base of the change, the Helm charts, and what Argo CD or Flux delivers. Rehearse what the change
reaches as an upgrade. Only new findings count. Without a PATH, the whole repository is searched.`,
		Example: `  rehearse check
  rehearse check --base origin/release -o markdown
  rehearse check --out results --comment`,
		RunE: func(command *cobra.Command, args []string) error {
			request.Paths = args
			request.ChartFacts = request.Facts
			request.Config = request.ChartConfig
			if err := applySettings(command, &request.Config, &request.Input, &request.Target); err != nil {
				return err
			}
			if err := checkOffline(request.Input, request.Target); err != nil {
				return err
			}
			fetchSchemasAlike(&request.Target, request.Input, request.Cache)

			return withPool(command, func(pool *run.Pool) error {
				return runCheck(command, pool, &request, &results, comment)
			})
		},
	}

	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&request.Base, "base", "",
		"the branch or `REV`ision that the change is made on (default: the pull request's, else the default branch)")
	flags.BoolVar(&comment, "comment", false,
		"keep one comment up to date on the pull request, with GITHUB_TOKEN or GITLAB_TOKEN")
	flags.StringVar(&request.Out, "out", "", "write the receipts, comment.md and report.html into this `DIR`")

	results.verdictFlags(command, "markdown", "html")
	configFlag(command, &request.ChartConfig)
	targetFlags(command, &request.Target)
	applicationSourceFlags(command, &request.Input)
	cacheFlags(command, &request.Cache)
	clusterFlags(command, &request.Target, 30*time.Minute)
	return command
}

func runCheck(command *cobra.Command, pool *run.Pool, request *check.Request, results *output, comment bool) error {
	if request.Out != "" {
		if err := check.Prepare(request.Out); err != nil {
			return err
		}
	}

	result, err := check.Run(command.Context(), pool, request, check.Progress{
		NewBoard: func() *progress.Board { return newBoard(command) },
		Bar:      newBar(command),
	})
	if err != nil {
		// A comment that still said "pass" would be taken for this run's.
		if comment && command.Context().Err() == nil {
			postComment(command, report.ErrorMarkdown)
		}
		return err
	}

	redact.Within(result)
	if request.Out != "" {
		if err := check.Store(request.Out, result); err != nil {
			return err
		}
	}
	if comment {
		postComment(command, report.CheckMarkdown(result))
	}

	if err := printCheck(command, result, results); err != nil {
		return err
	}
	return results.verdict(result.Result)
}

// postComment only warns if it fails, as it does for a pull request from a fork. The exit code is the result's.
func postComment(command *cobra.Command, markdown string) {
	err := forge.Comment(command.Context(), os.Getenv, commentKey, markdown)
	if err != nil && !errors.Is(err, forge.ErrNoRequest) {
		printError(command.ErrOrStderr(), fmt.Errorf("the comment was not written: %w", err))
	}
}

func printCheck(command *cobra.Command, result *receipt.Check, results *output) (err error) {
	var document string
	switch results.format {
	case "markdown":
		document = report.CheckMarkdown(result)
	case "html":
		document, err = export.CheckHTML(result)
	}
	if err != nil {
		return err
	}

	return results.print(command, result, func(style report.Style) string {
		return cmp.Or(document, report.Check(result, style))
	})
}
