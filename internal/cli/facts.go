package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/cluster/read"
	"github.com/rehearse/rehearse/internal/model/facts"
)

func newFacts() *cobra.Command {
	var kubeContext read.Context
	var file string

	command := &cobra.Command{
		Use:   "facts",
		Short: "Write down what a live cluster has, as a file for --facts",
		Long: "Write down a live cluster's nodes, classes, namespaces, CRDs, and Secrets by name and key, " +
			"never a value. It only reads.",
		Example: `  rehearse facts --context prod > prod-facts.yaml
  rehearse chart ./mychart --facts prod-facts.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			cluster, err := kubeContext.Connect(command.Context())
			if err != nil {
				return err
			}

			found, unreadKinds, err := cluster.Facts(command.Context())
			if err != nil {
				return err
			}

			text := found.YAML()
			if len(unreadKinds) > 0 {
				warning := "This identity may not list these kinds, so the facts say nothing of them: " +
					strings.Join(unreadKinds, ", ")
				text = "# " + warning + "\n" + text
				fmt.Fprintln(command.ErrOrStderr(), warning)
			}

			if file != "" {
				return facts.WriteExport(file, text)
			}
			_, err = io.WriteString(command.OutOrStdout(), text)
			return err
		},
	}

	contextFlags(command, &kubeContext)
	command.Flags().StringVar(&file, "out", "", "write them to this `FILE` instead of printing them")
	return command
}
