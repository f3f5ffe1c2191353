package cli

import (
	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/status"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newStatus() *cobra.Command {
	var request status.Request
	var results output

	command := &cobra.Command{
		Use:   "status [APPLICATION...]",
		Short: "Say why what Argo CD or Flux delivers to a live cluster is not healthy",
		Long: "List the Applications, Kustomizations and HelmReleases on a live cluster, and name the root cause under\n" +
			"each that is not Synced and Healthy. It only reads.",
		Example: `  rehearse status --context prod
  rehearse status shop --context hub --destination-context eu-1=prod-eu`,
		RunE: func(command *cobra.Command, args []string) error {
			request.Names = args
			found, err := status.Read(command.Context(), request)
			if err != nil {
				return err
			}

			return results.conclude(command, found.Spec.Result, found, func(style report.Style) string {
				return report.Status(found, style)
			})
		},
	}

	flags := command.Flags()
	contextFlags(command, &request.Context)
	flags.StringVarP(&request.Namespace, "namespace", "n", "", "their namespace (default: all)")
	flags.StringToStringVar(&request.Destinations, "destination-context", nil,
		"reach a destination, by its name or server, through another context: `DESTINATION=CONTEXT`")
	results.verdictFlags(command)
	return command
}
