package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/sys/buildinfo"
)

func newVersion() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print the versions of rehearse and of what it embeds",
		Example: "  rehearse version",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			_, err := fmt.Fprintf(
				command.OutOrStdout(),
				"rehearse   %s\nKubernetes %s (acts as %s)\nHelm       %s\nArgo CD    %s\netcd       %s\n",
				buildinfo.Rehearse(),
				buildinfo.Kubernetes(),
				strings.Join(buildinfo.KubeMinors, ", "),
				buildinfo.Helm(),
				buildinfo.ArgoCD(),
				buildinfo.Etcd(),
			)
			return err
		},
	}
}
