package cli

import (
	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newVerify() *cobra.Command {
	var request publish.AuditRequest
	var results output

	command := &cobra.Command{
		Use:   "verify RECEIPT|DIR|REF",
		Short: "Check a receipt or a render for damage",
		Long: "Check a receipt's schema, every artifact's digest, " +
			`and that its result follows from its evidence; or check a
render, in a folder or published, and the receipts attached to it. Exit code 1 names what is wrong.

Digests show damage, not forgery. To prove who made an artifact, sign it with cosign.`,
		Example: `  rehearse verify result
  rehearse verify result --rerun
  rehearse verify oci://registry.example/team/shop`,
		Args: argsBetween(1, 1, "a receipt, a render's folder or a reference", "result/receipt.yaml"),
		RunE: func(command *cobra.Command, args []string) error {
			request.Target = args[0]
			request.Progress = command.ErrOrStderr()
			audit, err := publish.Verify(command.Context(), request)
			if err != nil {
				return err
			}

			result := finding.ResultBlocked
			if audit.Verified {
				result = finding.Pass
			}

			return results.conclude(command, result, audit, func(style report.Style) string {
				return report.Audit(audit.Checked, audit.Problems, audit.Notes, style)
			})
		},
	}

	command.Flags().BoolVar(&request.Rerun, "rerun", false,
		"also repeat the run from its recorded inputs, and say what differs")
	plainHTTPFlag(command, &request.PlainHTTP)
	results.formatFlag(command)
	return command
}
