package chart

import (
	"fmt"
	"os"

	helmcmd "helm.sh/helm/v4/pkg/cmd"
)

// HelmMain is the helm command.
func HelmMain(args []string) int {
	ActAsHelm()
	command, err := helmcmd.NewRootCmd(os.Stdout, args, helmcmd.SetupLogging)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	if command.SetArgs(args); command.Execute() != nil {
		return 1
	}
	return 0
}
