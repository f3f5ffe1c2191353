package cli

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	chartjob "github.com/rehearse/rehearse/internal/job/chart"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/legs"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newSuite() *cobra.Command {
	request := suite.Request{Legs: legs.Default(), Phases: []delivery.Phase{delivery.Install, delivery.Resync}}
	var results output
	var shard string
	var everyChart chartjob.Request

	command := &cobra.Command{
		Use:   "suite [PATH...]",
		Short: "Rehearse many charts, each with its ci values files",
		Long: "Rehearse every chart and package under the paths: " +
			"a chart with each of its ci/*-values.yaml, a package with each\n" +
			"base. Without a PATH they are the chart-dirs of ct.yaml. " +
			"A run that cannot be done does not stop the rest, and makes the exit code 2.",
		Example: `  rehearse suite charts/ --out results
  rehearse suite --changed-since origin/main
  rehearse suite charts/ --shard 2/3 --out results`,
		RunE: func(command *cobra.Command, args []string) (err error) {
			request.Shard, err = suite.ParseShard(shard)
			if err != nil {
				return err
			}

			request.Paths = args
			request.Schemas.Cache = request.Cache
			request.Options = givenOptions(command, &everyChart)
			if !command.Flags().Changed("legs") {
				request.Legs = nil // leaves the choice to .rehearse.yaml
			}

			request.Phases = inOrder(delivery.Phases, append(request.Phases, delivery.Install))
			if slices.Contains(request.Phases, delivery.Upgrade) {
				return errors.New("a suite upgrades only from a revision. " +
					"Leave out the phase, and add --changed-since REV")
			}

			return withPool(command, func(pool *run.Pool) error {
				if !isVersionList(request.Target) {
					return runSuite(command, pool, request, &results)
				}

				return compareVersions(command, &request.Target, &request.Out, &results, func() ([]receipt.Run, error) {
					_, runs, err := suite.Run(command.Context(), pool, request, newBar(command))
					return runs, err
				})
			})
		},
	}

	suiteFlags(command, &request, &everyChart, &shard)
	results.verdictFlags(command)
	return command
}

func suiteFlags(command *cobra.Command, request *suite.Request, everyChart *chartjob.Request, shard *string) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(&request.Namespace, "namespace", "n", "",
		"the namespace of every release (default: as .rehearse.yaml says, else default)")
	valueFlags(command, everyChart)
	targetFlags(command, &request.Target)
	takeVersionList(command)
	pipelineFlags(command, everyChart)
	installerFlags(command, everyChart)
	legsFlag(command, &request.Legs, "the ways to deliver, unless .rehearse.yaml says")
	someOf(command, &request.Phases, "phases", "what to play; install always is", delivery.Phases)

	flags.StringVar(&request.Config, "config", "",
		"the `FILE` with settings and waivers (default: .rehearse.yaml in a chart's folder, else in this one)")
	flags.StringVar(&request.ChartTesting, "ct-config", "",
		"chart-testing's `FILE` (default: ct.yaml, if there is one)")

	flags.StringVar(&request.ChangedSince, "changed-since", "",
		"run what differs from this git `REV`ision, also as upgrades; only new findings count")
	flags.BoolVar(&request.Changed, "changed", false, "the same, since this branch left the target-branch of ct.yaml")
	flags.StringVar(shard, "shard", "", "run only the part `I/N`; N alone takes I from "+suite.IndexVariable)

	flags.StringVar(&request.Out, "out", "",
		"keep a receipt for each run in this `DIR`, and reuse those whose inputs are unchanged")
	flags.StringVar(&request.Push, "push", "", "also put the receipts into this OCI repository, by its `REF`")
	cacheFlags(command, &request.Cache)
	plainHTTPFlag(command, &request.PlainHTTP)
	containersFlag(command)
	clusterFlags(command, &request.Target, 10*time.Minute)
}

// runSuite runs the suite and prints its report. If the suite fails but has runs to show, the report is printed
// before the error is returned.
func runSuite(command *cobra.Command, pool *run.Pool, request suite.Request, results *output) error {
	index, runs, suiteErr := suite.Run(command.Context(), pool, request, newBar(command))
	if suiteErr != nil && runs == nil {
		return suiteErr
	}

	err := results.conclude(command, index.Result, index, func(style report.Style) string {
		return report.Runs(runs, style)
	})
	if suiteErr != nil {
		return suiteErr
	}

	if errors.Is(err, verdict(receipt.Failed)) {
		hasError := func(r receipt.SuiteRun) bool { return r.Error != "" }
		first := index.Runs[slices.IndexFunc(index.Runs, hasError)]
		return fmt.Errorf("not every run could be done. The first is %s: %s", first.Name, first.Error)
	}
	return err
}
