package cli

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rehearse/rehearse/internal/model/facts"
	"github.com/rehearse/rehearse/internal/model/finding"
	"github.com/rehearse/rehearse/internal/model/redact"
	"github.com/rehearse/rehearse/internal/receipt"
	"github.com/rehearse/rehearse/internal/receipt/report"
	"github.com/rehearse/rehearse/internal/sys/progress"
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// output is the flags of a command that ends in a verdict.
type output struct {
	format, out, suggest string
	failOn               finding.Result
	// stream is true if one receipt may follow another.
	stream bool
	// earlier is the suggestion that this run takes among its facts, and so must keep.
	earlier []byte
}

func (o *output) verdictFlags(command *cobra.Command) {
	o.failOn = finding.ResultWatch
	oneOf(
		command,
		&o.failOn,
		"fail-on",
		"",
		"the mildest result that does not exit 0",
		finding.ResultWatch,
		finding.ResultBlocked,
	)
	o.formatFlag(command)
}

func (o *output) formatFlag(command *cobra.Command, more ...string) {
	o.format = "text"
	oneOf(
		command,
		&o.format,
		"output",
		"o",
		"json and yaml print the data and nothing else",
		append([]string{"text", "json", "yaml"}, more...)...)
}

func (o *output) receiptFlags(command *cobra.Command) {
	o.verdictFlags(command)
	command.Flags().StringVar(&o.out, "out", "", "write receipt.yaml and its artifacts into this `DIR`")
	command.Flags().
		StringVar(&o.suggest, "suggest-facts", "", "write the facts that are needed and missing to this `FILE`, for a further --facts")
}

// prepare makes sure, before a run, that its results can be written.
func (o *output) prepare(layers []string) error {
	if o.suggest != "" {
		if err := facts.CheckSuggestion(o.suggest); err != nil {
			return fmt.Errorf("--suggest-facts: %w", err)
		}
		if slices.ContainsFunc(
			layers,
			func(layer string) bool { return filepath.Clean(layer) == filepath.Clean(o.suggest) },
		) {
			o.earlier, _ = userfile.Read(o.suggest) // reading the facts says what is wrong with it
		}
	}

	if o.out != "" {
		return receipt.Prepare(o.out)
	}
	return nil
}

// store writes a run's files.
func (o *output) store(whole any, artifacts []receipt.Artifact, lacks ...*facts.Facts) (err error) {
	if o.out != "" {
		err = receipt.Write(o.out, whole, artifacts)
	}
	if err == nil && o.suggest != "" {
		err = facts.WriteSuggestion(o.suggest, o.earlier, lacks)
	}
	return err
}

// print shows data in the chosen format.
func (o *output) print(command *cobra.Command, data any, asText func(report.Style) string) (err error) {
	redact.Within(data) // before a table cuts a URL short

	var text []byte
	switch o.format {
	case "json":
		text, err = json.MarshalIndent(data, "", "  ")
		text = append(userfile.EscapeJSON(text), '\n')
	case "yaml":
		text, err = userfile.YAML(data)
		if o.stream {
			text = append([]byte("---\n"), text...)
		}
	default:
		text = []byte(asText(styleOf(command.OutOrStdout())))
	}

	if err == nil {
		_, err = command.OutOrStdout().Write(text)
	}
	return err
}

// conclude prints a result, and returns it on its way to becoming an exit code.
func (o *output) conclude(
	command *cobra.Command,
	result finding.Result,
	data any,
	asText func(report.Style) string,
) error {
	if err := o.print(
		command,
		data,
		asText,
	); err != nil || result == finding.Pass ||
		(result == finding.ResultWatch && o.failOn == finding.ResultBlocked) {
		return err
	}
	return verdict(result)
}

func newBoard(command *cobra.Command) *progress.Board {
	_, redraws := terminal(command.ErrOrStderr())
	return progress.NewBoard(command.ErrOrStderr(), redraws)
}

// notRecorded lists the flags that change nothing in a result, or that are credentials.
var notRecorded = []string{"out", "output", "suggest-facts", "fail-on", "watch", "username", "password"}

// recorded is the command line as a receipt keeps it, before secrets are masked.
func (o *output) recorded(command *cobra.Command, args []string) *receipt.Command {
	line := &receipt.Command{Args: []string{command.Name()}}
	command.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if several, is := flag.Value.(pflag.SliceValue); is {
			values = several.GetSlice()
		}
		for i := 0; i < len(values) && !slices.Contains(notRecorded, flag.Name); i++ {
			line.Args = append(line.Args, "--"+flag.Name+"="+values[i])
		}
	})

	line.Args = append(line.Args, args...)
	if o.out != "" {
		line.StoredIn(o.out)
	}
	return line
}
