package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

// aboutRefs ends the help of each command that takes a REF.
const aboutRefs = "\n\nREF is oci://HOST/REPOSITORY, or the folder of an OCI layout. " +
	"Its tag is latest unless it names another."

// runOnRepository gives a command its RunE and its common flags. The command opens the repository that the argument
// at refIndex names, calls work, and prints what that returns.
func runOnRepository[T any](
	command *cobra.Command,
	refIndex int,
	work func(repository *publish.Repository, args []string) (T, error),
	asText func(T, report.Style) string,
) {
	var results output
	var plainHTTP bool

	command.Long += aboutRefs
	command.RunE = func(command *cobra.Command, args []string) error {
		repository, err := publish.Open(command.Context(), args[refIndex], plainHTTP)
		if err != nil {
			return err
		}

		outcome, err := work(repository, args)
		if err != nil {
			return err
		}
		return results.print(command, outcome, func(style report.Style) string { return asText(outcome, style) })
	}

	plainHTTPFlag(command, &plainHTTP)
	results.formatFlag(command)
}

func newPublish() *cobra.Command {
	var request publish.Request

	command := &cobra.Command{
		Use:   "publish DIR REF",
		Short: "Publish a render as the next revision of an OCI artifact",
		Long: "Publish a render, without its Secrets, as an OCI artifact that Argo CD and Flux can sync. " +
			"Unchanged content pushes nothing.",
		Example: `  rehearse publish rendered oci://registry.example/team/shop --receipt result --applications argocd
  rehearse publish rendered ./layout`,
		Args: argsBetween(2, 2, "a render's folder and a reference", "rendered oci://registry.example/team/shop"),
	}

	work := func(repository *publish.Repository, args []string) (*publish.Outcome, error) {
		request.Dir = args[0]
		return repository.Publish(request)
	}
	runOnRepository(command, 1, work, publishedText)

	flags := command.Flags()
	flags.StringVar(&request.Receipt, "receipt", "",
		"attach the receipt in this `DIR` or file, which must be for these bytes")
	flags.StringVar(&request.Applications, "applications", "",
		"write the root and child Applications that deliver the artifact into this `DIR`")
	flags.BoolVar(&request.AllowExposed, "allow-exposed-secrets", false,
		"publish although an object that is no Secret holds a credential")
	return command
}

// publishedText is the text output of `publish` and `rollback`.
func publishedText(o *publish.Outcome, _ report.Style) string {
	lines := []string{
		fmt.Sprintf("%s is revision %d, with %s: %s", o.Ref, o.Revision, report.Count(o.Objects, "object"), o.Digest),
	}

	if o.Note != "" {
		lines = append(lines, o.Note)
	}
	if !o.Changed {
		lines = append(lines, "The content is unchanged, so there is no new revision.")
	}
	if len(o.Withheld) > 0 {
		lines = append(lines, "Kept out, and to be staged before a sync: the Secrets "+strings.Join(o.Withheld, ", "))
	}
	if o.Receipt != "" {
		lines = append(lines, "The receipt is attached: "+o.Receipt)
	}
	if len(o.Applications) > 0 {
		root := o.Applications[0]
		child := o.Applications[1]
		lines = append(lines, fmt.Sprintf("Apply %s once. It creates the child, of which %s is a copy.", root, child))
	}

	return report.Printable(strings.Join(lines, "\n")) + "\n"
}

func newRollback() *cobra.Command {
	var anyRevision bool

	command := &cobra.Command{
		Use:   "rollback REF [REVISION]",
		Short: "Publish an earlier revision again, as the next one",
		Long: "Publish an earlier revision again, as the next one. " +
			"Without a REVISION it is the one that the tag had before.",
		Example: "  rehearse rollback oci://registry.example/team/shop 3",
		Args:    argsBetween(1, 2, "a reference, and perhaps a revision", "oci://registry.example/team/shop 3"),
	}

	work := func(repository *publish.Repository, args []string) (*publish.Outcome, error) {
		revision := ""
		if len(args) > 1 {
			revision = args[1]
		}
		return repository.Rollback(revision, anyRevision)
	}
	runOnRepository(command, 0, work, publishedText)

	command.Flags().BoolVar(&anyRevision, "any-revision", false, "allow a REVISION that this tag never had")
	return command
}
