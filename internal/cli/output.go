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
	"github.com/rehearse/rehearse/internal/sys/userfile"
)

// output holds the flags that say how a command prints, stores and judges its result.
type output struct {
	format string
	// out is the folder of --out, and suggestFile the file of --suggest-facts.
	out         string
	suggestFile string
	failOn      finding.Result
	// notes is true if each note is to be listed.
	notes bool
	// watching is true under --watch, where one receipt may follow another.
	watching bool
	// earlierSuggestion is the content of suggestFile if this run also takes that file as facts. The new suggestion
	// must then keep that content.
	earlierSuggestion []byte
}

// formatFlag adds --output, with text, json, yaml and any more formats.
func (o *output) formatFlag(command *cobra.Command, more ...string) {
	o.format = "text"
	formats := append([]string{"text", "json", "yaml"}, more...)
	oneOf(command, &o.format, "output", "o", "json and yaml print the data and nothing else", formats...)
}

// verdictFlags adds the flags of a command that ends in a verdict.
func (o *output) verdictFlags(command *cobra.Command, moreFormats ...string) {
	o.failOn = finding.ResultWatch
	oneOf(command, &o.failOn, "fail-on", "", "the mildest result that does not exit 0",
		finding.ResultWatch, finding.ResultBlocked)
	o.formatFlag(command, moreFormats...)
	o.notesFlag(command)
}

func (o *output) notesFlag(command *cobra.Command) {
	command.Flags().BoolVar(&o.notes, "notes", false, "list each note, which otherwise one line counts")
}

// receiptFlags adds the flags of a command that ends in a verdict and can store a receipt.
func (o *output) receiptFlags(command *cobra.Command) {
	o.verdictFlags(command)

	flags := command.Flags()
	flags.StringVar(&o.out, "out", "", "write receipt.yaml and its artifacts into this `DIR`")
	flags.StringVar(&o.suggestFile, "suggest-facts", "",
		"write the facts that are needed and missing to this `FILE`, for a further --facts")
}

// prepare makes sure, before a run, that its results can be written. factsLayers are the values of --facts.
func (o *output) prepare(factsLayers []string) error {
	if o.suggestFile != "" {
		if err := facts.CheckSuggestion(o.suggestFile); err != nil {
			return fmt.Errorf("--suggest-facts: %w", err)
		}

		isSuggestFile := func(layer string) bool { return filepath.Clean(layer) == filepath.Clean(o.suggestFile) }
		if slices.ContainsFunc(factsLayers, isSuggestFile) {
			// If the file cannot be read, loading the facts reports that.
			o.earlierSuggestion, _ = userfile.Read(o.suggestFile)
		}
	}

	if o.out != "" {
		return receipt.Prepare(o.out)
	}
	return nil
}

// store writes the files that the flags ask for: the receipt with its artifacts, and the facts that the run lacked.
func (o *output) store(whole any, artifacts []receipt.Artifact, lacks ...*facts.Facts) error {
	if o.out != "" {
		if err := receipt.Write(o.out, whole, artifacts); err != nil {
			return err
		}
	}

	if o.suggestFile != "" {
		return facts.WriteSuggestion(o.suggestFile, o.earlierSuggestion, lacks)
	}
	return nil
}

// print writes data to stdout in the chosen format. asText makes every format but JSON and YAML.
func (o *output) print(command *cobra.Command, data any, asText func(report.Style) string) (err error) {
	// Mask credentials first: once a table has cut a URL short, the masking writer may not recognise it.
	redact.Within(data)

	var text []byte
	switch o.format {
	case "json":
		text, err = json.MarshalIndent(data, "", "  ")
		text = append(userfile.EscapeJSON(text), '\n')
	case "yaml":
		text, err = userfile.YAML(data)
		if o.watching {
			text = append([]byte("---\n"), text...)
		}
	default:
		style := styleOf(command.OutOrStdout())
		style.Notes = o.notes
		text = []byte(asText(style))
	}
	if err != nil {
		return err
	}

	_, err = command.OutOrStdout().Write(text)
	return err
}

// conclude prints data. It returns the result as a verdict, unless the result calls for exit code 0.
func (o *output) conclude(
	command *cobra.Command, result finding.Result, data any, asText func(report.Style) string,
) error {
	if err := o.print(command, data, asText); err != nil {
		return err
	}
	return o.verdict(result)
}

// verdict returns the result as an error, unless the result calls for exit code 0.
func (o *output) verdict(result finding.Result) error {
	tolerated := result == finding.ResultWatch && o.failOn == finding.ResultBlocked
	if result == finding.Pass || tolerated {
		return nil
	}
	return verdict(result)
}

// notRecorded lists the flags that change nothing in a result, or that are credentials.
var notRecorded = []string{
	"out",
	"output",
	"suggest-facts",
	"fail-on",
	"notes",
	"verify-fix",
	"watch",
	"username",
	"password",
}

// recordedCommand returns the command line as a receipt keeps it. Secret values are masked later.
func (o *output) recordedCommand(command *cobra.Command, args []string) *receipt.Command {
	line := &receipt.Command{Args: []string{command.Name()}}
	command.Flags().Visit(func(flag *pflag.Flag) {
		if slices.Contains(notRecorded, flag.Name) {
			return
		}

		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			line.Args = append(line.Args, "--"+flag.Name+"="+value)
		}
	})
	line.Args = append(line.Args, args...)

	if o.out != "" {
		line.StoredIn(o.out)
	}
	return line
}
