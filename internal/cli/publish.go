package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rehearse/rehearse/internal/job/publish"
	"github.com/rehearse/rehearse/internal/receipt/report"
)

const aboutRefs = "\n\nREF is oci://HOST/REPOSITORY, or the folder of an OCI layout. Its tag is latest unless it names another."

// onRepository completes a command whose argument at is a ref, and whose work gives data and its text.
func onRepository[T any](
	command *cobra.Command,
	at int,
	work func(*publish.Repository, []string) (T, error),
	asText func(T, report.Style) string,
) *cobra.Command {
	var results output
	var plainHTTP bool
	command.Long += aboutRefs
	command.RunE = func(command *cobra.Command, args []string) error {
		repository, err := publish.Open(command.Context(), args[at], plainHTTP)
		if err != nil {
			return err
		}
		done, err := work(repository, args)
		if err != nil {
			return err
		}
		return results.print(command, done, func(style report.Style) string { return asText(done, style) })
	}

	plainHTTPFlag(command, &plainHTTP)
	results.formatFlag(command)
	return command
}

func newPublish() *cobra.Command {
	var request publish.Request
	command := onRepository(&cobra.Command{
		Use:   "publish DIR REF",
		Short: "Publish a render as the next revision of an OCI artifact",
		Long:  "Publish a render, without its Secrets, as an OCI artifact that Argo CD and Flux can sync. Unchanged content pushes nothing.",
		Example: `  rehearse publish rendered oci://registry.example/team/shop --receipt result --applications argocd
  rehearse publish rendered ./layout`,
		Args: exactly("a render's folder and a reference", "rendered oci://registry.example/team/shop", 2, 2),
	}, 1, func(repository *publish.Repository, args []string) (*publish.Outcome, error) {
		request.Dir = args[0]
		return repository.Publish(request)
	}, published)

	command.Flags().
		StringVar(&request.Receipt, "receipt", "", "attach the receipt in this `DIR` or file, which must be for these bytes")
	command.Flags().
		StringVar(&request.Applications, "applications", "", "write the root and child Applications that deliver the artifact into this `DIR`")
	command.Flags().
		BoolVar(&request.AllowExposed, "allow-exposed-secrets", false, "publish although an object that is no Secret holds a credential")
	return command
}

func published(o *publish.Outcome, _ report.Style) string {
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
		lines = append(
			lines,
			fmt.Sprintf(
				"Apply %s once. It creates the child, of which %s is a copy.",
				o.Applications[0],
				o.Applications[1],
			),
		)
	}
	return report.Printable(strings.Join(lines, "\n")) + "\n"
}

func newRollback() *cobra.Command {
	var anyRevision bool
	command := onRepository(&cobra.Command{
		Use:     "rollback REF [REVISION]",
		Short:   "Publish an earlier revision again, as the next one",
		Long:    "Publish an earlier revision again, as the next one. Without a REVISION it is the one that the tag had before.",
		Example: "  rehearse rollback oci://registry.example/team/shop 3",
		Args:    exactly("a reference, and perhaps a revision", "oci://registry.example/team/shop 3", 1, 2),
	}, 0, func(repository *publish.Repository, args []string) (*publish.Outcome, error) {
		return repository.Rollback(append(args, "")[1], anyRevision)
	}, published)

	command.Flags().BoolVar(&anyRevision, "any-revision", false, "allow a REVISION that this tag never had")
	return command
}

func newHistory() *cobra.Command {
	return onRepository(&cobra.Command{
		Use:     "history REF",
		Short:   "List the revisions of a published render",
		Long:    "List the revisions of a published render, and what each changed.",
		Example: "  rehearse history oci://registry.example/team/shop",
		Args:    exactly("a reference", "oci://registry.example/team/shop", 1, 1),
	}, 0, func(repository *publish.Repository, _ []string) (*publish.History, error) {
		return repository.History()
	},
		func(history *publish.History, style report.Style) string {
			rows := [][]string{{"REVISION", "DIGEST", "CHART", "OBJECTS", "RECEIPTS", "TAGS", "CHANGED"}}
			for _, r := range history.Revisions {
				changed := strings.Join(r.Changed, ", ")
				if len(r.Changed) > 3 {
					changed = fmt.Sprintf("%d objects", len(r.Changed))
				}
				if r.SameAs > 0 {
					changed = fmt.Sprintf("back to revision %d", r.SameAs)
				}

				current := ""
				if r.Current {
					current = " (current)"
				}

				receipts := strings.Trim(fmt.Sprint(r.Receipts), "[]") + strings.Repeat(" lost", r.LostReceipts)
				rows = append(
					rows,
					[]string{
						fmt.Sprint(r.Revision, current),
						r.Digest[:19],
						r.Origin.Name + " " + r.Origin.Version,
						fmt.Sprint(
							r.Objects,
						),
						cmp.Or(strings.TrimSpace(receipts), "-"),
						cmp.Or(strings.Join(r.Tags, " "), "-"),
						changed,
					},
				)
			}
			return report.Table(rows, style)
		})
}

func newDiff() *cobra.Command {
	var results output
	var plainHTTP bool
	command := &cobra.Command{
		Use:   "diff REF [REVISION [REVISION]] | diff DIR|REF DIR|REF",
		Short: "Show how two revisions or renders differ, by object and field",
		Long:  "Show how two revisions or renders differ, by object and field. Those left out are the current revision and the one that the tag had before." + aboutRefs,
		Example: `  rehearse diff oci://registry.example/team/shop 1 2
  rehearse diff oci://registry.example/team/shop rendered`,
		Args: exactly(
			"a reference and up to two revisions, or two renders",
			"oci://registry.example/team/shop 1 2",
			1,
			3,
		),
		RunE: func(command *cobra.Command, args []string) error {
			d, err := publish.Diff(command.Context(), args, plainHTTP)
			if err != nil {
				return err
			}
			if d.Note != "" {
				fmt.Fprintln(command.ErrOrStderr(), d.Note)
			}
			return results.print(
				command,
				d,
				func(style report.Style) string { return report.Changes(d.From+" → "+d.To, d.Objects, style) },
			)
		},
	}

	plainHTTPFlag(command, &plainHTTP)
	results.formatFlag(command)
	return command
}
