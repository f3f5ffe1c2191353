// Package cli is the command line. A command parses its flags, calls one function and prints what that returns.
// The package knows nothing of how a chart is rendered, delivered or diagnosed.
package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/render/chart"
	"github.com/rehearse/rehearse/internal/sys/buildinfo"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// verdict carries a result other than pass up to exitCode, as an error.
type verdict finding.Result

func (v verdict) Error() string { return string(v) }

func isVerdict(err error) bool {
	_, found := errors.AsType[verdict](err)
	return found
}

// Main runs a command and returns its exit code.
func Main(args []string) int {
	chart.Silence()
	chart.ActAsHelm()

	// A closed pipe must be an error like any other, so that the run still cleans up.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx := userfile.Interrupted()

	// Kubernetes packages register flags in the global flag set, and cobra would add those to every command.
	pflag.CommandLine = pflag.NewFlagSet("rehearse", pflag.ContinueOnError)

	root := newRoot()
	root.SetArgs(args)
	root.SetOut(redact.NewWriter(os.Stdout, args, false))
	root.SetErr(redact.NewWriter(os.Stderr, args, true))

	withdrawEarlier(root, args)
	err := root.ExecuteContext(ctx)
	return exitCode(err, root.ErrOrStderr())
}

// exitCode maps what a command returned to the exit code. It prints the error if that code is 2.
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
		Example:       "  rehearse chart ./mychart\n  rehearse check\n  rehearse explain missing-secret",
		Version:       buildinfo.Rehearse(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}

	root.SetFlagErrorFunc(explainFlagError)
	root.AddCommand(
		newChart(),
		newCheck(),
		newInit(),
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

// withPool calls use with a new pool, and closes the pool afterwards. A failure to close replaces a verdict, so
// that the exit code says that rehearse could not do its job.
func withPool(command *cobra.Command, use func(*run.Pool) error) error {
	pool, err := run.NewPool()
	if err != nil {
		return err
	}
	pool.Say = func(text string) { fmt.Fprintln(command.ErrOrStderr(), report.Printable(text)) }

	err = use(pool)
	closeErr := pool.Close()
	switch {
	case closeErr == nil:
		return err
	case isVerdict(err):
		return closeErr
	}
	return errors.Join(err, closeErr)
}
