package cli

import (
	"fmt"
	"math"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/check"
	"github.com/rehearse/rehearse/internal/job/run"
	"github.com/rehearse/rehearse/internal/job/suite"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/confighub"
	"github.com/rehearse/rehearse/internal/receipt/export"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

func newReport() *cobra.Command {
	results := output{format: "text"}
	var plainHTTP bool

	command := &cobra.Command{
		Use:   "report RECEIPT|DIR|REF...",
		Short: "Show stored receipts, or write them in another form",
		Long: "Show stored receipts, or write them in another form. " +
			"It merges the shards of a suite, from folders or from an OCI\n" +
			"repository, and fails if one is missing. It also reads a " + confighub.Kind + ".",
		Example: `  rehearse report result
  rehearse report results --as html > report.html
  rehearse report result --as confighub > parity-receipt.yaml`,
		Args: argsBetween(1, math.MaxInt, "receipts, or folders of them", "result"),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 && check.IsFolder(args[0]) {
				return printStoredCheck(command, args[0], results)
			}

			return withPool(command, func(pool *run.Pool) error {
				runs, err := suite.Gather(command.Context(), args, plainHTTP, pool.Dir())
				if err != nil {
					return err
				}
				return printRuns(command, runs, results)
			})
		},
	}

	formats := []string{"text", "json", "yaml", "markdown", "junit", "sarif", "html", "confighub"}
	oneOf(command, &results.format, "as", "", "the form to write", formats...)
	oneOf(command, &results.format, "output", "o", "the same, under the name that other commands give it", formats...)
	results.notesFlag(command)
	plainHTTPFlag(command, &plainHTTP)
	return command
}

func printStoredCheck(command *cobra.Command, dir string, results output) error {
	result, err := check.Read(command.Context(), dir)
	switch {
	case err != nil:
		return err
	case slices.Contains([]string{"junit", "sarif", "confighub"}, results.format):
		return printRuns(command, result.Runs, results)
	}
	return printCheck(command, result, &results)
}

// exporters write the formats of `rehearse report` that are one document for any number of runs.
var exporters = map[string]func([]receipt.Run) (string, error){
	"junit":    export.JUnit,
	"sarif":    export.SARIF,
	"html":     export.HTML,
	"markdown": func(runs []receipt.Run) (string, error) { return report.Markdown(runs), nil },
}

// runList is the JSON or YAML form of a report on several runs.
type runList struct {
	Result finding.Result `json:"result"`
	Runs   []receipt.Run  `json:"runs"`
}

func printRuns(command *cobra.Command, runs []receipt.Run, results output) error {
	format := results.format

	if exporter, found := exporters[format]; found {
		text, err := exporter(runs)
		if err != nil {
			return err
		}
		return results.print(command, nil, func(report.Style) string { return text })
	}

	if format == "confighub" {
		if len(runs) != 1 || runs[0].Chart == nil {
			return fmt.Errorf("a %s is about one chart. Give one chart's receipt, or choose another form",
				confighub.Kind)
		}
		results.format = "yaml"
		return results.print(command, confighub.From(runs[0].Chart, runs[0].File), nil)
	}

	// A single receipt is shown as the command that made it printed it.
	if len(runs) == 1 && !runs[0].InSuite {
		var whole any = runs[0].Walk
		if runs[0].Chart != nil {
			whole = runs[0].Chart
		}
		return results.print(command, whole, func(style report.Style) string { return report.One(runs[0], style) })
	}

	result, _ := report.Summary(runs)
	list := runList{Result: result, Runs: append([]receipt.Run{}, runs...)} // no runs must print as [], not null
	return results.print(command, list, func(style report.Style) string { return report.Runs(runs, style) })
}
