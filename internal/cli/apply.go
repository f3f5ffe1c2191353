package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/apply"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newApply() *cobra.Command {
	request := apply.Request{Generated: apply.Refuse}
	var results output

	command := &cobra.Command{
		Use:   "apply DIR|REF --context NAME",
		Short: "Put a render on a live cluster, once its digests and prerequisites hold",
		Long: `Check a render's digests, and check on the cluster that it has what the render needs. Only then apply
Namespaces, CRDs and the rest, server-side; wait; and name the cause of what does not become ready.`,
		Example: `  rehearse apply rendered --context prod --dry-run
  rehearse apply oci://registry.example/team/shop:r7 --secrets rendered --context prod`,
		Args: argsBetween(1, 1, "a render's folder or its reference", "rendered --context prod"),
		RunE: func(command *cobra.Command, args []string) error {
			if err := checkTimeout(request.Timeout); err != nil {
				return err
			}
			request.Source = args[0]

			board := newBoard(command)
			outcome, err := apply.Apply(command.Context(), request, board)
			board.Close()
			if err != nil {
				return err
			}

			return results.conclude(command, outcome.Spec.Result, outcome, func(style report.Style) string {
				return report.Apply(outcome, style)
			})
		},
	}

	flags := command.Flags()
	contextFlags(command, &request.Context)
	flags.BoolVar(&request.DryRun, "dry-run", false, "check, and change nothing")
	flags.StringVar(&request.Secrets, "secrets", "", "for a REF, the `DIR` of the same render, which has its Secrets")
	oneOf(command, &request.Generated, "generated-secrets", "",
		"what to do where a live credential differs from a newly generated one",
		apply.Refuse, apply.Keep, apply.Replace)
	flags.BoolVar(&request.Force, "force-conflicts", false, "take over the fields that another manager owns")
	flags.DurationVar(&request.Timeout, "timeout", 5*time.Minute, "how long to wait for what may yet become ready")
	plainHTTPFlag(command, &request.PlainHTTP)
	results.verdictFlags(command)
	return command
}
