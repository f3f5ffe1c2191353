package chart

import (
	"fmt"
	"os"

	helmcmd "helm.sh/helm/v4/pkg/cmd"
)

// HelmMain runs the helm command line, and returns its exit code.
func HelmMain(args []string) int {
	ActAsHelm()
	command, err := helmcmd.NewRootCmd(os.Stdout, args, helmcmd.SetupLogging)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}

	command.SetArgs(args)
	if command.Execute() != nil {
		return 1
	}
	return 0
}
