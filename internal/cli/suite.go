package cli

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/model/delivery"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/confighub"
	"github.com/rehearse/rehearse/internal/receipt/export"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/progress"
)

func newSuite() *cobra.Command {
	request := suite.Request{Legs: delivery.Legs, Phases: []delivery.Phase{delivery.Install, delivery.Resync}}
	var results output
	var shard string
	command := &cobra.Command{
		Use:   "suite [PATH...]",
		Short: "Rehearse many charts, each with its ci values files",
		Long: `Rehearse every chart and package under the paths: a chart with each of its ci/*-values.yaml, a package with each
base. Without a PATH they are the chart-dirs of ct.yaml. A run that cannot be done does not stop the rest, and makes the exit code 2.`,
		Example: "  rehearse suite charts/ --out results\n  rehearse suite --changed-since origin/main\n  rehearse suite charts/ --shard 2/3 --out results",
		RunE: func(command *cobra.Command, args []string) (err error) {
			if request.Shard, err = suite.ParseShard(shard); err != nil {
				return err
			}

			request.Paths = args
			if !command.Flags().Changed("legs") {
				request.Legs = nil
			}

			request.Phases = inOrder(delivery.Phases, append(request.Phases, delivery.Install))
			if slices.Contains(request.Phases, delivery.Upgrade) {
				return errors.New(
					"a suite upgrades only from a revision. Leave out the phase, and add --changed-since REV",
				)
			}
			return withSupply(
				command,
				func(supply *run.Supply) error { return runSuite(command, supply, request, &results) },
			)
		},
	}

	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVarP(
		&request.Namespace,
		"namespace",
		"n",
		"",
		"the namespace of every release (default: as .rehearse.yaml says, else default)",
	)
	targetFlags(command, &request.Target)
	someOf(command, &request.Legs, "legs", "the ways to deliver, unless .rehearse.yaml says", delivery.Legs)
	someOf(command, &request.Phases, "phases", "what to play; install always is", delivery.Phases)
	flags.StringVar(
		&request.Config,
		"config",
		"",
		"the `FILE` with settings and waivers (default: .rehearse.yaml in a chart's folder, else in this one)",
	)
	flags.StringVar(
		&request.ChartTesting,
		"ct-config",
		"",
		"chart-testing's `FILE` (default: ct.yaml, if there is one)",
	)
	flags.StringVar(
		&request.ChangedSince,
		"changed-since",
		"",
		"run what differs from this git `REV`ision, also as upgrades; only new findings count",
	)
	flags.BoolVar(&request.Changed, "changed", false, "the same, since this branch left the target-branch of ct.yaml")
	flags.StringVar(&shard, "shard", "", "run only the part `I/N`; N alone takes I from "+suite.IndexVariable)
	flags.StringVar(
		&request.Out,
		"out",
		"",
		"keep a receipt for each run in this `DIR`, and reuse those whose inputs are unchanged",
	)
	flags.StringVar(&request.Push, "push", "", "also put the receipts into this OCI repository, by its `REF`")
	plainHTTPFlag(command, &request.PlainHTTP)
	playFlags(command, &request.Target, 10*time.Minute)
	results.verdictFlags(command)
	return command
}

func runSuite(command *cobra.Command, supply *run.Supply, request suite.Request, results *output) error {
	_, live := terminal(command.ErrOrStderr())
	index, runs, failed := suite.Run(command.Context(), supply, request, progress.NewBar(command.ErrOrStderr(), live))
	if failed != nil && runs == nil {
		return failed
	}

	err := results.conclude(
		command,
		index.Result,
		index,
		func(style report.Style) string { return report.Runs(runs, style) },
	)
	if failed != nil {
		return failed
	} else if errors.Is(err, verdict(receipt.Failed)) {
		i := slices.IndexFunc(index.Runs, func(r receipt.SuiteRun) bool { return r.Error != "" })
		return fmt.Errorf("not every run could be done. The first is %s: %s", index.Runs[i].Name, index.Runs[i].Error)
	}
	return err
}

func newReport() *cobra.Command {
	as := "text"
	var plainHTTP bool
	command := &cobra.Command{
		Use:   "report RECEIPT|DIR|REF...",
		Short: "Show stored receipts, or write them in another form",
		Long: `Show stored receipts, or write them in another form. It merges the shards of a suite, from folders or from an OCI
repository, and fails if one is missing. It also reads a ` + confighub.Kind + ".",
		Example: "  rehearse report result\n  rehearse report results --as html > report.html\n  rehearse report result --as confighub > parity-receipt.yaml",
		Args:    exactly("receipts, or folders of them", "result", 1, math.MaxInt),
		RunE: func(command *cobra.Command, args []string) error {
			return withSupply(command, func(supply *run.Supply) error {
				runs, err := suite.Gather(command.Context(), args, plainHTTP, supply.Dir())
				if err != nil {
					return err
				}
				return printRuns(command, runs, as)
			})
		},
	}

	forms := []string{"text", "json", "yaml", "markdown", "junit", "sarif", "html", "confighub"}
	oneOf(command, &as, "as", "", "the form to write", forms...)
	oneOf(command, &as, "output", "o", "the same, under the name that other commands give it", forms...)
	plainHTTPFlag(command, &plainHTTP)
	return command
}

func printRuns(command *cobra.Command, runs []receipt.Run, as string) error {
	results := output{format: as}
	if write := map[string]func([]receipt.Run) (string, error){"junit": export.JUnit, "sarif": export.SARIF, "html": export.HTML,
		"markdown": func(runs []receipt.Run) (string, error) { return report.Markdown(runs), nil }}[as]; write != nil {
		text, err := write(runs)
		if err != nil {
			return err
		}
		return results.print(command, nil, func(report.Style) string { return text })
	}

	alone := len(runs) == 1 && !runs[0].InSuite
	switch {
	case as == "confighub" && (len(runs) != 1 || runs[0].Chart == nil):
		return fmt.Errorf("a %s is about one chart. Give one chart's receipt, or choose another form", confighub.Kind)
	case as == "confighub":
		results.format = "yaml"
		return results.print(command, confighub.From(runs[0].Chart), nil)
	case alone:
		var whole any = runs[0].Walk
		if runs[0].Chart != nil {
			whole = runs[0].Chart
		}
		return results.print(command, whole, func(style report.Style) string { return report.One(runs[0], style) })
	}

	result, _ := report.Summary(runs)
	return results.print(command, struct {
		Result finding.Result `json:"result"`
		Runs   []receipt.Run  `json:"runs"`
	}{result, append([]receipt.Run{}, runs...)}, func(style report.Style) string { return report.Runs(runs, style) })
}
