// Package cli is the command line. A command parses its flags, calls one function and prints what that returns.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// verdict is a result other than pass on its way to becoming an exit code.
type verdict finding.Result

func (v verdict) Error() string { return string(v) }

// Main runs a command and returns its exit code.
func Main(args []string) int {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200) // a run is short, and its cores are scarcer than its memory
	}

	chart.Silence()
	chart.ActAsHelm()
	// A closed pipe must be an error like any other, so that the run still cleans up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx := userfile.Interrupted()
	// Kubernetes has put flags of its own there, which cobra would give to every command.
	pflag.CommandLine = pflag.NewFlagSet("rehearse", pflag.ContinueOnError)
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(redact.NewWriter(os.Stdout, args, false))
	root.SetErr(redact.NewWriter(os.Stderr, args, true))

	withdrawEarlier(root, args)
	return exitCode(root.ExecuteContext(ctx), root.ErrOrStderr())
}

func exitCode(err error, stderr io.Writer) int {
	switch {
	case err == nil:
		return 0
	case errors.Is(err, verdict(finding.ResultBlocked)):
		return 1
	case errors.Is(err, verdict(finding.ResultWatch)):
		return 3
	}

	printError(stderr, err)
	return 2
}

func printError(stderr io.Writer, err error) {
	fmt.Fprintln(stderr, "rehearse:", report.Printable(err.Error()))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "rehearse",
		Short: "Play a Helm chart's delivery on a throwaway Kubernetes control plane",
		Long: `rehearse delivers a chart by Helm, by kubectl, as an OCI artifact and by Argo CD, each on a real
control plane of its own. It says whether the ways agree, and names the cause and the fix where
they do not. No container runs, unless --cluster names a real cluster.

Exit codes: 0 pass, 1 blocked, 2 rehearse could not do its job, 3 watch.`,
		Example:       "  rehearse chart ./mychart\n  rehearse explain missing-secret",
		Version:       buildinfo.Rehearse(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}

	root.SetFlagErrorFunc(explainFlag)
	root.AddCommand(
		newChart(),
		newWalk(),
		newSuite(),
		newRender(),
		newPublish(),
		newHistory(),
		newDiff(),
		newRollback(),
		newApply(),
		newAffected(),
		newPaths(),
		newServe(),
		newVerify(),
		newReport(),
		newStatus(),
		newFacts(),
		newUp(),
		newExplain(),
		newVersion(),
	)
	return root
}

func terminal(w io.Writer) (fd int, is bool) {
	if masking, is := w.(*redact.Writer); is {
		w = masking.Writer
	}

	file, isFile := w.(*os.File)
	if !isFile {
		return 0, false
	}
	return int(file.Fd()), term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

func styleOf(w io.Writer) report.Style {
	fd, is := terminal(w)
	if !is {
		return report.Style{}
	}
	width, _, _ := term.GetSize(fd)
	return report.Style{Color: os.Getenv("NO_COLOR") == "", Width: min(width, 120)}
}
